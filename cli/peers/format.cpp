#include "cli/peers/format.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::peers {

struct Format::Layout {
  enum class Use { plain, database, quorum };

  std::string_view name;
  Use use;
  std::string_view each = {};
  std::string_view separator = "\n";
  std::string_view prefix = {};
  /// The database's default port for this purpose, and a port that is known to serve another purpose.
  uint16_t usual_port = 0;
  uint16_t other_port = 0;
  std::string_view id = "{ordinal}";
};

namespace {

int ordinal_of(const Peer& peer) {
  const auto ordinal = peer.ordinal();
  if (!ordinal)
    throw std::runtime_error(peer.name + " has no ordinal, so it is not a pod of a StatefulSet or an Indexed Job");
  return *ordinal;
}

/// Applies `steps`, such as `*2+100`, from left to right. Returns nothing if they are malformed.
std::optional<int64_t> calculate(int64_t value, std::string_view steps) {
  while (!steps.empty()) {
    const std::string_view step = steps.substr(0, steps.find_first_of("+-*", 1));
    const auto operand = parse_integer<int32_t>(trim(step.substr(1)));
    if (!operand || std::string_view("+-*").find(step[0]) == std::string_view::npos || std::abs(value) > INT32_MAX)
      return std::nullopt;
    value = step[0] == '*' ? value * *operand : value + (step[0] == '+' ? 1 : -1) * int64_t{*operand};
    steps.remove_prefix(step.size());
  }
  return value;
}

/// Other braces are the user's own, as in JSON or in a shell's `${NAME}`.
bool looks_like_placeholder(std::string_view inside, bool follows_dollar) {
  const auto is_letter = [](char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; };
  const auto is_allowed = [&](char c) {
    return is_letter(c) || is_digit(c) || std::string_view(":+-*/%_. ").find(c) != std::string_view::npos;
  };
  const std::string_view text = trim(inside);
  return !text.empty() && (is_letter(text[0]) || text[0] == ':') && std::ranges::all_of(text, is_allowed) &&
         text.find(": ") == std::string_view::npos && !(follows_dollar && text != to_lower(text));
}

}  // namespace

const Format::Layout* Format::find_layout(std::string_view name) {
  using enum Layout::Use;
  static constexpr std::array layouts{
      Layout{"names", plain, "{name}{:port}"},
      Layout{"addresses", plain},
      Layout{"json", plain},
      Layout{"etcd", quorum, "{host}={scheme}://{name}:{port}", ",", "", 2380, 2379, "{host}"},
      Layout{"galera", database, "{name}{:port}", ",", "gcomm://"},
      Layout{"kafka-bootstrap", database, "{name}:{port}", ",", "", 9092, 9093},
      Layout{"kafka-voters", quorum, "{ordinal}@{name}:{port}", ",", "", 9093, 9092},
      // ZooKeeper's IDs start at 1, and the port after the semicolon is the clients'.
      Layout{"zookeeper", quorum, "server.{ordinal+1}={name}:2888:3888;{port}", "\n", "", 2181, 0, "{ordinal+1}"},
      Layout{"mongodb", quorum, "{name}:{port}", "", "", 27017},
      Layout{"cassandra", database, "{name}{:port}", ","},
      Layout{"nats", database, "nats://{name}:{port}", ",", "", 6222, 4222, "{host}"},
      // CLUSTER MEET takes addresses, not names.
      Layout{"redis-cluster", quorum, "{address}:{port}", " ", "", 6379, 16379},
      Layout{"valkey-cluster", quorum, "{address}:{port}", " ", "", 6379, 16379},
      Layout{"rabbitmq", quorum, "cluster_formation.classic_config.nodes.{ordinal+1} = rabbit@{name}", "\n", "", 0, 0,
             "rabbit@{name}"},
      // MPICH and Open MPI both read a host file with one name on each line.
      Layout{"mpi", quorum, "{name}"},
      Layout{"torchrun", quorum, "--master-addr={name} --master-port={port}", "", "", 29500},
  };
  const auto* const found =
      std::find_if(layouts.begin(), layouts.end(), [&](const Layout& layout) { return layout.name == name; });
  return found == layouts.end() ? nullptr : found;
}

Format::Format(std::string name, Options options)
    : name_(std::move(name)), layout_(find_layout(name_)), options_(std::move(options)) {
  if (layout_ != nullptr && options_.separator) throw InputError("--join is only for a template, such as '{name}'");
  if (layout_ != nullptr) return;
  const Peer sample{"set-0.service", {Address()}, {1}};
  if (fill_in(name_, sample) != name_) return;
  throw InputError(
      "--format: " + quote(name_) +
      " is not names, addresses, json, etcd, galera, kafka-bootstrap, kafka-voters, zookeeper, mongodb, "
      "cassandra, nats, redis-cluster, valkey-cluster, rabbitmq, mpi, torchrun, or a template with {name}, {host}, "
      "{ordinal}, {address} or {port}");
}

bool Format::is_for_database() const {
  return layout_ != nullptr && layout_->use != Layout::Use::plain;
}

bool Format::is_for_quorum() const {
  return layout_ != nullptr && layout_->use == Layout::Use::quorum;
}

bool Format::guesses_port() const {
  return layout_ != nullptr && layout_->usual_port != 0 && !options_.port_chosen;
}

bool Format::shows_addresses() const {
  const std::string_view pattern = layout_ != nullptr ? layout_->each : name_;
  return name_ == "json" || name_ == "addresses" || pattern.find("address") != std::string_view::npos;
}

