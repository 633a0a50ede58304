#include "plugins/common/log_format.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/presentation.hpp"
#include "plugins/common/reply_kind.hpp"

namespace rollcall::dns {
namespace {
namespace log_field {

using Of = const LogFormat::Subject&;

constexpr std::string_view common_format =
    R"({remote}:{port} - {>id} "{type} {class} {name} {proto} {size} {>do} {>bufsize}" {rcode} {>rflags} {rsize} {duration})";

/// The names of the common codes are cached, because ldns finds them by linear search.
template <typename Code>
void add_code(Code code, LineBuffer& line) {
  static const auto names = [] {
    std::array<std::string, 256> table;
    for (size_t i = 0; i < table.size(); ++i) table[i] = to_text(static_cast<Code>(i));
    return table;
  }();
  const auto index = static_cast<size_t>(code);
  if (index < names.size()) return line.add(names[index]);
  line.add(to_text(code));
}

void add_host(const Address& address, LineBuffer& line) {
  if (!address.is_v4()) line.add('[');
  line.add_address(address);
  if (!address.is_v4()) line.add(']');
}

bool came_over_udp(Of of) {
  return of.exchange.request.arrival.transport == Transport::udp;
}

ReplyKind kind_of(Of of) {
  return of.message.empty() ? ReplyKind::of_dropped_query() : ReplyKind::of(of.exchange);
}

void port(Of of, LineBuffer& line) {
  line.add_number(of.exchange.request.client_for_bookkeeping().port);
}
void protocol(Of of, LineBuffer& line) {
  line.add(came_over_udp(of) ? "udp" : "tcp");
}
void plain_name(Of of, LineBuffer& line) {
  line.add(NameText(of.exchange.query.question().name));
}
void escaped_name(Of of, LineBuffer& line) {
  line.add_escaped(NameText(of.exchange.query.question().name));
}
void type(Of of, LineBuffer& line) {
  add_code(of.exchange.query.question().type, line);
}
void klass(Of of, LineBuffer& line) {
  add_code(of.exchange.query.question().klass, line);
}
void request_size(Of of, LineBuffer& line) {
  line.add_number(of.exchange.query.packet().size());
}
void response_size(Of of, LineBuffer& line) {
  line.add_number(of.message.size());
}
void id(Of of, LineBuffer& line) {
  line.add_number(of.exchange.query.id());
}
void opcode(Of of, LineBuffer& line) {
  line.add_number(size_t{of.exchange.query.opcode()});
}
void dnssec_ok(Of of, LineBuffer& line) {
  line.add(of.exchange.query.dnssec_ok() ? "true" : "false");
}

void buffer_size(Of of, LineBuffer& line) {
  const auto& edns = of.exchange.query.edns();
  line.add_number(!came_over_udp(of) ? max_message_size : edns ? edns->udp_size : classic_udp_size);
}

void rcode(Of of, LineBuffer& line) {
  if (of.message.empty()) return line.add('-');
  add_code(of.exchange.reply.rcode, line);
}

void reply_flags(Of of, LineBuffer& line) {
  if (of.message.empty()) return line.add('-');
  static constexpr std::array<std::pair<uint16_t, const char*>, 6> names{{{flag::authoritative, ",aa"},
                                                                          {flag::truncated, ",tc"},
                                                                          {flag::recursion_desired, ",rd"},
                                                                          {flag::recursion_available, ",ra"},
                                                                          {flag::authentic_data, ",ad"},
                                                                          {flag::checking_disabled, ",cd"}}};
  const uint16_t flags = load16(&of.message[2]);
  line.add("qr");
  for (const auto& [bit, text] : names) {
    if ((flags & bit) != 0) line.add(std::string_view(text, 3));
  }
}

void duration(Of of, LineBuffer& line) {
  line.add_seconds(of.elapsed);
  line.add('s');
}

}  // namespace log_field

bool is_shaped_as_json(std::string_view format) {
  format = trim(format);
  return format.starts_with('{') && format.ends_with('}') && trim(format.substr(1)).starts_with('"');
}

}  // namespace

LogFormat::LogFormat(std::string_view format, bool has_metadata)
    : is_json_(is_shaped_as_json(format)), has_metadata_(has_metadata), is_printable_(printable(format) == format) {
  parse(format);
}

LogFormat::Placeholder LogFormat::find_placeholder(std::string_view name) const {
  using log_field::Of;
  if (has_metadata_ && name == "/log/class")
    return [](Of of, LineBuffer& line) { line.add(log_field::kind_of(of).class_name()); };
  if (has_metadata_ && name == "/log/type")
    return [](Of of, LineBuffer& line) { line.add(log_field::kind_of(of).type); };
  const std::initializer_list<std::pair<std::string_view, Placeholder>> placeholders{
      {"remote",
       [](Of of, LineBuffer& line) {
         log_field::add_host(of.exchange.request.client_for_bookkeeping().address, line);
       }},
      {"local", [](Of of, LineBuffer& line) { log_field::add_host(of.listener.address, line); }},
      {"port", log_field::port},
      {"proto", log_field::protocol},
      {"name", is_json_ ? log_field::escaped_name : log_field::plain_name},
      {"type", log_field::type},
      {"class", log_field::klass},
      {"size", log_field::request_size},
      {">id", log_field::id},
      {">opcode", log_field::opcode},
      {">do", log_field::dnssec_ok},
      {">bufsize", log_field::buffer_size},
      {"rcode", log_field::rcode},
      {">rflags", log_field::reply_flags},
      {"rsize", log_field::response_size},
      {"duration", log_field::duration}};
  for (const auto& [known, placeholder] : placeholders) {
    if (known == name) return placeholder;
  }
  return nullptr;
}

void LogFormat::parse_shorthand(std::string_view format) {
  LineBuffer escaped;
  escaped.add_escaped(format);
  parse(is_json_ ? escaped.view() : format);
}

void LogFormat::parse(std::string_view format) {
  for (size_t close = format.find('}'); close != std::string_view::npos; close = format.find('}')) {
    const size_t open = std::min(format.rfind('{', close), close);
    const std::string_view braced = format.substr(open, close + 1 - open);
    const std::string_view name = braced.substr(1, std::max<size_t>(braced.size(), 2) - 2);
    pieces_.back().text += format.substr(0, open);
    format.remove_prefix(close + 1);
    if (name == "common") {
      parse_shorthand(log_field::common_format);
    } else if (name == "combined") {
      parse_shorthand(R"({common} "{>opcode}")");
    } else if (const Placeholder placeholder = find_placeholder(name)) {
      pieces_.back().placeholder = placeholder;
      pieces_.emplace_back();
    } else if (name.starts_with('/')) {
      pieces_.back().metadata_label = name.substr(1);
      pieces_.emplace_back();
      is_printable_ = false;
    } else {
      pieces_.back().text += braced;
    }
  }
  pieces_.back().text += format;
}

void LogFormat::append(const Subject& subject, LineBuffer& line) const {
  const auto& metadata = subject.exchange.request.metadata;
  for (const Piece& piece : pieces_) {
    // The text between placeholders is usually one space, which is not worth a call to memcpy.
    if (piece.text.size() == 1) {
      line.add(piece.text[0]);
    } else {
      line.add(piece.text);
    }
    if (piece.placeholder != nullptr) piece.placeholder(subject, line);
    if (!piece.metadata_label) continue;
    const auto found = metadata.find(*piece.metadata_label);
    const std::string_view value = found == metadata.end() ? std::string_view("-") : found->second;
    if (is_json_) {
      line.add_escaped(value);
    } else {
      line.add(value);
    }
  }
}

std::string LogFormat::expand(const Subject& subject) const {
  LineBuffer line;
  append(subject, line);
  return std::string(line.view());
}

void LogFormat::append_json_fields(const Subject& subject, LineBuffer& line) {
  const auto add = [&](std::string_view before, Placeholder placeholder) {
    line.add(before);
    placeholder(subject, line);
  };
  line.add(R"(,"plugin":"log","client_ip":")");
  line.add_address(subject.exchange.request.client_for_bookkeeping().address);
  add(R"(","client_port":)", log_field::port);
  add(R"(,"qname":")", log_field::escaped_name);
  add(R"(","qtype":")", log_field::type);
  add(R"(","qclass":")", log_field::klass);
  add(R"(","protocol":")", log_field::protocol);
  add(R"(","id":)", log_field::id);
  add(R"(,"opcode":)", log_field::opcode);
  add(R"(,"request_size":)", log_field::request_size);
  add(R"(,"dnssec_ok":)", log_field::dnssec_ok);
  add(R"(,"bufsize":)", log_field::buffer_size);
  if (subject.message.empty()) {
    line.add(R"(,"rcode":null)");
  } else {
    add(R"(,"rcode":")", log_field::rcode);
    line.add('"');
  }
  add(R"(,"response_size":)", log_field::response_size);
  line.add(R"(,"duration_seconds":)");
  line.add_seconds(subject.elapsed);
}

}  // namespace rollcall::dns
