#include "dns/pipeline/router.hpp"

#include <algorithm>

namespace rollcall::dns {
namespace {

bool can_follow(const Exchange::Alias* alias, NameView target) {
  for (int depth = 0; alias != nullptr; alias = alias->outer) {
    if (alias->name == target || ++depth == max_aliases) return false;
  }
  return true;
}

}  // namespace

Block::Block(Name zone, Options options, std::vector<std::unique_ptr<Handler>> handlers,
             std::vector<std::unique_ptr<Hook>> hooks, Filter filter)
    : zone_(std::move(zone)),
      options_(options),
      handlers_(std::move(handlers)),
      hooks_(std::move(hooks)),
      filter_(std::move(filter)) {
  for (size_t i = 1; i < handlers_.size(); ++i) handlers_[i - 1]->next_ = handlers_[i].get();
}

Outcome Block::serve(const Question& question, Exchange& exchange) const {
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

void Router::add(std::shared_ptr<const Block> block) {
  const auto shorter = std::find_if(blocks_.begin(), blocks_.end(),
                                    [&](const auto& other) { return other->zone().size() < block->zone().size(); });
  blocks_.insert(shorter, std::move(block));
}

const Block* Router::find(const Question& question, Exchange& exchange) const {
  const Block* found = nullptr;
  for (const auto& block : blocks_) {
    if (!question.name.is_within(block->zone()) || (found != nullptr && found->zone() == block->zone()) ||
        !block->accepts(question, exchange))
      continue;
    if (question.type != Type::ds) return block.get();
    // A DS record belongs to the parent. As in CoreDNS, it goes to the highest zone that is not the root.
    if (found == nullptr || !block->zone().is_root()) found = block.get();
  }
  return found;
}

void Router::prefetch(std::span<const NameView> names, const WorkerContext& worker) const {
  for (const auto& block : blocks_) block->prefetch(names, worker);
}

Outcome resolve_target(const Record& alias, const Question& question, Exchange& exchange) {
  exchange.reply.discard();
  const Question target{exchange.reply.keep_folded(NameView(alias.data)), question.type, question.klass};
  const Exchange::Alias link{alias.owner, exchange.aliases};
  const Block* block = exchange.router.find(target, exchange);
  if (block == nullptr || question.type == Type::cname || question.type == Type::any || !can_follow(&link, target.name))
    return Outcome::answered;
  Exchange inner = exchange;
  inner.aliases = &link;
  return block->serve(target, inner) == Outcome::waiting ? Outcome::waiting : Outcome::answered;
}

Outcome answer_with_alias(Record alias, const Question& question, Exchange& exchange) {
  Reply& reply = exchange.reply;
  const std::string_view source = reply.source;
  if (resolve_target(alias, question, exchange) == Outcome::waiting) return Outcome::waiting;
  reply.answer.insert(reply.answer.begin(), alias);
  reply.rcode = Rcode::no_error;
  reply.authoritative = true;
  reply.authentic_data = false;
  reply.source = source;
  return Outcome::answered;
}

}  // namespace rollcall::dns
