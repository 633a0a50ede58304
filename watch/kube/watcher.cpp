#include "watch/kube/watcher.hpp"

#include <algorithm>
#include <utility>

#include "base/http/url.hpp"
#include "base/text.hpp"

namespace rollcall::watch::kube {
namespace {

/// The end of a watch is the only heartbeat that HTTP/1.1 offers through a proxy, so watches are short. Renewing one on
/// the same connection is cheap.
constexpr Duration min_watch_length = 20s;
constexpr Duration max_watch_length = 30s;
constexpr Duration watch_margin = 5s;
/// An overloaded API server queues a watch for up to 15 s by default, and starts the watch's own clock only after that.
constexpr Duration watch_start_timeout = 30s;

/// Periodic relists repair a watch that has missed events without any sign of it.
constexpr Duration relist_interval = 30min;
constexpr Duration relist_retry_interval = 2min;
/// Verifications back off, so that a proxy that ends every watch early does not cause constant relists.
constexpr Duration first_verification_backoff = 4s;
constexpr Duration max_verification_backoff = 5min;
constexpr Duration verification_jitter = 2s;

/// Stale names hurt more than retries do, so the ceiling is far below client-go's 30 s.
constexpr Duration first_backoff = 250ms;
constexpr Duration max_backoff = 4s;
constexpr Duration max_retry_after = 1min;

uint64_t to_number(const std::string& version) {
  return parse_integer<uint64_t>(version).value_or(0);
}

std::string cause_of(const HttpResponse& response, const Status& status) {
  return status.code == 0 ? response.failure + status.message : fmt::format("{} {}", status.code, status.message);
}

constexpr uint64_t digest_mask = (uint64_t{1} << 48) - 1;

boost::container::string compact(const Key& key) {
  const std::string text = key.to_string();
  return {text.data(), text.size()};
}

}  // namespace

std::string collection_path(Kind kind, const std::string& ns) {
  const KindInfo& about = info(kind);
  return fmt::format("/{}/{}{}/{}", about.group().empty() ? "api" : "apis", about.api_version,
                     ns.empty() ? "" : "/namespaces/" + url_escape(ns), about.plural);
}

Watcher::Watcher(WatchSpec spec, Observer& observer, HttpClient& client, Scheduler& scheduler, Random random, Log log)
    : spec_(std::move(spec)),
      observer_(observer),
      client_(client),
      scheduler_(scheduler),
      random_(random),
      log_(std::move(log)),
      codec_(Codec::for_watch(spec_)),
      lister_(client, *codec_, std::bind_front(&Watcher::target, this),
              {std::bind_front(&Watcher::on_listed, this), std::bind_front(&Watcher::finish_list, this),
               std::bind_front(&Watcher::on_list_failure, this)}) {
  step();
}

void Watcher::step() {
  if (!resource_version_.empty()) return open_watch();
  pending_.reset();
  relist_timer_.reset();
  lister_.cancel();
  watched_during_list_.reset();
  start_list();
}

void Watcher::start_list() {
  ++list_number_;
  list_started_ = scheduler_.now();
  version_before_list_ = newest_version_;
  is_verifying_ = std::exchange(needs_verification_, false);
  held_.clear();
  lister_.start();
}

void Watcher::schedule_relist(Duration earliest, Duration latest) {
  relist_timer_ = scheduler_.after(random_.between(earliest, latest), [this] {
    watched_during_list_.emplace();
    verification_backoff_ = std::clamp(2 * verification_backoff_, first_verification_backoff, max_verification_backoff);
    start_list();
  });
}

void Watcher::schedule_verification() {
  const Duration wait = std::max<Duration>(list_started_ + verification_backoff_ - scheduler_.now(), 0s);
  schedule_relist(wait, wait + verification_jitter);
}

void Watcher::on_listed(Item item) {
  const uint64_t digest = item.digest & digest_mask;
  if (const auto known = known_.find(compact(item.key)); known != known_.end()) {
    known->second.last_list = list_number_;
    if (known->second.digest == digest) return;
  }
  warn_of_fault(item);
  if (!holds_changes_back()) {
    report(std::move(item.key), digest, std::move(item.object)).last_list = list_number_;
    return;
  }
  const auto hold = [](auto& object) -> std::function<Object()> {
    return [held = std::move(object)]() mutable { return Object(std::move(held)); };
  };
  held_.push_back({std::move(item.key), digest, std::visit(hold, item.object)});
}

bool Watcher::holds_changes_back() const {
  // While a watch is also running, only the end of the list shows which of the two is newer.
  if (watched_during_list_) return true;
  // Nothing acts on the first list until it is complete. A Pod or a Service does not depend on others of its kind, and
  // there can be too many to hold back.
  return ever_listed_ && spec_.kind != Kind::pod && spec_.kind != Kind::service;
}

void Watcher::finish_list(std::string resource_version) {
  const uint64_t version = to_number(resource_version);
  if (version < version_before_list_) {
    log_.warning("the history of {} went back from version {} to {}", info(spec_.kind).plural, version_before_list_,
                 version);
    observer_.on_rewind(spec_.kind, version);
  }
  newest_version_ = version;
  // Where the watch has reported a newer version than the list, the watch wins.
  ahead_of_watch_ = std::exchange(watched_during_list_, std::nullopt).value_or(Versions());
  std::erase_if(ahead_of_watch_, [&](const auto& entry) { return entry.second <= version; });
  const auto is_superseded = [&](const Key& key) {
    return !ahead_of_watch_.empty() && ahead_of_watch_.contains(key.to_string());
  };
  for (; !held_.empty(); held_.pop_front()) {
    if (HeldChange& held = held_.front(); !is_superseded(held.key))
      report(std::move(held.key), held.digest, held.take_object()).last_list = list_number_;
  }
  boost::unordered::erase_if(known_, [&](const auto& entry) {
    if (entry.second.last_list == list_number_) return false;
    Key key = Key::parse({entry.first.data(), entry.first.size()});
    if (is_superseded(key)) return false;
    observer_.on_change({{spec_.kind, std::move(key)}, Gone{}});
    return true;
  });
  observer_.on_batch_end();
  ever_listed_ = true;
  schedule_relist(relist_interval, relist_interval * 3 / 2);

  observer_.on_health(spec_, Health::live);
  resource_version_ = std::move(resource_version);
  open_watch();
}

void Watcher::on_list_failure(const HttpResponse& response, const Status& status) {
  held_.clear();
  if (!watched_during_list_) return retry("list", response, status);
  log_.warning("cannot relist {}, but the watch continues: {}", info(spec_.kind).plural, cause_of(response, status));
  watched_during_list_.reset();
  needs_verification_ |= is_verifying_;
  const Duration delay = needs_verification_
                             ? std::max(verification_backoff_, std::min(response.retry_after, max_retry_after))
                             : relist_retry_interval;
  schedule_relist(delay, delay * 3 / 2);
}

void Watcher::open_watch() {
  unread_ = {};
  stream_error_.reset();
  watch_opened_ = scheduler_.now();
  watch_had_events_ = false;
  watch_accepted_.reset();

  const int64_t seconds = whole_seconds(random_.between(min_watch_length, max_watch_length));
  watch_length_ = 1s * seconds;
  const std::string parameters = fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                                             seconds, url_escape(resource_version_));
  pending_ = client_.send({.target = target(parameters),
                           .accept = std::string(codec_->media_type()),
                           .timeout = watch_start_timeout,
                           .stream_timeout = watch_length_ + watch_margin,
                           .on_data = [this](std::string_view data) { on_watch_data(data); }},
                          [this](const HttpResponse& response) { on_watch_end(response); });
}

