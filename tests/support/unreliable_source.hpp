#pragma once

#include <deque>

#include "base/random.hpp"
#include "watch/source.hpp"

namespace rollcall::test {

/// A source whose watches lag, each on its own, and whose writes are slow, fail, or succeed without saying so.
class UnreliableSource final : public watch::Source {
 public:
  UnreliableSource(watch::Source& real, Scheduler& scheduler, Random& random)
      : real_(real), scheduler_(scheduler), random_(random) {}

  Handle watch(const watch::WatchSpec& spec, watch::Observer& observer) override {
    auto lagging = std::make_shared<Lagging>(*this, observer);
    lagging->watch = real_.watch(spec, *lagging);
    return lagging;
  }

  Handle send(const watch::ApiRequest& request, OnResult done) override {
    on_request(request);
    const auto pending = std::make_shared<Handle>();
    *pending = scheduler_.after(random_.between(0s, 20ms), [this, request, done = std::move(done), &slot = *pending] {
      const size_t fate = faulty ? random_.below(20) : 19;
      if (fate < 2) return done({fate == 0 ? 500 : 409});
      // Only where a second try is harmless. Against a lost reply to a generated name, the stock controller too has no
      // defence.
      const bool reply_lost = fate == 2 && !request.ref.key.name.empty();
      slot = real_.send(request, [done, reply_lost](const watch::ApiResult& result) {
        done(reply_lost ? watch::ApiResult() : result);
      });
    });
    return pending;
  }

  bool faulty = true;
  std::function<void(const watch::ApiRequest&)> on_request = [](const watch::ApiRequest&) {};
  std::function<void(const watch::Change&)> on_delivery = [](const watch::Change&) {};

 private:
  struct Lagging final : watch::Observer {
    Lagging(UnreliableSource& from, watch::Observer& to) : source(from), observer(to) {}

    void on_change(watch::Change change) override { batch.push_back(std::move(change)); }
    void on_batch_end() override {
      later([this, changes = std::exchange(batch, {})] {
        for (const watch::Change& change : changes) {
          source.on_delivery(change);
          observer.on_change(change);
        }
        observer.on_batch_end();
      });
    }
    void on_health(const watch::WatchSpec& spec, watch::Health health) override {
      later([this, spec, health] { observer.on_health(spec, health); });
    }
    void later(const Scheduler::Task& task) {
      const Instant now = source.scheduler_.now();
      due = std::max(due, now + source.random_.between(0s, source.random_.below(10) == 0 ? 2s : 30ms));
      timers.push_back(source.scheduler_.after(due - now, task));
    }

    UnreliableSource& source;
    watch::Observer& observer;
    std::vector<watch::Change> batch;
    Instant due;
    std::deque<Handle> timers;
    Handle watch;
  };

  watch::Source& real_;
  Scheduler& scheduler_;
  Random& random_;
};

}  // namespace rollcall::test
