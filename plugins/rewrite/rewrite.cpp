#include "plugins/rewrite/rewrite.hpp"

#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "dns/pipeline/router.hpp"
#include "dns/wire/repeats.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

std::string_view fill_in_groups(std::string_view text, std::span<const std::string_view> groups, Reply& reply) {
  std::string_view result;
  for (size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const size_t close = text.find('}', open);
    const auto group = parse_integer<size_t>(text.substr(open + 1, close - open - 1));
    const bool is_group = close != std::string_view::npos && group && *group < groups.size();
    result = reply.keep({result, text.substr(0, open), is_group ? groups[*group] : "{"});
    text.remove_prefix((is_group ? close : open) + 1);
  }
  return reply.keep({result, text});
}

std::optional<NameView> to_name(std::string_view text, Reply& reply) {
  NameBuffer buffer;
  return buffer.assign_text(text) ? std::optional(reply.keep(buffer.view())) : std::nullopt;
}

/// Applies `edit` to `name`. Returns `name` unchanged if the edit does not match or produces an invalid name.
NameView edited(NameView name, const NameEdit& edit, Reply& reply) {
  const auto text = edit.apply(NameText(name), reply);
  return (text ? to_name(*text, reply) : std::nullopt).value_or(name);
}

/// Applies to `name` the inverse of a rule that turned `asked` into `rewritten`.
NameView restored(NameView name, const NameEdit& edit, NameView asked, NameView rewritten, Reply& reply) {
  if (name == rewritten) return asked;
  if (edit.match == NameEdit::Match::suffix) {
    const NameText buffer(name);
    const std::string_view text = buffer;
    if (!text.ends_with(edit.to)) return name;
    return to_name(reply.keep({text.substr(0, text.size() - edit.to.size()), edit.from}), reply).value_or(name);
  }
  if (!name.is_within(rewritten) || name.size() - rewritten.size() + asked.size() > max_name_size) return name;
  return NameView(reply.keep({name.wire().substr(0, name.size() - rewritten.size()), asked.wire()}));
}

/// The types whose target CoreDNS rewrites.
bool has_target(Type type) {
  using enum Type;
  constexpr std::array types{srv, mx, cname, ns, dname, naptr, soa, ptr};
  return std::ranges::count(types, type) > 0;
}

void edit_records(const Rewrite::NameRule& rule, NameView asked, NameView rewritten, Reply& reply) {
  const auto edit = [&](NameView name, const std::vector<NameEdit>& edits) {
    if (rule.restore) name = restored(name, rule.question, asked, rewritten, reply);
    for (const NameEdit& each : edits) name = edited(name, each, reply);
    return name;
  };
  for (auto* section : reply.sections()) {
    for (Record& record : *section) {
      record.owner = edit(record.owner, rule.owners);
      if (!has_target(record.type)) continue;
      const size_t offset = layout_of(record.type).name_offset(record.data);
      const NameView target = NameView::at_start_of(record.data.substr(offset));
      if (const NameView changed = edit(target, rule.targets); changed != target) {
        record.data =
            reply.keep({record.data.substr(0, offset), changed.wire(), record.data.substr(offset + target.size())});
      }
    }
    // A rule can give two targets the same name.
    if (!rule.targets.empty()) drop_repeats(*section);
  }
}

void clamp_ttls(const Rewrite::TtlRule& rule, Reply& reply) {
  for (auto* section : reply.sections()) {
    for (Record& record : *section) record.ttl = std::clamp(record.ttl, rule.least, rule.most);
  }
}

Outcome redirect_alias(const Rewrite::AliasRule& rule, const Question& question, Exchange& exchange) {
  Reply& reply = exchange.reply;
  std::vector<Record> chain;
  for (const Record& record : reply.answer) {
    if (record.type != Type::cname) continue;
    const NameView target = reply.keep_folded(NameView(record.data));
    const NameView changed = edited(target, rule.target, reply);
    chain.push_back({record.owner, Type::cname, record.ttl, changed.wire()});
    if (changed == target) continue;
    const ReplyStatus status = reply;
    if (resolve_target(chain.back(), question, exchange) == Outcome::waiting) return Outcome::waiting;
    reply.source = status.source;
    if (is_error(reply.rcode)) break;
    reply.answer.insert(reply.answer.begin(), chain.begin(), chain.end());
    reply.authoritative = status.authoritative;
    reply.authentic_data = false;
    break;
  }
  return Outcome::answered;
}

