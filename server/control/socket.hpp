#pragma once

#include "base/loop/event_loop.hpp"
#include "base/os/environment.hpp"
#include "watch/objects/objects.hpp"

// How commands reach a running server: a line of JSON each way, over a Unix socket in $XDG_RUNTIME_DIR/rollcall, or
// else /dev/shm/rollcall-UID, which a container can write even if its root is read-only. Each side checks that the
// other is the same user.
namespace rollcall::control {

using watch::Json;

/// Sends the reply, from any thread. If that has an `error`, the client throws an InputError with its text.
using Reply = std::function<void(const Json&)>;

enum class ServerKind { embedded, any };

/// Throws if no socket can be made.
[[nodiscard]] Handle listen(EventLoop& loop, const Environment& environment, ServerKind kind,
                            std::function<void(Json request, Reply)> answer);

size_t count_servers(const Environment& environment, ServerKind kind);

/// The socket of the server that was started last, those with an embedded cluster first, or the one that
/// ROLLCALL_SOCKET names. Throws if there is none, and says so on standard error if there are several.
std::string choose_server(const Environment& environment, ServerKind kind);
/// The same for a command that can also read a real cluster.
std::optional<std::string> find_embedded(const Environment& environment);

Json ask(const std::string& socket_path, const Json& request);

}  // namespace rollcall::control
