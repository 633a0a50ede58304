#include "watch/kube/request_limits.hpp"

#include <deque>

namespace rollcall::watch::kube {
namespace {

class LimitedClient final : public HttpClient {
 public:
  LimitedClient(std::unique_ptr<HttpClient> inner, RequestLimits limits, Scheduler& scheduler)
      : inner_(std::move(inner)),
        limits_(limits),
        interval_(limits.per_second > 0 ? std::chrono::duration_cast<Duration>(1.0s / limits.per_second) : 0s),
        scheduler_(scheduler) {}

  Handle send(HttpRequest request, Done done) override {
    auto call = std::make_shared<Call>(Call{std::move(request), std::move(done)});
    waiting_.push_back(call);
    release_after(0s);
    return call;
  }

 private:
  struct Call {
    HttpRequest request;
    Done done;
    /// Counts the call as in flight for as long as it lives.
    Handle slot = {};
    Handle exchange = {};
  };

  void release_after(Duration delay) {
    timer_ = scheduler_.after(delay, [this] { release(); });
  }

  void release() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const auto call = waiting_.front().lock();
      if (!call) continue;
      const bool counts = call->request.target.find("watch=") == std::string::npos;
      if (counts && limits_.in_flight > 0 && in_flight_ == limits_.in_flight) return;
      // A token bucket, kept as the time at which it would be full again.
      const Instant now = scheduler_.now();
      full_at_ = std::max(full_at_, now);
      const Duration wait = full_at_ - now - interval_ * static_cast<int64_t>(std::max<size_t>(limits_.burst, 1) - 1);
      if (wait > 0s) return release_after(wait);
      full_at_ += interval_;
      if (counts) call->slot = take_slot();
      call->exchange = inner_->send(std::move(call->request), [weak = std::weak_ptr(call)](HttpResponse response) {
        const auto finished = weak.lock();
        finished->slot.reset();
        finished->done(std::move(response));
      });
    }
  }

  Handle take_slot() {
    ++in_flight_;
    return {this, [this](void*) {
              --in_flight_;
              release_after(0s);
            }};
  }

  std::unique_ptr<HttpClient> inner_;
  RequestLimits limits_;
  Duration interval_;
  Scheduler& scheduler_;
  std::deque<std::weak_ptr<Call>> waiting_;
  size_t in_flight_ = 0;
  Instant full_at_;
  Handle timer_;
};

}  // namespace

std::unique_ptr<HttpClient> limit_requests(std::unique_ptr<HttpClient> client, RequestLimits limits,
                                           Scheduler& scheduler) {
  if (limits.per_second == 0 && limits.in_flight == 0) return client;
  return std::make_unique<LimitedClient>(std::move(client), limits, scheduler);
}

}  // namespace rollcall::watch::kube
