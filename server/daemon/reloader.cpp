#include "server/daemon/reloader.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/net/resolver.hpp"
#include "base/text.hpp"
#include "server/control/configuration_digest.hpp"

namespace rollcall::daemon {
namespace {

/// As in Go, a host name stands for its first address.
Address first_address_of(const std::string& name) {
  const ResolvedHost host = resolve_host_blocking(name);
  if (host.addresses.empty()) throw InputError("cannot resolve " + quote(name) + ": " + host.failure);
  return host.addresses.front();
}

}  // namespace

config::Config checked_config(const corefile::Corefile& corefile, const Options& options,
                              const Environment& environment, const Log& log) {
  config::Config config =
      config::make_config(corefile, options.plugins, options.default_port, environment, first_address_of);
  if (!config.errors.empty()) throw InputError(join(config.errors, "\n"));
  for (const std::string& warning : config.warnings) log.warning("{}", warning);
  if (options.node != nullptr) options.node->amend(config);
  return config;
}

Reloader::Reloader(const Options& options, config::Process& process, config::Config config, std::string fingerprint,
                   Callbacks callbacks)
    : options_(options),
      process_(process),
      callbacks_(std::move(callbacks)),
      current_(std::make_unique<config::Generation>(std::move(config), process, nullptr)),
      running_fingerprint_(std::move(fingerprint)) {
  schedule_check();
}

void Reloader::schedule_check() {
  const auto& timing = current_->config().reload;
  if (!timing) return check_timer_.reset();
  const Duration delay = random_.between(timing->interval - timing->jitter, timing->interval + timing->jitter);
  check_timer_ = process_.main_loop.after(delay, [this] {
    schedule_check();
    reload(/*is_forced=*/false);
  });
}

void Reloader::reload(bool is_forced) {
  if (!callbacks_.may_reload()) return;
  if (std::exchange(is_loading_, true)) {
    has_pending_reload_ |= is_forced;
    return;
  }
  process_.loader_loop.post([this, previous = current_.get(), known = is_forced ? "" : loaded_fingerprint_] {
    loaded_ = load(*previous, known);
    process_.main_loop.post([this] { on_loaded(std::exchange(loaded_, {})); });
  });
}

/// Runs on the loader's thread, since files may be large and host names slow.
Reloader::Loaded Reloader::load(const config::Generation& previous, const std::string& known_fingerprint) try {
  const corefile::Corefile corefile = options_.read_corefile();
  if (corefile.fingerprint == known_fingerprint) return {};
  process_.is_reloading = true;
  config::Config config = checked_config(corefile, options_, process_.environment, process_.log);
  return {std::make_unique<config::Generation>(std::move(config), process_, &previous), corefile.fingerprint};
} catch (const std::exception& error) {
  return {.error = error.what()};
}

void Reloader::on_loaded(Loaded loaded) {
  is_loading_ = false;
  if (!callbacks_.may_reload()) return;
  if (!loaded.error.empty()) note_reload(loaded.error);
  if (loaded.generation) {
    next_ = std::move(loaded.generation);
    loaded_fingerprint_ = std::move(loaded.fingerprint);
    if (!next_->clusters().can_replace(current_->clusters()))
      process_.log.info("reloading once the new configuration's cluster is synced");
    switch_when_ready();
  }
  if (std::exchange(has_pending_reload_, false)) reload(/*is_forced=*/true);
}

/// A configuration with new watches would answer SERVFAIL until they have synced, so the old one serves until then.
void Reloader::switch_when_ready() {
  switch_timer_.reset();
  if (!callbacks_.may_reload()) return;
  // A load that is under way builds on the current generation, which must therefore stay.
  if (is_loading_ || !next_->clusters().can_replace(current_->clusters())) {
    switch_timer_ = process_.main_loop.after(50ms, [this] { switch_when_ready(); });
    return;
  }
  try {
    callbacks_.switch_listeners(*next_);
  } catch (const std::exception& error) {
    next_.reset();
    loaded_fingerprint_.clear();
    return note_reload(error.what());
  }
  current_ = std::move(next_);
  running_fingerprint_ = loaded_fingerprint_;
  callbacks_.on_reloaded();
  schedule_check();

  if (current_->config().workers.value_or(process_.workers) != process_.workers)
    process_.log.warning("multisocket takes effect at the next start");
  note_reload("");
  reloaded_version_ = control::corefile_sha512(running_fingerprint_);
  process_.log.info("reloaded");
  // CoreDNS logs this line, and some tools wait for it.
  process_.log.info("Reloading complete");
}

void Reloader::note_reload(std::string_view error) {
  last_reload_ = {{"time", format_timestamp(process_.main_loop.wall_time())}, {"error", error}};
  if (!error.empty()) failures_.add();
  for (const std::string_view line : split(error, "\n"))
    process_.log.error("reload failed, keeping the old configuration: {}", line);
}

void Reloader::expose(monitoring::Exposition& out) const {
  current_->expose(out);
  for (const Counter* failures : {&failures_, &std::as_const(process_.failed_file_reloads)})
    out.counter({"coredns_reload_failed_total", "Reloads that left the old configuration running."}, {}, *failures);
  if (!reloaded_version_.empty())
    out.gauge({"coredns_reload_version_info", "The Corefile that was last reloaded."},
              {{"hash", "sha512"}, {"value", reloaded_version_}}, 1);
}

}  // namespace rollcall::daemon
