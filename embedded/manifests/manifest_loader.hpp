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
    /// One for each kind of workload that we do not run, the first time that it is seen, and for Endpoints that are not
    /// used.
    std::vector<std::string> warnings;
  };

  explicit ManifestLoader(ParseOptions options = {}) : options_(std::move(options)) {}

  /// Throws InputError if files that are each good contradict one another.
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
