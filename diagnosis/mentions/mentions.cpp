#include "diagnosis/mentions/mentions.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "diagnosis/mentions/host_syntax.hpp"

namespace rollcall::diagnosis {
namespace {

/// Returns whether a setting's name suggests that it contains host names. Many other settings, such as
/// `initial_master_nodes`, correctly list short pod names.
bool is_for_hosts(std::string_view setting) {
  constexpr std::array words{"peers", "seeds",     "hosts",   "servers", "brokers",
                             "join",  "endpoints", "address", "addr",    "addresses"};
  const std::string name = to_lower(setting);
  const auto parts = split(name, "_-.");
  return !parts.empty() && std::ranges::count(words, parts.back()) > 0;
}

bool starts_with_port(std::string_view text) {
  if (!text.starts_with(':')) return false;
  const std::string_view digits = text.substr(1, text.find_first_not_of("0123456789", 1) - 1);
  return digits.size() > 1 && parse_integer<uint16_t>(digits).has_value();
}

bool is_surely_host(std::string_view before, std::string_view word, std::string_view after) {
  // In a URL, the word before `:PASSWORD@` is a user's name.
  const size_t end = after.find_first_of("@/ ,;");
  if (before.ends_with("://") && end != std::string_view::npos && after[end] == '@') return false;
  return before.ends_with("://") || before.ends_with("dns:///") || starts_with_port(after) ||
         without_lookup_prefix(word) != word || !labels_implied_by(before).empty();
}

void add_mention(const std::string& name, const std::string& path, Mention::Host is_host,
                 std::vector<Mention>& mentions) {
  const auto labels = split(name, ".");
  // A leading dot or dash means that the word continues a quoted variable, as in `"$POD".db`.
  const bool is_templated = name.find_first_of("${}()%*<>+") != std::string::npos || name.find_first_of(".-") == 0;
  if (!labels.empty())
    mentions.push_back({path, {labels.begin(), labels.end()}, is_templated, is_host, name.ends_with('.')});
}

void scan_line(std::string_view line, bool lists_hosts, const std::string& path, std::vector<Mention>& mentions) {
  const bool is_comment = trim(line).starts_with('#');
  for (const std::string_view word : split(line, " \t\r,;:=/@\"'[]|?&#\\`")) {
    const std::string_view before(line.data(), word.data());
    const std::string_view after = line.substr(before.size() + word.size());
    if (word.starts_with('-') && word.size() > 1) lists_hosts = false;
    // In `db-0=http://db-0.db`, the first `db-0` is a key rather than a host name.
    const bool is_key = after.starts_with('=');
    Mention::Host is_host = lists_hosts && !is_key ? Mention::Host::perhaps : Mention::Host::no;
    if (is_surely_host(before, word, after)) is_host = Mention::Host::surely;
    if (is_comment) is_host = Mention::Host::no;
    if (is_key || after.starts_with(": ") || word.starts_with("--")) lists_hosts = is_for_hosts(word);

    for (const std::string& name : ends_of_range(without_lookup_prefix(word)))
      add_mention(std::string(labels_implied_by(before)) + name, path, is_host, mentions);
  }
}

void scan(std::string_view setting, std::string_view value, const std::string& path, std::vector<Mention>& mentions) {
  const std::string text = to_lower(value);
  for (const std::string_view line : split(text, "\n")) scan_line(line, is_for_hosts(setting), path, mentions);
}

void scan_container(const Holder& holder, const Field& container, std::vector<Mention>& mentions) {
  const Variables variables(holder, container);
  for (const auto& [variable, value] : variables.written())
    scan(variable["name"].text(), value, variable["value"].path(), mentions);
  std::string_view flag;
  for (const char* list : {"command", "args"}) {
    for (const Field& word : container[list].items()) {
      if (!word.is_text()) continue;
      scan(flag, variables.expand(word.text()), word.path(), mentions);
      flag = word.text().starts_with('-') && word.text().find('=') == std::string_view::npos ? word.text() : "";
    }
  }
}

}  // namespace

std::vector<Mention> mentions_in(const Holder& holder) {
  std::vector<Mention> mentions;
  if (holder.is(Kind::config_map)) {
    for (const auto& [key, value] : holder.root["data"].members()) {
      if (value.is_text()) scan(key, value.text(), value.path(), mentions);
    }
  } else {
    for (const Field& container : holder.containers()) scan_container(holder, container, mentions);
  }
  return mentions;
}

std::vector<Mention> mentions_of_workload(const Snapshot& snapshot, const Ref& workload) {
  const Holder holder = Holder::of(snapshot, workload);
  std::vector<Mention> mentions = mentions_in(holder);
  for (const Holder& config_map : holder.config_maps(snapshot))
    std::ranges::move(mentions_in(config_map), std::back_inserter(mentions));
  return mentions;
}

}  // namespace rollcall::diagnosis
