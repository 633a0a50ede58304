#pragma once

#include "base/loop/deadline_queue.hpp"
#include "dns/forward/link.hpp"
#include "dns/wire/encoder.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {

/// One query to one upstream, sent once.
struct Attempt {
  struct Result {
    /// The reply, or empty if none came.
    std::string message = {};
    ResponseSummary summary = {};
    /// Why no reply came.
    std::string failure = {};
  };
  using Done = std::function<void(Result)>;

  /// Go's text for a timeout, which the `consolidate` patterns of existing Corefiles match.
  static constexpr std::string_view timed_out = "i/o timeout";

  /// The question's name must outlive the attempt.
  Question question;
  uint16_t flags = 0;
  std::optional<Edns> edns;
  Transport transport = Transport::udp;
  Duration timeout;
  bool may_use_reserve = false;
  bool is_retry = false;
};

/// An attempt that is under way: a query and its deadline. Whichever ends first ends the other, and destroying this
/// ends both.
class PendingAttempt {
 public:
  explicit PendingAttempt(DeadlineQueue& deadlines) : deadlines_(deadlines) {}
  PendingAttempt(const PendingAttempt&) = delete;
  PendingAttempt& operator=(const PendingAttempt&) = delete;
  ~PendingAttempt() = default;

  /// `done` is called within the attempt's timeout, but never from within this call. It may destroy this object, or
  /// start another attempt with it.
  void start(const Attempt& attempt, Link& link, Attempt::Done done);

 private:
  void on_reply(std::string_view message);
  void finish_after(Duration delay, Attempt::Result result);
  void finish(Attempt::Result result);

  DeadlineQueue& deadlines_;
  Question question_;
  Attempt::Done done_;
  bool has_unrelated_reply_ = false;
  Handle query_;
  DeadlineQueue::Deadline deadline_;
};

}  // namespace rollcall::dns
