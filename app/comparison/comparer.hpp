#pragma once

#include <deque>

#include "app/comparison/verdict.hpp"

namespace rollcall::comparison {

struct Difference {
  Query query;
  Observation old_answer = {};
  Observation new_answer = {};
  /// Either server has changed its answer since it was first asked.
  bool has_varied = false;
};

struct Report {
  size_t same = 0;
  size_t rotating = 0;
  struct Rule {
    size_t count = 0;
    Difference example = {};
  };
  std::map<std::string_view, Rule> on_purpose;
  std::vector<Difference> unexplained;
};

/// Asks two servers the same questions, and sorts the results.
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

  /// Throws if a server cannot be reached.
  Report compare(const std::set<Query>& queries);

 private:
  struct Server {
    std::shared_ptr<dns::Forwarder> forwarder;
    int failures_in_a_row = 0;
  };

  /// Asks all in `pending_`, and leaves there those that are still unexplained.
  void run_pass(Duration delay);
  void send_more();
  void ask(Server& server, const Query& query, std::function<void(Observation)> done);
  void judge(Difference earlier, Observation old_answer, Observation new_answer);

  Options options_;
  const ClusterNames& cluster_;
  EventLoop loop_;
  Server old_;
  Server new_;
  dns::Reply scratch_;
  Report report_;
  std::deque<Difference> pending_;
  size_t in_flight_ = 0;
  Instant next_send_;
  Handle pause_;
  std::string fatal_error_;
};

}  // namespace rollcall::comparison
