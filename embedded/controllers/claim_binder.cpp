#include "controllers/plan.hpp"
#include "embedded/controllers/controllers.hpp"

namespace rollcall::embedded {

Controller claim_binder() {
  const auto bind = [](const Ref& ref, const ObjectCache& cache, WallTime /*now*/) {
    const Unstructured& claim = *cache.unstructured(ref);
    Plan plan;
    if (const Field size = claim.root()["spec"]["resources"]["requests"]["storage"]; size.present())
      plan.set_status(ref, claim, {{"phase", "Bound"}, {"capacity", {{"storage", size.json()}}}});
    return plan;
  };
  return {"claim-binder", Kind::claim, {}, bind, {}};
}

}  // namespace rollcall::embedded
