#include "cli/compare/comparer.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace rollcall::comparison {
namespace {

/// This many keep a server busy without overflowing its socket's buffer.
constexpr size_t max_in_flight = 64;
/// The longest that the usual Corefile caches an answer.
constexpr uint32_t max_lifetime = 30;
constexpr int failures_until_unreachable = 2 * max_in_flight;
constexpr size_t batch_size = 10'000;
constexpr size_t max_recent_questions = 250'000;
constexpr size_t max_mismatches_memory = 16 << 20;
constexpr size_t max_findings_memory = 2 << 20;

}  // namespace

size_t Difference::memory() const {
  size_t total = sizeof(Difference) + query.name.view().size();
  for (const Observation* seen : {&old_answer, &new_answer}) {
    total += seen->failure.size() + seen->records.capacity() * sizeof(dns::OwnedRecord);
    for (const dns::OwnedRecord& record : seen->records) total += record.owner.view().size() + record.data.size();
  }
  return total;
}

void Findings::add(Difference difference) {
  ++count;
  if (memory >= max_findings_memory) return;
  memory += difference.memory();
  kept.push_back(std::move(difference));
}

Comparer::Comparer(Options options, const ClusterNames& cluster)
    : options_(std::move(options)),
      cluster_(cluster),
      old_{dns::make_stub_forwarder({options_.old_server}, loop_)},
      new_{dns::make_stub_forwarder({options_.new_server}, loop_)} {
  for (const SocketAddress& server : {options_.old_server, options_.new_server}) {
    const auto answer = dns::StubClient({server}, options_.transport).ask(cluster_.zone(), dns::Type::soa);
    if (!answer.is_conclusive()) {
      throw std::runtime_error(fmt::format("{} does not answer for {}: {}", server.to_string(),
                                           cluster_.zone().view().to_host_text(), answer.failure));
    }
  }
  progress_ = loop_.every(2s, [this] {
    if (!is_asking_again_) options_.show_progress(fmt::format("asked {} so far", asked_));
  });
}

void Comparer::add(const Query& query, bool is_configured) {
  if (recent_.size() == max_recent_questions) recent_.clear();
  if (!recent_.insert(query.digest()).second) return;
  pending_.push_back({.query = query, .is_configured = is_configured});
  if (pending_.size() == batch_size) ask_batch();
}

Report Comparer::finish() {
  ask_batch();
  recheck_mismatches();
  for (Findings* findings : {&report_.inconclusive, &report_.unexplained})
    std::ranges::sort(findings->kept, {}, &Difference::query);
  return std::move(report_);
}

void Comparer::ask_batch() {
  while (!pending_.empty()) {
    run_pass(0s);
    if (mismatches_memory_ >= max_mismatches_memory) recheck_mismatches();
  }
}

void Comparer::recheck_mismatches() {
  std::deque<Difference> unasked = std::exchange(pending_, {});
  is_asking_again_ = true;
  // A name may have changed between the two answers, or one of them may have come from a cache.
  for (const bool outlasts_caches : {false, true}) {
    if (mismatches_.empty()) break;
    pending_ = std::exchange(mismatches_, {});
    uint32_t lifetime = 0;
    for (const Difference& each : pending_)
      lifetime = std::max({lifetime, each.old_answer.lifetime, each.new_answer.lifetime});
    const uint32_t seconds = 1 + (outlasts_caches ? std::min(lifetime, max_lifetime) : 0);
    options_.show_progress(fmt::format("{} differ or fail; asking again in {} s", pending_.size(), seconds));
    run_pass(1s * seconds);
  }
  for (Difference& each : std::exchange(mismatches_, {})) {
    const bool is_unknown = each.old_answer.has_failed() && each.new_answer.has_failed();
    (is_unknown ? report_.inconclusive : report_.unexplained).add(std::move(each));
  }
  mismatches_memory_ = 0;
  is_asking_again_ = false;
  pending_ = std::move(unasked);
}

