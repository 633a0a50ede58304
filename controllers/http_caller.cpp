#include "controllers/http_caller.hpp"

#include <list>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "base/http/beast_client.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::controllers {
namespace {

constexpr size_t calls_per_queue = 64;
constexpr size_t calls_per_stateful_set = 8;
/// `rollcall probe-server` answers with this status when its command times out.
constexpr int gateway_timeout = 504;
constexpr Duration probe_timeout = 3s;
/// A hook may have to hand over the database's leadership before it answers.
constexpr Duration hook_timeout = 30s;
constexpr size_t max_response_mib = 2;

CallOutcome outcome_of(const PodUrl& url, const HttpResponse& response) {
  using enum CallOutcome::Verdict;
  if (response.status == 0) return {unknown, response.failure};
  if (response.status / 100 != 2)
    return {response.status == gateway_timeout ? unknown : no, fmt::format("HTTP {}", response.status)};
  return url.accepts(response.body) ? CallOutcome{yes} : CallOutcome{no, "no line matches"};
}

/// Calls that share a limit. No StatefulSet may take more than a part of it.
class CallQueue : public std::enable_shared_from_this<CallQueue> {
 public:
  explicit CallQueue(EventLoop& loop) : loop_(loop) {}

  Handle add(const Call& call, std::function<void(CallOutcome)> done) {
    const std::string set(watch::Ordinal::of(call.pod.name).value_or(watch::Ordinal{call.pod.name, 0}).set);
    const auto entry = std::make_shared<Entry>(Entry{shared_from_this(), call, set, std::move(done)});
    waiting_.push_back(entry);
    start_soon();
    return entry;
  }

 private:
  struct Entry {
    std::shared_ptr<CallQueue> queue;
    Call call;
    std::string set;
    std::function<void(CallOutcome)> done;
    Handle slot = {};
    Handle request = {};
  };

  void start_soon() {
    starting_ = loop_.after(0s, [this] {
      for (auto next = waiting_.begin(); next != waiting_.end() && running_.size() < calls_per_queue;) {
        const auto entry = next->lock();
        if (entry && running_.count(entry->set) >= calls_per_stateful_set) {
          ++next;
          continue;
        }
        next = waiting_.erase(next);
        if (entry) start(*entry);
      }
    });
  }

  void start(Entry& entry) {
    entry.slot = Handle(this, [place = running_.insert(entry.set)](CallQueue* queue) {
      queue->running_.erase(place);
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
  /// The StatefulSet of each call that is under way.
  std::multiset<std::string> running_;
  std::list<std::weak_ptr<Entry>> waiting_;
  Handle starting_;
};

}  // namespace

Caller make_http_caller(EventLoop& loop) {
  using QueueKey = std::tuple<std::string, Call::Purpose, bool>;
  const auto queues = std::make_shared<std::map<QueueKey, std::weak_ptr<CallQueue>>>();
  return [&loop, queues](const Call& call, std::function<void(CallOutcome)> done) {
    std::erase_if(*queues, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<CallQueue>& known = (*queues)[{call.pod.ns, call.purpose, call.was_unanswered}];
    std::shared_ptr<CallQueue> queue = known.lock();
    if (!queue) known = queue = std::make_shared<CallQueue>(loop);
    return queue->add(call, std::move(done));
  };
}

}  // namespace rollcall::controllers
