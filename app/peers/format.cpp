#include "app/peers/format.hpp"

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
  /// The database's usual port for this purpose, and one that is surely for another.
  uint16_t usual_port = 0;
  uint16_t other_port = 0;
};

namespace {

int ordinal_of(const Peer& peer) {
  const auto ordinal = peer.ordinal();
  if (!ordinal) throw std::runtime_error(peer.name + " has no ordinal, so it is not a StatefulSet's pod");
  return *ordinal;
}

}  // namespace

const Format::Layout* Format::find_layout(std::string_view name) {
  using enum Layout::Use;
  static constexpr std::array layouts{
      Layout{"names", plain, "{name}{:port}"},
      Layout{"addresses", plain},
      Layout{"json", plain},
      Layout{"etcd", quorum, "{host}={scheme}://{name}:{port}", ",", "", 2380, 2379},
      Layout{"galera", database, "{name}{:port}", ",", "gcomm://"},
      Layout{"kafka-bootstrap", database, "{name}:{port}", ",", "", 9092, 9093},
      Layout{"kafka-voters", quorum, "{ordinal}@{name}:{port}", ",", "", 9093, 9092},
      // ZooKeeper's IDs start at 1, and the port after the semicolon is the clients'.
      Layout{"zookeeper", quorum, "server.{ordinal+1}={name}:2888:3888;{port}", "\n", "", 2181},
      Layout{"mongodb", quorum, "{name}:{port}", "", "", 27017},
      Layout{"cassandra", database, "{name}{:port}", ","},
  };
  const auto* const found =
      std::find_if(layouts.begin(), layouts.end(), [&](const Layout& layout) { return layout.name == name; });
  return found == layouts.end() ? nullptr : found;
}

Format::Format(std::string name, Options options)
    : name_(std::move(name)), layout_(find_layout(name_)), options_(std::move(options)) {
  if (layout_ != nullptr) return;
  const Peer sample{"set-0.service", {Address()}, {1}};
  if (fill_in(name_, sample) != name_) return;
  throw InputError("--format: " + quote(name_) +
                   " is not names, addresses, json, etcd, galera, kafka-bootstrap, kafka-voters, zookeeper, mongodb, "
                   "cassandra, or a "
                   "template with {name}, {host}, {ordinal}, {address} or {port}");
}

bool Format::is_for_database() const {
  return layout_ != nullptr && layout_->use != Layout::Use::plain;
}

bool Format::is_for_quorum() const {
  return layout_ != nullptr && layout_->use == Layout::Use::quorum;
}

uint16_t Format::port_of(const Peer& peer) const {
  if (options_.port) return *options_.port;
  std::set<uint16_t> ports = peer.ports;
  if (layout_ != nullptr && layout_->usual_port != 0 && !options_.port_chosen) {
    for (const int unsuitable : {int{layout_->other_port}, 2888, 3888}) ports.erase(static_cast<uint16_t>(unsuitable));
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
  if (placeholder == "ordinal") return std::to_string(ordinal_of(peer));
  if (placeholder == "ordinal+1") return std::to_string(int64_t{ordinal_of(peer)} + 1);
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
    // Any other brace is the user's own, as in JSON.
    const size_t close = pattern.find_first_not_of("abcdefghijklmnopqrstuvwxyz:+1", open + 1);
    const bool is_placeholder = close != std::string_view::npos && close > open + 1 && pattern[close] == '}';
    text += pattern.substr(0, is_placeholder ? open : open + 1);
    if (is_placeholder) text += value_of(pattern.substr(open + 1, close - open - 1), peer);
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
  for (const Peer& peer : peers)
    config["members"].push_back({{"_id", ordinal_of(peer)}, {"host", fill_in(layout_->each, peer)}});
  return config.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string Format::render(const std::vector<Peer>& peers) const {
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
  return layout_ == nullptr ? join(items, "\n") + "\n"
                            : std::string(layout_->prefix) + join(items, layout_->separator) + "\n";
}

}  // namespace rollcall::peers
