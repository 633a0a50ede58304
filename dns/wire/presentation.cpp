#include "dns/wire/presentation.hpp"

// Unless this is included first, ldns defines `bool` as a macro.
#include <stdbool.h>  // NOLINT(modernize-deprecated-headers)

#include <algorithm>
#include <memory>
#include <utility>

#include <fmt/format.h>
#include <ldns/ldns.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/wire/bytes.hpp"

namespace rollcall::dns {
namespace {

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

/// Checks that the record is complete. ldns accepts any bytes in the `\#` notation, but our encoder assumes that names
/// in record data are well formed.
std::string data_of(const ldns_rr* record, Type type) {
  std::string data;
  int names = 0;
  for (size_t i = 0; i < ldns_rr_rd_count(record); ++i) {
    data += bytes_of(ldns_rr_rdf(record, i));
    if (ldns_rdf_get_type(ldns_rr_rdf(record, i)) == LDNS_RDF_TYPE_DNAME) ++names;
  }
  const size_t needed_fields = ldns_rr_descriptor_minimum(ldns_rr_descript(static_cast<uint16_t>(type)));
  if (names < layout_of(type).names || ldns_rr_rd_count(record) < needed_fields)
    throw InputError("the " + to_text(type) + " record is incomplete");
  return data;
}

/// ldns would silently keep the low bits of a number that is too large.
void check_numbers(Type type, std::span<const std::string> fields) {
  const ldns_rr_descriptor* descriptor = ldns_rr_descript(static_cast<uint16_t>(type));
  for (size_t i = 0; i < std::min(fields.size(), ldns_rr_descriptor_minimum(descriptor)); ++i) {
    const ldns_rdf_type kind = ldns_rr_descriptor_field_type(descriptor, i);
    const bool fits = (kind != LDNS_RDF_TYPE_INT8 || parse_integer<uint8_t>(fields[i])) &&
                      (kind != LDNS_RDF_TYPE_INT16 || parse_integer<uint16_t>(fields[i])) &&
                      (kind != LDNS_RDF_TYPE_INT32 || parse_integer<uint32_t>(fields[i])) &&
                      (kind != LDNS_RDF_TYPE_PERIOD || parse_ttl(fields[i]));
    if (!fits)
      throw InputError(quote(fields[i]) + " is not a number that fits its field of the " + to_text(type) + " record");
  }
}

/// ldns wants quotes around the last field of a CAA or URI record, which zone files may leave out (RFC 8659 section
/// 4.1.1).
std::vector<std::string> with_quotes(Type type, std::span<const std::string> fields) {
  const ldns_rr_descriptor* descriptor = ldns_rr_descript(static_cast<uint16_t>(type));
  std::vector<std::string> quoted(fields.begin(), fields.end());
  for (size_t i = 0; fields[0] != "\\#" && i < std::min(fields.size(), ldns_rr_descriptor_minimum(descriptor)); ++i) {
    if (ldns_rr_descriptor_field_type(descriptor, i) == LDNS_RDF_TYPE_LONG_STR && !fields[i].starts_with('"'))
      quoted[i] = '"' + fields[i] + '"';
  }
  return quoted;
}

/// ldns rejects TXT strings of more than 255 bytes. As in CoreDNS, we split them into strings of that size.
std::string text_data(std::span<const std::string> fields) {
  constexpr size_t max_string_size = 255;
  std::string data;
  for (std::string_view field : fields) {
    if (field.starts_with('"')) field = field.substr(1, field.size() - 2);
    std::string text;
    while (!field.empty()) {
      const auto next = take_character(field);
      if (!next) throw InputError("bad escape at " + quote(field));
      text += *next;
    }
    for (size_t start = 0; start == 0 || start < text.size(); start += max_string_size) {
      const std::string piece = text.substr(start, max_string_size);
      data += static_cast<char>(piece.size()) + piece;
    }
  }
  return data;
}

}  // namespace

std::string to_text(Type type) {
  if (type == Type::any) return "ANY";
  if (is_transfer(type)) return type == Type::axfr ? "AXFR" : "IXFR";
  const char* known = ldns_rr_descript(static_cast<uint16_t>(type))->_name;
  return known != nullptr ? known : take(ldns_rr_type2str(static_cast<ldns_rr_type>(type)));
}

std::string to_text(Class klass) {
  const ldns_lookup_table* known = ldns_lookup_by_id(ldns_rr_classes, static_cast<int>(klass));
  return known != nullptr ? known->name : "CLASS" + std::to_string(static_cast<unsigned>(klass));
}

std::string to_text(Rcode rcode) {
  if (rcode == Rcode::not_implemented) return "NOTIMP";  // ldns says NOTIMPL, unlike everyone else.
  constexpr std::array extended{"BADVERS", "BADKEY", "BADTIME",  "BADMODE",
                                "BADNAME", "BADALG", "BADTRUNC", "BADCOOKIE"};
  if (const size_t index = static_cast<size_t>(rcode) - static_cast<size_t>(Rcode::bad_version);
      index < extended.size())
    return extended.at(index);
  if (rcode == Rcode{11}) return "DSOTYPENI";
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
  if (type != 0) return Type{type};
  // CoreDNS knows these too. Whether ldns does depends on its version and how it was built.
  constexpr std::array<std::pair<std::string_view, uint16_t>, 13> more{{{"NINFO", 56},
                                                                        {"RKEY", 57},
                                                                        {"TALINK", 58},
                                                                        {"UINFO", 100},
                                                                        {"UID", 101},
                                                                        {"GID", 102},
                                                                        {"UNSPEC", 103},
                                                                        {"NXNAME", 128},
                                                                        {"AVC", 258},
                                                                        {"AMTRELAY", 260},
                                                                        {"RESINFO", 261},
                                                                        {"TA", 32768},
                                                                        {"RESERVED", 65535}}};
  for (const auto& [name, code] : more) {
    if (name == to_upper(text)) return Type{code};
  }
  return std::nullopt;
}

std::optional<Class> parse_class(std::string_view text) {
  const ldns_lookup_table* known = ldns_lookup_by_name(ldns_rr_classes, std::string(text).c_str());
  return known == nullptr ? std::nullopt : std::optional(Class{static_cast<uint16_t>(known->id)});
}

std::optional<Rcode> parse_rcode(std::string_view text) {
  if (to_upper(text) == "NOTIMPL") return Rcode::not_implemented;
  if (to_upper(text) == "BADSIG") return Rcode::bad_version;  // They share a number.
  if (parse_integer<uint16_t>(text)) return std::nullopt;
  constexpr uint16_t last_named = 23;
  for (uint16_t code = 0; code <= last_named; ++code) {
    if (to_text(Rcode{code}) == to_upper(text)) return Rcode{code};
  }
  return std::nullopt;
}

std::optional<uint32_t> parse_ttl(std::string_view text) {
  constexpr std::string_view units = "smhdw";
  constexpr std::array<uint64_t, 5> seconds{1, 60, 3600, 86400, 604800};
  if (text.empty()) return std::nullopt;
  uint64_t total = 0;
  while (!text.empty() && total <= UINT32_MAX) {
    const size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
    const auto count = parse_integer<uint32_t>(text.substr(0, end));
    const size_t unit = end == text.size() ? 0 : units.find(to_lower(text[end]));
    if (!count || unit == std::string_view::npos) return std::nullopt;
    total += *count * seconds.at(unit);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return total <= UINT32_MAX ? std::optional(static_cast<uint32_t>(total)) : std::nullopt;
}

std::string parse_record_data(Type type, std::span<const std::string> fields, NameView origin) {
  if (fields.empty()) throw InputError("the " + to_text(type) + " record has no data");
  const bool is_generic = fields[0] == "\\#";
  if (!is_generic && (type == Type::txt || type == Type::spf)) return text_data(fields);
  if (!is_generic) check_numbers(type, fields);

  const std::string line =
      fmt::format(". 1 IN TYPE{} {}", static_cast<unsigned>(type), join(with_quotes(type, fields), " "));
  const LdnsField ldns_origin(ldns_dname_new_frm_data(static_cast<uint16_t>(origin.size()), origin.wire().data()));
  ldns_rr* parsed = nullptr;
  const ldns_status status = ldns_rr_new_frm_str(&parsed, line.c_str(), 0, ldns_origin.get(), nullptr);
  if (status != LDNS_STATUS_OK)
    throw InputError("bad " + to_text(type) + " record: " + ldns_get_errorstr_by_id(status));
  return data_of(LdnsRecord(parsed).get(), type);
}

}  // namespace rollcall::dns
