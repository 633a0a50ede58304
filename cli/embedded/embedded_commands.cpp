#include "cli/embedded/embedded_commands.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "server/control/socket.hpp"
#include "watch/objects/field.hpp"

namespace rollcall::commands {
namespace {

using watch::Field;
using watch::Json;

int request(const Json& what, std::string_view outcome, const Environment& environment) {
  const Json reply = control::ask(control::choose_server(environment, control::ServerKind::embedded), what);
  if (const Field refusal = Field(reply)["refusal"]; refusal.present()) {
    fmt::print(stderr, "{} stays: {}\n", Field(reply)["object"].text(), refusal.text());
    return exit_failed;
  }
  fmt::print("{} {}\n", Field(reply)["object"].text(), outcome);
  return exit_done;
}

}  // namespace

int pod(const PodOptions& options, const Environment& environment) {
  if (options.force && options.action != "delete") throw InputError("--force is only for delete");
  const std::map<std::string, std::string_view> outcomes{
      {"delete", "is terminating"},
      {"evict", "is evicted"},
      {"force-delete", "is gone"},
      {"ready", "is ready"},
      {"unready", "is not ready"},
      {"leader", "passes leader-probe"},
      {"lagging", "fails settled-probe"},
      {"settled", "passes settled-probe"},
      {"lose", "is on a lost node, and stays Terminating until it is deleted with --force"}};
  const std::string action = options.force ? "force-delete" : options.action;
  const watch::Key key = watch::Key::parse(options.name);
  return request(
      {{"do", action}, {"kind", "pod"}, {"namespace", key.ns.empty() ? options.ns : key.ns}, {"name", key.name}},
      outcomes.at(action), environment);
}

int delete_object(const DeleteOptions& options, const Environment& environment) {
  const auto parts = split(options.object, "/");
  if (parts.size() != 2) throw InputError(quote(options.object) + " is not KIND/NAME, such as statefulset/mariadb");
  return request({{"do", "delete"},
                  {"kind", parts[0]},
                  {"namespace", options.ns},
                  {"name", parts[1]},
                  {"cascade", options.cascade}},
                 "deleted", environment);
}

}  // namespace rollcall::commands
