#pragma once

#include "base/environment.hpp"
#include "base/event_loop.hpp"
#include "watch/objects/objects.hpp"

// How commands reach a server that has an embedded cluster: a line of JSON each way, over a Unix socket in a folder
// that only its owner can enter. That is $XDG_RUNTIME_DIR/rollcall, or else /tmp/rollcall-UID.
namespace rollcall::control {

using watch::Json;

/// Sends the reply, from any thread. If that has an `error`, the client throws an InputError with its text.
using Reply = std::function<void(const Json&)>;

/// Throws if no socket can be made.
[[nodiscard]] Handle listen(EventLoop& loop, const Environment& environment,
                            std::function<void(Json request, Reply)> answer);

/// The sockets of the servers that are running, the one started last first. ROLLCALL_SOCKET names one instead.
std::vector<std::string> find_servers(const Environment& environment);
/// The first of those. Throws if there is none, and says so on standard error if there are several.
std::string choose_server(const Environment& environment);

/// The newest that has an embedded cluster, if there is one. It says so on standard error.
std::optional<std::string> find_embedded(const Environment& environment);

Json ask(const std::string& socket_path, const Json& request);

}  // namespace rollcall::control
