#pragma once

#include <functional>

#include "controllers/plan.hpp"

namespace rollcall::controllers {

Owner controller_reference(const Ref& ref, const Meta& meta);
Json to_json(const std::vector<Owner>& owners);
void set_owners(Plan& plan, const Ref& ref, const Meta& meta, const std::vector<Owner>& owners);

/// Returns the objects of `kind` that `owner` controls and for which `belongs` is true. Plans to adopt those that
/// belong but have no controller, and to release those that no longer belong. Another controller's objects are never
/// touched.
///
/// If that adds steps to `plan`, the result is about to change, and the caller should plan nothing else.
std::vector<Key> adopt_and_release(const ObjectCache& cache, const Ref& owner, Kind kind,
                                   const std::function<bool(const Key&, const Meta&)>& belongs, Plan& plan);
/// The same, but it considers only `owned` among the objects that the owner already has.
std::vector<Key> adopt_and_release(const ObjectCache& cache, const Ref& owner, Kind kind, std::vector<Key> owned,
                                   const std::function<bool(const Key&, const Meta&)>& belongs, Plan& plan);

/// The objects of `owner_kind` that a change to `child` affects: its controller, or else all that might adopt it.
std::vector<Key> possible_owners(const ObjectCache& cache, Kind owner_kind, const Ref& child, const Meta& meta);

}  // namespace rollcall::controllers
