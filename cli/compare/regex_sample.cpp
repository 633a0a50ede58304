#include "cli/compare/regex_sample.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/wire/name.hpp"
#include "plugins/common/pattern.hpp"

namespace rollcall::comparison {
namespace {

/// Takes the first of any alternatives, and repeats each atom once, or its minimum count if that is higher.
class RegexSampler {
 public:
  RegexSampler(std::string_view regex, const std::map<size_t, std::string>& groups) : rest_(regex), groups_(groups) {}

  std::string alternatives() {
    std::string first = sequence();
    while (take("|")) sequence();
    return first;
  }

 private:
  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string_view take_first(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_through(std::string_view ends) {
    return take_first(std::min(rest_.find_first_of(ends), rest_.size()) + 1);
  }

  std::string sequence() {
    std::string text;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      const std::string piece = atom();
      for (size_t count = repeats(); count > 0 && text.size() <= dns::max_name_size; --count) text += piece;
    }
    return text;
  }

  size_t repeats() {
    size_t count = 1;
    if (take("{")) {
      const std::string_view range = take_through("}");
      count = parse_integer<size_t>(range.substr(0, range.find_first_of(",}"))).value_or(1);
    }
    take_first(rest_.find_first_not_of("*+?"));
    return std::max<size_t>(count, 1);
  }

  std::string atom() {
    if (take("(")) return group();
    if (take("^") || take("$") || take("\\A") || take("\\z") || take("\\b")) return "";
    // An unescaped dot that is not repeated is nearly always meant as one between labels.
    if (take(".")) return rest_.find_first_of("*+{") == 0 ? "a" : ".";
    if (rest_[0] == '[') return member_of(take_first(class_size()));
    return rest_[0] == '\\' ? member_of(take_first(2)) : std::string(take_first(1));
  }

  std::string group() {
    const bool is_named = take("?P<") || take("?<");
    const bool captures = is_named || !take("?");
    if (is_named) take_through(">");
    if (!captures && take_through(":)").ends_with(')')) return "";
    const auto given = captures ? groups_.find(++group_count_) : groups_.end();
    const std::string text = alternatives();
    take(")");
    return given != groups_.end() ? given->second : text;
  }

  size_t class_size() const {
    size_t end = rest_.starts_with("[^") ? 2 : 1;
    for (const size_t first = end; end < rest_.size() && (end == first || rest_[end] != ']'); ++end) {
      if (rest_.substr(end).starts_with("[:")) {
        end = std::min(rest_.find(":]", end), rest_.size()) + 1;
      } else if (rest_[end] == '\\') {
        ++end;
      }
    }
    return end + 1;
  }

  static std::string member_of(std::string_view characters) try {
    if (characters == "\\.") return ".";
    const auto found = dns::Pattern(std::string(characters)).search("abcdefghijklmnopqrstuvwxyz1234567890-_.");
    return found ? std::string(found->front()) : "";
  } catch (const InputError&) {
    return "";  // The start of a longer escape, such as \x41.
  }

  std::string_view rest_;
  const std::map<size_t, std::string>& groups_;
  size_t group_count_ = 0;
};

}  // namespace

std::string sample_of(std::string_view regex, const std::map<size_t, std::string>& groups) {
  return RegexSampler(regex, groups).alternatives();
}

}  // namespace rollcall::comparison
