#include "watch/imports.hpp"

#include <utility>

#include "watch/objects/api_address.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::watch {
namespace {

Object service_of_import(const Json& object) {
  Service service = service_from_json(object);
  const Field spec = Field(object)["spec"];
  for (const Field& ip : spec["ips"].items()) {
    if (const auto address = parse_api_address(ip.is_text() ? ip.text() : "")) service.cluster_ips.push_back(*address);
  }
  if (spec["type"].text() == "Headless") service.type = Service::Type::headless;
  // An import that has not been given an IP address yet has nothing to answer with, so it counts as absent.
  if (service.type == Service::Type::cluster_ip && service.cluster_ips.empty()) return Gone{};
  return service;
}

/// Reports the events of a watch on imported objects as events of the watch that the observer asked for.
struct Translator final : Observer {
  Translator(WatchSpec wanted, Observer& to, Log destination)
      : spec(std::move(wanted)), observer(to), log(std::move(destination)) {}

  void on_change(Change change) override {
    if (const auto* document = std::get_if<Document>(&change.object)) {
      try {
        change.object = service_of_import(**document);
      } catch (const FieldError& error) {
        log.warning("skipping {}: {}", change.ref.to_string(), error.what());
        change.object = Gone{};
      }
    }
    change.ref.kind = spec.kind;
    observer.on_change(std::move(change));
  }
  void on_batch_end() override { observer.on_batch_end(); }
  void on_health(const WatchSpec& /*real*/, Health health) override { observer.on_health(spec, health); }

  WatchSpec spec;
  Observer& observer;
  Log log;
  Handle watch;
};

}  // namespace

Handle ImportSource::watch(const WatchSpec& spec, Observer& observer) {
  if (spec.kind != Kind::service && spec.kind != Kind::endpoint_slice) return cluster_->watch(spec, observer);
  WatchSpec real = spec;
  if (real.kind == Kind::service) {
    real.kind = Kind::service_import;
    real.unstructured = true;  // Custom resources have no protobuf.
  } else {
    real.selector.require({std::string(label::imported_service_name), Selector::Operator::exists});
    real.detail = Detail::imported;
  }
  const auto translator = std::make_shared<Translator>(spec, observer, log_);
  translator->watch = cluster_->watch(real, *translator);
  return translator;
}

}  // namespace rollcall::watch
