#pragma once

#include "controllers/controller.hpp"
#include "embedded/api_types.hpp"

// The controllers that only the embedded cluster runs. A real cluster has its own.
namespace rollcall::embedded {

using controllers::Controller;
using controllers::ObjectCache;
using controllers::Plan;
using controllers::Unstructured;

Controller replica_set_controller();
Controller deployment_controller();
Controller job_controller();
Controller endpoint_slice_controller();
/// Binds every PersistentVolumeClaim at once, with the size that it requests. There are no real volumes.
Controller claim_binder();
/// Makes one garbage collector for each kind that can own or be owned.
std::vector<Controller> garbage_collectors();

}  // namespace rollcall::embedded
