#pragma once

#include "base/loop/scheduler.hpp"
#include "watch/api_request.hpp"

namespace rollcall::watch {

/// Which objects to watch, and in what form to report them.
struct WatchSpec {
  Kind kind;
  /// The namespace, or empty for the whole cluster.
  std::string ns = {};
  Selector selector = {};
  /// Report whole JSON Documents instead of the slim views in objects.hpp.
  bool unstructured = false;
  Detail detail = Detail::usual;
  /// With `unstructured`, report PackedDocuments, which may lack `managedFields`, instead of trees.
  bool packed = false;
};

enum class Health {
  /// The objects have all been listed, and changes are being reported. It is repeated whenever the source confirms it.
  live,
  failing,
  forbidden,
};

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_change(Change change) = 0;
  /// The changes so far add up to a consistent state, which can be acted on. A whole list or relist is one batch.
  virtual void on_batch_end() = 0;
  virtual void on_health(const WatchSpec& spec, Health health) = 0;
  /// The kind's resource version went back to `version`, as when etcd is restored. Higher versions will be used again.
  virtual void on_rewind(Kind /*kind*/, uint64_t /*version*/) {}
};

/// A cluster, real or embedded. It lives on one scheduler, and calls back from there, never from within a call to it.
class Source {
 public:
  using OnResult = std::function<void(ApiResult)>;

  virtual ~Source() = default;

  /// Reports every matching object, then every change, for as long as the handle lives.
  [[nodiscard]] virtual Handle watch(const WatchSpec& spec, Observer& observer) = 0;
  /// Dropping the handle does not undo a write that is already under way.
  [[nodiscard]] virtual Handle send(const ApiRequest& request, OnResult done) = 0;
};

}  // namespace rollcall::watch
