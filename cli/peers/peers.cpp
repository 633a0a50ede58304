#include "cli/peers/peers.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/log/log.hpp"
#include "base/net/sockets.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/peers/request.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::commands {
namespace {

using peers::Membership;
using peers::Peer;

constexpr Duration waiting_pause = 250ms;

class PeerFinder {
 public:
  PeerFinder(const PeersOptions& options, const Environment& environment)
      : options_(options), environment_(environment), request_(options), discovery_(request_.target) {
    const std::string name = !options.self.empty()                  ? options.self
                             : !environment.get("HOSTNAME").empty() ? environment.get("HOSTNAME")
                                                                    : host_name();
    self_ = to_lower(Peer{name}.host());
    if (request_.format.is_for_database() && options.port.empty() && request_.target.port_name.empty())
      discovery_.tell_metrics_ports_apart();
    if (options.bootstrapped_if.empty() || !std::filesystem::exists(options.bootstrapped_if))
      minimum_ = options.minimum;
  }

  int run() {
    if (options_.wait_self || options_.self_id) check_self_is_in_range();
    std::optional<std::string> list = wait_for_first_list();
    // As with peer-finder, --on-change also gets the first list, unless there is an --on-start.
    if (!deliver(*list, request_.on_start.empty() ? request_.on_change : request_.on_start)) return exit_failed;
    while (follows()) {
      std::this_thread::sleep_for(request_.interval);
      reap_orphans();
      try {
        const std::string next = list_for(look_up());
        progress_.clear();
        if (next == list) continue;
        if (options_.output.empty() && !request_.format.is_for_database() && options_.format != "json")
          fmt::print("\n");
        // Until the command succeeds, it and the file may disagree, so whatever comes next is delivered again.
        list.reset();
        if (deliver(next, request_.on_change)) list = next;
      } catch (const std::runtime_error& error) {
        report(fmt::format("keeping the last list: {}", error.what()));
      }
    }
    return exit_done;
  }

 private:
  bool follows() const { return options_.watch || !request_.on_change.empty(); }

  bool is_in_range(int ordinal) const {
    return !options_.replicas || (ordinal >= options_.start && ordinal - options_.start < *options_.replicas);
  }

  void check_self_is_in_range() const {
    const auto own = watch::Ordinal::of(self_);
    if (own && !options_.set.empty() && own->set != options_.set)
      throw std::runtime_error(fmt::format("this pod, {}, is not of the set {}", self_, options_.set));
    if (!own || is_in_range(own->number)) return;
    throw std::runtime_error(
        fmt::format("this pod, {}, would not be in its own list: --replicas {} covers ordinals {} to {}", self_,
                    *options_.replicas, options_.start, options_.start + *options_.replicas - 1));
  }

  /// Handles an NXDOMAIN that has no Extended DNS Error. If the Service is this pod's own subdomain, a list of ordinals
  /// is right whether or not any pod is ready, and the first pod may need that list to become ready. Any other list
  /// would be a guess, so this throws.
  std::string service_from_own_subdomain(const std::string& service) {
    const auto own = options_.replicas || options_.self_id ? discovery_.own_service(self_) : std::nullopt;
    if (!own) {
      throw peers::LookupFailure(service +
                                 " does not resolve: there is no such Service, or it has no ready peers and no "
                                 "publishNotReadyAddresses");
    }
    warn_once(*own + " does not resolve, but is this pod's own subdomain");
    return *own;
  }

  /// Whether this pod seems to be a client of the --set StatefulSet, or a member of another database. If so, its own
  /// name cannot be used to check --set.
  bool is_client_of(const std::string& service) const {
    const bool is_named_after_set = service.starts_with(options_.set + ".") || service.starts_with(options_.set + "-");
    return is_named_after_set && !discovery_.own_service(self_);
  }

