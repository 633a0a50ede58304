#pragma once

#include "cli/peers/discovery.hpp"

namespace rollcall::peers {

/// An output format for a list of peers.
class Format {
 public:
  struct Options {
    /// Whether the user named a port, and its number if it was given as one.
    bool port_chosen = false;
    std::optional<uint16_t> port = {};
    std::string scheme = "http";
    /// MongoDB's replica set name. Empty for the StatefulSet's name.
    std::string replica_set = {};
    /// Between a template's items. The default is a newline.
    std::optional<std::string> separator = {};
  };

  /// `name` is a built-in format's, or a template with placeholders. Throws InputError.
  Format(std::string name, Options options);

  /// A database's list must never be empty: a bare `gcomm://`, for example, bootstraps a new cluster.
  bool is_for_database() const;
  /// A quorum's list must name every member, ready or not, because a short list can cause a split brain.
  bool is_for_quorum() const;
  /// Returns the list with its final newline. Throws if a peer lacks something that the format needs.
  /// `self` is this pod's host name.
  std::string render(const std::vector<Peer>& peers, const std::string& self = "") const;
  bool shows_addresses() const;
  /// Whether the format picks one of the Service's ports if the user has not.
  bool guesses_port() const;
  bool depends_on_self() const { return name_ == "torchrun"; }
  /// The member's ID in this format, such as ZooKeeper's `myid`. For a template, it is the filled-in template.
  std::string id_of(const Peer& peer) const;

 private:
  uint16_t port_of(const Peer& peer) const;
  std::string fill_in(std::string_view pattern, const Peer& peer) const;
  std::string value_of(std::string_view placeholder, const Peer& peer) const;
  std::string as_json(const std::vector<Peer>& peers) const;
  std::string as_torchrun(const std::vector<Peer>& peers, const std::string& self) const;
  std::string as_mongodb(const std::vector<Peer>& peers) const;

  struct Layout;
  static const Layout* find_layout(std::string_view name);

  std::string name_;
  const Layout* layout_;
  Options options_;
};

}  // namespace rollcall::peers
