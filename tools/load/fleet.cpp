#include "tools/load/fleet.hpp"

#include <deque>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/loop/event_loop.hpp"
#include "base/os/files.hpp"
#include "base/random.hpp"
#include "dns/subscription/node/replica_connection.hpp"

namespace rollcall::load {
namespace {

/// Subscribers that fill their caches at one time.
constexpr size_t filling_at_once = 4;

class Fleet {
 public:
  Fleet(const FleetPlan& plan, const std::vector<Probe>& probes, std::function<void()> on_filled)
      : plan_(plan), probes_(probes), on_filled_(std::move(on_filled)), order_(probes.size()) {
    if (plan.names > probes.size() || probes.size() > UINT16_MAX - dns::ReplicaConnection::first_query_id)
      throw std::runtime_error("the workload has too few or too many queries");
    secrets_.update(read_file(plan.key_file), plan.key_file, loop_.now());
    std::iota(order_.begin(), order_.end(), 0);
  }

  std::vector<Notice> run() {
    for (size_t i = 0; i < filling_at_once; ++i) add_subscriber();
    loop_.run();
    if (!failure_.empty()) throw std::runtime_error(failure_);
    return std::move(notices_);
  }

 private:
  struct Subscriber {
    Subscriber(const dns::SharedSecrets& secrets, Scheduler& scheduler) : link(secrets, scheduler) {}

    dns::ReplicaConnection link;
    bool has_asked = false;
    size_t answers = 0;
  };

  void add_subscriber() {
    if (subscribers_.size() == plan_.subscribers) return;
    Subscriber& subscriber = subscribers_.emplace_back(secrets_, loop_);
    const auto connect = [this](dns::UpstreamConnection::Callbacks listener) {
      return dns::UpstreamConnection::open(loop_, {plan_.server}, std::nullopt, std::move(listener));
    };
    subscriber.link.connect(connect,
                            {.on_status = [this, &subscriber](Instant) { fill(subscriber); },
                             .on_answer = std::bind_front(&Fleet::on_answer, this, std::ref(subscriber)),
                             .on_invalidation = std::bind_front(&Fleet::on_invalidation, this, std::ref(subscriber)),
                             .on_unresponsive = [] {},
                             .on_closed = [this](const std::string& cause, bool) { fail(cause); }});
  }

  void fill(Subscriber& subscriber) {
    if (std::exchange(subscriber.has_asked, true)) return;
    for (size_t i = 0; i < plan_.names; ++i) {
      std::swap(order_[i], order_[i + random_.next() % (order_.size() - i)]);
      ask(subscriber, order_[i]);
    }
  }

  void ask(Subscriber& subscriber, size_t query) const {
    const dns::dso::RelayedQuery relayed{plan_.server, dns::Transport::udp, probes_[query].query};
    subscriber.link.send_query(static_cast<uint16_t>(query + dns::ReplicaConnection::first_query_id),
                               relayed.to_wire());
  }

  void on_answer(Subscriber& subscriber, uint16_t id, const dns::dso::AnswerHead& head, std::string_view reply) {
    const size_t query = id - dns::ReplicaConnection::first_query_id;
    if (++subscriber.answers > plan_.names) return;
    if (!probes_.at(query).accepts(reply)) return fail("a wrong answer");
    for (const dns::Tag tag : head.validity.tags) query_by_tag_[tag] = query;
    if (subscriber.answers < plan_.names) return;

    add_subscriber();
    if (++filled_ < plan_.subscribers) return;
    on_filled_();
    end_ = loop_.after(plan_.duration, [this] { loop_.stop(); });
  }

  void on_invalidation(Subscriber& subscriber, std::span<const dns::Tag> tags) {
    if (tags.empty()) return fail("a subscriber was told to forget everything");
    for (const dns::Tag tag : tags) {
      notices_.push_back({query_by_tag_.at(tag), loop_.now()});
      if (plan_.asks_again) ask(subscriber, notices_.back().query);
    }
  }

  void fail(const std::string& cause) {
    failure_ = cause;
    loop_.stop();
  }

  const FleetPlan& plan_;
  const std::vector<Probe>& probes_;
  std::function<void()> on_filled_;
  std::vector<size_t> order_;
  Random random_{1};
  EventLoop loop_{EventLoop::Locking::off};
  dns::SharedSecrets secrets_;
  std::deque<Subscriber> subscribers_;
  size_t filled_ = 0;
  std::unordered_map<dns::Tag, size_t> query_by_tag_;
  std::vector<Notice> notices_;
  std::string failure_;
  Handle end_;
};

}  // namespace

std::vector<Notice> run_fleet(const FleetPlan& plan, const std::vector<Probe>& probes,
                              const std::function<void()>& on_filled) {
  return Fleet(plan, probes, on_filled).run();
}

}  // namespace rollcall::load
