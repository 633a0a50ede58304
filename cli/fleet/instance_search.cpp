#include "cli/fleet/instance_search.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/http/url.hpp"
#include "base/text.hpp"
#include "watch/kube/codec.hpp"
#include "watch/kube/lister.hpp"
#include "watch/kube/watcher.hpp"

namespace rollcall::fleet {
namespace {

/// A workload whose image was changed to Rollcall keeps its old labels. A selector cannot express "or" between keys, so
/// each of these takes a list of its own.
std::vector<std::string> usual_selectors() {
  return {"app.kubernetes.io/name in (rollcall,coredns,node-local-dns)", "rollcall.dev/instance",
          "k8s-app in (kube-dns,coredns,node-local-dns,nodelocaldns)"};
}

class InstanceSearch {
 public:
  InstanceSearch(std::vector<std::string> selectors, HttpClient& client, EventLoop& loop)
      : selectors_(std::move(selectors)), client_(client), loop_(loop) {}

  /// Returns false if RBAC forbids listing the namespace's pods.
  bool look_in(const std::string& ns) {
    return std::ranges::all_of(selectors_, [&](const std::string& selector) { return list(ns, selector); });
  }

  std::map<watch::Key, Instance> found;
  std::string refusal;

 private:
  bool list(const std::string& ns, const std::string& selector) {
    constexpr int max_tries = 5;
    const auto codec = watch::kube::Codec::for_watch({.kind = watch::Kind::pod, .unstructured = true});
    std::vector<watch::Object> pods;
    int status = 0;
    int tries = 1;
    Handle retry;
    watch::kube::Lister lister(
        client_, *codec,
        [&](const std::string& parameters) {
          return fmt::format("{}?{}&labelSelector={}", watch::kube::collection_path(watch::Kind::pod, ns), parameters,
                             url_escape(selector));
        },
        {.on_item = [&](watch::kube::Item item) { pods.push_back(std::move(item.object)); },
         .on_complete =
             [&](const std::string& /*resource_version*/) {
               status = 200;
               loop_.stop();
             },
         .on_failure =
             [&](const HttpResponse& response, const watch::kube::Status& error) {
               status = response.status;
               refusal = status == 0 ? response.failure : error.message;
               if (status != 429 || ++tries > max_tries) return loop_.stop();
               retry = loop_.after(std::min<Duration>(response.retry_after, 10s), [&] { lister.start(); });
             }});
    lister.start();
    loop_.run();
    if (status == 403) return false;
    if (status == 400) throw InputError("--selector: " + refusal);
    if (status != 200) throw std::runtime_error("cannot list pods: " + refusal);
    for (const watch::Object& pod : pods) {
      if (const auto* document = std::get_if<watch::Document>(&pod)) add(watch::Field(**document));
    }
    return true;
  }

  void add(const watch::Field& pod) {
    const std::string_view phase = pod["status"]["phase"].text();
    if (phase == "Succeeded" || phase == "Failed" || pod["metadata"]["deletionTimestamp"].present()) return;
    const Instance instance = Instance::from_pod(pod);
    found.emplace(instance.pod, instance);
  }

  std::vector<std::string> selectors_;
  HttpClient& client_;
  EventLoop& loop_;
};

}  // namespace

std::vector<Instance> find_instances(const SurveyOptions& options, const std::string& home, HttpClient& client,
                                     EventLoop& loop) {
  const std::vector<std::string> selectors =
      options.selector.empty() ? usual_selectors() : std::vector{options.selector};
  InstanceSearch search(selectors, client, loop);
  if (!search.look_in(options.ns)) {
    std::vector<std::string> searched;
    for (const std::string& ns : std::set<std::string>{"kube-system", home}) {
      if (options.ns.empty() && search.look_in(ns)) searched.push_back(ns);
    }
    if (searched.empty()) throw std::runtime_error(search.refusal);
    fmt::print(stderr, "you may not list pods in every namespace, so this covers only {}\n",
               printable(join(searched, " and ")));
  }
  if (search.found.empty()) {
    throw std::runtime_error(fmt::format("no pod{} has the labels {}; give others with --selector",
                                         options.ns.empty() ? "" : " in " + options.ns, join(selectors, " or ")));
  }
  std::vector<Instance> instances;
  for (auto& [key, instance] : search.found) instances.push_back(std::move(instance));
  return instances;
}

}  // namespace rollcall::fleet
