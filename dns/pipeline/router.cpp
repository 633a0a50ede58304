#include "dns/pipeline/router.hpp"

#include <algorithm>
#include <map>

#include "dns/pipeline/tsig_gate.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

bool can_follow(const Exchange::Alias* alias, NameView target) {
  for (int depth = 0; alias != nullptr; alias = alias->outer) {
    if (alias->name == target || ++depth == max_aliases) return false;
  }
  return true;
}

}  // namespace

Block::Block(const ZoneList& zones, Options options, std::vector<std::unique_ptr<Handler>> handlers,
             std::vector<std::unique_ptr<Hook>> hooks, Filter filter, const TsigGate* tsig)
    : zones_(zones),
      options_(options),
      handlers_(std::move(handlers)),
      hooks_(std::move(hooks)),
      filter_(std::move(filter)),
      tsig_(tsig) {
  for (size_t i = 1; i < handlers_.size(); ++i) handlers_[i - 1]->next_ = handlers_[i].get();
}

Outcome Block::serve(const Question& question, Exchange& exchange) const {
  exchange.before_rewrite = nullptr;
  if (question.klass != Class::in && !(options_.chaos && question.klass == Class::chaos)) {
    exchange.reply.fail(Rcode::refused, "");
  } else if (handlers_.empty()) {
    exchange.reply.fail(Rcode::server_failure, "", "this server block has no directive that answers");
  } else {
    return handlers_.front()->serve(question, exchange);
  }
  return Outcome::answered;
}

void Block::prefetch(std::span<const NameView> names, const WorkerContext& worker) const {
  for (const auto& handler : handlers_) handler->prefetch(names, worker);
}

Router::Router(std::vector<std::shared_ptr<const Block>> blocks) : blocks_(std::move(blocks)) {
  std::map<Name, std::vector<const Block*>> by_zone;
  for (const auto& block : blocks_) {
    for (const Name& zone : block->zones().names()) by_zone[zone].push_back(block.get());
  }
  std::vector<Name> zones;
  for (auto& [zone, serving] : by_zone) {
    zones.push_back(zone);
    blocks_of_zone_.push_back(std::move(serving));
  }
  zones_ = ZoneList(std::move(zones));
}

const Block* Router::find(const Question& question, Exchange& exchange) const {
  const Block* found = nullptr;
  for (auto position = zones_.find(question.name); position;) {
    const NameView zone = zones_.names()[*position];
    // A DS record belongs to the parent zone. As in CoreDNS, a DS query goes to the highest matching zone below the
    // root.
    if (found != nullptr && zone.is_root()) break;
    const std::vector<const Block*>& blocks = blocks_of_zone_[*position];
    const auto taker =
        std::ranges::find_if(blocks, [&](const Block* block) { return block->accepts(question, exchange); });
    if (taker != blocks.end()) found = *taker;
    if (zone.is_root() || (found != nullptr && question.type != Type::ds)) break;
    position = zones_.find(zone.parent());
  }
  return found != nullptr && found->is_empty() ? nullptr : found;
}

const TsigKey* Router::find_key(const Name& name, const Block& block) const {
  const auto key_of = [&](const Block& each) { return each.tsig() != nullptr ? each.tsig()->key(name) : nullptr; };
  const TsigKey* key = key_of(block);
  for (auto other = blocks_.begin(); key == nullptr && other != blocks_.end(); ++other) key = key_of(**other);
  return key;
}

void Router::prefetch(std::span<const NameView> names, const WorkerContext& worker) const {
  for (const auto& block : blocks_) block->prefetch(names, worker);
}

Outcome resolve_target(const Record& alias, const Question& question, Exchange& exchange) {
  exchange.reply.discard();
  const Question target{exchange.reply.keep_folded(NameView(alias.data)), question.type, question.klass};
  const Exchange::Alias link{alias.owner, exchange.aliases};
  const Block* block = exchange.router.find(target, exchange);
  if (block == nullptr || question.type == Type::cname || question.type == Type::any) return Outcome::answered;
  Reply& reply = exchange.reply;
  if (!can_follow(&link, target.name)) {
    reply.fail(Rcode::server_failure, "alias", "the CNAME records form a loop, or too long a chain");
    return Outcome::answered;
  }

  Exchange inner = exchange;
  inner.aliases = &link;
  if (block->serve(target, inner) == Outcome::waiting) return Outcome::waiting;
  if (reply.source.empty()) reply.discard();
  if (is_error(reply.rcode)) reply.rcode = Rcode::server_failure;
  return Outcome::answered;
}

Outcome answer_with_alias(Record alias, const Question& question, Exchange& exchange) {
  Reply& reply = exchange.reply;
  const std::string_view source = reply.source;
  if (resolve_target(alias, question, exchange) == Outcome::waiting) return Outcome::waiting;
  reply.source = source;
  if (is_error(reply.rcode) && (question.type == Type::a || question.type == Type::aaaa)) return Outcome::answered;
  reply.answer.insert(reply.answer.begin(), alias);
  reply.rcode = Rcode::no_error;
  reply.authoritative = true;
  reply.authentic_data = false;
  return Outcome::answered;
}

}  // namespace rollcall::dns
