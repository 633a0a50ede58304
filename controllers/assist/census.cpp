#include "controllers/assist/census.hpp"

namespace rollcall::controllers::assist {

void Census::add(int ordinal, Member member) {
  present.add(int64_t{ordinal});
  if (!member.is_available()) unavailable.insert(ordinal);
  if (!member.label_problem.empty()) mislabelled.insert(ordinal);
  if (member.is_outdated) (member.role == Member::Role::leader ? outdated_leaders : outdated_others).insert(ordinal);
  tally(member, 1);
  members.emplace(ordinal, std::move(member));
}

void Census::remove(int ordinal) {
  for (std::set<int>* index : {&surplus, &unavailable, &mislabelled, &outdated_leaders, &outdated_others})
    index->erase(ordinal);
  present.subtract(int64_t{ordinal});
  if (const auto node = members.extract(ordinal)) tally(node.mapped(), -1);
}

Census::RevisionTally Census::on_revision(const std::string& revision) const {
  const auto found = by_revision.find(revision);
  return found != by_revision.end() ? found->second : RevisionTally();
}

void Census::tally(const Member& member, int change) {
  const auto count = [change](int& total, bool holds) { total += holds ? change : 0; };
  count(updated, !member.is_terminating && member.revision == basis.newest_revision);
  count(leaders, member.role == Member::Role::leader);
  count(of_unknown_role, member.role == Member::Role::unknown);
  if (!member.other_budget.empty() && (by_other_budget[member.other_budget] += change) == 0)
    by_other_budget.erase(member.other_budget);
  count(by_revision[member.revision].ready, member.is_ready);
  count(by_revision[member.revision].stayed_ready, member.has_stayed_ready);
}

}  // namespace rollcall::controllers::assist
