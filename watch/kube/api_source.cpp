#include "watch/kube/api_source.hpp"

#include <nlohmann/json.hpp>

#include "base/http/url.hpp"
#include "watch/kube/watcher.hpp"
#include "watch/objects/go_json.hpp"

namespace rollcall::watch::kube {
namespace {

ApiResult result_of(const HttpResponse& response) {
  ApiResult result{response.status, nullptr, response.failure};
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

Handle ApiSource::watch(const WatchSpec& spec, Observer& observer) {
  return std::make_shared<Watcher>(spec, observer, *client_, scheduler_, Random::seeded_by_system(), log_);
}

Handle ApiSource::send(const ApiRequest& request, OnResult done) {
  return client_->send(request_for(request),
                       [done = std::move(done)](const HttpResponse& response) { done(result_of(response)); });
}

HttpRequest ApiSource::request_for(const ApiRequest& request) const {
  using enum ApiRequest::Verb;
  HttpRequest http{.target = collection_path(request.ref.kind, request.ref.key.ns), .timeout = request.timeout};
  if (request.verb != create) http.target += "/" + url_escape(request.ref.key.name);
  if (request.verb == get) return http;

  http.content_type = "application/json";
  if (request.verb == evict) {
    http.method = "POST";
    http.target += "/eviction";
    http.body = Json{{"apiVersion", "policy/v1"},
                     {"kind", "Eviction"},
                     {"metadata", {{"name", request.ref.key.name}, {"namespace", request.ref.key.ns}}},
                     {"deleteOptions", {{"preconditions", {{"uid", request.uid}}}}}}
                    .dump();
    return http;
  }
  if (request.verb == remove) {
    constexpr std::array policies{"Background", "Foreground", "Orphan"};
    http.method = "DELETE";
    http.body = Json{{"preconditions", {{"uid", request.uid}}},
                     {"propagationPolicy", policies.at(static_cast<size_t>(request.cascade))}}
                    .dump();
    return http;
  }
  http.method = request.verb == create ? "POST" : "PATCH";
  if (request.verb != create) http.content_type = "application/merge-patch+json";
  http.target += (request.verb == patch_status ? "/status" : "") + ("?fieldManager=" + url_escape(writer_));
  http.body = to_go_json(*request.body);  // A revision's data is stored exactly as it is sent.
  return http;
}

}  // namespace rollcall::watch::kube
