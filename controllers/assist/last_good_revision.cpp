#include "controllers/assist/last_good_revision.hpp"

#include "base/text.hpp"

namespace rollcall::controllers::assist {

GoodRevisions::GoodRevisions(const AssistedSet& members, Plan& plan) {
  constexpr std::string_view mark = "rollcall.dev/good";
  const std::string& ns = members.set.ref.key.ns;
  uint32_t highest = 0;
  for (const Key& key : members.cache.owned(Kind::controller_revision, ns, members.set.object.uid)) {
    const Field annotations =
        members.cache.unstructured({Kind::controller_revision, key})->root()["metadata"]["annotations"];
    const uint32_t number = parse_integer<uint32_t>(annotations[mark].text()).value_or(0);
    includes_newest |= number > 0 && key == members.newest_revision_ref.key;
    if (number > highest) last = key.name;
    highest = std::max(highest, number);
  }

  for (const auto& [name, tally] : members.census.by_revision) {
    const Ref revision{Kind::controller_revision, {ns, name}};
    const Meta* meta = members.cache.meta(revision);
    if (tally.stayed_ready > 0 && tally.stayed_ready == members.set.replicas && meta != nullptr && name != last)
      plan.patch(revision, *meta, {{"metadata", {{"annotations", {{mark, std::to_string(highest + 1)}}}}}});
  }
}

}  // namespace rollcall::controllers::assist
