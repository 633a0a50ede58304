#include "cli/fleet/survey.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common/listing.hpp"
#include "cli/fleet/member_search.hpp"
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

/// runc says so in the outcome, and crun on an output.
bool lacks_the_program(const ExecResult& result) {
  const std::string text = result.failure + result.errors + result.output;
  const size_t start = text.find("executable file");
  return start != std::string::npos && text.find("not found", start) != std::string::npos;
}

std::string explain_failure(const ExecResult& result) {
  if (result.errors.find("not expected: --sample") != std::string::npos)
    return "its version of Rollcall is too old to give its sample";
  const auto lines = split(result.errors, "\n");
  return std::string(lines.empty() ? result.failure : lines.front()).substr(0, 500);
}

/// The failure without the names, addresses and IDs that differ from pod to pod.
std::string kind_of_failure(const Member& member) {
  std::string kind;
  for (const std::string_view word : split(member.failure, " \"")) {
    if (word != member.pod.name && word != member.node && std::ranges::none_of(word, is_digit)) kind += word;
  }
  return kind;
}

/// One pass over the members, with a bounded number under way.
class Round {
 public:
  Round(std::vector<Member>& members, const Survey::CommandFor& command_for, const Survey::OnReply& on_reply,
        HttpClient& client, EventLoop& loop, Duration timeout)
      : members_(members),
        command_for_(command_for),
        on_reply_(on_reply),
        client_(client),
        loop_(loop),
        timeout_(timeout) {}

  void run(size_t parallel, bool has_terminal) {
    const auto show_progress = [&] {
      fmt::print(stderr, "{}asked {} of {} pods{}", has_terminal ? "\r" : "", next_ - under_way_.size(),
                 members_.size(), has_terminal ? "" : "\n");
    };
    const Handle progress = loop_.every(has_terminal ? 100ms : 5s, show_progress);
    for (size_t i = 0; i < parallel; ++i) start_next();
    if (!under_way_.empty()) loop_.run();
    show_progress();
    if (has_terminal) fmt::print(stderr, "\r\x1b[K");
  }

 private:
  static constexpr int most_tries = 4;

  void start_next() {
    while (next_ < members_.size()) {
      Member& member = members_[next_++];
      if (other_images_.contains(member.image_id)) member.outcome = Member::Outcome::other_program;
      if (member.outcome == Member::Outcome::unasked) return start(member, 1);
    }
  }

  void start(Member& member, int tries) {
    std::vector<std::string> command = command_for_(member);
    command.insert(command.begin(), "rollcall");
    under_way_[&member] = watch::kube::exec_in_pod(
        client_, {member.pod, member.container, std::move(command), timeout_},
        [this, &member, tries](const ExecResult& result) {
          if (result.retry_after && tries < most_tries) {
            under_way_[&member] = loop_.after(std::clamp<Duration>(*result.retry_after, 1s, 10s),
                                              [this, &member, tries] { start(member, tries + 1); });
            return;
          }
          take(member, result);
          // This replaces what is not UTF-8, since a terminal may take such a byte for a control.
          member.failure = watch::Json::parse(dump(member.failure)).get<std::string>();
          under_way_.erase(&member);
          start_next();
          if (under_way_.empty()) loop_.stop();
        });
  }

  void take(Member& member, const ExecResult& result) {
    member.outcome = Member::Outcome::unanswered;
    if (result.failure.empty()) return take_reply(member, result.output);
    if (!lacks_the_program(result)) {
      member.failure = explain_failure(result);
      return;
    }
    member.outcome = Member::Outcome::other_program;
    // So a stock node-local-dns costs a few calls, and not one for each node.
    if (!member.image_id.empty()) other_images_.insert(member.image_id);
  }

  void take_reply(Member& member, const std::string& output) try {
    constexpr int deepest = 64;
    const watch::Json reply = watch::Json::parse(output, [](int depth, watch::Json::parse_event_t, watch::Json&) {
      if (depth > deepest) throw std::runtime_error("it is nested too deeply");
      return true;
    });
    on_reply_(member, watch::Field(reply));
    member.outcome = Member::Outcome::answered;
  } catch (const watch::Json::parse_error&) {
    member.failure = "its reply is not JSON: " + quote(output);
  } catch (const std::exception& error) {
    member.failure = std::string("its reply cannot be read: ") + error.what();
  }

  std::vector<Member>& members_;
  const Survey::CommandFor& command_for_;
  const Survey::OnReply& on_reply_;
  HttpClient& client_;
  EventLoop& loop_;
  Duration timeout_;
  size_t next_ = 0;
  std::map<const Member*, Handle> under_way_;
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
  members_ = find_members(options, access_.home_namespace, *client_, loop_);
}

void Survey::ask(const CommandFor& command_for, const OnReply& on_reply) {
  Round(members_, command_for, on_reply, *client_, loop_, timeout_).run(parallel_, has_terminal_);
}

std::map<Address, std::string> Survey::name_pods(const std::set<Address>& addresses) const {
  std::map<Address, std::vector<std::string>> claimants;
  const auto take = [&](const watch::Change& change) {
    const auto* pod = std::get_if<watch::Pod>(&change.object);
    if (pod == nullptr || pod->has_finished() || pod->is_on_host_network) return;
    for (const Address& address : pod->addresses) {
      if (addresses.contains(address)) claimants[address].push_back(change.ref.key.to_string());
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
  for (const auto& [address, pods] : claimants) {
    if (pods.size() == 1) names.emplace(address, pods.front());
  }
  return names;
}

std::string Survey::render_absent(const Style& style) const {
  std::map<std::string, std::vector<Row>> failures;
  std::map<std::pair<std::string, std::string>, size_t> others;
  for (const Member& member : members_) {
    if (member.outcome == Member::Outcome::unanswered)
      failures[kind_of_failure(member)].push_back({member.pod.to_string(), member.node, member.failure});
    if (member.outcome == Member::Outcome::other_program) ++others[{member.workload, member.image}];
  }
  std::vector<Row> other_rows;
  for (const auto& [key, pods] : others) other_rows.push_back({key.first, std::to_string(pods), key.second});
  return format_groups(style, {"NO ANSWER", "NODE", "WHY"}, failures) +
         format_table(style, {"NOT ROLLCALL", "PODS", "IMAGE"}, other_rows);
}

watch::Json Survey::absent_to_json() const {
  watch::Json absent{{"unanswered", watch::Json::array()}, {"otherPrograms", watch::Json::array()}};
  for (const Member& member : members_) {
    if (member.outcome == Member::Outcome::unanswered)
      absent["unanswered"].emplace_back(member.to_json())["reason"] = member.failure;
    if (member.outcome == Member::Outcome::other_program)
      absent["otherPrograms"].emplace_back(member.to_json())["image"] = member.image;
  }
  return absent;
}

std::string format_groups(const Style& style, const Row& heading,
                          const std::map<std::string, std::vector<Row>>& groups) {
  constexpr size_t most_of_a_group = 10;
  std::vector<Row> rows;
  for (const auto& [key, group] : groups) {
    const size_t shown = group.size() > most_of_a_group + 1 ? most_of_a_group : group.size();
    rows.insert(rows.end(), group.begin(), group.begin() + static_cast<ptrdiff_t>(shown));
    if (shown < group.size())
      rows.emplace_back(heading.size()).front() = fmt::format("and {} more like it, in --json", group.size() - shown);
  }
  return format_table(style, heading, rows);
}

std::string dump(const watch::Json& json) {
  return json.dump(2, ' ', false, watch::Json::error_handler_t::replace);
}

}  // namespace rollcall::fleet