void Comparer::run_pass(Duration delay) {
  next_send_ = std::max(next_send_, loop_.now() + delay);
  send_more();
  loop_.run();
  if (!fatal_error_.empty()) throw std::runtime_error(fatal_error_);
}

bool Comparer::has_more_to_send() const {
  return !pending_.empty() && (is_asking_again_ || mismatches_memory_ < max_mismatches_memory);
}

void Comparer::send_more() {
  if (!has_more_to_send() && in_flight_ == 0) {
    pause_.reset();
    return loop_.stop();
  }
  while (has_more_to_send() && in_flight_ < max_in_flight) {
    const Instant now = loop_.now();
    if (now < next_send_) {
      pause_ = loop_.after(next_send_ - now, [this] { send_more(); });
      return;
    }
    // Make up for timer jitter, but do not burst after a stall.
    if (options_.rate > 0)
      next_send_ = std::max(next_send_, now - 2ms) + Duration(1s) / static_cast<int64_t>(options_.rate);

    struct Pair {
      Difference earlier;
      std::array<std::optional<Observation>, 2> answers = {};
    };
    const auto pair = std::make_shared<Pair>(Pair{std::move(pending_.front())});
    pending_.pop_front();
    ++in_flight_;
    if (!is_asking_again_) ++asked_;
    for (const size_t side : {0U, 1U}) {
      ask(side == 0 ? old_ : new_, pair->earlier.query, [this, pair, side](Observation seen) {
        pair->answers.at(side) = std::move(seen);
        if (!pair->answers[0] || !pair->answers[1]) return;
        classify(std::move(pair->earlier), std::move(*pair->answers[0]), std::move(*pair->answers[1]));
        --in_flight_;
        send_more();
      });
    }
  }
}

void Comparer::ask(Server& server, const Query& query, std::function<void(Observation)> done) {
  server.forwarder->fetch(
      {.name = query.name, .type = query.type, .transport = options_.transport},
      server.forwarder->admit({}, loop_.now()).value(),
      [this, &server, query, done = std::move(done)](const std::shared_ptr<const dns::UpstreamResult>& result) {
        Observation seen = Observation::read(*result, query, scratch_);
        server.failures_in_a_row = seen.rcode ? 0 : server.failures_in_a_row + 1;
        if (server.failures_in_a_row == failures_until_unreachable) {
          fatal_error_ = "a server has stopped answering: " + seen.failure;
          pending_.clear();
        }
        done(std::move(seen));
      });
}

void Comparer::classify(Difference earlier, Observation old_answer, Observation new_answer) {
  const auto has_changed = [](const Observation& before, const Observation& now) {
    return before.rcode && now.rcode && !before.says_the_same_as(now);
  };
  const bool has_varied =
      earlier.has_varied || has_changed(earlier.old_answer, old_answer) || has_changed(earlier.new_answer, new_answer);
  Difference now{std::move(earlier.query), std::move(old_answer), std::move(new_answer), has_varied,
                 earlier.is_configured};
  const bool has_records = !now.old_answer.records.empty() || !now.new_answer.records.empty();
  if (has_records && cluster_.services().contains(now.query.name)) report_.known_services.insert(now.query.name);

  if ((now.old_answer.is_cut || now.new_answer.is_cut) && now.old_answer.rcode == now.new_answer.rcode) {
    report_.inconclusive.add(std::move(now));
  } else if (!now.old_answer.has_failed() && now.old_answer.says_the_same_as(now.new_answer)) {
    ++report_.same;
  } else if (const auto rule = find_rule(now.query, now.old_answer, now.new_answer, cluster_)) {
    Report::Rule& entry = report_.on_purpose[*rule];
    if (entry.count++ == 0) entry.example = std::move(now);
  } else if ((has_varied || !now.is_configured) &&
             look_like_rotation(now.query, now.old_answer, now.new_answer, has_varied, cluster_)) {
    report_.rotating.add(std::move(now));
  } else {
    mismatches_memory_ += now.memory();
    mismatches_.push_back(std::move(now));
  }
}

}  // namespace rollcall::comparison
