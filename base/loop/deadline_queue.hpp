#pragma once

#include <boost/intrusive/list.hpp>

#include "base/loop/scheduler.hpp"

namespace rollcall {

/// A queue of timeouts that share one timer, so setting or cancelling one allocates nothing. It is efficient when most
/// timeouts have the same length and are cancelled before they expire.
class DeadlineQueue {
 public:
  /// Destroying a Deadline cancels it.
  class Deadline : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    void cancel() { unlink(); }

   private:
    friend class DeadlineQueue;
    Instant due_;
    Scheduler::Task task_;
  };

  explicit DeadlineQueue(Scheduler& scheduler) : scheduler_(scheduler) {}

  /// Sets `deadline`, cancelling its earlier setting. `task` may destroy both the deadline and the queue.
  void set(Deadline& deadline, Duration delay, Scheduler::Task task);

 private:
  void start_timer();
  void on_timer();

  Scheduler& scheduler_;
  /// Sorted with the earliest first.
  boost::intrusive::list<Deadline, boost::intrusive::constant_time_size<false>> deadlines_;
  Handle timer_;
  Instant timer_due_ = Instant::max();
};

}  // namespace rollcall
