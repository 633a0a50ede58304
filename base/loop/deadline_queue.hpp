#pragma once

#include <boost/intrusive/list.hpp>

#include "base/loop/scheduler.hpp"

namespace rollcall {

/// Time limits that are mostly of one length, and mostly cancelled. They share one timer, so setting and cancelling one
/// allocates nothing.
class DeadlineQueue {
 public:
  /// Destroying it cancels it.
  class Deadline : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    void cancel() { unlink(); }

   private:
    friend class DeadlineQueue;
    Instant due_;
    Scheduler::Task task_;
  };

  explicit DeadlineQueue(Scheduler& scheduler) : scheduler_(scheduler) {}

  /// Replaces what `deadline` was set to. The task may destroy the deadline, and the queue.
  void set(Deadline& deadline, Duration delay, Scheduler::Task task);

 private:
  void start_timer();
  void on_timer();

  Scheduler& scheduler_;
  /// The earliest is first.
  boost::intrusive::list<Deadline, boost::intrusive::constant_time_size<false>> deadlines_;
  Handle timer_;
  Instant timer_due_ = Instant::max();
};

}  // namespace rollcall
