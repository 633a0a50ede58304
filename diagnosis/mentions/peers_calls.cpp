#include "diagnosis/mentions/peers_calls.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "base/text.hpp"

namespace rollcall::diagnosis {
namespace {

using Arguments = std::vector<std::string>;

// A test compares these with `rollcall peers --help`.
constexpr std::array peers_flags{"--self-id", "--wait-self", "--exclude-self", "--watch", "--help"};
constexpr std::array peers_options{"--server",          "--port",     "--format", "--join",     "--scheme",
                                   "--replica-set",     "--replicas", "--set",    "--start",    "--min",
                                   "--bootstrapped-if", "--timeout",  "--self",   "--interval", "--output",
                                   "--on-start",        "--on-change"};

/// Matches paths such as `/tools/rollcall`, and shell expansions such as `$ROLLCALL` and `${X:-/tools/rollcall}`.
bool is_our_program(std::string_view word) {
  if (word.ends_with('}')) word.remove_suffix(1);
  return to_lower(word.substr(word.find_last_of("/${") + 1)) == "rollcall";
}

std::string unless_templated(std::string_view word) {
  return std::string(word.find_first_of("${`") == std::string_view::npos ? word : "");
}

void read_arguments(std::span<const std::string> words, PeersCall& call) {
  bool may_be_name = true;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const std::string option(word.substr(0, word.find('=')));
    if (!word.starts_with('-')) {
      if (std::exchange(may_be_name, false)) call.name = unless_templated(word);
    } else if (std::ranges::count(peers_flags, option) > 0) {
      call.options[option] = "";
    } else if (std::ranges::count(peers_options, option) == 0) {
      Arguments known(peers_flags.begin(), peers_flags.end());
      known.insert(known.end(), peers_options.begin(), peers_options.end());
      if (std::string meant = nearest(option, known); !meant.empty())
        call.misspelt.emplace_back(option, std::move(meant));
      may_be_name &= option != word;  // The next word may be its value.
    } else if (option != word) {
      call.options[option] = unless_templated(word.substr(option.size() + 1));
    } else if (i + 1 < words.size()) {
      call.options[option] = unless_templated(words[++i]);
    }
  }
}

bool is_filled_in_later(std::string_view word) {
  return word.find_first_of("$`") != std::string_view::npos || word.find("{{") != std::string_view::npos;
}

/// An option whose value is known only at run time is left out. If other options depend on it, it gets a placeholder
/// value instead.
void add_option(const std::string& option, Arguments written, Arguments& arguments) {
  if (is_filled_in_later(written.back())) {
    written.clear();
    if (option == "--replicas") written = {option, "1"};
    if (option == "--format") written = {option, "{name}"};
  }
  arguments.insert(arguments.end(), written.begin(), written.end());
}

/// Returns the arguments up to the first word that could expand to anything. In a script it also stops at an unexpected
/// word, which may be prose.
Arguments known_arguments(std::span<const std::string> words, bool is_script) {
  Arguments arguments;
  bool has_name = false;
  size_t i = 0;
  for (; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string option = word.substr(0, word.find('='));
    const bool is_name = !word.starts_with('-');
    if (std::ranges::count(peers_options, option) > 0) {
      Arguments written{word};
      if (option == word && i + 1 < words.size()) written.push_back(words[++i]);
      add_option(option, std::move(written), arguments);
    } else if (is_name && !has_name && !is_script && is_filled_in_later(word)) {
      arguments.emplace_back("service");
    } else if (is_filled_in_later(word) || (is_script && is_name && has_name)) {
      break;
    } else {
      arguments.push_back(word);
    }
    has_name |= is_name;
  }
  // A script may add the name later, as with xargs.
  const bool is_open = i < words.size() || (!words.empty() && words.back().ends_with('$'));
  if (!has_name && (is_open || is_script)) arguments.insert(arguments.begin(), "service");
  const auto gives_replicas = [](const std::string& word) { return word.starts_with("--replicas"); };
  if (is_open && std::ranges::none_of(arguments, gives_replicas)) arguments.insert(arguments.begin(), "--replicas=1");
  return arguments;
}

/// Splits a script into simple commands, roughly as a shell would.
class ScriptReader {
 public:
  explicit ScriptReader(std::string_view script) : rest_(script) {
    while (!rest_.empty()) step();
  }

  const std::vector<Arguments>& commands() const { return commands_; }

 private:
  void step() {
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    if (letter == '\\') {
      const std::string_view escaped = take(1);
      if (escaped != "\n") append(escaped);
    } else if (letter == '"' || letter == '\'') {
      read_quoted(letter);
    } else if (letter == '#' && !in_word_) {
      take(rest_.find('\n'));
    } else if (letter == ' ' || letter == '\t' || (letter == '\n' && in_array_)) {
      in_word_ = false;
    } else if (std::string_view("\n;|&()<>`").find(letter) != std::string_view::npos) {
      end_command(letter);
    } else {
      append({&letter, 1});
    }
  }

