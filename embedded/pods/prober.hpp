#pragma once

#include "base/loop/event_loop.hpp"
#include "embedded/pods/pod_spec.hpp"

namespace rollcall::embedded {

/// Runs a probe once, and tells whether it passed.
using Prober = std::function<Handle(const Probe&, const Address&, std::function<void(bool)>)>;

Prober make_prober(EventLoop& loop);

}  // namespace rollcall::embedded
