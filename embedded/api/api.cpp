#include "embedded/api/api.hpp"

#include <nlohmann/json.hpp>

#include "embedded/api/admission.hpp"
#include "embedded/api/disruption_budgets.hpp"
#include "embedded/api/workload_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::embedded {
namespace {

constexpr size_t kept_events = 20;

}  // namespace

Handle Api::watch(const WatchSpec& spec, Observer& observer) {
  return store_.watch(spec, observer, Store::Dumps::hidden);
}

Handle Api::send(const ApiRequest& request, OnResult done) {
  return scheduler_.after(0s, [result = perform(request), done = std::move(done)] { done(result); });
}

ApiResult Api::perform(const ApiRequest& request) {
  using enum ApiRequest::Verb;
  try {
    if (request.verb == create) return this->create(request.ref, *request.body);
    const Document old = store_.find(request.ref);
    if (!old) return {404, nullptr, request.ref.to_string() + " does not exist"};
    if (request.verb == get) return {200, old};
    if (store_.is_dump(request.ref))
      return {403, nullptr, request.ref.to_string() + " has a uid in its file, so it is served as given"};

    const Field metadata = Field(*old)["metadata"];
    const std::string_view version = request.body ? Field(*request.body)["metadata"]["resourceVersion"].text() : "";
    if ((!version.empty() && version != metadata["resourceVersion"].text()) ||
        (!request.uid.empty() && request.uid != metadata["uid"].text())) {
      return {409, nullptr, request.ref.to_string() + " has changed"};
    }
    if (auto refusal = request.verb == evict ? refuse_eviction(store_, request.ref.key) : std::nullopt) return *refusal;
    return request.verb == remove || request.verb == evict ? this->remove(request.ref, *old, request.cascade)
                                                           : update(request.ref, *old, *request.body);
  } catch (const FieldError& error) {
    return {422, nullptr, error.what()};
  }
}

void Api::patch(const Ref& ref, Json changes) {
  perform({ApiRequest::Verb::patch, ref, std::make_shared<const Json>(std::move(changes))});
}

ApiResult Api::create(Ref ref, Json object) {
  if (ref.kind == Kind::event) {
    if (Field(object)["type"].text() == "Warning") log_.warning("{}", Field(object)["message"].text());
    if (events_.size() == kept_events) events_.pop_front();
    return {201, events_.emplace_back(std::make_shared<const Json>(std::move(object)))};
  }
  Json& metadata = object["metadata"];
  if (ref.key.name.empty()) {
    ref.key.name =
        Field(metadata)["generateName"].string().substr(0, 58) + random_text("bcdfghjklmnpqrstvwxz2456789", 5);
    metadata["name"] = ref.key.name;
  }
  admit(ref.kind, object);
  return create_admitted(ref, std::move(object));
}

ApiResult Api::create_admitted(const Ref& ref, Json object) {
  if (store_.all(ref.kind).contains(ref.key)) return {409, nullptr, ref.to_string() + " already exists"};
  if (ref.kind == Kind::pod && store_.all(Kind::pod).size() >= size_t{max_pods}) {
    return {403, nullptr, fmt::format("the embedded cluster is limited to {} pods", max_pods)};
  }

  object.erase("status");
  std::string uid = random_text("0123456789abcdef", 36);
  for (const size_t dash : {8U, 13U, 18U, 23U}) uid[dash] = '-';
  Json& metadata = object["metadata"];
  metadata["uid"] = std::move(uid);
  metadata["generation"] = 1;
  metadata["creationTimestamp"] = format_timestamp(scheduler_.wall_time());
  // Finalizers are dropped, because the controllers that would remove them do not run here.
  for (const char* name : {"finalizers", "deletionTimestamp"}) metadata.erase(name);
  return store(ref, std::move(object));
}

ApiResult Api::update(const Ref& ref, const Json& old, const Json& changes) {
  Json object = old;
  object.merge_patch(changes);
  if (object == old) return {200, store_.find(ref)};
  if (changes.contains("spec") && object["spec"] != old.at("spec"))
    object["metadata"]["generation"] = Field(old)["metadata"]["generation"].count() + 1;

  const Field metadata = Field(object)["metadata"];
  if (ref.kind != Kind::pod && metadata["deletionTimestamp"].present() && !metadata["finalizers"].present()) {
    store_.put(ref, nullptr);
    return {200};
  }
  return store(ref, std::move(object));
}

ApiResult Api::remove(const Ref& ref, Json object, Cascade cascade) {
  Json& metadata = object["metadata"];
  if (ref.kind == Kind::pod) {
    if (metadata.contains("deletionTimestamp")) return {200, store_.find(ref)};
    const int grace = Field(object)["spec"]["terminationGracePeriodSeconds"].count(30);
    metadata["deletionGracePeriodSeconds"] = grace;
    metadata["deletionTimestamp"] = format_timestamp(scheduler_.wall_time() + 1s * grace);
  } else if (cascade == Cascade::background) {
    store_.put(ref, nullptr);
    return {200};
  } else {
    metadata["deletionTimestamp"] = format_timestamp(scheduler_.wall_time());
    metadata["finalizers"] =
        Json::array({cascade == Cascade::orphan ? watch::orphan_finalizer : watch::foreground_finalizer});
  }
  return store(ref, std::move(object));
}

ApiResult Api::store(const Ref& ref, Json object) {
  object["metadata"]["resourceVersion"] = std::to_string(++version_);
  const auto stored = std::make_shared<const Json>(std::move(object));
  store_.put(ref, stored);
  return {200, stored};
}

std::string Api::random_text(std::string_view alphabet, size_t size) {
  std::string text(size, ' ');
  for (char& c : text) c = alphabet[random_.below(alphabet.size())];
  return text;
}

}  // namespace rollcall::embedded
