#pragma once

#include <string>

#include "watch/objects/objects.hpp"

namespace rollcall::watch {

/// What becomes of a deleted object's dependents.
enum class Cascade { background, foreground, orphan };

/// These hold a deleted object until the garbage collector has dealt with its dependents.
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
  /// For a removal or an eviction, the precondition. There is deliberately no way to ask for a forced one.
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
  /// As in HTTP. With 0 the outcome is unknown.
  int code = 0;
  /// What the cluster holds now, if it said.
  Document object = {};
  std::string message = {};

  bool ok() const { return code >= 200 && code < 300; }
  /// It certainly had no effect.
  bool was_refused() const { return code >= 400 && code < 500; }
  bool not_found() const { return code == 404; }
  /// The writer's view was out of date.
  bool conflict() const { return code == 409; }
};

}  // namespace rollcall::watch
