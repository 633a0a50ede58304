#include "cli/fleet/survey.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common/listing.hpp"
#include "cli/fleet/instance_search.hpp"
#include "watch/kube/api_client.hpp"
#include "watch/kube/pod_exec.hpp"

namespace rollcall::fleet {
namespace {

using watch::kube::ExecResult;

Duration read_pod_timeout(const std::string& text) {
  const Duration timeout = parse_duration(text).value_or(0s);
  if (timeout == 0s) throw InputError("--timeout: " + quote(text) + " is not a duration above 0, such as 15s");
  return timeout;
}

/// Whether the container has no `rollcall`. runc reports that in the exec's status, and crun on an output stream.
bool lacks_the_program(const ExecResult& result) {
  const std::string text = result.failure + result.errors + result.output;
  const size_t start = text.find("executable file");
  return start != std::string::npos && text.find("not found", start) != std::string::npos;
}

std::string explain_failure(const ExecResult& result) {
  const auto lines = split(result.errors, "\n");
  return std::string(lines.empty() ? result.failure : lines.front()).substr(0, 500);
}

/// A terminal may take a byte of invalid UTF-8 for a control character.
std::string replace_invalid_utf8(const std::string& text) {
  using watch::Json;
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
}

/// The failure without the names, addresses and IDs that differ from pod to pod.
std::string kind_of_failure(const Instance& instance) {
  std::string kind;
  for (const std::string_view word : split(instance.failure, " \"")) {
    if (word != instance.pod.name && word != instance.node && std::ranges::none_of(word, is_digit)) kind += word;
  }
  return kind;
}

/// One pass over the instances, with a bounded number under way.
class Round {
 public:
  Round(std::vector<Instance>& instances, const Survey::CommandFor& command_for, const Survey::OnReply& on_reply,
        HttpClient& client, EventLoop& loop, Duration timeout)
      : instances_(instances),
        command_for_(command_for),
        on_reply_(on_reply),
        client_(client),
        loop_(loop),
        timeout_(timeout) {}

  void run(size_t parallel, bool has_terminal) {
    const auto show_progress = [&] {
      fmt::print(stderr, "{}asked {} of {} pods{}", has_terminal ? "\r" : "", next_ - under_way_.size(),
                 instances_.size(), has_terminal ? "" : "\n");
    };
    const Handle progress = loop_.every(has_terminal ? 100ms : 5s, show_progress);
    for (size_t i = 0; i < parallel; ++i) start_next();
    if (!under_way_.empty()) loop_.run();
    show_progress();
    if (has_terminal) fmt::print(stderr, "\r\x1b[K");
  }

 private:
  static constexpr int max_tries = 4;

  void start_next() {
    while (next_ < instances_.size()) {
      Instance& instance = instances_[next_++];
      if (other_images_.contains(instance.image_id)) instance.outcome = Instance::Outcome::other_program;
      if (instance.outcome == Instance::Outcome::unasked) return start(instance, 1);
    }
  }

  void start(Instance& instance, int tries) {
    std::vector<std::string> command = command_for_(instance);
    command.insert(command.begin(), "rollcall");
    under_way_[&instance] = watch::kube::exec_in_pod(
        client_, {instance.pod, instance.container, std::move(command), timeout_},
        [this, &instance, tries](const ExecResult& result) {
          if (result.retry_after && tries < max_tries) {
            under_way_[&instance] = loop_.after(std::clamp<Duration>(*result.retry_after, 1s, 10s),
                                                [this, &instance, tries] { start(instance, tries + 1); });
            return;
          }
          take(instance, result);
          instance.failure = replace_invalid_utf8(instance.failure);
          under_way_.erase(&instance);
          start_next();
          if (under_way_.empty()) loop_.stop();
        });
  }

  void take(Instance& instance, const ExecResult& result) {
    instance.outcome = Instance::Outcome::unanswered;
    if (result.failure.empty()) return take_reply(instance, result.output);
    if (!lacks_the_program(result)) {
      instance.failure = explain_failure(result);
      return;
    }
    instance.outcome = Instance::Outcome::other_program;
    // Remember the image, so that upstream's node-local-dns costs a few calls instead of one for each node.
    if (!instance.image_id.empty()) other_images_.insert(instance.image_id);
  }

  void take_reply(Instance& instance, const std::string& output) try {
    constexpr int max_depth = 64;
    const watch::Json reply = watch::Json::parse(output, [](int depth, watch::Json::parse_event_t, watch::Json&) {
      if (depth > max_depth) throw std::runtime_error("it is nested too deeply");
      return true;
    });
    on_reply_(instance, watch::Field(reply));
    instance.outcome = Instance::Outcome::answered;
  } catch (const watch::Json::parse_error&) {
    instance.failure = "its reply is not JSON: " + quote(output);
  } catch (const std::exception& error) {
    instance.failure = std::string("its reply cannot be read: ") + error.what();
  }

