// Uses of `rollcall peers` that would fail, wait for ever, or list the wrong pods.
#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "base/text.hpp"
#include "diagnosis/mentions/peers_calls.hpp"
#include "embedded/api/indexed_job.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

using enum Finding::Severity;

struct AskedName {
  std::vector<std::string> labels;
  /// The port name, if the name has the form `_PORT._tcp.SERVICE`.
  std::string port = {};
};

/// The result has no labels if the command asks another server with --server.
AskedName name_asked_for(const PeersCall& call) {
  const std::string text = call.has("--server") ? "" : to_lower(call.name);
  const auto parts = split(text, ".");
  if (parts.size() > 2 && parts[0].starts_with('_') && parts[1].starts_with('_'))
    return {{parts.begin() + 2, parts.end()}, std::string(parts[0].substr(1))};
  return {{parts.begin(), parts.end()}};
}

/// Returns nothing unless the name has the form of a Service in this cluster.
std::optional<Key> service_named(std::span<const std::string> labels, const Holder& pods, const std::string& zone) {
  if (labels.empty()) return std::nullopt;
  if (labels.size() == 1) return Key{pods.key().ns, labels[0]};
  const std::string rest = join({labels.begin() + 2, labels.end()}, ".");
  if (!rest.empty() && rest != "svc" && rest != "svc." + zone) return std::nullopt;
  return Key{labels[1], labels[0]};
}

bool is_set(const Ref& member) {
  return member.kind == Kind::stateful_set || member.kind == Kind::job;
}

/// Checks one `rollcall peers` command. `pods` is the object, such as a StatefulSet, whose pods run the command.
class PeersCheck {
 public:
  PeersCheck(const SnapshotIndex& index, const Holder& pods, const PeersCall& call, Findings& findings)
      : index_(index), snapshot_(index.snapshot()), pods_(pods), call_(call), findings_(findings) {}

  void run(const PeersRefusal& refusal) {
    check_options(refusal);
    const AskedName name = name_asked_for(call_);
    const std::optional<Key> key = service_named(name.labels, pods_, snapshot_.zone());
    const bool exists = key && snapshot_.objects.contains({Kind::service, *key});
    if ((!exists && report_member_name(name.labels)) || !key) return;
    ref_.key = *key;
    if (!exists) return report_missing();
    service_ = watch::service_from_json(*snapshot_.find(ref_));
    if (service_.type == watch::Service::Type::external_name) return;
    if (service_.type != watch::Service::Type::headless) {
      return add(error, "not-headless", fmt::format("asks for {}, which is not headless", ref_.to_string()),
                 "ask for a Service that has clusterIP: None, and selects every member");
    }
    check_port(name.port.empty() ? call_.value("--port") : name.port);
    check_own_job();
    members_ = index_.selected_by(key->ns, service_);
    if (members_.empty() || !keep_chosen_set()) return;
    check_range();
    check_waiting();
  }

 private:
  void add(Finding::Severity severity, std::string_view code, const std::string& cause, std::string fix) {
    findings_.push_back(call_.holder.about(call_.path, {severity, code, "`peers` " + cause, std::move(fix)}));
  }

  std::optional<int> number(std::string_view option) const { return parse_integer<int>(call_.value(option)); }

  /// A running StatefulSet may have bootstrapped already. With --bootstrapped-if, --min blocks only the first start.
  bool may_be_bootstrapped() const { return call_.has("--bootstrapped-if") && pods_.root["metadata"]["uid"].present(); }

  void check_options(const PeersRefusal& refusal) {
    const size_t before = findings_.size();
    if (!call_.misspelt_command.empty())
      add(error, "bad-peers", "is misspelt as " + quote(call_.misspelt_command), "did you mean rollcall peers?");
    for (const auto& [option, meant] : call_.misspelt)
      add(error, "bad-peers", "has no option " + quote(option), "did you mean " + meant + "?");
    for (const char* option : {"--min", "--replicas", "--start"}) {
      if (!call_.value(option).empty() && number(option).value_or(-1) < 0)
        add(error, "bad-peers", fmt::format("cannot take {} for {}", quote(call_.value(option)), option),
            "give a whole number");
    }
    if (number("--replicas") && number("--min") > number("--replicas"))
      add(error, "bad-peers", "waits for more peers with --min than --replicas lets it list", "lower --min");
    if (!refusal || findings_.size() > before) return;
    if (const std::string cause = refusal(call_.arguments); !cause.empty())
      add(error, "bad-peers", "would refuse its arguments: " + cause, "correct them; see rollcall peers --help");
  }

