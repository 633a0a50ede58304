#include "dns/wire/presentation.hpp"

// Without this first, ldns defines `bool` as a macro.
#include <stdbool.h>  // NOLINT(modernize-deprecated-headers)

#include <algorithm>
#include <memory>

#include <ldns/ldns.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/wire/bytes.hpp"

namespace rollcall::dns {
namespace {

constexpr uint32_t default_ttl = 3600;

template <auto release>
struct Releaser {
  template <typename T>
  void operator()(T* pointer) const {
    release(pointer);
  }
};
using LdnsRecord = std::unique_ptr<ldns_rr, Releaser<ldns_rr_free>>;
using LdnsField = std::unique_ptr<ldns_rdf, Releaser<ldns_rdf_deep_free>>;
using LdnsZone = std::unique_ptr<ldns_zone, Releaser<ldns_zone_deep_free>>;

std::string take(char* text) {
  const std::unique_ptr<char, Releaser<std::free>> owner(text);
  return text == nullptr ? "" : text;
}

std::string_view bytes_of(const ldns_rdf* field) {
  return {reinterpret_cast<const char*>(ldns_rdf_data(field)), ldns_rdf_size(field)};
}

/// ldns takes any bytes in the `\#` notation, while the encoder trusts names in record data to be whole.
OwnedRecord own(const ldns_rr* record, const Place& place) {
  OwnedRecord result{Name(NameView(bytes_of(ldns_rr_owner(record)))),
                     Type{static_cast<uint16_t>(ldns_rr_get_type(record))}, ldns_rr_ttl(record), "",
                     Class{static_cast<uint16_t>(ldns_rr_get_class(record))}};
  int names = 0;
  for (size_t i = 0; i < ldns_rr_rd_count(record); ++i) {
    result.data += bytes_of(ldns_rr_rdf(record, i));
    if (ldns_rdf_get_type(ldns_rr_rdf(record, i)) == LDNS_RDF_TYPE_DNAME) ++names;
  }
  const size_t needed_fields = ldns_rr_descriptor_minimum(ldns_rr_descript(static_cast<uint16_t>(result.type)));
  if (names < layout_of(result.type).names || ldns_rr_rd_count(record) < needed_fields) {
    const std::string cause = "the " + to_text(result.type) + " record of " + result.owner.to_text() + " is incomplete";
    throw place.file.empty() ? InputError(cause) : InputError(place, cause);
  }
  return result;
}

}  // namespace

std::string to_text(Type type) {
  if (type == Type::any) return "ANY";
  return take(ldns_rr_type2str(static_cast<ldns_rr_type>(type)));
}

std::string to_text(Class klass) {
  const ldns_lookup_table* known = ldns_lookup_by_id(ldns_rr_classes, static_cast<int>(klass));
  return known != nullptr ? known->name : "CLASS" + std::to_string(static_cast<unsigned>(klass));
}

std::string to_text(Rcode rcode) {
  if (rcode == Rcode::not_implemented) return "NOTIMP";  // ldns says NOTIMPL, unlike everyone else.
  if (rcode == Rcode::bad_version) return "BADVERS";
  const ldns_lookup_table* known = ldns_lookup_by_id(ldns_rcodes, static_cast<int>(rcode));
  return known != nullptr ? known->name : std::to_string(static_cast<unsigned>(rcode));
}

std::string to_text(const Record& record) {
  std::string wire(record.owner.wire());
  wire.resize(wire.size() + 10);
  char* const fields = &wire[record.owner.size()];
  store16(fields, static_cast<uint16_t>(record.type));
  store16(fields + 2, static_cast<uint16_t>(record.klass));
  store32(fields + 4, record.ttl);
  store16(fields + 8, static_cast<uint16_t>(record.data.size()));
  wire += record.data;

  ldns_rr* parsed = nullptr;
  size_t position = 0;
  ldns_wire2rr(&parsed, reinterpret_cast<const uint8_t*>(wire.data()), wire.size(), &position, LDNS_SECTION_ANSWER);
  const LdnsRecord owner(parsed);
  if (!owner) return record.owner.to_text() + " " + to_text(record.type) + " (unreadable)";
  std::string text(trim(take(ldns_rr2str(parsed))));
  std::replace(text.begin(), text.end(), '\t', ' ');
  return text;
}

std::optional<Type> parse_type(std::string_view text) {
  const auto type = static_cast<uint16_t>(ldns_get_rr_type_by_name(std::string(text).c_str()));
  return type == 0 ? std::nullopt : std::optional(Type{type});
}

std::optional<Class> parse_class(std::string_view text) {
  const ldns_lookup_table* known = ldns_lookup_by_name(ldns_rr_classes, std::string(text).c_str());
  return known == nullptr ? std::nullopt : std::optional(Class{static_cast<uint16_t>(known->id)});
}

std::optional<Rcode> parse_rcode(std::string_view text) {
  for (uint16_t code = 0; code <= LDNS_RCODE_NOTZONE; ++code) {
    if (to_text(Rcode{code}) == to_upper(text)) return Rcode{code};
  }
  return std::nullopt;
}

OwnedRecord parse_record(const std::string& text) {
  ldns_rr* parsed = nullptr;
  const ldns_status status = ldns_rr_new_frm_str(&parsed, text.c_str(), default_ttl, nullptr, nullptr);
  if (status != LDNS_STATUS_OK) throw InputError(quote(text) + " is not a record: " + ldns_get_errorstr_by_id(status));
  return own(LdnsRecord(parsed).get(), {});
}

std::vector<OwnedRecord> parse_zone_file(std::string text, NameView origin, const std::string& path) {
  text += '\n';
  const std::unique_ptr<std::FILE, Releaser<std::fclose>> stream(::fmemopen(text.data(), text.size(), "r"));
  if (!stream) throw_errno("cannot read " + path);
  const LdnsField origin_field(ldns_dname_new_frm_data(static_cast<uint16_t>(origin.size()), origin.wire().data()));

  ldns_zone* parsed = nullptr;
  const ldns_status status =
      ldns_zone_new_frm_fp(&parsed, stream.get(), origin_field.get(), default_ttl, LDNS_RR_CLASS_IN);
  if (status != LDNS_STATUS_OK) {
    // ldns's own count includes the blank lines after the bad one.
    const size_t end = text.find_last_not_of(" \t\n", static_cast<size_t>(std::ftell(stream.get())) - 1);
    const std::string_view read = std::string_view(text).substr(0, end);
    throw InputError({path, 1 + static_cast<int>(std::count(read.begin(), read.end(), '\n'))},
                     ldns_get_errorstr_by_id(status));
  }
  const LdnsZone zone(parsed);

  std::vector<OwnedRecord> records;
  if (const ldns_rr* soa = ldns_zone_soa(parsed)) records.push_back(own(soa, {path}));
  const ldns_rr_list* rest = ldns_zone_rrs(parsed);
  for (size_t i = 0; i < ldns_rr_list_rr_count(rest); ++i) records.push_back(own(ldns_rr_list_rr(rest, i), {path}));
  return records;
}

}  // namespace rollcall::dns
