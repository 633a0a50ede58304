#include "cli/peers/peers.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/log/log.hpp"
#include "base/net/sockets.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/peers/ordinal_search.hpp"
#include "cli/peers/own_name.hpp"
#include "cli/peers/request.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::commands {
namespace {

using peers::Membership;
using peers::Peer;

constexpr Duration waiting_pause = 250ms;
constexpr size_t max_hosts_shown = 20;

class PeerFinder {
 public:
  PeerFinder(const PeersOptions& options, const Environment& environment)
      : options_(options),
        environment_(environment),
        request_(options),
        discovery_(request_.target),
        self_(options.self, environment) {
    if (request_.format.guesses_port()) discovery_.tell_metrics_ports_apart();
    if (options.replicas) discovery_.accept_samples();
    if (options.bootstrapped_if.empty() || !std::filesystem::exists(options.bootstrapped_if))
      minimum_ = options.minimum;
  }

  int run() {
    if (self_.is_known() && needs_to_be_listed()) check_self_is_in_range();
    std::optional<std::string> list = wait_for_first_list();
    // As with peer-finder, --on-change also gets the first list, unless there is an --on-start.
    if (!deliver(*list, request_.on_start.empty() ? request_.on_change : request_.on_start)) return exit_failed;
    while (follows()) {
      std::this_thread::sleep_for(request_.interval);
      reap_orphans();
      try {
        sampled_.reset();
        minimum_ = 0;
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

  bool needs_to_be_listed() const {
    return options_.wait_self || options_.self_id || request_.format.depends_on_self();
  }

  bool is_in_range(int ordinal) const {
    return !options_.replicas || (ordinal >= options_.start && ordinal - options_.start < *options_.replicas);
  }

  void check_self_is_in_range() const {
    const auto own = watch::Ordinal::of(self_.host());
    if (own && !options_.set.empty() && own->set != options_.set)
      throw std::runtime_error(fmt::format("this pod, {}, is not of the set {}", self_.host(), options_.set));
    if (!own || is_in_range(own->number)) return;
    throw std::runtime_error(
        fmt::format("this pod, {}, would not be in its own list: --replicas {} covers ordinals {} to {}", self_.host(),
                    *options_.replicas, options_.start, options_.start + *options_.replicas - 1));
  }

  /// Handles an NXDOMAIN that has no Extended DNS Error. If the Service is this pod's own subdomain, a list of ordinals
  /// is right whether or not any pod is ready, and the first pod may need that list to become ready. Any other list
  /// would be a guess, so this throws.
  std::string service_from_own_subdomain(const std::string& service) {
    const auto own = options_.replicas || options_.self_id ? discovery_.own_service(self_.host()) : std::nullopt;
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
    return is_named_after_set && !discovery_.own_service(self_.host());
  }

  /// Catches a misspelt --set. A StatefulSet that has not started has no pods either, so it is an error only if the
  /// Service lists the pods of other StatefulSets, or this pod belongs to another.
  void check_set(const Membership& membership) {
    if (options_.set.empty()) return;
    const std::set<std::string> listed = peers::sets_among(membership.peers);
    const auto own = self_.is_known() ? watch::Ordinal::of(self_.host()) : std::nullopt;
    has_seen_set_ |= listed.contains(options_.set) || (own && own->set == options_.set);
    if (has_seen_set_ || membership.is_sample) return;
    const std::string absence = fmt::format("--set {}: {} lists no pod of that set", options_.set, membership.service);
    if (!listed.empty()) throw std::runtime_error(absence + ", only of " + join({listed.begin(), listed.end()}, ", "));
    // The five random characters that end the name of a Deployment's pod may all be digits.
    if (own && own->number < 10'000 && !is_client_of(membership.service))
      throw std::runtime_error(fmt::format("{}, and this pod, {}, is of the set {}", absence, self_.host(), own->set));
  }

  void identify_self(const Membership& membership) {
    if (!self_.is_known() && (needs_to_be_listed() || options_.exclude_self))
      self_.find_in(membership, options_.set, discovery_);
  }

  Membership look_up() {
    if (!sampled_) {
      Membership membership = look_up_service();
      if (!membership.is_sample) return membership;
      peers::OrdinalSearch search(names_of_ordinals(membership));
      for (const Peer& peer : membership.peers) search.add(peer.name);
      sampled_ = Sampled{std::move(membership), std::move(search)};
    }
    Membership membership = sampled_->sample;
    peers::OrdinalSearch& search = sampled_->search;
    identify_self(membership);
    if (options_.wait_self) search.ask_for(self_.host() + "." + membership.service, discovery_);
    // A sample cannot show that --set is misspelt, so one of the set's pods has to be found.
    const bool doubts_set = !options_.set.empty() && !has_seen_set_;
    search.run_round(std::max<size_t>(minimum_, doubts_set ? 1 : 0), discovery_);
    membership.peers = search.found();
    if (doubts_set && membership.peers.empty())
      throw std::runtime_error(
          fmt::format("--set {}: no pod of that set was found at {}", options_.set, membership.service));
    return membership;
  }

  /// A Service may also select pods that are not members, such as an exporter's.
  Membership look_up_service() {
    Membership membership = discovery_.look_up();
    if (!membership.is_known_to_exist) membership.service = service_from_own_subdomain(membership.service);
    identify_self(membership);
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
            "\nThe usual cause is a StatefulSet whose podManagementPolicy is OrderedReady, so that later pods wait for "
            "this "
            "one, or a Service without publishNotReadyAddresses, so that pods have no name until they are ready. A Job "
            "must be Indexed and have a subdomain, and a rank that has finished has no name.";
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
    for (size_t i = 0; i < std::min(seen.size(), max_hosts_shown); ++i) hosts.push_back(seen[i].host());
    if (seen.size() > max_hosts_shown) hosts.emplace_back("and others");
    const std::string found = seen.empty() ? "no ready peers at " + membership.service : "found " + join(hosts, ", ");
    if (seen.size() < minimum_) return fmt::format("{} of {} peers; {}", seen.size(), minimum_, found);
    if (options_.wait_self && std::none_of(seen.begin(), seen.end(), [&](const Peer& peer) { return is_self(peer); })) {
      return fmt::format("{} is not listed; {}", self_.host(), found);
    }
    if (!self_.is_known() && (options_.self_id || request_.format.depends_on_self()))
      return fmt::format("cannot tell which peer this pod is, since its host name, {}, is not its name in DNS; {}",
                         self_.host(), found);
    return seen.empty() && !options_.replicas && !options_.self_id && (!follows() || request_.format.is_for_database())
               ? found
               : "";
  }

  bool is_self(const Peer& peer) const {
    if (peer.host() == self_.host()) return true;
    // A pod without a name of its own is known by its address.
    const auto ours = peer.ordinal() ? std::vector<InterfaceAddress>() : interface_addresses();
    return std::any_of(ours.begin(), ours.end(), [&](const auto& local) {
      return std::count(peer.addresses.begin(), peer.addresses.end(), local.address) > 0;
    });
  }

  std::string list_for(const Membership& membership) const {
    if (options_.self_id) {
      const auto own = std::ranges::find(membership.peers, self_.host(), &Peer::host);
      return request_.format.id_of(own != membership.peers.end() ? *own
                                                                 : Peer{self_.host() + "." + membership.service}) +
             "\n";
    }
    std::vector<Peer> listed = options_.replicas ? all_ordinals(membership) : membership.peers;
    if (options_.exclude_self) std::erase_if(listed, [&](const Peer& peer) { return is_self(peer); });
    if (listed.empty() && request_.format.is_for_database())
      throw std::runtime_error("no peers to list, and an empty " + options_.format + " list is never printed");
    return request_.format.render(listed, self_.host());
  }

  /// The peers that show the set's name and ports.
  const std::vector<Peer>& examples_in(const Membership& membership) const {
    const Membership& source = sampled_ ? sampled_->sample : membership;
    return source.peers.empty() ? source.outside_range : source.peers;
  }

  std::string set_name(const Membership& membership) const {
    if (!options_.set.empty()) return options_.set;
    std::set<std::string> names = peers::sets_among(examples_in(membership));
    // A sample may lack a whole set, but this pod's own is known to be there.
    const bool counts_self =
        names.empty() ? examples_in(membership).empty() : membership.is_sample && discovery_.own_service(self_.host());
    if (counts_self && self_.is_known()) names.merge(peers::sets_among({Peer{self_.host()}}));
    if (names.size() != 1)
      throw std::runtime_error("cannot tell the StatefulSet's or Job's name from the peers at " + membership.service +
                               "; give it with --set");
    return *names.begin();
  }

  std::vector<std::string> names_of_ordinals(const Membership& membership) const {
    const std::string set = set_name(membership);
    std::vector<std::string> names;
    for (int i = 0; i < *options_.replicas; ++i)
      names.push_back(fmt::format("{}-{}.{}", set, options_.start + i, membership.service));
    return names;
  }

  std::vector<Peer> all_ordinals(const Membership& membership) const {
    const std::vector<std::string> names = names_of_ordinals(membership);
    const std::vector<Peer>& examples = examples_in(membership);
    const Peer like = examples.empty() ? Peer{} : examples.front();
    std::map<std::string_view, const Peer*> seen;
    for (const Peer& peer : examples) seen.emplace(peer.name, &peer);
    std::vector<Peer> all;
    for (const std::string& name : names)
      all.push_back(seen.contains(name) ? *seen.at(name) : Peer{name, {}, like.ports, like.metrics_ports});
    if (!membership.is_sample || !request_.format.shows_addresses()) return all;
    std::vector<Peer> resolved = discovery_.resolve(names, peers::Discovery::Families::both);
    for (size_t i = 0; i < all.size(); ++i) all[i].addresses = std::move(resolved[i].addresses);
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
  peers::OwnName self_;
  /// Set once a lookup has given only a sample. The sample supplies the names of the Service and the set, and the
  /// ports.
  struct Sampled {
    Membership sample;
    peers::OrdinalSearch search;
  };
  std::optional<Sampled> sampled_;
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
