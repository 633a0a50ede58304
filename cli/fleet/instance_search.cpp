#include "cli/fleet/instance_search.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/http/url.hpp"
#include "base/text.hpp"
#include "watch/kube/codec.hpp"
#include "watch/kube/watcher.hpp"

namespace rollcall::fleet {
namespace {

/// A swapped image keeps its workload's labels. A selector has no "or" between keys, so each takes a list of its own.
std::vector<std::string> usual_selectors() {
  return {"app.kubernetes.io/name in (rollcall,coredns,node-local-dns)", "rollcall.dev/instance",
          "k8s-app in (kube-dns,coredns,node-local-dns,nodelocaldns)"};
}

class InstanceSearch {
 public:
  InstanceSearch(std::vector<std::string> selectors, HttpClient& client, EventLoop& loop)
      : selectors_(std::move(selectors)), client_(client), loop_(loop) {}

  /// Returns false if RBAC forbids it.
  bool look_in(const std::string& ns) {
    return std::ranges::all_of(selectors_, [&](const std::string& selector) {
      return list(watch::kube::collection_path(watch::Kind::pod, ns) +
                  "?limit=500&labelSelector=" + url_escape(selector));
    });
  }

  std::map<watch::Key, Instance> found;
  std::string refusal;

 private:
  bool list(const std::string& target) {
    std::string continuation;
    do {
      const HttpResponse response = get(target + (continuation.empty() ? "" : "&continue=" + url_escape(continuation)));
      if (response.status != 200) {
        refusal =
            response.status == 0 ? response.failure : watch::kube::read_status(response.status, response.body).message;
        if (response.status == 403) return false;
        if (response.status == 400) throw InputError("--selector: " + refusal);
        throw std::runtime_error("cannot list pods: " + refusal);
      }
      const watch::Json page = watch::Json::parse(response.body);
      for (const watch::Field& pod : watch::Field(page)["items"].items()) {
        const std::string_view phase = pod["status"]["phase"].text();
        if (phase == "Succeeded" || phase == "Failed" || pod["metadata"]["deletionTimestamp"].present()) continue;
        const Instance instance = Instance::from_pod(pod);
        found.emplace(instance.pod, instance);
      }
      continuation = watch::Field(page)["metadata"]["continue"].text();
    } while (!continuation.empty());
    return true;
  }

  HttpResponse get(const std::string& target) {
    constexpr int most_tries = 5;
    HttpResponse outcome;
    for (int tries = 0; tries == 0 || (outcome.status == 429 && tries < most_tries); ++tries) {
      std::this_thread::sleep_for(std::min<Duration>(outcome.retry_after, 10s));
      // This is just past the API server's own limit for a request.
      const Handle pending = client_.send({.target = target, .timeout = 65s}, [&](HttpResponse response) {
        outcome = std::move(response);
        loop_.stop();
      });
      loop_.run();
    }
    return outcome;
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
    fmt::print(stderr, "you may not list pods in every namespace, so this is only of {}\n",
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
