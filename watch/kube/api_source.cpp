#include "watch/kube/api_source.hpp"

#include <nlohmann/json.hpp>

#include "watch/kube/watcher.hpp"
#include "watch/objects/go_json.hpp"

namespace rollcall::watch::kube {
namespace {

/// A leader stops writing 5 s before its Lease can pass to another, so no write should be pending for longer.
constexpr Duration write_timeout = 5s;

WriteResult result_of(const HttpResponse& response) {
  WriteResult result{response.status, nullptr, response.failure};
  if (!result.ok()) {
    if (response.status != 0) result.message = read_status(response.status, response.body).message;
    return result;
  }
  Json object = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return {0, nullptr, "the response is not a JSON object"};
  if (object["kind"] != "Status") result.object = std::make_shared<const Json>(std::move(object));
  return result;
}

}  // namespace

Handle ApiSource::watch(const Subscription& subscription, Observer& observer) {
  return std::make_shared<Watcher>(subscription, observer, *client_, scheduler_, Random::seeded_by_system(), log_);
}

Handle ApiSource::write(const Write& write, WriteDone done) {
  return client_->send(request_for(write),
                       [done = std::move(done)](const HttpResponse& response) { done(result_of(response)); });
}

HttpRequest ApiSource::request_for(const Write& write) const {
  using enum Write::Verb;
  HttpRequest request{.target = collection_path(write.ref.kind, write.ref.key.space), .timeout = write_timeout};
  if (write.verb != create) request.target += "/" + url_escape(write.ref.key.name);
  if (write.verb == get) return request;

  request.content_type = "application/json";
  if (write.verb == remove) {
    constexpr std::array policies{"Background", "Foreground", "Orphan"};
    request.method = "DELETE";
    request.body = Json{{"preconditions", {{"uid", write.uid}}},
                        {"propagationPolicy", policies.at(static_cast<size_t>(write.cascade))}}
                       .dump();
    return request;
  }
  request.method = write.verb == create ? "POST" : "PATCH";
  if (write.verb != create) request.content_type = "application/merge-patch+json";
  request.target += (write.verb == patch_status ? "/status" : "") + ("?fieldManager=" + url_escape(writer_));
  request.body = to_go_json(*write.body);  // A revision's data is stored exactly as it is sent.
  return request;
}

}  // namespace rollcall::watch::kube