  std::vector<Instance>& instances_;
  const Survey::CommandFor& command_for_;
  const Survey::OnReply& on_reply_;
  HttpClient& client_;
  EventLoop& loop_;
  Duration timeout_;
  size_t next_ = 0;
  std::map<const Instance*, Handle> under_way_;
  std::set<std::string> other_images_;
};

}  // namespace

Survey::Survey(const SurveyOptions& options, const Environment& environment)
    : parallel_(options.parallel),
      timeout_(read_pod_timeout(options.timeout)),
      has_terminal_(::isatty(STDERR_FILENO) == 1 && environment.get("TERM") != "dumb"),
      access_(options.source.access(environment)),
      client_(watch::kube::make_http_client(loop_, access_)) {
  fmt::print(stderr, "looking for DNS pods at {}\n", access_.server.to_string());
  instances_ = find_instances(options, access_.home_namespace, *client_, loop_);
}

void Survey::ask(const CommandFor& command_for, const OnReply& on_reply) {
  Round(instances_, command_for, on_reply, *client_, loop_, timeout_).run(parallel_, has_terminal_);
}

void Survey::ask_again(const std::set<const Instance*>& chosen, const CommandFor& command_for,
                       const OnReply& on_reply) {
  for (Instance& instance : instances_) {
    if (chosen.contains(&instance)) instance.outcome = Instance::Outcome::unasked;
  }
  ask(command_for, on_reply);
}

bool Survey::list(watch::Kind kind, const std::string& ns,
                  const std::function<void(const watch::Field&)>& visit) const {
  return diagnosis::Listing(access_).list({.kind = kind, .ns = ns, .unstructured = true},
                                          [&](const watch::Change& change) {
                                            if (const auto* document = std::get_if<watch::Document>(&change.object))
                                              visit(watch::Field(**document));
                                          });
}

std::map<Address, std::string> Survey::name_pods(const std::set<Address>& addresses) const {
  std::map<Address, std::vector<std::string>> owners;
  const auto take = [&](const watch::Change& change) {
    const auto* pod = std::get_if<watch::Pod>(&change.object);
    if (pod == nullptr || pod->has_finished() || pod->is_on_host_network) return;
    for (const Address& address : pod->addresses) {
      if (addresses.contains(address)) owners[address].push_back(change.ref.key.to_string());
    }
  };
  fmt::print(stderr, "listing pods, for the clients' names\n");
  try {
    if (!diagnosis::Listing(access_).list({watch::Kind::pod}, take))
      throw std::runtime_error("you may not list pods in every namespace");
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "{}, so only clients that are endpoints have names\n", printable(error.what()));
    return {};
  }
  std::map<Address, std::string> names;
  for (const auto& [address, pods] : owners) {
    if (pods.size() == 1) names.emplace(address, pods.front());
  }
  return names;
}

std::string Survey::render_absent(const Style& style) const {
  std::map<std::string, std::vector<Row>> failures;
  std::map<std::pair<std::string, std::string>, size_t> others;
  for (const Instance& instance : instances_) {
    if (instance.outcome == Instance::Outcome::unanswered)
      failures[kind_of_failure(instance)].push_back({instance.pod.to_string(), instance.node, instance.failure});
    if (instance.outcome == Instance::Outcome::other_program) ++others[{instance.workload, instance.image}];
  }
  std::vector<Row> other_rows;
  for (const auto& [key, pods] : others) other_rows.push_back({key.first, std::to_string(pods), key.second});
  return format_groups(style, {"NO ANSWER", "NODE", "WHY"}, failures) +
         format_table(style, {"NOT ROLLCALL", "PODS", "IMAGE"}, other_rows);
}

watch::Json Survey::absent_to_json() const {
  watch::Json absent{{"unanswered", watch::Json::array()}, {"otherPrograms", watch::Json::array()}};
  for (const Instance& instance : instances_) {
    if (instance.outcome == Instance::Outcome::unanswered)
      absent["unanswered"].emplace_back(instance.to_json())["reason"] = instance.failure;
    if (instance.outcome == Instance::Outcome::other_program)
      absent["otherPrograms"].emplace_back(instance.to_json())["image"] = instance.image;
  }
  return absent;
}

std::string format_groups(const Style& style, const Row& heading,
                          const std::map<std::string, std::vector<Row>>& groups) {
  constexpr size_t max_rows_per_group = 10;
  std::vector<Row> rows;
  for (const auto& [key, group] : groups) {
    const size_t shown = group.size() > max_rows_per_group + 1 ? max_rows_per_group : group.size();
    rows.insert(rows.end(), group.begin(), group.begin() + static_cast<ptrdiff_t>(shown));
    if (shown < group.size())
      rows.emplace_back(heading.size()).front() = fmt::format("and {} more like it, in --json", group.size() - shown);
  }
  return format_table(style, heading, rows);
}

}  // namespace rollcall::fleet
