#pragma once

#include <bitset>
#include <map>
#include <set>
#include <utility>

#include "dns/pipeline/handler.hpp"
#include "dns/wire/tsig.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

using TsigKeys = std::map<Name, TsigKey>;

/// The handler of `tsig`, which refuses unsigned queries that need a signature. The Responder verifies signatures
/// before any handler runs, so that every reply to a signed query is signed.
class TsigGate final : public Handler {
 public:
  struct Policy {
    ZoneList zones;
    TsigKeys keys = {};
    bool requires_all_types = false;
    std::set<Type> required_types = {};
    std::bitset<16> required_opcodes = {};
  };

  explicit TsigGate(Policy policy) : policy_(std::move(policy)) {}

  bool covers(NameView name) const { return policy_.zones.contains(name); }

  /// Returns null if there is no key with this name.
  const TsigKey* key(const Name& name) const {
    const auto found = policy_.keys.find(name);
    return found != policy_.keys.end() ? &found->second : nullptr;
  }

  bool refuses(const Question& question, const Exchange& exchange) const {
    return !exchange.request.signer &&
           (policy_.requires_all_types || policy_.required_types.contains(question.type) ||
            policy_.required_opcodes[exchange.query.opcode()]) &&
           covers(question.name);
  }

  /// CNAME targets pass through here too, so a CNAME in an unprotected zone cannot reveal a protected name.
  Outcome serve(const Question& question, Exchange& exchange) const override {
    if (!refuses(question, exchange)) return pass_on(question, exchange);
    exchange.reply.fail(Rcode::refused, "tsig");
    return Outcome::answered;
  }

 private:
  Policy policy_;
};

}  // namespace rollcall::dns
