#include "watch/yaml/tree_builder.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace rollcall::watch {
namespace {

constexpr size_t node_weight = 64;
constexpr std::string_view merge_key = "<<";

}  // namespace

TreeBuilder::TreeBuilder(std::string file, size_t file_size)
    : file_(std::move(file)), alias_budget_(alias_allowance + 10 * file_size) {}

void TreeBuilder::begin(Json::value_t container, int line, size_t anchor) {
  if (expects_key()) fail(line, "a key must be plain text; is this a template that was not rendered?");
  if (open_.size() == max_depth) fail(line, fmt::format("nested deeper than the limit of {} levels", max_depth));
  note_start(line);
  open_.push_back({Json(container), next_path(), anchor, line});
}

void TreeBuilder::end() {
  Open done = std::move(open_.back());
  open_.pop_back();
  finish({std::move(done.node), done.weight + node_weight, done.height + 1}, done.line, done.anchor);
}

void TreeBuilder::value(Json scalar, int line, size_t anchor) {
  note_start(line);
  const size_t weight = node_weight + (scalar.is_string() ? scalar.get_ref<const std::string&>().size() : 0);
  finish({std::move(scalar), weight}, line, anchor);
}

void TreeBuilder::alias(size_t anchor, int line) {
  const auto found = anchors_.find(anchor);
  if (found == anchors_.end()) fail(line, "an alias refers to a node that contains it");
  if (open_.size() + found->second.height > max_depth) {
    fail(line, fmt::format("nested deeper than the limit of {} levels", max_depth));
  }
  spend(found->second.weight, line);
  note_start(line);
  finish(found->second, line, 0);
}

std::string TreeBuilder::next_path() const {
  if (open_.empty()) return "";
  const Open& parent = open_.back();
  if (parent.node.is_array()) return fmt::format("{}[{}]", parent.path, parent.node.size());
  // The key is truncated because every level below copies the path. No field that is reported on has a longer name.
  const std::string_view key = parent.key ? std::string_view(*parent.key).substr(0, 320) : "";
  return parent.path.empty() ? std::string(key) : (parent.path + '.').append(key);
}

void TreeBuilder::note_start(int line) {
  // A mapping's members are noted by the line of their key.
  if (open_.empty() || open_.back().node.is_array()) lines_.add(next_path(), line);
}

void TreeBuilder::finish(Node node, int line, size_t anchor) {
  if (anchor != 0) {
    spend(node.weight, line);
    anchors_[anchor] = node;
  }
  if (open_.empty()) {
    auto lines = std::make_shared<LineIndex>(std::exchange(lines_, {}));
    if (!node.json.is_null()) documents_.push_back({PackedDocument(node.json), std::move(lines)});
    anchors_.clear();
    top_keys_.clear();
    return;
  }

  Open& parent = open_.back();
  parent.weight += node.weight;
  parent.height = std::max(parent.height, node.height);
  if (parent.node.is_array()) {
    parent.node.push_back(std::move(node.json));
  } else if (!parent.key) {
    add_key(node.json, line);
  } else if (std::string key = *std::exchange(parent.key, std::nullopt); key == merge_key) {
    merge(parent.node, node.json, line);
    parent.has_merged = true;
  } else {
    parent.node[std::move(key)] = std::move(node.json);
  }
}

void TreeBuilder::add_key(const Json& key, int line) {
  if (key.is_structured()) fail(line, "a key must be plain text");
  Open& parent = open_.back();
  parent.key = key.is_string() ? key.get<std::string>() : key.dump();
  if (parent.key->starts_with("\u00a0")) fail(line, std::string(no_break_indentation));
  if (parent.node.contains(*parent.key) && !parent.has_merged) lines_.repeated_paths.push_back(next_path());
  // The last of repeated keys wins, because Helm charts often repeat a label. But a repeated `kind` or `metadata` would
  // silently lose a whole object.
  if (open_.size() == 1 && (parent.key == "kind" || parent.key == "metadata") &&
      !top_keys_.insert(*parent.key).second) {
    fail(line, quote(*parent.key) + " appears twice; is a --- missing between two objects?");
  }
  lines_.add(next_path(), line);
}

void TreeBuilder::merge(Json& into, const Json& from, int line) const {
  for (const Json& mapping : from.is_array() ? from : Json::array({from})) {
    if (!mapping.is_object()) fail(line, "<< takes a mapping, or a list of them");
    into.insert(mapping.begin(), mapping.end());  // Keys that are already there stay.
  }
}

void TreeBuilder::spend(size_t weight, int line) {
  if (weight > alias_budget_) {
    fail(line,
         fmt::format("aliases expand to more than the limit of {} MiB plus ten times the file", alias_allowance >> 20));
  }
  alias_budget_ -= weight;
}

}  // namespace rollcall::watch
