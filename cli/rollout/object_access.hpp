#pragma once

#include "cli/common/listing.hpp"
#include "cli/rollout/rollout.hpp"
#include "watch/objects/field.hpp"

namespace rollcall::commands {

/// The API server could not be reached, or was busy.
struct TransientFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Reads and patches objects in one namespace of a cluster, or of the running local server.
class ObjectAccess {
 public:
  /// Throws InputError if it is unclear whether the cluster or the local server is meant.
  ObjectAccess(const RolloutOptions& options, bool writes, const Environment& environment);

  bool is_local() const { return socket_.has_value(); }
  /// What the local server's manifests are waiting for before they take effect, or "".
  std::string manifests_wait_for() const;
  /// Returns the object, after applying `changes` if there are any.
  watch::Json get(watch::Kind kind, const std::string& name, const watch::Json& changes);
  /// Gets an object from a cluster, and returns a failure instead of throwing.
  watch::ApiResult try_get(watch::Kind kind, const std::string& name);
  /// The pods that the StatefulSet selects, keyed by name.
  std::map<std::string, watch::Pod> pods_of(const watch::Field& set);

 private:
  watch::Json ask(const char* action, watch::Kind kind, std::string_view name, const watch::Json& changes) const;

  std::string ns_;
  std::optional<std::string> socket_;
  std::unique_ptr<diagnosis::Listing> remote_;
};

}  // namespace rollcall::commands
