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

/// Keeps one subscription in step with the API server: lists it page by page, then watches from where the list ended.
///
/// A broken watch resumes from the last version seen. If that version has expired, it lists again and reports only the
/// differences. Those of slices wait for the last page, so that no name blinks as an endpoint moves between pages.
///
/// The API server also resumes a watch from a version of a history that it has lost, as after a restore of etcd, and
/// versions cannot show that once they have caught up. So a list beside the watch follows every interruption, and
/// otherwise comes now and then, in case the watch has missed something.
class Watcher {
 public:
  Watcher(WatchSpec subscription, Observer& observer, HttpClient& client, Scheduler& scheduler, Random random, Log log);

 private:
  struct Known {
    uint64_t digest : 48 = 0;
    uint16_t last_list = 0;
  };
  /// There is one for every object. This string is smaller than the standard one, and yet holds most keys inline.
  using KnownKey = boost::container::string;
  /// A difference that waits for the end of its list. It takes the room of its own kind, not that of the largest.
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
  void schedule_check();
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

  WatchSpec subscription_;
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
  /// By key, the version of the last event.
  using Versions = std::unordered_map<std::string, uint64_t>;
  /// While a list runs beside the watch: what the watch has reported since it began.
  std::optional<Versions> watched_during_list_;
  /// The part of that which was newer than the list, and which the watch from the list's version will repeat.
  Versions ahead_of_watch_;
  uint64_t newest_version_ = 0;
  uint64_t version_before_list_ = 0;
  /// Whether the watch was interrupted since the last list began, and whether the list under way is to check on that.
  bool needs_check_ = false;
  bool is_checking_ = false;
  Instant list_started_;
  /// The least time from one list to a check.
  Duration check_backoff_{};
  Lister lister_;
  Handle relist_timer_;

  std::string unread_;
  std::optional<Status> stream_error_;
  Instant watch_opened_;
  Duration watch_length_{};
  std::optional<Instant> watch_accepted_;
  bool watch_had_events_ = false;

  int failures_ = 0;
  RepeatFilter complaints_;
  Handle pending_;
};

}  // namespace rollcall::watch::kube
