#pragma once

#include <deque>
#include <unordered_set>

#include <boost/container/string.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "base/log.hpp"
#include "base/random.hpp"
#include "watch/kube/lister.hpp"

namespace rollcall::watch::kube {

/// `/api/v1/namespaces/NS/services`, or the whole cluster's collection if `ns` is empty.
std::string collection_path(Kind kind, const std::string& ns);

/// Keeps one subscription in step with the API server: lists it page by page, then watches from where the list ended.
///
/// A broken watch resumes from the last version seen. If that version has expired, it lists again and reports only the
/// differences. Those of slices wait for the last page, so that no name blinks as an endpoint moves between pages.
/// Now and then it also lists beside a healthy watch, in case that has missed something.
class Watcher {
 public:
  Watcher(Subscription subscription, Observer& observer, HttpClient& client, Scheduler& scheduler, Random random,
          Log log);

 private:
  struct Known {
    uint64_t version_hash : 48 = 0;
    uint16_t last_list = 0;
  };
  /// There is one for every object. This string is smaller than the standard one, and yet holds most keys inline.
  using KnownKey = boost::container::string;
  /// A difference that waits for the end of its list. It takes the room of its own kind, not that of the largest.
  struct HeldChange {
    Key key;
    uint64_t version_hash;
    std::function<Object()> take_object;
  };

  void step();
  void start_list();
  void on_listed(Item item);
  void on_list_failure(const HttpResponse& response, const Status& status);
  void schedule_relist(Duration delay);
  void finish_list(std::string resource_version);
  void open_watch();
  void on_watch_data(std::string_view data);
  void on_watch_end(const HttpResponse& response);
  void apply(Event event, Instant arrived);
  bool holds_changes_back() const;
  void warn_of_fault(const Item& item) const;
  Known& report(Key key, uint64_t version_hash, Object object, std::optional<Instant> arrived = {});

  std::string target(const std::string& parameters) const;
  void mark_live();
  void retry(std::string_view verb, const HttpResponse& response, const Status& status);

  Subscription subscription_;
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
  /// While a list runs beside the watch: the keys that the watch has reported since it began.
  std::optional<std::unordered_set<std::string>> watched_during_list_;
  Lister lister_;
  Handle relist_timer_;

  std::string unread_;
  std::optional<Status> stream_error_;
  Instant watch_opened_;
  bool watch_had_events_ = false;

  int failures_ = 0;
  RepeatFilter complaints_;
  Handle pending_;
};

}  // namespace rollcall::watch::kube
