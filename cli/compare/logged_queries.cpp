#include "cli/compare/logged_queries.hpp"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "dns/wire/presentation.hpp"

namespace rollcall::comparison {
namespace {

/// The question comes early in its line, so the rest of a longer one is dropped.
constexpr size_t max_line_size = 64 << 10;

std::optional<Query> replayable(std::string_view type_text, std::string_view name_text) {
  const auto type = dns::parse_type(type_text);
  const auto name = dns::Name::parse(name_text);
  // Replaying the HINFO probe of `loop` could stop a server.
  if (!type || !name || *type == dns::Type::axfr || *type == dns::Type::ixfr || *type == dns::Type::hinfo)
    return std::nullopt;
  return Query{*name, *type};
}

std::optional<Query> question_in_json(const nlohmann::json& record) {
  const auto field = [&](const char* name) {
    const auto found = record.find(name);
    return found != record.end() && found->is_string() ? found->get<std::string>() : "";
  };
  return field("qclass") == "IN" ? replayable(field("qtype"), field("qname")) : std::nullopt;
}

}  // namespace

std::optional<Query> logged_question(std::string_view line) {
  // kubectl may put a prefix or a time before the record.
  if (const size_t brace = line.find('{'); brace != std::string_view::npos) {
    const auto record = nlohmann::json::parse(line.substr(brace), nullptr, /*allow_exceptions=*/false);
    if (record.contains("qname") && record.contains("qclass")) return question_in_json(record);
  }
  // It is written as `"A IN example.org. udp`.
  constexpr std::string_view klass = " IN ";
  const size_t middle = line.find(klass);
  const size_t quote = line.rfind('"', middle);
  if (middle == std::string_view::npos || quote == std::string_view::npos) return std::nullopt;
  const std::string_view rest = line.substr(middle + klass.size());
  std::string name(rest.substr(0, std::min(rest.find(" udp "), rest.find(" tcp "))));
  // The text lies in a JSON string, as after jq or in a container runtime's file.
  if (quote > 0 && line[quote - 1] == '\\') {
    const auto unescaped = nlohmann::json::parse('"' + name + '"', nullptr, /*allow_exceptions=*/false);
    if (!unescaped.is_string()) return std::nullopt;
    name = unescaped.get<std::string>();
  }
  return replayable(line.substr(quote + 1, middle - quote - 1), name);
}

LoggedQueries::LoggedQueries(std::string path)
    : path_(std::move(path)),
      file_(path_ == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_) fail();
}

std::optional<Query> LoggedQueries::next() {
  while (read_line()) {
    if (auto query = logged_question(line_)) return query;
  }
  return std::nullopt;
}

bool LoggedQueries::read_line() {
  line_.clear();
  while (position_ < buffer_.size() || refill()) {
    const size_t end = std::min(buffer_.find('\n', position_), buffer_.size());
    line_.append(buffer_, position_, std::min(end - position_, max_line_size - line_.size()));
    position_ = end + 1;
    if (end < buffer_.size()) return true;
  }
  return !line_.empty();
}

bool LoggedQueries::refill() {
  position_ = 0;
  buffer_.clear();
  while (buffer_.empty() && !has_ended_) {
    buffer_.resize(max_line_size);
    const ssize_t count = ::read(file_.get(), buffer_.data(), buffer_.size());
    if (count < 0 && errno != EINTR) fail();
    has_ended_ = count == 0;
    buffer_.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
    // A log is ASCII, so dropping the zero bytes is enough to read the UTF-16 that PowerShell saves.
    if (buffer_.find('\0') != std::string::npos) std::erase(buffer_, '\0');
  }
  return !buffer_.empty();
}

void LoggedQueries::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw InputError({path_}, "cannot read: " + cause);
}

}  // namespace rollcall::comparison
