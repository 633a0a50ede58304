#pragma once

#include <set>

#include <nlohmann/json.hpp>

#include "watch/yaml/document.hpp"

namespace rollcall::watch {

/// Builds documents from a parser's events, and limits the depth and memory that a hostile file can use.
class TreeBuilder {
 public:
  /// CRD schemas, the deepest manifests in real use, nest about 40 levels.
  static constexpr size_t max_depth = 200;
  /// What aliases may add to a file, beyond ten times its own size.
  static constexpr size_t alias_allowance = size_t{64} << 20;

  static constexpr std::string_view no_break_indentation =
      "this line is indented with no-break spaces, as text copied from a web page often is; YAML needs plain ones";

  TreeBuilder(std::string file, size_t file_size);

  /// These take one event each, which occurred on `line`. An `anchor` other than 0 makes the node available to alias().
  void begin(Json::value_t container, int line, size_t anchor = 0);
  void end();
  void value(Json scalar, int line, size_t anchor = 0);
  void alias(size_t anchor, int line);

  /// Whether the next scalar is a mapping's key.
  bool expects_key() const { return !open_.empty() && open_.back().node.is_object() && !open_.back().key; }
  std::vector<ParsedDocument> take() { return std::move(documents_); }
  [[noreturn]] void fail(int line, const std::string& cause) const { throw InputError({file_, line}, cause); }

 private:
  /// A finished node, with roughly the memory and the depth that a copy of it takes.
  struct Node {
    Json json;
    size_t weight = 0;
    size_t height = 0;
  };
  struct Open {
    Json node;
    std::string path;
    size_t anchor;
    int line;
    std::optional<std::string> key = {};
    size_t weight = 0;
    size_t height = 0;
    /// A `<<` has been merged in. Overriding its keys is normal, and does not count as repeating them.
    bool has_merged = false;
  };

  std::string next_path() const;
  void note_start(int line);
  void finish(Node node, int line, size_t anchor);
  void add_key(const Json& key, int line);
  void merge(Json& into, const Json& from, int line) const;
  void spend(size_t weight, int line);

  std::string file_;
  size_t alias_budget_;
  std::vector<Open> open_;
  std::map<size_t, Node> anchors_;
  std::set<std::string> top_keys_;
  LineIndex lines_;
  std::vector<ParsedDocument> documents_;
};

}  // namespace rollcall::watch
