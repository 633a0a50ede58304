#pragma once

#include <functional>

#include "embedded/api_types.hpp"
#include "watch/yaml/document.hpp"

namespace rollcall::embedded {

/// Where an object is in its file.
struct Origin {
  std::string file;
  std::shared_ptr<const watch::LineIndex> lines;
  /// `items[3]` for an object inside a List.
  std::string path;

  Place place_of(std::string_view field_path = {}) const;
};

/// One object from a file, checked and with the API server's defaults.
struct Manifest {
  Ref ref;
  PackedDocument object;
  Origin origin;

  [[noreturn]] void fail(const FieldError& error) const;
};

struct ParseOptions {
  /// Called for each workload of a kind that is not simulated, such as a DaemonSet.
  std::function<void(std::string_view kind, const Place&)> on_unrun = [](std::string_view, const Place&) {};
  /// If set, it is called for each object that the API server would reject, and the object is left out. Otherwise such
  /// an object throws InputError.
  std::function<void(const Place&, const std::string& cause)> on_refused = {};
  std::string default_namespace = "default";
  /// Called for each object of a kind that is not used.
  std::function<void(const Document&, const Origin&)> on_other = [](const Document&, const Origin&) {};
  /// Treats OpenKruise's StatefulSets as plain ones, whose pods have the same names. They keep their `apiVersion`.
  bool reads_kruise_sets = false;
};

bool is_kruise_set(const Field& root);
/// Reads `path`, or with `-` standard input.
std::vector<Manifest> read_manifests(const std::string& path, const ParseOptions& options);

/// Returns the objects in `text`, without the kinds that are not used. Throws InputError, naming `file` and the line.
std::vector<Manifest> parse_manifests(const std::string& text, const std::string& file,
                                      const ParseOptions& options = {});

}  // namespace rollcall::embedded
