#include "dns/handlers/rewrite.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall::dns {
namespace {

std::string_view fill_in_groups(std::string_view text, const Pattern::Groups& groups, Reply& reply) {
  std::string_view result;
  for (size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const size_t close = text.find('}', open);
    const auto group = parse_integer<size_t>(text.substr(open + 1, close - open - 1));
    if (close == std::string_view::npos || !group || *group >= groups.size()) break;
    result = reply.keep({result, text.substr(0, open), groups[*group]});
    text.remove_prefix(close + 1);
  }
  return reply.keep({result, text});
}

std::optional<NameView> to_name(std::string_view text, Reply& reply) {
  NameBuffer buffer;
  return buffer.assign_text(text) ? std::optional(reply.keep(buffer.view())) : std::nullopt;
}

/// `name` as it is, if the edit does not match or gives no valid name.
NameView edited(NameView name, const NameEdit& edit, Reply& reply) {
  const auto text = edit.apply(NameText(name), reply);
  return (text ? to_name(*text, reply) : std::nullopt).value_or(name);
}

/// Maps `name` back through a rule that turned `asked` into `rewritten`.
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

void edit_records(const Rewrite::NameRule& rule, NameView asked, NameView rewritten, Reply& reply) {
  const auto edit = [&](NameView name, const std::vector<NameEdit>& edits) {
    if (rule.restore) name = restored(name, rule.question, asked, rewritten, reply);
    for (const NameEdit& each : edits) name = edited(name, each, reply);
    return name;
  };
  for (auto* section : reply.sections()) {
    for (Record& record : *section) {
      record.owner = edit(record.owner, rule.owners);
      const DataLayout layout = layout_of(record.type);
      if (layout.names == 0) continue;
      const NameView target = NameView::at_start_of(record.data.substr(layout.bytes_before));
      if (const NameView changed = edit(target, rule.targets); changed != target) {
        record.data = reply.keep({record.data.substr(0, layout.bytes_before), changed.wire(),
                                  record.data.substr(layout.bytes_before + target.size())});
      }
    }
  }
}

void clamp_ttls(const Rewrite::TtlRule& rule, Reply& reply) {
  for (auto* section : reply.sections()) {
    for (Record& record : *section) record.ttl = std::clamp(record.ttl, rule.least, rule.most);
  }
}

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
  return groups ? std::optional(fill_in_groups(to, *groups, reply)) : std::nullopt;
}

Outcome Rewrite::apply_from(size_t first, const Question& question, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  const NameText text(question.name);
  for (size_t i = first; i < rules_.size(); ++i) {
    const auto go_on = [&](const Question& next) {
      return rules_[i].stop ? pass_on(next, exchange) : apply_from(i + 1, next, exchange);
    };

    if (const auto* rule = std::get_if<TypeRule>(&rules_[i].what); rule != nullptr && rule->from == question.type) {
      return go_on({question.name, rule->to, question.klass});
    }
    if (const auto* rule = std::get_if<TtlRule>(&rules_[i].what); rule != nullptr && rule->names.apply(text, reply)) {
      const Outcome outcome = go_on(question);
      clamp_ttls(*rule, reply);
      return outcome;
    }
    const auto* rule = std::get_if<NameRule>(&rules_[i].what);
    const auto new_text = rule != nullptr ? rule->question.apply(text, reply) : std::nullopt;
    if (!new_text) continue;
    const auto rewritten = to_name(*new_text, reply);
    if (!rewritten) {
      reply.fail(Rcode::server_failure, "rewrite", "the rewritten name is not valid");
      return Outcome::answered;
    }
    if (auto* noted = exchange.request.rewritten_name; noted != nullptr && exchange.aliases == nullptr)
      noted->emplace(*rewritten);
    const Outcome outcome = go_on({*rewritten, question.type, question.klass});
    edit_records(*rule, question.name, *rewritten, reply);
    return outcome;
  }
  return pass_on(question, exchange);
}

}  // namespace rollcall::dns