void Watcher::on_watch_data(std::string_view data) {
  const Instant arrived = scheduler_.now();
  if (!watch_accepted_) {
    watch_accepted_ = arrived;
    if (needs_verification_ && !watched_during_list_) schedule_verification();
  }
  unread_ += data;
  std::string_view stream = unread_;
  try {
    while (auto event = stream_error_ ? std::nullopt : codec_->take_event(stream)) apply(std::move(*event), arrived);
  } catch (const std::exception& error) {
    // Resuming would meet the same bytes again.
    resource_version_.clear();
    stream_error_ = Status{0, "", error.what()};
  }
  if (stream.size() < unread_.size()) observer_.on_batch_end();
  unread_.erase(0, unread_.size() - stream.size());

  if (stream_error_) return on_watch_end({200});
  mark_live();
}

void Watcher::apply(Event event, Instant arrived) {
  if (event.type == Event::Type::error) {
    stream_error_ = std::move(event.status);
    return;
  }
  watch_had_events_ = true;
  newest_version_ = std::max(newest_version_, to_number(event.item.resource_version));
  if (watched_during_list_)
    (*watched_during_list_)[event.item.key.to_string()] = to_number(event.item.resource_version);
  if (!event.item.resource_version.empty()) resource_version_ = event.item.resource_version;
  if (is_replayed(event.item)) return;
  if (Item& item = event.item; event.type == Event::Type::changed) {
    warn_of_fault(item);
    report(std::move(item.key), item.digest, std::move(item.object), arrived);
  }
  if (event.type == Event::Type::deleted && known_.erase(compact(event.item.key)) > 0) {
    // A pod that is really deleted always gets a deletionTimestamp first, even when it is force-deleted. Any other pod
    // has only stopped matching the selector.
    const auto* pod = std::get_if<Pod>(&event.item.object);
    const bool still_exists = pod != nullptr && !pod->deletion && !spec_.selector.empty();
    observer_.on_change({{spec_.kind, event.item.key}, Gone{still_exists}, arrived});
  }
}

