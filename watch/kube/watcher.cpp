#include "watch/kube/watcher.hpp"

#include <algorithm>
#include <utility>

#include "watch/kube/url.hpp"

namespace rollcall::watch::kube {
namespace {

constexpr int page_size = 500;
/// Just past the API server's own limit for a request.
constexpr Duration list_timeout = 65s;

/// The end of a watch is the only heartbeat that HTTP/1.1 offers through a proxy, so watches are short. Renewing one on
/// the same connection is cheap.
constexpr Duration shortest_watch = 20s;
constexpr Duration longest_watch = 30s;
constexpr Duration watch_margin = 5s;

/// Heals a watch that has missed events without any sign of it.
constexpr Duration relist_interval = 30min;

/// Stale names hurt more than retries do, so the ceiling is far below client-go's 30 s.
constexpr Duration first_backoff = 250ms;
constexpr int backoff_doublings = 4;
constexpr Duration longest_retry_after = 1min;

size_t hash_of(const std::string& version) {
  return std::hash<std::string>()(version);
}

}  // namespace

std::string collection_path(Kind kind, const std::string& ns) {
  const KindInfo& about = info(kind);
  return fmt::format("/{}/{}{}/{}", about.group().empty() ? "api" : "apis", about.api_version,
                     ns.empty() ? "" : "/namespaces/" + url_escape(ns), about.plural);
}

Watcher::Watcher(Subscription subscription, Observer& observer, HttpClient& client, Scheduler& scheduler, Random random,
                 Log log)
    : subscription_(std::move(subscription)),
      observer_(observer),
      client_(client),
      scheduler_(scheduler),
      random_(random),
      log_(std::move(log)),
      codec_(Codec::for_subscription(subscription_)) {
  step();
}

void Watcher::step() {
  if (!resource_version_.empty() && scheduler_.now() < next_relist_) return open_watch();
  ++list_number_;
  request_page("");
}

void Watcher::request_page(std::string_view continuation) {
  // No resourceVersion: anything else may come from a cache that is older than what we have already served.
  std::string parameters = fmt::format("limit={}", paged_ ? page_size : 0);
  if (!continuation.empty()) parameters += "&continue=" + url_escape(continuation);
  pending_ =
      client_.send({.target = target(parameters), .accept = std::string(codec_->media_type()), .timeout = list_timeout},
                   [this](const HttpResponse& response) { on_page(response); });
}

void Watcher::on_page(const HttpResponse& response) {
  if (response.status != 200) {
    // If the continuation expired, paging is too slow for this server.
    if (response.status == 410) paged_ = false;
    return retry("list", response, read_status(response.status, response.body));
  }

  Page page;
  try {
    // The server prepares the next page while we read this one.
    page = codec_->read_page(response.body, [this](std::string_view continuation) { request_page(continuation); });
  } catch (const std::exception& error) {
    return retry("list", {0, error.what()}, {});
  }

  for (Item& item : page.items) {
    const auto known = known_.find(item.key.to_string());
    if (known != known_.end()) known->second.last_list = list_number_;
    if (known == known_.end() || known->second.version_hash != hash_of(item.resource_version)) {
      // Nobody acts on a first list until it is complete, so there is no need to hold it all.
      if (ever_listed_) {
        changed_.push_back(std::move(item));
      } else {
        report(std::move(item));
      }
    }
  }
  if (page.is_last) finish_list(std::move(page.resource_version));
}

void Watcher::finish_list(std::string resource_version) {
  for (; !changed_.empty(); changed_.pop_front()) report(std::move(changed_.front()));
  std::erase_if(known_, [&](const auto& entry) {
    if (entry.second.last_list == list_number_) return false;
    observer_.on_change({{subscription_.kind, Key::parse(entry.first)}, Gone{}});
    return true;
  });
  observer_.on_batch_end();
  observer_.on_health(subscription_, Health::live);

  resource_version_ = std::move(resource_version);
  paged_ = ever_listed_ = true;
  next_relist_ = scheduler_.now() + random_.between(relist_interval, relist_interval * 3 / 2);
  open_watch();
}

void Watcher::open_watch() {
  unread_ = {};
  stream_error_.reset();
  watch_opened_ = scheduler_.now();
  watch_had_events_ = false;

  const int64_t seconds = whole_seconds(random_.between(shortest_watch, longest_watch));
  const std::string parameters = fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                                             seconds, url_escape(resource_version_));
  pending_ = client_.send({.target = target(parameters),
                           .accept = std::string(codec_->media_type()),
                           .timeout = 1s * seconds + watch_margin,
                           .on_data = [this](std::string_view data) { on_watch_data(data); }},
                          [this](const HttpResponse& response) { on_watch_end(response); });
}

