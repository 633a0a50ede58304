#include "cli/common/listing.hpp"

#include "watch/kube/api_client.hpp"
#include "watch/kube/api_source.hpp"

namespace rollcall::diagnosis {
namespace {

/// Collects the first list of a watch, and then stops the event loop.
struct FirstList final : watch::Observer {
  FirstList(const std::function<void(watch::Change)>& take, EventLoop& on) : on_object(take), loop(on) {}

  void on_change(watch::Change change) override { on_object(std::move(change)); }
  void on_batch_end() override {}
  void on_health(const watch::WatchSpec& /*spec*/, watch::Health health) override {
    if (outcome) return;
    outcome = health;
    loop.stop();
  }

  const std::function<void(watch::Change)>& on_object;
  EventLoop& loop;
  std::optional<watch::Health> outcome;
};

}  // namespace

Listing::Listing(const watch::kube::Access& access)
    : server_(access.server.to_string()),
      source_(std::make_unique<watch::kube::ApiSource>(
          watch::kube::make_http_client(loop_, access), "rollcall", loop_,
          Log([this](Log::Level, std::string_view line) { last_log_line_ = line; }))) {}

bool Listing::list(const watch::WatchSpec& spec, const std::function<void(watch::Change)>& on_object) {
  FirstList first(on_object, loop_);
  const Handle watch = source_->watch(spec, first);
  loop_.run();
  if (first.outcome == watch::Health::failing) throw std::runtime_error(server_ + ": " + last_log_line_);
  return first.outcome == watch::Health::live;
}

watch::ApiResult Listing::send(const watch::ApiRequest& request) {
  watch::ApiResult outcome;
  const Handle pending = source_->send(request, [&](watch::ApiResult result) {
    outcome = std::move(result);
    loop_.stop();
  });
  loop_.run();
  return outcome;
}

}  // namespace rollcall::diagnosis
