#pragma once

#include <string>

#include "base/os/file_descriptor.hpp"
#include "base/time.hpp"

namespace rollcall::node {

/// Keeps a process that is leaving from removing addresses that its successor has found, and is about to listen on.
/// The lock is an abstract socket's name, since the network namespace is all that the two pods share.
///
/// The lock is held while the returned descriptor is open. The descriptor is empty if another process still holds the
/// lock after `patience`.
FileDescriptor lock_device(const std::string& device, Duration patience);

}  // namespace rollcall::node