bool Watcher::is_replayed(const Item& item) {
  const auto reported = ahead_of_watch_.empty() ? ahead_of_watch_.end() : ahead_of_watch_.find(item.key.to_string());
  if (reported == ahead_of_watch_.end()) return false;
  // The last of these events changes nothing when it is applied again.
  if (to_number(item.resource_version) < reported->second) return true;
  ahead_of_watch_.erase(reported);
  return false;
}

void Watcher::warn_of_fault(const Item& item) const {
  // A malformed object counts as absent. Keeping its last valid version would make this replica differ from one that
  // starts later.
  if (item.fault.empty()) return;
  log_.warning("skipping {}{}: {}", std::holds_alternative<Gone>(item.object) ? "" : "a part of ",
               Ref{spec_.kind, item.key}.to_string(), item.fault);
}

Watcher::Known& Watcher::report(Key key, uint64_t digest, Object object, std::optional<Instant> arrived) {
  Known& known = known_[compact(key)];
  known.digest = digest & digest_mask;
  observer_.on_change({{spec_.kind, std::move(key)}, std::move(object), arrived});
  return known;
}

void Watcher::note_interruption(const HttpResponse& response) {
  if (!watch_accepted_ && response.status != 200) {
    // A 4xx response does not suggest a restart. A restore of etcd looks like an outage, so an outage is verified
    // without the backoff.
    if (response.status != 0 && response.status < 500) return;
    verification_backoff_ = std::min(verification_backoff_, first_verification_backoff);
    needs_verification_ = true;
    return;
  }
  // A server that shuts down ends its watches cleanly, but early.
  const Duration lasted = scheduler_.now() - watch_accepted_.value_or(watch_opened_);
  if (response.status == 200 && !stream_error_ && std::chrono::abs(lasted - watch_length_) <= watch_margin) {
    verification_backoff_ = {};
  } else {
    needs_verification_ = true;
  }
}

void Watcher::on_watch_end(const HttpResponse& response) {
  note_interruption(response);
  const bool was_useful = watch_had_events_ || scheduler_.now() - watch_opened_ >= 1s;
  if (was_useful && response.status == 200) failures_ = 0;
  if (response.status == 200 && !stream_error_) {
    return was_useful ? step() : retry("watch", {0, "the watch ended as soon as it began"}, {});
  }
  if (watch_had_events_) failures_ = 0;

  const Status status = stream_error_.value_or(read_status(response.status, response.body));
  if (status.demands_relist()) {
    log_.info("listing {} again: {} {}", info(spec_.kind).plural, status.code, status.message);
    resource_version_.clear();
    if (failures_ == 0) {
      ++failures_;
      observer_.on_health(spec_, Health::failing);
      return step();
    }
  }
  retry("watch", response, status);
}

std::string Watcher::target(const std::string& parameters) const {
  const Selector& selector = spec_.selector;
  return collection_path(spec_.kind, spec_.ns) + "?" + parameters +
         (selector.empty() ? "" : "&labelSelector=" + url_escape(selector.to_string()));
}

void Watcher::mark_live() {
  if (warnings_.clear()) log_.info("watching {} again", info(spec_.kind).plural);
  observer_.on_health(spec_, Health::live);
}

void Watcher::retry(std::string_view verb, const HttpResponse& response, const Status& status) {
  const KindInfo& about = info(spec_.kind);
  std::string cause = cause_of(response, status);
  if (status.code == 403) {
    cause =
        fmt::format(R"(missing RBAC right: grant "list" and "watch" on "{}" in API group "{}" {} ({}))", about.plural,
                    about.group(), spec_.ns.empty() ? "cluster-wide" : "in namespace " + spec_.ns, status.message);
  }
  if (warnings_.is_new(cause)) log_.warning("cannot {} {}, retrying: {}", verb, about.plural, cause);

  const Duration ceiling = std::min(first_backoff * (1 << std::min(failures_++, 16)), max_backoff);
  const Duration delay =
      std::max(random_.between(ceiling / 2, ceiling), std::min(response.retry_after, max_retry_after));
  pending_ = scheduler_.after(delay, [this] { step(); });
  observer_.on_health(spec_, status.code == 403 ? Health::forbidden : Health::failing);
}

}  // namespace rollcall::watch::kube