void Watcher::on_watch_data(std::string_view data) {
  const Instant arrived = scheduler_.now();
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
  if (!event.item.resource_version.empty()) resource_version_ = event.item.resource_version;
  if (event.type == Event::Type::changed) report(std::move(event.item), arrived);
  if (event.type == Event::Type::deleted && known_.erase(event.item.key.to_string()) > 0) {
    // A pod that is really deleted is marked so first, even by force.
    const auto* pod = std::get_if<Pod>(&event.item.object);
    const bool still_exists = pod != nullptr && !pod->deletion && !subscription_.selector.empty();
    observer_.on_change({{subscription_.kind, event.item.key}, Gone{still_exists}, arrived});
  }
}

void Watcher::report(Item item, std::optional<Instant> arrived) {
  Ref ref{subscription_.kind, std::move(item.key)};
  // An odd object counts as absent. Keeping its last sound version would set us apart from a replica started later.
  if (!item.fault.empty()) log_.warning("skipping {}: {}", ref.to_string(), item.fault);
  known_[ref.key.to_string()] = {hash_of(item.resource_version), list_number_};
  observer_.on_change({std::move(ref), std::move(item.object), arrived});
}

void Watcher::on_watch_end(const HttpResponse& response) {
  const bool was_useful = watch_had_events_ || scheduler_.now() - watch_opened_ >= 1s;
  if (was_useful && response.status == 200) failures_ = 0;
  if (response.status == 200 && !stream_error_) {
    return was_useful ? step() : retry("watch", {0, "the watch ended as soon as it began"}, {});
  }
  if (watch_had_events_) failures_ = 0;

  const Status status = stream_error_.value_or(read_status(response.status, response.body));
  if (status.demands_relist()) {
    log_.info("listing {} again: {} {}", info(subscription_.kind).plural, status.code, status.message);
    resource_version_.clear();
    if (failures_ == 0) {
      ++failures_;
      return step();
    }
  }
  retry("watch", response, status);
}

std::string Watcher::target(const std::string& parameters) const {
  const Selector& selector = subscription_.selector;
  return collection_path(subscription_.kind, subscription_.ns) + "?" + parameters +
         (selector.empty() ? "" : "&labelSelector=" + url_escape(selector.to_string()));
}

void Watcher::mark_live() {
  if (complaints_.clear()) log_.info("watching {} again", info(subscription_.kind).plural);
  observer_.on_health(subscription_, Health::live);
}

void Watcher::retry(std::string_view verb, const HttpResponse& response, const Status& status) {
  const KindInfo& about = info(subscription_.kind);
  std::string cause =
      status.code == 0 ? response.failure + status.message : fmt::format("{} {}", status.code, status.message);
  if (status.code == 403) {
    cause = fmt::format(R"(missing RBAC right: grant "list" and "watch" on "{}" in API group "{}" {} ({}))",
                        about.plural, about.group(),
                        subscription_.ns.empty() ? "cluster-wide" : "in namespace " + subscription_.ns, status.message);
  }
  if (complaints_.is_new(cause)) log_.warning("cannot {} {}, retrying: {}", verb, about.plural, cause);

  changed_.clear();
  const Duration ceiling = first_backoff * (1 << std::min(failures_++, backoff_doublings));
  const Duration delay =
      std::max(random_.between(ceiling / 2, ceiling), std::min(response.retry_after, longest_retry_after));
  pending_ = scheduler_.after(delay, [this] { step(); });
  observer_.on_health(subscription_, status.code == 403 ? Health::forbidden : Health::failing);
}

}  // namespace rollcall::watch::kube
