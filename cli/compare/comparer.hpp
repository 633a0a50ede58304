#pragma once

#include <deque>
#include <unordered_set>

#include "cli/compare/verdict.hpp"

namespace rollcall::comparison {

struct Difference {
  Query query;
  Observation old_answer = {};
  Observation new_answer = {};
  /// Either server has changed its answer since it was first asked.
  bool has_varied = false;
  /// The name comes from the Corefile, so addresses that merely overlap are a real difference and not round-robin DNS.
  bool is_configured = false;

  /// The approximate size in bytes.
  size_t memory() const;
};

/// Counts all differences of a kind, and keeps the first few megabytes of them.
struct Findings {
  size_t count = 0;
  std::vector<Difference> kept;
  size_t memory = 0;

  void add(Difference difference);
};

struct Report {
  size_t same = 0;
  Findings rotating;
  struct Rule {
    size_t count = 0;
    Difference example = {};
  };
  std::map<std::string_view, Rule> on_purpose;
  Findings inconclusive;
  Findings unexplained;
  /// The Services for which at least one of the servers has records.
  std::set<dns::Name> known_services;
};

/// Asks two servers the same questions, and classifies the results. Its memory grows only with the Services.
/// Everything here throws if a server cannot be reached.
class Comparer {
 public:
  struct Options {
    SocketAddress old_server;
    SocketAddress new_server;
    dns::Transport transport;
    /// Queries a second to each server, or 0 for no limit.
    size_t rate;
    std::function<void(const std::string&)> show_progress;
  };

  Comparer(Options options, const ClusterNames& cluster);

  /// Queues a query, unless it was asked recently. Once a whole batch is queued, this asks it before returning.
  void add(const Query& query, bool is_configured = false);
  Report finish();

 private:
  struct Server {
    std::shared_ptr<dns::Forwarder> forwarder;
    int failures_in_a_row = 0;
  };

  void ask_batch();
  /// Asks again about `mismatches_`, and reports those that remain.
  void recheck_mismatches();
  /// Asks the queries in `pending_`. A first pass stops early if there is no room for more mismatches.
  void run_pass(Duration delay);
  bool has_more_to_send() const;
  void send_more();
  void ask(Server& server, const Query& query, std::function<void(Observation)> done);
  void classify(Difference earlier, Observation old_answer, Observation new_answer);

  Options options_;
  const ClusterNames& cluster_;
  EventLoop loop_;
  Server old_;
  Server new_;
  dns::Reply scratch_;
  Report report_;
  /// The hashes of recent queries.
  std::unordered_set<size_t> recent_;
  std::deque<Difference> pending_;
  std::deque<Difference> mismatches_;
  size_t mismatches_memory_ = 0;
  bool is_asking_again_ = false;
  size_t asked_ = 0;
  size_t in_flight_ = 0;
  Instant next_send_;
  Handle pause_;
  Handle progress_;
  std::string fatal_error_;
};

}  // namespace rollcall::comparison
