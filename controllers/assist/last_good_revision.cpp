#include "controllers/assist/last_good_revision.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall::controllers::assist {

std::string settle_last_good_revision(const Members& members, Plan& plan) {
  constexpr std::string_view mark = "rollcall.dev/good";
  const std::string& ns = members.set.ref.key.ns;
  std::string last_good;
  uint32_t highest = 0;
  for (const Key& key : members.cache.owned(Kind::controller_revision, ns, members.set.object.uid)) {
    const Field annotations =
        members.cache.unstructured({Kind::controller_revision, key})->root()["metadata"]["annotations"];
    if (const uint32_t number = parse_integer<uint32_t>(annotations[mark].text()).value_or(0); number > highest) {
      highest = number;
      last_good = key.name;
    }
  }

  // Members roll from the top, so the lowest that is ready shows what the set ran before it had any mark.
  std::string lowest;
  for (const Member& member : members.all) {
    if (member.pod != nullptr && member.pod->ready) lowest = revision_of(*member.pod);
  }
  const bool runs_whole = std::ranges::all_of(members.all, [&](const Member& member) {
    return member.pod != nullptr && revision_of(*member.pod) == lowest &&
           is_available(*member.pod, members.set.min_ready, members.now, plan);
  });
  const Ref revision{Kind::controller_revision, {ns, lowest}};
  if (const Meta* meta = members.cache.meta(revision); runs_whole && meta != nullptr && lowest != last_good)
    plan.patch(revision, *meta, {{"metadata", {{"annotations", {{mark, std::to_string(highest + 1)}}}}}});
  return last_good.empty() ? lowest : last_good;
}

}  // namespace rollcall::controllers::assist
