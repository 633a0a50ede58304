#pragma once

#include "base/http/client.hpp"
#include "watch/kube/codec.hpp"

namespace rollcall::watch::kube {

/// Lists one collection page by page. After a failure, it adapts the page size and the timeout for the next attempt.
class Lister {
 public:
  struct Callbacks {
    std::function<void(Item)> on_item;
    std::function<void(std::string resource_version)> on_complete;
    std::function<void(const HttpResponse&, const Status&)> on_failure;
  };

  /// `target` turns query parameters into a request's target.
  Lister(HttpClient& client, const Codec& codec, std::function<std::string(const std::string&)> target,
         Callbacks callbacks)
      : client_(client), codec_(codec), target_(std::move(target)), callbacks_(std::move(callbacks)) {}

  /// Starts from the first page, abandoning any list that is under way.
  void start() { request_page(""); }
  void cancel() { pending_.reset(); }

 private:
  static constexpr int usual_page_size = 500;
  /// A dead connection should be noticed as soon during a list as during a watch.
  static constexpr Duration usual_silence_timeout = 30s;

  void request_page(std::string_view continuation);
  void on_page(HttpResponse response);
  void fail(const HttpResponse& response, const Status& status);

  HttpClient& client_;
  const Codec& codec_;
  std::function<std::string(const std::string&)> target_;
  Callbacks callbacks_;
  int page_size_ = usual_page_size;
  Duration silence_timeout_ = usual_silence_timeout;
  Handle pending_;
};

}  // namespace rollcall::watch::kube
