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

std::string take(char* text) {
  const std::unique_ptr<char, Releaser<std::free>> owner(text);
  return text == nullptr ? "" : text;
}

std::string_view bytes_of(const ldns_rdf* field) {
  return {reinterpret_cast<const char*>(ldns_rdf_data(field)), ldns_rdf_size(field)};
}

/// ldns takes any bytes in the `\#` notation, while the encoder trusts names in record data to be whole.
OwnedRecord own(const ldns_rr* record) {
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
    throw InputError("the " + to_text(result.type) + " record of " + result.owner.to_text() + " is incomplete");
  }
  return result;
}

/// Reads a zone file line by line. ldns can read a whole one, but then leaks all that came before an error.
class ZoneReader {
 public:
  ZoneReader(std::FILE* stream, NameView origin)
      : stream_(stream), origin_(ldns_dname_new_frm_data(static_cast<uint16_t>(origin.size()), origin.wire().data())) {}

  /// Nothing for a line without a record.
  std::optional<OwnedRecord> read_line() {
    ldns_rr* parsed = nullptr;
    ldns_rdf* origin = origin_.release();
    ldns_rdf* last_owner = last_owner_.release();
    const ldns_status status = ldns_rr_new_frm_fp(&parsed, stream_, &ttl_, &origin, &last_owner);
    origin_.reset(origin);
    last_owner_.reset(last_owner);

    has_default_ttl_ |= status == LDNS_STATUS_SYNTAX_TTL;
    if (status == LDNS_STATUS_SYNTAX_TTL || status == LDNS_STATUS_SYNTAX_ORIGIN || status == LDNS_STATUS_SYNTAX_EMPTY)
      return std::nullopt;
    if (status == LDNS_STATUS_SYNTAX_INCLUDE) throw InputError("$INCLUDE is not supported");
    if (status != LDNS_STATUS_OK) throw InputError(ldns_get_errorstr_by_id(status));
    OwnedRecord record = own(LdnsRecord(parsed).get());
    // Until a $TTL, an omitted TTL is the last one stated (RFC 1035 section 5.1, RFC 2308 section 4).
    if (!has_default_ttl_) ttl_ = record.ttl;
    return record;
  }

 private:
  std::FILE* stream_;
  LdnsField origin_;
  LdnsField last_owner_;
  uint32_t ttl_ = default_ttl;
  bool has_default_ttl_ = false;
};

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
  return own(LdnsRecord(parsed).get());
}

std::vector<OwnedRecord> parse_zone_file(std::string text, NameView origin, const std::string& path) {
  text += '\n';
  const std::unique_ptr<std::FILE, Releaser<std::fclose>> stream(::fmemopen(text.data(), text.size(), "r"));
  if (!stream) throw_errno("cannot read " + path);

  std::vector<OwnedRecord> records;
  try {
    for (ZoneReader reader(stream.get(), origin); std::feof(stream.get()) == 0;) {
      if (auto record = reader.read_line()) records.push_back(std::move(*record));
    }
  } catch (const InputError& error) {
    // ldns's own count includes the blank lines after the bad one.
    const size_t end = text.find_last_not_of(" \t\n", static_cast<size_t>(std::ftell(stream.get())) - 1);
    const std::string_view read = std::string_view(text).substr(0, end);
    throw InputError({path, 1 + static_cast<int>(std::count(read.begin(), read.end(), '\n'))}, error.what());
  }

  // A saved zone transfer ends with its SOA again.
  const auto is_soa = [](const OwnedRecord& record) { return record.type == Type::soa; };
  const auto others = std::stable_partition(records.begin(), records.end(), is_soa);
  if (others != records.begin()) records.erase(records.begin() + 1, others);
  return records;
}

}  // namespace rollcall::dns