std::optional<std::string_view> new_name_by(const Rewrite::NameRule& rule, std::string_view name, Exchange& exchange) {
  if (!rule.with_metadata || !rule.question.pattern) return rule.question.apply(name, exchange.reply);
  const auto groups = rule.question.pattern->search(name);
  return groups ? rule.with_metadata->expand(*groups, exchange) : std::nullopt;
}

/// Tries one rule. If the rule matches, this calls `go_on` to get the answer, and returns its outcome.
template <typename GoOn>
struct Attempt {
  using Result = std::optional<Outcome>;

  Result operator()(const Rewrite::TypeRule& rule) const {
    return rule.from == question.type ? Result(go_on({question.name, rule.to, question.klass})) : std::nullopt;
  }
  Result operator()(const Rewrite::ClassRule& rule) const {
    return rule.from == question.klass ? Result(go_on({question.name, question.type, rule.to})) : std::nullopt;
  }
  Result operator()(const OptionRule& rule) const {
    // Each pass must start from the same options, or a replay would append twice.
    EdnsOptions before = exchange.request.upstream_options;
    const Result result = rule.apply(question, exchange, listener) ? Result(go_on(question)) : std::nullopt;
    exchange.request.upstream_options = std::move(before);
    return result;
  }
  Result operator()(const Rewrite::TtlRule& rule) const {
    if (!rule.names.apply(text, exchange.reply)) return std::nullopt;
    const Outcome outcome = go_on(question);
    if (outcome == Outcome::answered) clamp_ttls(rule, exchange.reply);
    return outcome;
  }
  Result operator()(const Rewrite::RcodeRule& rule) const {
    if (!rule.names.apply(text, exchange.reply)) return std::nullopt;
    const Outcome outcome = go_on(question);
    if (exchange.reply.rcode == rule.from) exchange.reply.rcode = rule.to;
    return outcome;
  }
  Result operator()(const Rewrite::AliasRule& rule) const {
    const Outcome outcome = go_on(question);
    return outcome == Outcome::answered ? redirect_alias(rule, question, exchange) : outcome;
  }
  Result operator()(const Rewrite::NameRule& rule) const {
    Reply& reply = exchange.reply;
    const auto new_text = new_name_by(rule, text, exchange);
    if (!new_text) return std::nullopt;
    const auto rewritten = to_name(*new_text, reply);
    if (!rewritten) {
      reply.fail(Rcode::server_failure, "rewrite", "the rewritten name is not valid");
      return Outcome::answered;
    }
    if (auto* noted = exchange.request.rewritten_name; noted != nullptr && exchange.aliases == nullptr)
      noted->emplace(*rewritten);
    const Outcome outcome = go_on({*rewritten, question.type, question.klass});
    edit_records(rule, question.name, *rewritten, reply);
    return outcome;
  }

  const Question& question;
  std::string_view text;
  Exchange& exchange;
  const SocketAddress& listener;
  const GoOn& go_on;
};

}  // namespace

std::optional<std::string_view> NameEdit::apply(std::string_view name, Reply& reply) const {
  if (match == Match::exact && name == from) return to;
  if (match == Match::prefix && name.starts_with(from)) return reply.keep({to, name.substr(from.size())});
  if (match == Match::suffix && name.ends_with(from))
    return reply.keep({name.substr(0, name.size() - from.size()), to});
  if (match == Match::substring && name.find(from) != std::string_view::npos) {
    std::string_view result;
    for (size_t at = name.find(from); at != std::string_view::npos; at = name.find(from)) {
      result = reply.keep({result, name.substr(0, at), to});
      name.remove_prefix(at + from.size());
    }
    return reply.keep({result, name});
  }
  const auto groups = pattern ? pattern->search(name) : std::nullopt;
  return groups ? std::optional(fill_in_groups(to, std::span(*groups).first(pattern->group_count()), reply))
                : std::nullopt;
}

Outcome Rewrite::apply_from(size_t first, const Question& question, Exchange& exchange) const {
  const NameText text(question.name);
  for (size_t i = first; i < rules_.size(); ++i) {
    const auto go_on = [&](const Question& next) {
      return rules_[i].stop ? pass_on(next, exchange) : apply_from(i + 1, next, exchange);
    };
    const Attempt<decltype(go_on)> attempt{question, text, exchange, listener_, go_on};
    if (const std::optional<Outcome> outcome = std::visit(attempt, rules_[i].what)) return *outcome;
  }
  return pass_on(question, exchange);
}

}  // namespace rollcall::dns
