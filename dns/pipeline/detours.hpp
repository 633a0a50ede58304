#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dns/wire/protocol.hpp"

namespace rollcall::dns {

/// What came of asking another server.
struct Fetched {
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
class Detours {
 public:
  /// Called once, from any thread.
  using Done = std::function<void(std::shared_ptr<const Fetched>)>;
  using Start = std::function<void(Done)>;

  const Fetched* find(const void* asker, const Question& question) const {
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

  /// These two act on the last request.
  void start(Done done) { detours_.back().start(std::move(done)); }
  void complete(std::shared_ptr<const Fetched> result) { detours_.back().result = std::move(result); }

 private:
  struct Detour {
    const void* asker;
    Name name;
    Type type;
    Class klass;
    Start start;
    std::shared_ptr<const Fetched> result;
  };

  std::vector<Detour> detours_;
};

}  // namespace rollcall::dns
