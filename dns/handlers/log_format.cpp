#include "dns/handlers/log_format.hpp"

#include <utility>

#include <fmt/compile.h>

#include "dns/wire/bytes.hpp"
#include "dns/wire/presentation.hpp"

namespace rollcall::dns {
namespace {

constexpr std::string_view common_format =
    R"({remote}:{port} - {>id} "{type} {class} {name} {proto} {size} {>do} {>bufsize}" {rcode} {>rflags} {rsize} {duration})";

bool came_over_tcp(const LogFormat::Subject& subject) {
  return subject.exchange.request.arrival.transport == Transport::tcp;
}

size_t buffer_size_of(const LogFormat::Subject& subject) {
  if (came_over_tcp(subject)) return max_message_size;
  return subject.exchange.query.edns().value_or(Edns{classic_udp_size}).udp_size;
}

}  // namespace

class LogFormat::Line {
 public:
  void add(std::string_view text) { buffer_.append(text.data(), text.data() + text.size()); }
  void add(size_t number) { fmt::format_to(fmt::appender(buffer_), FMT_COMPILE("{}"), number); }

  void add_host(const Address& address) {
    add(address.is_v4() ? address.to_string() : "[" + address.to_string() + "]");
  }

  void add_flags(uint16_t flags) {
    std::string_view separator;
    for (const auto& [bit, name] : {std::pair<uint16_t, std::string_view>{flag::response, "qr"},
                                    {flag::authoritative, "aa"},
                                    {flag::truncated, "tc"},
                                    {flag::recursion_desired, "rd"},
                                    {flag::recursion_available, "ra"},
                                    {flag::authentic_data, "ad"},
                                    {flag::checking_disabled, "cd"}}) {
      if ((flags & bit) == 0) continue;
      add(std::exchange(separator, ","));
      add(name);
    }
  }

  void add_seconds(Duration duration) {
    fmt::format_to(fmt::appender(buffer_), FMT_COMPILE("{}.{:09}s"), duration / 1s, duration % 1s / 1ns);
  }

  std::string to_string() const { return fmt::to_string(buffer_); }

 private:
  fmt::memory_buffer buffer_;
};

LogFormat::Placeholder LogFormat::find_placeholder(std::string_view name) {
  using Of = const Subject&;
  const std::initializer_list<std::pair<std::string_view, Placeholder>> placeholders{
      {"remote", [](Of of, Line& line) { line.add_host(of.exchange.request.arrival.client.address); }},
      {"local", [](Of of, Line& line) { line.add_host(of.listener.address); }},
      {"port", [](Of of, Line& line) { line.add(of.exchange.request.arrival.client.port); }},
      {"proto", [](Of of, Line& line) { line.add(came_over_tcp(of) ? "tcp" : "udp"); }},
      {"name", [](Of of, Line& line) { line.add(NameText(of.exchange.query.question().name)); }},
      {"type", [](Of of, Line& line) { line.add(to_text(of.exchange.query.question().type)); }},
      {"class", [](Of of, Line& line) { line.add(to_text(of.exchange.query.question().klass)); }},
      {"size", [](Of of, Line& line) { line.add(of.exchange.query.packet().size()); }},
      {">id", [](Of of, Line& line) { line.add(of.exchange.query.id()); }},
      {">opcode", [](Of of, Line& line) { line.add((size_t{of.exchange.query.flags()} & flag::opcode) >> 11); }},
      {">do", [](Of of, Line& line) { line.add(of.exchange.query.dnssec_ok() ? "true" : "false"); }},
      {">bufsize", [](Of of, Line& line) { line.add(buffer_size_of(of)); }},
      {"rcode", [](Of of, Line& line) { line.add(to_text(of.exchange.reply.rcode)); }},
      {">rflags", [](Of of, Line& line) { line.add_flags(load16(&of.message[2])); }},
      {"rsize", [](Of of, Line& line) { line.add(of.message.size()); }},
      {"duration", [](Of of, Line& line) {
         line.add_seconds(of.exchange.worker.scheduler.now() - of.exchange.request.arrival.time);
       }}};
  for (const auto& [known, placeholder] : placeholders) {
    if (known == name) return placeholder;
  }
  return nullptr;
}

void LogFormat::parse(std::string_view format) {
  for (size_t close = format.find('}'); close != std::string_view::npos; close = format.find('}')) {
    const size_t open = std::min(format.rfind('{', close), close);
    const std::string_view braced = format.substr(open, close + 1 - open);
    const std::string_view name = braced.substr(1, std::max<size_t>(braced.size(), 2) - 2);
    pieces_.back().text += format.substr(0, open);
    format.remove_prefix(close + 1);

    if (name == "common") {
      parse(common_format);
    } else if (name == "combined") {
      parse(R"({common} "{>opcode}")");
    } else if (name.starts_with('/')) {
      pieces_.back().metadata_label = name.substr(1);
      pieces_.emplace_back();
    } else if (const Placeholder placeholder = find_placeholder(name)) {
      pieces_.back().placeholder = placeholder;
      pieces_.emplace_back();
    } else {
      pieces_.back().text += braced;
    }
  }
  pieces_.back().text += format;
}

std::string LogFormat::expand(const Subject& subject) const {
  const auto& metadata = subject.exchange.request.metadata;
  Line line;
  for (const Piece& piece : pieces_) {
    line.add(piece.text);
    if (piece.placeholder != nullptr) piece.placeholder(subject, line);
    if (!piece.metadata_label) continue;
    const auto found = metadata.find(*piece.metadata_label);
    line.add(found == metadata.end() ? std::string_view("-") : found->second);
  }
  return line.to_string();
}

}  // namespace rollcall::dns
