#include "dns/forward/attempt.hpp"

#include <utility>

namespace rollcall::dns {
namespace {

/// A reply to a different question may be forged or stray, with the real reply close behind. But it may also be all
/// that this server sends, and then the client should not wait long to hear of the failure.
constexpr Duration wait_after_unrelated_reply = 100ms;

}  // namespace

void PendingAttempt::start(const Attempt& attempt, Link& link, Attempt::Done done) {
  question_ = attempt.question;
  done_ = std::move(done);
  has_unrelated_reply_ = false;
  try {
    query_ = link.send({make_query(0, attempt.flags, attempt.question, attempt.edns), attempt.may_use_reserve,
                        [this](std::string_view message) { on_reply(message); },
                        [this](const std::string& cause) { finish({.failure = cause}); }, attempt.is_retry});
    deadlines_.set(deadline_, attempt.timeout, [this] { finish({.failure = std::string(Attempt::timed_out)}); });
  } catch (const std::exception& error) {
    finish_after(0s, {.failure = error.what()});
  }
}

void PendingAttempt::on_reply(std::string_view message) {
  const ResponseSummary summary = summarize_response(message, question_);
  if (summary.kind != ResponseSummary::Kind::unrelated) return finish({std::string(message), summary});
  if (!std::exchange(has_unrelated_reply_, true))
    finish_after(wait_after_unrelated_reply, {std::string(message), summary});
}

void PendingAttempt::finish_after(Duration delay, Attempt::Result result) {
  deadlines_.set(deadline_, delay, [this, result = std::move(result)] { finish(result); });
}

void PendingAttempt::finish(Attempt::Result result) {
  query_.reset();
  deadline_.cancel();
  std::exchange(done_, nullptr)(std::move(result));
}

}  // namespace rollcall::dns
