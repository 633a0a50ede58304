#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dns/wire/protocol.hpp"

namespace rollcall::dns {

/// What came of asking another server.
struct UpstreamResult {
  /// Its reply, or empty if there was none.
  std::string message;
  /// If there was none: what to tell the client, and what to log.
  Rcode rcode = Rcode::server_failure;
  std::string failure = {};
};

/// Lets handlers be plain functions although some answers must be waited for.
///
/// A handler that needs another server registers the fetch here and returns `Outcome::waiting`. When the result is in,
/// the query runs through the handlers again from the top, and this time the handler finds it.
class PendingLookups {
 public:
  /// Called once, from any thread.
  using Done = std::function<void(std::shared_ptr<const UpstreamResult>)>;
  using Start = std::function<void(Done)>;

  const UpstreamResult* find(const void* asker, const Question& question) const {
    for (const Detour& detour : detours_) {
      if (detour.asker == asker && Question{detour.name, detour.type, detour.klass} == question) {
        return detour.result.get();
      }
    }
    return nullptr;
  }

  void request(const void* asker, const Question& question, Start start) {
    detours_.push_back({asker, Name(question.name), question.type, question.klass, std::move(start), nullptr});
  }

  bool is_first_pass() const { return detours_.empty(); }

  /// Has the query run once more after it is answered, for nobody, so that the cache can renew an entry.
  void ask_for_refresh() { wants_refresh_ = !is_refresh_; }
  bool wants_refresh() const { return wants_refresh_; }
  bool is_refresh() const { return is_refresh_; }
  static PendingLookups for_refresh() {
    PendingLookups lookups;
    lookups.is_refresh_ = true;
    return lookups;
  }

  /// These two act on the last request.
  void start(Done done) { detours_.back().start(std::move(done)); }
  void complete(std::shared_ptr<const UpstreamResult> result) { detours_.back().result = std::move(result); }

 private:
  struct Detour {
    const void* asker;
    Name name;
    Type type;
    Class klass;
    Start start;
    std::shared_ptr<const UpstreamResult> result;
  };

  std::vector<Detour> detours_;
  bool wants_refresh_ = false;
  bool is_refresh_ = false;
};

}  // namespace rollcall::dns