  /// Reports a name that belongs to one pod instead of a Service, and returns whether it did.
  bool report_member_name(std::span<const std::string> labels) {
    const auto ordinal = labels.empty() ? std::nullopt : watch::Ordinal::of(labels[0]);
    const auto service = ordinal ? service_named(labels.subspan(1), pods_, snapshot_.zone()) : std::nullopt;
    if (!service || !index_.governed_by(*service).contains(ordinal->set)) return false;
    add(error, "bad-peers", fmt::format("asks for {}, which is one pod's name", quote(call_.name)),
        "ask for its Service, " + join({labels.begin() + 1, labels.end()}, "."));
    return true;
  }

  void report_missing() {
    // This is true if the missing Service is the workload's own governing Service.
    const bool is_governor = ref_.key.ns == pods_.key().ns && index_.governed_by(ref_.key).contains(pods_.key().name);
    const bool has_own_search = pods_.pod_template()["spec"]["dnsConfig"]["searches"].present();
    if (is_governor || has_own_search || snapshot_.hidden.contains(Kind::service)) return;
    if (const std::string meant = index_.nearest_service(ref_.key); !meant.empty()) {
      add(error, "missing-service", "asks for a Service that does not exist: " + ref_.key.to_string(),
          "did you mean " + meant + "?");
    } else if (ref_.key.ns == pods_.key().ns || !index_.namespaces_of(ref_.key.name).empty()) {
      add(warning, "missing-service",
          fmt::format("asks for {}, which is not among these objects, though it may be elsewhere", ref_.to_string()),
          fix_for_missing_service(index_, ref_.key));
    }
  }

  void check_port(const std::string& port) {
    if (port.empty() || parse_integer<int>(port) ||
        std::ranges::any_of(service_.ports, [&](const watch::ServicePort& each) { return each.port.name == port; }))
      return;
    add(error, "bad-peers", fmt::format("asks for the port {}, which {} lacks", quote(port), ref_.to_string()),
        "give the name of one of its ports, or a number");
  }

  /// A Job's pods are listed under their index only if the Job is Indexed and its subdomain is the Service.
  void check_own_job() {
    if (!pods_.is(Kind::job) || pods_.key().ns != ref_.key.ns ||
        !watch::selects(service_, embedded::labels_of_job_pods(pods_.root)))
      return;
    const Field spec = pods_.pod_template()["spec"];
    if (!embedded::is_indexed_job(pods_.root) && spec["hostname"].text().empty()) {
      add(warning, "bad-peers", "lists the pods of its own Job, which have no hostnames because the Job is not Indexed",
          "set completionMode: Indexed, and subdomain: " + ref_.key.name);
    } else if (spec["subdomain"].text().empty()) {
      add(warning, "bad-peers", "lists the pods of its own Job, which have no names because the Job has no subdomain",
          "set subdomain: " + ref_.key.name + " in the pod template");
    }
  }

  /// Applies --set to `members_`, and returns whether any workload remains.
  bool keep_chosen_set() {
    if (!call_.has("--set")) return true;
    const std::string set = call_.value("--set");
    std::erase_if(members_, [&](const Ref& member) { return !is_set(member) || member.key.name != set; });
    if (members_.empty() && !set.empty()) {
      add(warning, "bad-peers",
          fmt::format("has --set {}, but {} selects no such StatefulSet or Job among these objects", quote(set),
                      ref_.to_string()),
          "give the StatefulSet's name");
    }
    return !members_.empty();
  }

  void check_range() {
    const auto listed = number("--replicas");
    const auto first = call_.has("--start") ? number("--start") : 0;
    if (!listed || !first || std::ranges::count_if(members_, is_set) != 1) return;
    const Ref& set = *std::ranges::find_if(members_, is_set);
    const Field spec = snapshot_.root(set)["spec"];
    const int start = spec["ordinals"]["start"].count();
    const int replicas = set.kind == Kind::job ? spec["completions"].count(1) : index_.size_of(set).value_or(0);
    if (replicas == 0 || spec["reserveOrdinals"].present() || (*listed == replicas && *first == start)) return;
    const int64_t last = int64_t{start} + replicas - 1;
    const int64_t last_listed = int64_t{*first} + *listed - 1;
    const bool fails = pods_.workload() == set && (call_.has("--wait-self") || call_.has("--self-id")) &&
                       (start < *first || last > last_listed) && call_.blocks == PeersCall::Blocks::yes;
    add(fails ? error : warning, "bad-peers",
        fmt::format("lists ordinals {} to {}, but {} has {} to {}{}", *first, last_listed, set.to_string(), start, last,
                    fails ? ", and fails in a pod that it does not list" : ""),
        "make --replicas and --start agree with the workload, unless it is being resized");
  }

