#pragma once

#include <string>

#include "watch/objects/objects.hpp"

namespace rollcall::watch {

/// What becomes of a deleted object's dependents.
enum class Cascade { background, foreground, orphan };

/// These finalizers keep a deleted object until the garbage collector has dealt with its dependents.
constexpr std::string_view foreground_finalizer = "foregroundDeletion";
constexpr std::string_view orphan_finalizer = "orphan";

/// A request to a cluster about one object.
struct ApiRequest {
  enum class Verb { get, create, patch, patch_status, remove, evict };

  Verb verb;
  /// A created object's name is empty if the cluster is to generate it.
  Ref ref;
  /// The object, or a JSON merge patch. A `uid` or `resourceVersion` in a patch is a precondition.
  Document body = {};
  /// The UID precondition of a deletion or an eviction. There is deliberately no way to force a deletion.
  std::string uid = {};
  Cascade cascade = Cascade::background;
  /// The API server gives up on a write after 34 s. Each admission webhook may take 10 s of that, or more.
  Duration timeout = 40s;

  /// `create Pod db/web-0`
  std::string to_string() const {
    constexpr std::array verbs{"get ", "create ", "update ", "update the status of ", "delete ", "evict "};
    return std::string(verbs.at(static_cast<size_t>(verb))) + ref.to_string();
  }
};

struct ApiResult {
  /// The HTTP status, or 0 if the outcome is unknown.
  int code = 0;
  /// The object as the cluster now has it, if the response included it.
  Document object = {};
  std::string message = {};

  bool ok() const { return code >= 200 && code < 300; }
  /// Whether the request certainly had no effect.
  bool was_refused() const { return code >= 400 && code < 500; }
  bool not_found() const { return code == 404; }
  /// Whether the request was based on an outdated version of the object.
  bool conflict() const { return code == 409; }
};

}  // namespace rollcall::watch
