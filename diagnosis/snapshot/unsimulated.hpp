#pragma once

#include "diagnosis/mentions/holder.hpp"

// Objects in files that may create pods or Services, but that the embedded cluster does not run.
namespace rollcall::diagnosis {

/// Returns such an object whose pods the Service may select.
std::optional<Holder> unsimulated_backend(const SnapshotIndex& index, const Key& key, const watch::Service& service);
/// Returns a custom resource whose operator may create a Service or a pod with this name. Operators name what they
/// create after the resource.
std::optional<Holder> unsimulated_creator(const SnapshotIndex& index, const Key& name);

}  // namespace rollcall::diagnosis