uint16_t Format::port_of(const Peer& peer) const {
  if (options_.port) return *options_.port;
  std::set<uint16_t> ports = peer.ports;
  if (guesses_port()) {
    for (const uint16_t unsuitable : peer.metrics_ports) ports.erase(unsuitable);
    // These are ZooKeeper's quorum and election ports, and the ports of the usual database exporters.
    for (const int unsuitable : {2888, 3888, 5556, 7777, 9100, 9104, 9121, 9141, 9187, 9216, 9308, 9404, 9419})
      ports.erase(static_cast<uint16_t>(unsuitable));
    // Kafka's clients use 9093 too, for TLS.
    if (ports.size() > 1 || name_ != "kafka-bootstrap") ports.erase(layout_->other_port);
    if (ports.empty() || ports.contains(layout_->usual_port)) return layout_->usual_port;
  }
  if (ports.size() != 1)
    throw std::runtime_error("cannot tell which port of " + peer.name + " to use; give --port a number");
  return *ports.begin();
}

std::string Format::value_of(std::string_view placeholder, const Peer& peer) const {
  const bool bracketed = peer.name.find(':') != std::string::npos && (options_.port_chosen || is_for_database());
  if (placeholder == "name") return bracketed ? "[" + peer.name + "]" : peer.name;
  if (placeholder == "host") return peer.host();
  if (constexpr std::string_view word = "ordinal"; placeholder.starts_with(word)) {
    if (const auto number = calculate(ordinal_of(peer), trim(placeholder.substr(word.size()))))
      return std::to_string(*number);
  }
  if (placeholder == "port") return std::to_string(port_of(peer));
  if (placeholder == ":port") return options_.port_chosen && is_for_database() ? ":" + value_of("port", peer) : "";
  if (placeholder == "scheme") return options_.scheme;
  if (placeholder != "address") throw InputError("--format: there is no placeholder {" + printable(placeholder) + "}");
  if (peer.addresses.empty()) throw std::runtime_error(peer.name + " has no address yet");
  return peer.addresses.front().to_string();
}

std::string Format::fill_in(std::string_view pattern, const Peer& peer) const {
  std::string text;
  for (size_t open = pattern.find('{'); open != std::string_view::npos; open = pattern.find('{')) {
    const size_t close = pattern.find('}', open);
    const std::string_view inside = pattern.substr(open + 1, close - open - 1);
    const bool is_placeholder =
        close != std::string_view::npos && looks_like_placeholder(inside, pattern.substr(0, open).ends_with('$'));
    text += pattern.substr(0, is_placeholder ? open : open + 1);
    if (is_placeholder) text += value_of(trim(inside), peer);
    pattern.remove_prefix((is_placeholder ? close : open) + 1);
  }
  return text.append(pattern);
}

std::string Format::as_json(const std::vector<Peer>& peers) const {
  auto list = nlohmann::json::array();
  for (const Peer& peer : peers) {
    std::vector<std::string> addresses;
    for (const Address& address : peer.addresses) addresses.push_back(address.to_string());
    list.push_back({{"name", peer.name},
                    {"host", peer.host()},
                    {"ordinal", peer.ordinal() ? nlohmann::json(*peer.ordinal()) : nullptr},
                    {"addresses", addresses},
                    {"ports", options_.port ? std::set{*options_.port} : peer.ports}});
  }
  return list.dump();
}

std::string Format::as_mongodb(const std::vector<Peer>& peers) const {
  const std::string host = peers.at(0).host();
  nlohmann::json config{{"_id", options_.replica_set.empty() ? host.substr(0, host.rfind('-')) : options_.replica_set}};
  constexpr size_t max_voters = 7;
  for (const Peer& peer : peers) {
    nlohmann::json member{{"_id", ordinal_of(peer)}, {"host", fill_in(layout_->each, peer)}};
    if (config["members"].size() >= max_voters) member.update(nlohmann::json{{"votes", 0}, {"priority", 0}});
    config["members"].push_back(std::move(member));
  }
  return config.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string Format::as_torchrun(const std::vector<Peer>& peers, const std::string& self) const {
  const auto own = std::ranges::find(peers, self, &Peer::host);
  if (own == peers.end())
    throw std::runtime_error("this pod, " + self + ", is not in the list, so it has no node rank");
  return fmt::format("--nnodes={} --node-rank={} {}", peers.size(), own - peers.begin(),
                     fill_in(layout_->each, peers.front()));
}

std::string Format::id_of(const Peer& peer) const {
  return fill_in(layout_ != nullptr ? layout_->id : name_, peer);
}

std::string Format::render(const std::vector<Peer>& peers, const std::string& self) const {
  if (name_ == "torchrun") return as_torchrun(peers, self) + "\n";
  if (name_ == "json") return as_json(peers) + "\n";
  if (name_ == "mongodb") return as_mongodb(peers) + "\n";
  std::vector<std::string> items;
  for (const Peer& peer : peers) {
    if (name_ != "addresses") {
      items.push_back(fill_in(layout_ != nullptr ? layout_->each : name_, peer));
      continue;
    }
    for (const Address& address : peer.addresses) items.push_back(address.to_string());
  }
  if (items.empty()) return "";
  return layout_ == nullptr ? join(items, options_.separator.value_or("\n")) + "\n"
                            : std::string(layout_->prefix) + join(items, layout_->separator) + "\n";
}

}  // namespace rollcall::peers