  void end_command(char mark) {
    const std::string last = in_word_ ? commands_.back().back() : "";
    if (mark == '`') append("$");  // Marks the word as incomplete.
    // The 2 in `2>file` is not an argument.
    if ((mark == '>' || mark == '<') && last.size() == 1 && is_digit(last[0])) commands_.back().pop_back();
    // A command that is stored in a shell array may get more arguments where it is run.
    if (in_array_) commands_.back().emplace_back("$");
    in_array_ = mark == '(' && last.ends_with('=');
    in_word_ = false;
    commands_.emplace_back();
  }

  /// A quoted string that spans lines or contains a command substitution is read as unquoted text, so that an
  /// unbalanced quote cannot hide later commands.
  void read_quoted(char mark) {
    size_t end = 0;
    while (end < rest_.size() && rest_[end] != mark) end += mark == '"' && rest_[end] == '\\' ? 2U : 1U;
    const std::string_view inside = rest_.substr(0, end);
    if (inside.find('\n') != std::string_view::npos || inside.find("$(") != std::string_view::npos) {
      // We can no longer be sure how the rest splits into words, so it is marked as unknown.
      if (!in_word_ || commands_.back().back().ends_with('=')) {
        append("$");
        commands_.back().emplace_back("$");
        in_word_ = false;
      }
      return;
    }
    append(inside);
    take(inside.size() + 1);
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void append(std::string_view text) {
    if (!std::exchange(in_word_, true)) commands_.back().emplace_back();
    commands_.back().back() += text;
  }

  std::string_view rest_;
  std::vector<Arguments> commands_{1};
  bool in_word_ = false;
  bool in_array_ = false;
};

bool precedes_program(std::string_view word) {
  constexpr std::array keywords{"exec", "if", "elif", "then", "else", "until", "while", "do", "!", "{", "$"};
  return std::ranges::count(keywords, word) > 0 || word.find('=') != std::string_view::npos;
}

/// `call` gives the command's location.
void find_in_command(const Arguments& words, PeersCall call, bool is_script, std::vector<PeersCall>& calls) {
  auto program = std::ranges::adjacent_find(words, [](const std::string& first, const std::string& next) {
    return next == "peers" && is_our_program(first);
  });
  if (program == words.end()) {
    // A misspelt subcommand is reported only at the start of a command. Elsewhere, `rollcall` may be the name of a user
    // or a directory.
    program = std::ranges::find_if_not(words, precedes_program);
    if (words.end() - program < 2 || !is_our_program(*program) || nearest(program[1], {"peers"}).empty()) return;
    call.misspelt_command = program[1];
  }
  if (words.front() == "echo" || words.front() == "printf") return;
  read_arguments({program + 2, words.end()}, call);
  call.arguments = known_arguments({program + 2, words.end()}, is_script);
  calls.push_back(std::move(call));
}

void find_in_script(std::string_view script, const PeersCall& place, std::vector<PeersCall>& calls) {
  if (to_lower(script).find("rollcall") == std::string::npos) return;
  const ScriptReader reader(script);
  for (const Arguments& command : reader.commands()) find_in_command(command, place, /*is_script=*/true, calls);
}

void find_in_container(const Holder& pods, const Field& container, std::vector<PeersCall>& calls) {
  const Variables variables(pods, container);
  const bool is_init =
      container.path().find("initContainers") != std::string::npos && container["restartPolicy"].text() != "Always";
  const bool is_probed = container["readinessProbe"].present() || container["startupProbe"].present();
  using enum PeersCall::Blocks;

  Arguments words;
  // Our image's entry point is `rollcall`.
  if (container["command"].items().empty() && container["image"].text().find("rollcall") != std::string_view::npos)
    words.emplace_back("rollcall");
  for (const char* list : {"command", "args"}) {
    for (const Field& word : container[list].items()) {
      words.push_back(word.is_text() ? variables.expand(word.text()) : "$");
      find_in_script(words.back(), {pods, word.path(), is_init || is_probed ? perhaps : no}, calls);
    }
  }
  find_in_command(words, {pods, container[container["args"].present() ? "args" : "command"].path(), is_init ? yes : no},
                  /*is_script=*/false, calls);
}

}  // namespace

std::vector<PeersCall> find_peers_calls(const Snapshot& snapshot, const Holder& pods) {
  std::vector<PeersCall> calls;
  for (const Field& container : pods.containers()) find_in_container(pods, container, calls);
  for (const Holder& config_map : pods.config_maps(snapshot)) {
    for (const auto& [key, value] : config_map.root["data"].members()) {
      if (value.is_text()) find_in_script(value.text(), {config_map, value.path(), PeersCall::Blocks::perhaps}, calls);
    }
  }
  return calls;
}

}  // namespace rollcall::diagnosis
