#include "watch/yaml/document.hpp"

#include <sstream>
#include <utility>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/text.hpp"
#include "watch/yaml/json_stream.hpp"
#include "watch/yaml/tree_builder.hpp"

namespace rollcall::watch {
namespace {

uint32_t hash_of(std::string_view path) {
  return static_cast<uint32_t>(std::hash<std::string_view>()(path));
}

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

std::optional<Json> parse_number(std::string text) {
  if (text.empty() || text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::erase(text, '_');
  const int sign = text.starts_with('-') ? -1 : 1;
  std::string_view digits = std::string_view(text).substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  if (digits.empty() || (!is_digit(digits[0]) && digits[0] != '.')) return std::nullopt;

  int base = digits.starts_with('0') ? 8 : 10;
  std::string_view whole = digits;
  for (const auto& [prefix, prefix_base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!digits.starts_with(prefix)) continue;
    base = prefix_base;
    whole.remove_prefix(2);
  }
  if (const auto integer = parse_integer<int64_t>(whole, base); integer && *integer >= 0) return sign * *integer;

  double real = 0;
  const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), real);
  if (result.ec != std::errc{} || result.ptr != digits.data() + digits.size()) return std::nullopt;
  return sign * real;
}

Json parse_plain_scalar(const std::string& text) {
  if (is_any_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"})) return true;
  if (is_any_of(text, {"false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"})) return false;
  return parse_number(text).value_or(Json(text));
}

class YamlEvents final : public YAML::EventHandler {
 public:
  explicit YamlEvents(TreeBuilder& tree) : tree_(tree) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At an unexpected token, such as a stray comma, yaml-cpp 0.7 would report empty documents forever.
    if (std::exchange(last_start_, mark.pos) == mark.pos) tree_.fail(mark.line + 1, "unexpected punctuation");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { tree_.value(nullptr, mark.line + 1, anchor); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override { tree_.alias(anchor, mark.line + 1); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool typed = tag == "?" || tag.ends_with(":int") || tag.ends_with(":bool") || tag.ends_with(":float");
    tree_.value(typed && !tree_.expects_key() ? parse_plain_scalar(text) : Json(text), mark.line + 1, anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    tree_.begin(Json::value_t::array, mark.line + 1, anchor);
  }
  void OnSequenceEnd() override { tree_.end(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    tree_.begin(Json::value_t::object, mark.line + 1, anchor);
  }
  void OnMapEnd() override { tree_.end(); }

 private:
  TreeBuilder& tree_;
  int last_start_ = -1;
};

std::string_view line_at(std::string_view text, const YAML::Mark& mark) {
  const size_t position = std::min(static_cast<size_t>(mark.pos), text.size());
  const size_t start = position == 0 ? 0 : text.rfind('\n', position - 1) + 1;
  return text.substr(start, text.find('\n', start) - start);
}

/// Names the mistakes that come from editors and from pasting web pages, for which yaml-cpp's messages are no help.
std::optional<std::string> likely_cause(std::string_view text, std::string_view line) {
  if (line.find('\t') < line.find_first_not_of(" \t")) return "YAML is indented with spaces, not tabs";
  if (trim(line).starts_with("\u00a0")) return std::string(TreeBuilder::no_break_indentation);
  if (text.find("\n\u00a0") != std::string_view::npos)
    return "not valid YAML: the file has lines that are indented with no-break spaces instead of plain ones";
  if (line.starts_with("```")) return "this is a Markdown code fence, not YAML";
  if (text.find(":\u00a0") != std::string_view::npos)
    return "not valid YAML: a colon is followed by a no-break space instead of a plain one";
  return std::nullopt;
}

std::vector<ParsedDocument> parse_yaml(const std::string& text, const std::string& file) {
  // yaml-cpp takes a quote that is still open at the end of input as closed, and so would swallow the rest of the
  // file. A document marker inside quotes is an error that it does report.
  std::istringstream stream(text + (text.ends_with('\n') ? "" : "\n") + "---\n");
  TreeBuilder tree(file, text.size());
  YamlEvents events(tree);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(events)) {
    }
  } catch (const YAML::Exception& error) {
    const auto lines = std::count(text.begin(), text.end(), '\n') + (text.ends_with('\n') ? 0 : 1);
    const int line = std::min(error.mark.line + 1, static_cast<int>(lines));
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR)
      tree.fail(line, "a quote opened on or before this line is never closed");
    tree.fail(line, likely_cause(text, line_at(text, error.mark)).value_or("not valid YAML: " + error.msg));
  }
  return tree.take();
}

}  // namespace

void LineIndex::add(std::string_view path, int line) {
  lines_.emplace_back(hash_of(path), line);
}

int LineIndex::line_of(std::string_view path) const {
  for (;;) {
    const uint32_t hash = hash_of(path);
    const auto found =
        std::find_if(lines_.rbegin(), lines_.rend(), [&](const auto& entry) { return entry.first == hash; });
    if (found != lines_.rend()) return found->second;
    if (path.empty()) return 0;
    const size_t last_step = path.find_last_of(".[");
    path = path.substr(0, last_step == std::string_view::npos ? 0 : last_step);
  }
}

std::vector<ParsedDocument> parse_documents(const std::string& text, const std::string& file) {
  if (!trim(text).starts_with('{') && !trim(text).starts_with('[')) return parse_yaml(text, file);
  try {
    return parse_json_stream(text, file);
  } catch (const InputError&) {
    // YAML's flow style starts the same way.
    if (to_lower(file).ends_with(".json")) throw;
    return parse_yaml(text, file);
  }
}

}  // namespace rollcall::watch