  void check_waiting() {
    const std::optional<Ref> self = pods_.workload();
    const bool is_member = self && std::ranges::count(members_, *self) > 0;
    int64_t others = 0;
    int own = 0;
    for (const Ref& member : members_) {
      const std::optional<int> size = index_.size_of(member);
      if (member == self) {
        own = size.value_or(INT32_MAX);
      } else {
        others += size.value_or(INT32_MAX);
      }
    }
    if (is_member ? own == 0 : others == 0) return;  // It is scaled down.
    const int least = number("--min").value_or(0);
    if (least > own + others) {
      add(is_member && !may_be_bootstrapped() ? error : warning, "bad-peers",
          fmt::format("waits for {} peers, but the workloads here that {} selects have {}", least, ref_.to_string(),
                      own + others),
          std::ranges::count(members_, Kind::job, &Ref::kind) > 0 ? "lower --min, or raise the Job's parallelism"
                                                                  : "lower --min, or raise replicas");
    } else if (is_member) {
      check_deadlock(least, others);
    } else {
      check_outsider();
    }
  }

  /// Checks a command that runs in a workload which the Service does not select.
  void check_outsider() {
    if (!call_.has("--wait-self") || call_.has("--self") || call_.has("--set")) return;
    const watch::Labels labels = pods_.pod_template()["metadata"]["labels"].labels();
    if (ref_.key.ns == pods_.key().ns &&
        (labels.include(service_.selector) || may_select_at_run_time(service_, labels)))
      return;
    add(call_.blocks == PeersCall::Blocks::yes ? error : warning, "bad-peers",
        fmt::format("waits for its own pod, but {} does not select those of {}", ref_.to_string(),
                    pods_.key().to_string()),
        "ask for the pods' own Service, or leave out --wait-self");
  }

  /// `others` is how many of the Service's pods belong to other workloads.
  void check_deadlock(int least, int64_t others) {
    if (call_.blocks == PeersCall::Blocks::no) return;
    const bool is_sure = call_.blocks == PeersCall::Blocks::yes;
    const std::string_view doubt = is_sure ? "" : "if the pod's readiness depends on that command, ";
    if (pods_.is(Kind::stateful_set) && pods_.root["spec"]["podManagementPolicy"].text() != "Parallel" &&
        least > others + 1) {
      findings_.push_back(
          pods_.about("spec.podManagementPolicy",
                      {is_sure && !may_be_bootstrapped() ? error : warning, "ordered-quorum",
                       fmt::format("`peers` waits for {} peers, so {}the first pod never starts: under OrderedReady "
                                   "the next is not created until it is ready",
                                   least, doubt),
                       "set podManagementPolicy: Parallel"}));
    }
    const bool waits_for_self = call_.has("--wait-self");
    if (service_.publish_not_ready || (!waits_for_self && least <= others)) return;
    findings_.push_back(about(snapshot_, ref_, "spec",
                              {is_sure && (waits_for_self || !may_be_bootstrapped()) ? error : warning, "peers-unready",
                               fmt::format("it lists only ready pods, and `peers` in those of {} waits until they are "
                                           "listed, so {}they never start",
                                           pods_.key().to_string(), doubt),
                               "set publishNotReadyAddresses: true here, and give clients a second Service"}));
  }

  const SnapshotIndex& index_;
  const Snapshot& snapshot_;
  const Holder& pods_;
  const PeersCall& call_;
  Findings& findings_;
  Ref ref_{Kind::service, {}};
  watch::Service service_;
  std::vector<Ref> members_;
};

}  // namespace

Findings check_peers_calls(const SnapshotIndex& index, const PeersRefusal& refusal) {
  Findings findings;
  for (const Holder& pods : Holder::all(index.snapshot())) {
    unless_malformed([&] {
      for (const PeersCall& call : find_peers_calls(index.snapshot(), pods))
        PeersCheck(index, pods, call, findings).run(refusal);
    });
  }
  return findings;
}

}  // namespace rollcall::diagnosis
