#pragma once

#include <future>

#include "server/cluster/feed.hpp"

namespace rollcall::cluster {

/// Implements `state_dir`: saves the last known objects to disk, and starts the feed from them. A disk error never
/// stops DNS.
class StateKeeper {
 public:
  /// `server` is the API server's address.
  StateKeeper(const WatchSettings& settings, const std::string& server, Feed& feed, const Publishers& publishers,
              Scheduler& scheduler, Log log);
  /// Saves once more. The scheduler must have stopped.
  ~StateKeeper();

  /// Allows writing to the directory. Until then it is only read, because the configuration that a reload will replace
  /// may still use it. `is_alone` means that no other set of watches saves there. The main thread calls this.
  void take_over_folder(bool is_alone);
  /// Call this whenever the feed has published.
  void after_publishing();

 private:
  /// A file that may hold our state.
  struct File {
    std::string path;
    /// The reason why the file's content was unusable at start-up, if it was.
    std::string rejection = {};
    /// True if the file has held our state, so that we may remove it.
    bool is_ours = false;
  };

  void restore(const WatchSettings& settings, const std::string& server);
  void save_soon();
  void save();
  void write(const std::string& content, const std::string& path, const std::string& outdated);

  /// `objects.state`, and a file with a unique name for when several sets of watches share the directory.
  std::array<File, 2> files_;
  /// The file that we save to, or null.
  std::atomic<File*> current_ = nullptr;
  std::string source_;
  Feed& feed_;
  const Publishers& publishers_;
  Scheduler& scheduler_;
  Log log_;
  std::optional<uint64_t> saved_changes_;
  Instant next_save_;
  Handle timer_;
  Handle heartbeat_;
  /// Writing happens on a separate thread, so that a slow disk does not delay the watches. Only that thread sets
  /// `failing_`.
  std::future<void> writing_;
  std::atomic<bool> failing_{false};
};

}  // namespace rollcall::cluster
