#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <boost/container/small_vector.hpp>

#include "dns/wire/protocol.hpp"

namespace rollcall::dns {

struct RelayedAnswer;

/// The result of asking upstream servers a question.
struct UpstreamResult {
  /// The reply, or empty if there was none.
  std::string message;
  /// If there was no reply, these are the response code for the client and the reason for the log.
  Rcode rcode = Rcode::server_failure;
  std::string failure = {};
  /// The reason for each failed attempt, even if a later attempt succeeded.
  std::vector<std::string> failed_attempts = {};
  /// The address of the last upstream that was asked.
  std::string upstream = {};
  bool went_over_tcp = false;
  Duration took = {};
  /// Set if a cluster DNS server answered over a subscription.
  std::shared_ptr<const RelayedAnswer> relayed = {};
};

/// The upstream lookups of one query. They let handlers be plain functions, although some answers take time.
///
/// A handler that needs another server adds a lookup here and returns `Outcome::waiting`. When the result arrives, the
/// query is replayed from the first handler, and this time the handler finds the result.
class PendingLookups {
 public:
  /// Is called once, from any thread, but never from within Start.
  using Done = std::function<void(std::shared_ptr<const UpstreamResult>)>;
  using Start = std::function<void(Done)>;

  struct Lookup {
    const void* asker;
    Name name;
    Type type;
    Class klass;
    Start start;
    std::shared_ptr<const UpstreamResult> result;

    Question question() const { return {name, type, klass}; }
  };

  /// Returns null if `asker` has not asked this question yet.
  const UpstreamResult* find(const void* asker, const Question& question) {
    for (const Lookup& lookup : lookups_) {
      if (lookup.asker != asker || lookup.question() != question) continue;
      if (&lookup == &lookups_.back()) retracing_ = false;
      return lookup.result.get();
    }
    return nullptr;
  }

  bool has_asked(const Question& question) const {
    return std::any_of(lookups_.begin(), lookups_.end(),
                       [&](const Lookup& lookup) { return lookup.question() == question; });
  }

  void add(const void* asker, const Question& question, Start start) {
    lookups_.push_back({asker, Name(question.name), question.type, question.klass, std::move(start), nullptr});
  }

  /// True while a replay repeats the steps of an earlier pass, that is, until it reaches the newest result. Handlers
  /// must not count or store anything during that time.
  bool is_retracing() const { return retracing_; }

  // Only the Responder calls these. They act on the newest lookup.
  void start(Done done) { std::exchange(lookups_.back().start, nullptr)(std::move(done)); }
  void retrace() { retracing_ = !lookups_.empty(); }
  const Lookup& complete(std::shared_ptr<const UpstreamResult> result) {
    retracing_ = true;
    lookups_.back().result = std::move(result);
    return lookups_.back();
  }

 private:
  boost::container::small_vector<Lookup, 1> lookups_;
  bool retracing_ = false;
};

}  // namespace rollcall::dns
