#include "server/cluster/state_keeper.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "watch/saved/state_format.hpp"
#include "zones/publish/saved_objects.hpp"

namespace rollcall::cluster {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view file_name = "objects.state";
constexpr Duration save_interval = 5s;
/// The state is saved this often even without changes, because its age is measured from the last API server contact
/// that it records.
Duration heartbeat_interval(const WatchSettings& settings) {
  return std::clamp<Duration>(settings.state_max_age / 4, save_interval, 5min);
}

std::string describe_source(const WatchSettings& settings, const std::string& server) {
  return fmt::format("{} namespaces={} labels={} namespace_labels={} slices={} all_pods={}{}", server,
                     join({settings.namespaces.begin(), settings.namespaces.end()}, ","), settings.labels.to_string(),
                     settings.namespace_labels.to_string(), settings.watch_slices, settings.watch_all_pods,
                     settings.detail == watch::Detail::full ? " detail=full" : "");
}

/// Returns whether the state that was saved from `source` includes every pod, or nothing if it is unusable with
/// `settings`.
std::optional<bool> match_source(const std::string& source, WatchSettings settings, const std::string& server) {
  // State with extra detail is usable. So is state without every pod, because only pod names depend on having them all.
  for (const watch::Detail detail : {settings.detail, watch::Detail::full}) {
    for (const bool all_pods : {false, true}) {
      settings.detail = detail;
      settings.watch_all_pods = all_pods;
      if (describe_source(settings, server) == source) return all_pods;
    }
  }
  return std::nullopt;
}

/// The name is an FNV-1a hash of what the watches select. It must be the same in every release.
std::string own_file_name(WatchSettings settings, const std::string& server) {
  settings.detail = watch::Detail::usual;
  settings.watch_all_pods = false;
  uint32_t hash = 2166136261;
  for (const char c : describe_source(settings, server)) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619;
  return fmt::format("objects-{:08x}.state", hash);
}

/// Removes the temporary files left by a process that was killed while it was writing `file`.
void remove_temporary_files(const fs::path& file) {
  std::error_code ignored;
  for (fs::directory_iterator entry(file.parent_path(), ignored); entry != fs::directory_iterator();
       entry.increment(ignored)) {
    if (entry->path().stem() == file.filename() &&
        entry->path().extension().string().size() == std::string_view(".XXXXXX").size())
      fs::remove(*entry, ignored);
  }
}

}  // namespace

StateKeeper::StateKeeper(const WatchSettings& settings, const std::string& server, Feed& feed,
                         const Publishers& publishers, Scheduler& scheduler, Log log)
    : files_{{{fs::path(settings.state_dir) / file_name},
              {fs::path(settings.state_dir) / own_file_name(settings, server)}}},
      source_(describe_source(settings, server)),
      feed_(feed),
      publishers_(publishers),
      scheduler_(scheduler),
      log_(std::move(log)),
      heartbeat_(scheduler.every(heartbeat_interval(settings), [this] { save_soon(); })) {
  restore(settings, server);
}

StateKeeper::~StateKeeper() {
  if (writing_.valid()) writing_.wait();
  if (current_ != nullptr && feed_.is_synced()) save();
}

void StateKeeper::restore(const WatchSettings& settings, const std::string& server) {
  const auto age_of = [&](const watch::saved::State& state) {
    return std::max<Duration>(scheduler_.wall_time() - state.contact, 0s);
  };
  std::optional<watch::saved::State> newest;
  std::string found_in;
  for (File& file : files_) {
    if (FileVersion::of(file.path) == FileVersion()) continue;
    try {
      watch::saved::State state = watch::saved::decode_state(read_file(file.path));
      file.is_ours = match_source(state.source, settings, server).has_value();
      if (!file.is_ours) throw std::runtime_error("it is from another source: " + state.source);
      if (age_of(state) > settings.state_max_age)
        throw std::runtime_error(fmt::format("it is {} old, more than state_max_age", format_duration(age_of(state))));
      if (newest && newest->contact > state.contact) continue;
      newest = std::move(state);
      found_in = file.path;
    } catch (const std::exception& error) {
      file.rejection = error.what();
    }
  }
  if (!newest) return;
  feed_.start_from(std::move(newest->objects), newest->contact, match_source(newest->source, settings, server).value());
  log_.info("answering from the state saved in {}, {} old, until the cluster is synced", found_in,
            format_duration(age_of(*newest)));
}

void StateKeeper::take_over_folder(bool is_alone) {
  File& file = files_.at(is_alone ? 0 : 1);
  if (current_ == &file) return;
  remove_temporary_files(file.path);
  if (!file.rejection.empty()) {
    std::error_code ignored;
    fs::rename(file.path, file.path + ".rejected", ignored);
    log_.warning("setting aside {}: {}", file.path, std::exchange(file.rejection, {}));
  }
  current_ = &file;
}

void StateKeeper::after_publishing() {
  if (saved_changes_ != feed_.change_count() || failing_) save_soon();
}

void StateKeeper::save_soon() {
  if (timer_ || current_ == nullptr || !feed_.is_synced()) return;
  timer_ = scheduler_.after(std::max<Duration>(next_save_ - scheduler_.now(), 0s), [this] {
    timer_.reset();
    next_save_ = scheduler_.now() + save_interval;
    const bool busy = writing_.valid() && writing_.wait_for(0s) != std::future_status::ready;
    if (busy) {
      save_soon();
    } else {
      save();
    }
  });
}

void StateKeeper::save() {
  saved_changes_ = feed_.change_count();
  const WallTime contact = feed_.current_as_of().value_or(scheduler_.wall_time());
  std::string content = watch::saved::encode_state(
      source_, contact, [&](const auto& visit) { zones::for_each_object_to_save(publishers_.fullest(), visit); });
  File& file = *current_;
  File& other = files_.at(&file == files_.data() ? 1 : 0);
  file.is_ours = true;
  writing_ =
      std::async(std::launch::async, [this, content = std::move(content), path = file.path,
                                      outdated = std::exchange(other.is_ours, false) ? other.path : ""]() mutable {
        write(std::exchange(content, {}), path, outdated);
      });
}

void StateKeeper::write(const std::string& content, const std::string& path, const std::string& outdated) {
  try {
    if (const fs::path folder = fs::path(path).parent_path(); fs::create_directories(folder))
      fs::permissions(folder, fs::perms::owner_all);
    replace_file(path, content, 0600);
    if (!outdated.empty()) fs::remove(outdated);
    if (failing_.exchange(false)) log_.info("saving the state again");
  } catch (const std::exception& error) {
    if (!failing_.exchange(true)) log_.warning("the state is not being saved: {}", error.what());
  }
}

}  // namespace rollcall::cluster
