#pragma once

#include "base/loop/event_loop.hpp"
#include "base/os/environment.hpp"
#include "watch/objects/objects.hpp"

// The control socket, through which commands talk to a running server. Each side sends one line of JSON, and checks
// that the other side runs as the same user. The Unix socket is in $XDG_RUNTIME_DIR/rollcall. Without that variable it
// is in /dev/shm/rollcall-UID, which is writable even in a container with a read-only root.
namespace rollcall::control {

using watch::Json;

/// Sends the reply, and may be called from any thread. If the reply has an `error` field, the client throws an
/// InputError with that text.
using Reply = std::function<void(const Json&)>;

enum class ServerKind { embedded, any };

/// Throws if no socket can be made.
[[nodiscard]] Handle listen(EventLoop& loop, const Environment& environment, ServerKind kind,
                            std::function<void(Json request, Reply)> answer);

size_t count_servers(const Environment& environment, ServerKind kind);

/// Returns the socket that ROLLCALL_SOCKET names, or else that of the newest server, preferring servers with an
/// embedded cluster. Throws if there is none. If there are several, it says so on standard error.
std::string choose_server(const Environment& environment, ServerKind kind);
/// Like choose_server(), but returns nothing if no embedded cluster is running. It is for commands that can read a real
/// cluster instead.
std::optional<std::string> find_embedded(const Environment& environment);

Json ask(const std::string& socket_path, const Json& request);

}  // namespace rollcall::control
