#pragma once

#include <deque>
#include <unordered_map>

#include <boost/container/string.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "base/log/log.hpp"
#include "base/random.hpp"
#include "watch/kube/lister.hpp"

namespace rollcall::watch::kube {

/// `/api/v1/namespaces/NS/services`, or the whole cluster's collection if `ns` is empty.
std::string collection_path(Kind kind, const std::string& ns);

/// Follows one kind of object on the API server: lists it page by page, then watches from where the list ended.
///
/// A broken watch resumes from the last resource version seen. If that version has expired, the watcher lists again and
/// reports only the differences. Differences in EndpointSlices wait for the last page, so that a name does not briefly
/// vanish when an endpoint moves between slices on different pages.
///
/// After etcd is restored, the API server resumes a watch from a version that it has lost, and once versions have
/// caught up nothing reveals that. So every interruption is followed by a *verification*: a relist that runs while the
/// watch continues. Such a relist also runs periodically, in case the watch has missed something.
class Watcher {
 public:
  Watcher(WatchSpec spec, Observer& observer, HttpClient& client, Scheduler& scheduler, Random random, Log log);

 private:
  struct Known {
    uint64_t digest : 48 = 0;
    uint16_t last_list = 0;
  };
  /// Every object has a key. This string type is smaller than the standard one, and still stores most keys inline.
  using KnownKey = boost::container::string;
  /// A difference that waits for the end of its list. The function holds only the object's own type, which is smaller
  /// than an Object.
  struct HeldChange {
    Key key;
    uint64_t digest;
    std::function<Object()> take_object;
  };

  void step();
  void start_list();
  void on_listed(Item item);
  void on_list_failure(const HttpResponse& response, const Status& status);
  void schedule_relist(Duration earliest, Duration latest);
  void schedule_verification();
  void finish_list(std::string resource_version);
  void open_watch();
  void on_watch_data(std::string_view data);
  void on_watch_end(const HttpResponse& response);
  void note_interruption(const HttpResponse& response);
  bool is_replayed(const Item& item);
  void apply(Event event, Instant arrived);
  bool holds_changes_back() const;
  void warn_of_fault(const Item& item) const;
  Known& report(Key key, uint64_t digest, Object object, std::optional<Instant> arrived = {});

  std::string target(const std::string& parameters) const;
  void mark_live();
  void retry(std::string_view verb, const HttpResponse& response, const Status& status);

  WatchSpec spec_;
  Observer& observer_;
  HttpClient& client_;
  Scheduler& scheduler_;
  Random random_;
  Log log_;
  std::unique_ptr<Codec> codec_;

  boost::unordered_flat_map<KnownKey, Known> known_;
  /// Empty when a list is due.
  std::string resource_version_;
  std::deque<HeldChange> held_;
  uint16_t list_number_ = 0;
  bool ever_listed_ = false;
  /// The resource version of the last event, for each key.
  using Versions = std::unordered_map<std::string, uint64_t>;
  /// While a relist runs alongside the watch, what the watch has reported since the relist began.
  std::optional<Versions> watched_during_list_;
  /// The events that were newer than the relist. The next watch starts from the relist's version, and will repeat them.
  Versions ahead_of_watch_;
  uint64_t newest_version_ = 0;
  uint64_t version_before_list_ = 0;
  /// Whether the watch has been interrupted since the last list began, and whether the present list is a verification.
  bool needs_verification_ = false;
  bool is_verifying_ = false;
  Instant list_started_;
  /// The minimum time from one list to a verification.
  Duration verification_backoff_{};
  Lister lister_;
  Handle relist_timer_;

  std::string unread_;
  std::optional<Status> stream_error_;
  Instant watch_opened_;
  Duration watch_length_{};
  std::optional<Instant> watch_accepted_;
  bool watch_had_events_ = false;

  int failures_ = 0;
  RepeatFilter warnings_;
  Handle pending_;
};

}  // namespace rollcall::watch::kube
