#pragma once

#include <deque>

#include "base/log/log.hpp"
#include "base/random.hpp"
#include "embedded/api/store.hpp"

namespace rollcall::embedded {

/// Does what an API server does between a request and storage: UIDs, resource versions, preconditions and graceful
/// deletion. Its watches leave out dumps (see Store), so no controller ever touches one.
class Api final : public Source {
 public:
  Api(Store& store, Scheduler& scheduler, Random random, Log log)
      : store_(store), scheduler_(scheduler), random_(random), log_(std::move(log)) {}

  Handle watch(const WatchSpec& spec, Observer& observer) override;
  Handle send(const ApiRequest& request, OnResult done) override;

  ApiResult perform(const ApiRequest& request);
  /// Creates an object that has already passed admit().
  ApiResult create_admitted(const Ref& ref, Json object);
  /// Applies a merge patch with no precondition. Does nothing if the object is gone.
  void patch(const Ref& ref, Json changes);
  /// The latest Events, oldest first.
  const std::deque<Document>& events() const { return events_; }

 private:
  ApiResult create(Ref ref, Json object);
  ApiResult update(const Ref& ref, const Json& old, const Json& changes);
  ApiResult remove(const Ref& ref, Json object, Cascade cascade);
  ApiResult store(const Ref& ref, Json object);
  std::string random_text(std::string_view alphabet, size_t size);

  Store& store_;
  Scheduler& scheduler_;
  Random random_;
  Log log_;
  uint64_t version_ = 0;
  std::deque<Document> events_;
};

}  // namespace rollcall::embedded
