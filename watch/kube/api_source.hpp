#pragma once

#include "base/http/client.hpp"
#include "base/log/log.hpp"
#include "watch/source.hpp"

namespace rollcall::watch::kube {

/// A real cluster, through its API server.
class ApiSource final : public Source {
 public:
  /// `writer` is the field manager under which writes are recorded in `managedFields`.
  ApiSource(std::unique_ptr<HttpClient> client, std::string writer, Scheduler& scheduler, Log log)
      : client_(std::move(client)), writer_(std::move(writer)), scheduler_(scheduler), log_(std::move(log)) {}

  Handle watch(const WatchSpec& spec, Observer& observer) override;
  Handle send(const ApiRequest& request, OnResult done) override;

 private:
  HttpRequest request_for(const ApiRequest& request) const;

  std::unique_ptr<HttpClient> client_;
  std::string writer_;
  Scheduler& scheduler_;
  Log log_;
};

}  // namespace rollcall::watch::kube
