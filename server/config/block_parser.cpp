#include "server/config/block_parser.hpp"

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "server/config/unsupported.hpp"
#include "watch/objects/labels.hpp"

namespace rollcall::config {

void BlockParser::attempt(const std::function<void()>& read) const {
  try {
    read();
  } catch (const InputError& error) {
    // A snippet's line is parsed once for each block that imports it, so duplicates are dropped.
    auto& errors = config.errors;
    if (std::find(errors.begin(), errors.end(), error.what()) == errors.end()) errors.emplace_back(error.what());
  }
}

void BlockParser::read_options(const Directive& directive, const OptionReaders& readers) const {
  for (const Directive& option : directive.options) {
    attempt([&] {
      const auto reader = readers.find(option.name);
      if (reader == readers.end()) {
        std::vector<std::string> known;
        for (const auto& [name, read] : readers) known.emplace_back(name);
        throw InputError(option.place, directive.name + ": unsupported option " + quote(option.name) +
                                           advice_on_option(option, known));
      }
      if (!option.options.empty()) option.fail("takes no braces");
      reader->second(option);
    });
  }
}

void BlockParser::read_each(Lines lines, const std::function<void(Line)>& read) const {
  for (Line line : lines) attempt([&] { read(line); });
}

void BlockParser::warn(Line line, const std::string& text) const {
  config.warnings.push_back(line.place.to_string() + ": " + text);
}

std::string BlockParser::in_root(const std::string& path) const {
  return block.root.empty() || path.starts_with('/') ? path : block.root + "/" + path;
}

std::string BlockParser::needed_file(Line line, const std::string& path, const std::string& consequence) const {
  if (FileVersion::of(path) != FileVersion()) return path;
  warn(line, quote(path) + " does not exist here, and " + consequence);
  config.missing_files.push_back(config.warnings.back());
  return path;
}

void BlockParser::check_files(Line line, std::vector<std::string> paths, std::function<void()> check) const {
  config.file_checks.emplace_back(
      [line = Directive{line.name, {}, {}, line.place}, paths = std::move(paths), check = std::move(check)] {
        const auto exists = [](const std::string& path) { return FileVersion::of(path) != FileVersion(); };
        if (std::ranges::all_of(paths, exists)) line.reading(check);
      });
}

SocketAddress BlockParser::serve_over_http(Line directive, const std::string& default_address,
                                           const std::string& path) const {
  directive.expect_args(0, 1);
  const std::string& given = directive.args.empty() ? default_address : directive.args[0];
  const size_t colon = given.rfind(':');
  const std::string host = given.substr(0, colon);
  const auto port = colon == std::string::npos ? std::nullopt : parse_integer<uint16_t>(given.substr(colon + 1));
  const auto address = SocketAddress::parse((host == "localhost" ? "127.0.0.1" : host) + ":1", 0);
  const bool is_host_name =
      watch::is_dns_subdomain(to_lower(host)) && host.find_first_not_of("0123456789.") != std::string::npos;
  if (!port || (!is_host_name && (!address || address->port == 0)))
    directive.fail(quote(given) + " is not an address such as :8080 or 127.0.0.1:8080");
  if (*port == 0)
    warn(directive, directive.name + ": port 0 picks a random free port, so probes and scrapers will not find it");
  Address listening = address ? address->address : Address();
  if (!address && resolve_host) listening = directive.reading([&] { return resolve_host(host); });
  const SocketAddress listener{dual_stack(listening), *port};
  config.http[listener].insert(path);
  return listener;
}

}  // namespace rollcall::config
