#pragma once

#include <memory>
#include <string>

#include <nlohmann/json.hpp>

#include "server/config/generation.hpp"
#include "server/daemon/options.hpp"

namespace rollcall::daemon {

/// Parses and checks a Corefile, and logs its warnings. Throws InputError.
config::Config checked_config(const corefile::Corefile& corefile, const Options& options,
                              const Environment& environment, const Log& log);

/// Holds the running configuration, and replaces it when the Corefile changes.
class Reloader {
 public:
  struct Callbacks {
    std::function<bool()> may_reload;
    /// Puts the next generation's listeners in place. If it throws, the reload fails.
    std::function<void(const config::Generation&)> switch_listeners;
    /// Called when the new generation has become the current one.
    std::function<void()> on_reloaded;
  };

  Reloader(const Options& options, config::Process& process, config::Config config, std::string fingerprint,
           Callbacks callbacks);

  config::Generation& current() const { return *current_; }
  /// Of the Corefile that the current generation was built from.
  const std::string& fingerprint() const { return running_fingerprint_; }

  /// Reads the Corefile again. Reloads run one at a time, and a forced one that is asked for meanwhile runs afterwards,
  /// since the files may have changed after they were read.
  void reload(bool is_forced);

  /// For `rollcall status`. Null before the first reload.
  const nlohmann::json& last_reload() const { return last_reload_; }
  void expose(monitoring::Exposition& out) const;

 private:
  /// All of it is empty if the Corefile is unchanged.
  struct Loaded {
    std::unique_ptr<config::Generation> generation = {};
    std::string fingerprint = {};
    std::string error = {};
  };

  void schedule_check();
  Loaded load(const config::Generation& previous, const std::string& known_fingerprint);
  void on_loaded(Loaded loaded);
  void switch_when_ready();
  void note_reload(std::string_view error);

  const Options& options_;
  config::Process& process_;
  Callbacks callbacks_;
  std::unique_ptr<config::Generation> current_;
  std::unique_ptr<config::Generation> next_;
  std::string running_fingerprint_;
  /// Of the Corefile that was loaded last, which may not be running yet.
  std::string loaded_fingerprint_ = running_fingerprint_;

  /// The loader's thread writes this, and the main thread reads it only after the loader has said that it is done.
  Loaded loaded_;
  bool is_loading_ = false;
  bool has_pending_reload_ = false;
  Random random_ = Random::seeded_by_system();
  Handle check_timer_;
  Handle switch_timer_;

  nlohmann::json last_reload_;
  Counter failures_;
  std::string reloaded_version_;
};

}  // namespace rollcall::daemon
