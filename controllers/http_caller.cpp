#include "controllers/http_caller.hpp"

#include <deque>
#include <map>

#include <fmt/format.h>

#include "base/http/beast_client.hpp"

namespace rollcall::controllers {
namespace {

constexpr size_t calls_per_namespace = 8;
constexpr Duration probe_timeout = 3s;
/// A hook may have to hand over the database's leadership before it answers.
constexpr Duration hook_timeout = 30s;
constexpr size_t max_response_mib = 2;

CallOutcome outcome_of(const PodUrl& url, const HttpResponse& response) {
  using enum CallOutcome::Verdict;
  if (response.status == 0) return {unknown, response.failure};
  if (response.status / 100 != 2) return {no, fmt::format("HTTP {}", response.status)};
  return url.accepts(response.body) ? CallOutcome{yes} : CallOutcome{no, "no line matches"};
}

/// One namespace's calls.
class CallQueue : public std::enable_shared_from_this<CallQueue> {
 public:
  explicit CallQueue(EventLoop& loop) : loop_(loop) {}

  Handle add(const Call& call, std::function<void(CallOutcome)> done) {
    const auto entry = std::make_shared<Entry>(Entry{shared_from_this(), call, std::move(done)});
    waiting_.push_back(entry);
    start_soon();
    return entry;
  }

 private:
  struct Entry {
    std::shared_ptr<CallQueue> queue;
    Call call;
    std::function<void(CallOutcome)> done;
    Handle slot = {};
    Handle request = {};
  };

  void start_soon() {
    starting_ = loop_.after(0s, [this] {
      for (; running_ < calls_per_namespace && !waiting_.empty(); waiting_.pop_front()) {
        if (const auto entry = waiting_.front().lock()) start(*entry);
      }
    });
  }

  void start(Entry& entry) {
    ++running_;
    entry.slot = Handle(this, [](CallQueue* queue) {
      --queue->running_;
      queue->start_soon();
    });
    const Call& call = entry.call;
    const bool is_hook = call.purpose == Call::Purpose::before_evict;
    const auto client = make_probe_client(loop_, {call.url.is_secure, call.address.to_string(), call.url.port, ""});
    entry.request = client->send({.method = is_hook ? "POST" : "GET",
                                  .target = call.url.target,
                                  .accept = "*/*",
                                  .timeout = is_hook ? hook_timeout : probe_timeout,
                                  .max_body_mib = max_response_mib},
                                 [&entry](const HttpResponse& response) {
                                   entry.slot.reset();
                                   const auto done = std::move(entry.done);
                                   done(outcome_of(entry.call.url, response));
                                 });
  }

  EventLoop& loop_;
  size_t running_ = 0;
  std::deque<std::weak_ptr<Entry>> waiting_;
  Handle starting_;
};

}  // namespace

Caller make_http_caller(EventLoop& loop) {
  const auto queues = std::make_shared<std::map<std::string, std::weak_ptr<CallQueue>>>();
  return [&loop, queues](const Call& call, std::function<void(CallOutcome)> done) {
    std::erase_if(*queues, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<CallQueue> queue = (*queues)[call.ns].lock();
    if (!queue) (*queues)[call.ns] = queue = std::make_shared<CallQueue>(loop);
    return queue->add(call, std::move(done));
  };
}

}  // namespace rollcall::controllers
