#pragma once

#include <set>

#include "embedded/manifests/cluster_ips.hpp"
#include "embedded/manifests/manifest_files.hpp"

namespace rollcall::embedded {

/// Turns a set of files into the set of objects that they ask for, rereading only files that have changed.
class ManifestLoader {
 public:
  struct Result {
    ManifestSet manifests;
    /// `file:line: cause` for each bad file. Its last good objects are among the manifests.
    std::vector<std::string> faults;
    /// Warnings about misspelt kinds, Endpoints that are not used, and the first workload of each kind that is not
    /// simulated.
    std::vector<std::string> warnings;
  };

  explicit ManifestLoader(ParseOptions options = {}) : options_(std::move(options)) {}

  /// Throws InputError if files that are each valid contradict one another.
  Result load(const FileVersions& files);

 private:
  struct File {
    std::optional<FileVersion> version;
    std::vector<Manifest> manifests;
    std::string fault;
  };

  ParseOptions options_;
  std::map<std::string, File> files_;
  ClusterIps cluster_ips_;
  std::set<std::string_view> unrun_kinds_;
};

/// Adds `manifest` to `manifests`. Throws InputError if they define the same object differently.
void add_manifest(ManifestSet& manifests, const Manifest& manifest);

}  // namespace rollcall::embedded
