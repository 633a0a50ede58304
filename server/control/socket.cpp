#include "server/control/socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "server/monitoring/request_server.hpp"

namespace rollcall::control {
namespace {

/// The socket's suffix for a server without an embedded cluster.
constexpr std::string_view plain_suffix = ".dns";

std::string folder_for(const Environment& environment) {
  const std::string runtime = environment.get("XDG_RUNTIME_DIR");
  return runtime.empty() ? fmt::format("/dev/shm/rollcall-{}", ::geteuid()) : runtime + "/rollcall";
}

bool is_private_directory(const std::string& folder) {
  struct stat status {};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         (status.st_mode & 077) == 0;
}

bool peer_is_this_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

/// Binds or connects. The result is empty, with errno set, if that fails.
FileDescriptor open_socket(const std::string& path, int flags, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.size() >= sizeof address.sun_path) throw std::runtime_error("the socket's path is too long: " + path);
  path.copy(address.sun_path, path.size());
  FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  return attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? std::move(socket)
                                                                                                : FileDescriptor();
}

std::vector<std::string> find_servers(const Environment& environment, ServerKind kind) {
  if (const std::string named = environment.get("ROLLCALL_SOCKET"); !named.empty()) return {named};
  std::vector<std::string> paths;
  const std::string folder = folder_for(environment);
  if (is_private_directory(folder)) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) paths.push_back(entry.path());
  }
  std::erase_if(paths, [&](const std::string& path) {
    if (kind == ServerKind::embedded && path.ends_with(plain_suffix)) return true;
    const FileDescriptor socket = open_socket(path, 0, ::connect);  // A killed server leaves its socket behind.
    return !socket || !peer_is_this_user(socket.get());
  });
  std::ranges::sort(paths, std::greater(), [](const std::string& path) {
    return std::pair(!path.ends_with(plain_suffix), path.substr(path.rfind('/')));
  });
  return paths;
}

std::string to_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

Handle listen(EventLoop& loop, const Environment& environment, ServerKind kind,
              std::function<void(Json request, Reply)> answer) {
  const std::string folder = folder_for(environment);
  ::mkdir(folder.c_str(), 0700);
  if (!is_private_directory(folder))
    throw std::runtime_error(folder +
                             " must be a directory that belongs to this user and that no other user can access");
  const std::string path = fmt::format("{}/{}-{}{}", folder, loop.wall_time().time_since_epoch() / 1us, ::getpid(),
                                       kind == ServerKind::embedded ? ".sock" : plain_suffix);
  FileDescriptor socket = open_socket(path, SOCK_NONBLOCK, ::bind);
  if (!socket || ::listen(socket.get(), SOMAXCONN) != 0) throw_errno("cannot listen on " + path);
  ::chmod(path.c_str(), 0600);

  const auto respond = [&loop, answer = std::move(answer)](std::string_view line, const monitoring::Send& send) {
    if (!line.ends_with('\n')) return false;
    // The connection must be destroyed on this loop's thread, so `send` is moved to the loop rather than copied.
    answer(Json::parse(line, nullptr, /*allow_exceptions=*/false),
           [&loop, pending = std::make_shared<monitoring::Send>(send)](const Json& reply) {
             loop.post([deliver = std::exchange(*pending, nullptr), text = to_line(reply)] { deliver(text); });
           });
    return true;
  };
  const Handle server =
      monitoring::serve_requests(loop, std::move(socket), [respond](int client, const Address& /*peer*/) {
        return peer_is_this_user(client) ? monitoring::ConnectionHandler{respond} : monitoring::ConnectionHandler{};
      });
  return {server.get(), [server, path](void*) { ::unlink(path.c_str()); }};
}

std::string choose_server(const Environment& environment, ServerKind kind) {
  const std::vector<std::string> paths = find_servers(environment, kind);
  if (paths.empty())
    throw std::runtime_error(fmt::format("no {} is running here for this user",
                                         kind == ServerKind::embedded ? "`rollcall serve --manifests`" : "server"));
  if (paths.size() > 1)
    fmt::print(stderr, "{} servers are running; using the newest. For another, set ROLLCALL_SOCKET={}\n", paths.size(),
               paths[1]);
  return paths.front();
}

size_t count_servers(const Environment& environment, ServerKind kind) {
  return find_servers(environment, kind).size();
}

std::optional<std::string> find_embedded(const Environment& environment) {
  if (count_servers(environment, ServerKind::embedded) == 0) return std::nullopt;
  fmt::print(stderr, "reading the running local server; for a cluster, give --kubeconfig or --context\n");
  return choose_server(environment, ServerKind::embedded);
}

Json ask(const std::string& socket_path, const Json& request) {
  const FileDescriptor socket = open_socket(socket_path, 0, ::connect);
  const timeval timeout{30, 0};
  const std::string line = to_line(request);
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
      ::send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL) < 0) {
    throw_errno("cannot reach the server at " + socket_path);
  }
  std::string text;
  std::array<char, 16384> chunk{};
  while (!text.ends_with('\n')) {
    const ssize_t size = ::recv(socket.get(), chunk.data(), chunk.size(), 0);
    if (size <= 0) throw std::runtime_error("the server at " + socket_path + " did not answer");
    text.append(chunk.data(), static_cast<size_t>(size));
  }
  Json reply = Json::parse(text);
  if (reply.contains("error")) throw InputError(reply["error"].get<std::string>());
  return reply;
}

}  // namespace rollcall::control
