#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <re2/re2.h>

#include "base/log/log.hpp"
#include "base/loop/event_loop.hpp"
#include "base/os/process.hpp"
#include "server/monitoring/http.hpp"

namespace rollcall::commands {

struct ProbeDefinition {
  std::vector<std::string> arguments;
  /// If this is set, a line of the command's output must match it.
  std::shared_ptr<const RE2> pattern = {};
};

/// Runs one command on demand, on a thread of its own so that a slow command delays no other. Anyone on the pod network
/// can ask, so callers share the running or the latest result, and never see the command's output.
class CommandProbe {
 public:
  CommandProbe(Scheduler& loop, Log log, std::string name, ProbeDefinition definition, const Environment& environment);
  CommandProbe(const CommandProbe&) = delete;
  CommandProbe& operator=(const CommandProbe&) = delete;
  /// Waits for a running command. The loop must have stopped.
  ~CommandProbe();

  /// Must be called on the loop.
  void answer(monitoring::SendPage send);

 private:
  struct Outcome {
    monitoring::Page page;
    /// Why the probe failed, for the log. It is empty if the probe passed.
    std::string cause = {};
  };

  Outcome run() const;
  void finish(const Outcome& outcome);

  Scheduler& loop_;
  Log log_;
  std::string name_;
  Command command_;
  std::shared_ptr<const RE2> pattern_;
  Instant started_;
  bool is_running_ = false;
  std::optional<Outcome> latest_;
  std::vector<monitoring::SendPage> waiting_;
  EventLoop runner_;
};

}  // namespace rollcall::commands
