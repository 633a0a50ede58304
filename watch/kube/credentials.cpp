#include "watch/kube/credentials.hpp"

#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/os/process.hpp"
#include "base/text.hpp"
#include "watch/objects/field.hpp"

namespace rollcall::watch::kube {
namespace {

/// The kubelet replaces a token with a fifth of its life left, and the shortest life is ten minutes.
constexpr Duration reread_interval = 1min;
constexpr Duration plugin_timeout = 30s;

std::string run_plugin(const ExecPlugin& plugin) {
  CommandResult result;
  try {
    result = run_command({plugin.arguments, Environment(plugin.environment), "", true, plugin_timeout});
  } catch (const std::system_error& error) {
    throw std::runtime_error(std::string(trim(fmt::format("{} {}", error.what(), plugin.install_hint))));
  }
  if (result.exit_code != 0) {
    throw std::runtime_error(
        fmt::format("credential plugin {} exited with {}", quote(plugin.arguments[0]), result.exit_code));
  }
  return result.output;
}

}  // namespace

const Credentials::Current* Credentials::get() {
  if (current_ && clock_.now() < fresh_until_) return &*current_;
  current_.reset();
  if (!access_.plugin) return &current_.emplace(load(""));

  if (!plugin_output_.valid()) {
    // The thread shares no state with this object, so nothing has to wait for a plugin that hangs.
    std::packaged_task<std::string()> task([plugin = *access_.plugin] { return run_plugin(plugin); });
    plugin_output_ = task.get_future();
    std::thread(std::move(task)).detach();
  }
  if (plugin_output_.wait_for(0s) != std::future_status::ready) return nullptr;
  return &current_.emplace(load(plugin_output_.get()));
}

Credentials::Current Credentials::load(const std::string& plugin_output) {
  Current current{std::string(trim(access_.token.load())),
                  {access_.authorities.load(), access_.certificate.load(), access_.key.load(), access_.verify}};
  fresh_until_ = clock_.now() + reread_interval;
  if (access_.plugin) read_plugin_output(plugin_output, current);
  if (printable(current.token) != current.token) throw std::runtime_error("the token holds control characters");
  return current;
}

void Credentials::read_plugin_output(const std::string& text, Current& current) {
  const Json output = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  try {
    const Field status = Field(output)["status"];
    current.token = status["token"].text();
    if (!status["clientCertificateData"].text().empty()) {
      current.tls.certificate = status["clientCertificateData"].text();
      current.tls.key = status["clientKeyData"].required().text();
    }
    if (current.token.empty() && current.tls.certificate.empty()) status.fail("is empty");
    const auto expiry = status["expirationTimestamp"].time();
    fresh_until_ = expiry ? clock_.now() + (*expiry - clock_.wall_time()) : Instant::max();
  } catch (const FieldError&) {
    // The error's own text could quote a secret, so it is replaced.
    throw std::runtime_error("credential plugin " + quote(access_.plugin->arguments[0]) +
                             " did not print an ExecCredential with a token, or a certificate and key");
  }
}

}  // namespace rollcall::watch::kube