  /// Catches a misspelt --set. A StatefulSet that has not started has no pods either, so it is an error only if the
  /// Service lists the pods of other StatefulSets, or this pod belongs to another.
  void check_set(const Membership& membership) {
    if (options_.set.empty()) return;
    std::set<std::string> listed;
    for (const Peer& peer : membership.peers) {
      if (const std::string host = peer.host(); peer.ordinal()) listed.emplace(watch::Ordinal::of(host)->set);
    }
    const auto own = watch::Ordinal::of(self_);
    has_seen_set_ |= listed.contains(options_.set) || (own && own->set == options_.set);
    if (has_seen_set_) return;
    const std::string absence = fmt::format("--set {}: {} lists no pod of that set", options_.set, membership.service);
    if (!listed.empty()) throw std::runtime_error(absence + ", only of " + join({listed.begin(), listed.end()}, ", "));
    // The five random characters that end the name of a Deployment's pod may all be digits.
    if (own && own->number < 10'000 && !is_client_of(membership.service))
      throw std::runtime_error(fmt::format("{}, and this pod, {}, is of the set {}", absence, self_, own->set));
  }

  /// A Service may also select pods that are not members, such as an exporter's.
  Membership look_up() {
    Membership membership = discovery_.look_up();
    if (!membership.is_known_to_exist) membership.service = service_from_own_subdomain(membership.service);
    check_set(membership);
    std::vector<Peer>& seen = membership.peers;
    const auto has_ordinal = [](const Peer& peer) { return peer.ordinal().has_value(); };
    const bool is_a_set = options_.replicas || !options_.set.empty() ||
                          (request_.format.is_for_database() && std::ranges::any_of(seen, has_ordinal));
    std::erase_if(seen, [&](const Peer& peer) {
      const std::string host = peer.host();
      if (!peer.ordinal()) return is_a_set;
      if (!options_.set.empty() && watch::Ordinal::of(host)->set != options_.set) return true;
      if (is_in_range(*peer.ordinal())) return false;
      warn_once(host + " is running, but lies outside --replicas");
      membership.outside_range.push_back(peer);
      return true;
    });
    return membership;
  }

  void warn_once(const std::string& text) {
    if (warnings_.insert(text).second) fmt::print(stderr, "warning: {}\n", printable(text));
  }

  std::string wait_for_first_list() {
    const bool waits = options_.minimum > 0 || options_.wait_self || follows();
    for (const Instant deadline = std::chrono::steady_clock::now() + request_.timeout;;
         std::this_thread::sleep_for(waiting_pause)) {
      std::string obstacle;
      std::string advice;
      try {
        const Membership membership = look_up();
        obstacle = shortfall(membership);
        if (obstacle.empty()) return list_for(membership);
        advice =
            "\nThe usual cause is a set whose podManagementPolicy is OrderedReady, so that later pods wait for this "
            "one, or a Service without publishNotReadyAddresses, so that pods have no name until they are ready.";
      } catch (const InputError&) {
        throw;
      } catch (const std::runtime_error& error) {
        obstacle = error.what();
      }
      if (!waits) throw std::runtime_error(obstacle);
      if (std::chrono::steady_clock::now() >= deadline)
        throw std::runtime_error("gave up after " + options_.timeout + ": " + obstacle + advice);
      report("waiting: " + obstacle);
    }
  }

  /// What is still to be waited for, or "".
  std::string shortfall(const Membership& membership) const {
    const std::vector<Peer>& seen = membership.peers;
    std::vector<std::string> hosts;
    for (const Peer& peer : seen) hosts.push_back(peer.host());
    const std::string found = seen.empty() ? "no ready peers at " + membership.service : "found " + join(hosts, ", ");
    if (seen.size() < minimum_) return fmt::format("{} of {} peers; {}", seen.size(), minimum_, found);
    if (options_.wait_self && std::none_of(seen.begin(), seen.end(), [&](const Peer& peer) { return is_self(peer); })) {
      return fmt::format("{} is not listed; {}", self_, found);
    }
    return seen.empty() && !options_.replicas && !options_.self_id && (!follows() || request_.format.is_for_database())
               ? found
               : "";
  }

  bool is_self(const Peer& peer) const {
    if (peer.host() == self_) return true;
    // A pod without a name of its own is known by its address.
    const auto ours = peer.ordinal() ? std::vector<InterfaceAddress>() : interface_addresses();
    return std::any_of(ours.begin(), ours.end(), [&](const auto& local) {
      return std::count(peer.addresses.begin(), peer.addresses.end(), local.address) > 0;
    });
  }

  std::string list_for(const Membership& membership) const {
    if (options_.self_id) {
      const auto own = std::ranges::find(membership.peers, self_, &Peer::host);
      return request_.format.id_of(own != membership.peers.end() ? *own : Peer{self_ + "." + membership.service}) +
             "\n";
    }
    std::vector<Peer> listed = options_.replicas ? all_ordinals(membership) : membership.peers;
    if (options_.exclude_self) std::erase_if(listed, [&](const Peer& peer) { return is_self(peer); });
    if (listed.empty() && request_.format.is_for_database())
      throw std::runtime_error("no peers to list, and an empty " + options_.format + " list is never printed");
    return request_.format.render(listed);
  }

  std::string set_name(const Membership& membership) const {
    if (!options_.set.empty()) return options_.set;
    std::set<std::string> names;
    const std::vector<Peer>& seen = membership.peers.empty() ? membership.outside_range : membership.peers;
    const std::vector<Peer> alone{Peer{self_}};
    for (const Peer& peer : seen.empty() ? alone : seen) {
      if (const std::string host = peer.host(); peer.ordinal()) names.emplace(watch::Ordinal::of(host)->set);
    }
    if (names.size() != 1)
      throw std::runtime_error("cannot tell the StatefulSet's name from the peers at " + membership.service +
                               "; give it with --set");
    return *names.begin();
  }

  std::vector<Peer> all_ordinals(const Membership& membership) const {
    const std::string set = set_name(membership);
    const std::vector<Peer>& seen = membership.peers.empty() ? membership.outside_range : membership.peers;
    std::vector<Peer> all;
    for (int i = 0; i < *options_.replicas; ++i) {
      const std::string name = fmt::format("{}-{}.{}", set, options_.start + i, membership.service);
      const auto ready = std::find_if(seen.begin(), seen.end(), [&](const Peer& peer) { return peer.name == name; });
      const Peer like = seen.empty() ? Peer{} : seen.front();
      all.push_back(ready != seen.end() ? *ready : Peer{name, {}, like.ports, like.metrics_ports});
    }
    return all;
  }

  bool deliver(const std::string& list, const std::vector<std::string>& command) {
    if (options_.output.empty()) {
      fmt::print("{}", list);
    } else {
      replace_file(options_.output, list, 0644);
    }
    if (std::fflush(stdout) != 0) throw_errno("cannot write the list");
    const int code = command.empty() ? 0 : run_in_foreground({command, environment_, list, /*capture_output=*/false});
    if (code != 0) report(fmt::format("{} exited with {}", quote(command.front()), code));
    return code == 0;
  }

  void report(const std::string& text) {
    if (progress_.is_new(text)) fmt::print(stderr, "{}\n", printable(text));
  }

  const PeersOptions& options_;
  const Environment& environment_;
  peers::Request request_;
  peers::Discovery discovery_;
  std::string self_;
  size_t minimum_ = 0;
  bool has_seen_set_ = false;
  RepeatFilter progress_;
  std::set<std::string> warnings_;
};

}  // namespace

int peers(const PeersOptions& options, const Environment& environment) {
  return PeerFinder(options, environment).run();
}

}  // namespace rollcall::commands
