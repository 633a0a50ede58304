#include "watch/yaml/strict_yaml.hpp"

#include <yaml.h>

#include <map>
#include <memory>
#include <new>

#include "watch/yaml/yaml_scalar.hpp"

namespace rollcall::watch {
namespace {

std::string_view text_of(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

class StrictYamlEvents {
 public:
  explicit StrictYamlEvents(TreeBuilder& tree) : tree_(tree) {}

  void add(const yaml_event_t& event) {
    const int line = static_cast<int>(event.start_mark.line) + 1;
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return add_scalar(event, line);
      case YAML_MAPPING_START_EVENT:
        return tree_.begin(Json::value_t::object, line, define(event.data.mapping_start.anchor));
      case YAML_SEQUENCE_START_EVENT:
        return tree_.begin(Json::value_t::array, line, define(event.data.sequence_start.anchor));
      case YAML_MAPPING_END_EVENT:
      case YAML_SEQUENCE_END_EVENT:
        return tree_.end();
      case YAML_ALIAS_EVENT:
        // An unknown name gets the number 0, which the tree refuses.
        return tree_.alias(anchors_[std::string(text_of(event.data.alias.anchor))], line);
      default:
        return;
    }
  }

 private:
  void add_scalar(const yaml_event_t& event, int line) {
    const auto& scalar = event.data.scalar;
    const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
    const bool is_bare = scalar.tag == nullptr && scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (is_bare && (text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL"))
      return tree_.value(nullptr, line, define(scalar.anchor));
    add_yaml_scalar(tree_, is_bare ? "?" : text_of(scalar.tag), text, line, define(scalar.anchor));
  }

  /// Returns a new number for the anchor, or 0 if there is none.
  size_t define(const yaml_char_t* anchor) {
    return anchor == nullptr ? 0 : anchors_[std::string(text_of(anchor))] = ++last_anchor_;
  }

  TreeBuilder& tree_;
  std::map<std::string, size_t> anchors_;
  size_t last_anchor_ = 0;
};

}  // namespace

std::optional<std::vector<ParsedDocument>> parse_strict_yaml(std::string_view text) {
  yaml_parser_t parser{};
  if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
  const std::unique_ptr<yaml_parser_t, decltype(&yaml_parser_delete)> parser_owner(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const yaml_char_t*>(text.data()), text.size());

  TreeBuilder tree("", text.size());
  StrictYamlEvents events(tree);
  try {
    for (yaml_event_t event{}; yaml_parser_parse(&parser, &event) != 0;) {
      const std::unique_ptr<yaml_event_t, decltype(&yaml_event_delete)> event_owner(&event, yaml_event_delete);
      if (event.type == YAML_STREAM_END_EVENT) return tree.take();
      events.add(event);
    }
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace rollcall::watch
