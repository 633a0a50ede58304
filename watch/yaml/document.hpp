#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "watch/objects/packed_document.hpp"

namespace rollcall::watch {

/// The line number of each field of a document, keyed by the hash of the field's path. That takes eight bytes a field.
class LineIndex {
 public:
  void add(std::string_view path, int line);
  /// For an absent field, returns the line of its nearest ancestor that is present.
  int line_of(std::string_view path) const;

  /// Keys that a mapping has more than once. The last value is the one that counts.
  std::vector<std::string> repeated_paths;

 private:
  std::vector<std::pair<uint32_t, int>> lines_;
};

/// One document of a YAML or JSON file.
struct ParsedDocument {
  PackedDocument root;
  std::shared_ptr<const LineIndex> lines;
};

/// Reads YAML as Kubernetes does (the 1.1 rules, with merge keys), or a stream of JSON values.
/// Empty documents are left out. Throws InputError, naming `file` and the line.
std::vector<ParsedDocument> parse_documents(const std::string& text, const std::string& file);

}  // namespace rollcall::watch
