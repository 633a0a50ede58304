#pragma once

#include <netinet/in.h>

// The libc header must come first. The kernel's headers skip what it has defined, but it does not skip what they have.
#include <linux/netfilter.h>

#include <linux/netfilter/nf_tables.h>

#include "base/net/address.hpp"
#include "base/time.hpp"
#include "server/node/netlink.hpp"

namespace rollcall::node::nftables {

std::string expression(const std::string& name, const std::string& attributes = "");
std::string meta_is(uint32_t key, std::string_view value, uint32_t comparison = NFT_CMP_EQ);

enum class End : uint32_t { source, destination };

/// `ip daddr ADDRESS udp dport PORT`, and its like.
std::string match(End end, const SocketAddress& server, uint8_t protocol);

/// `meta l4proto @SET`
std::string protocol_is_in(const std::string& set);
/// `update @SET { PROTOCOL }`, which adds the element or restarts its timeout.
std::string renew_in(const std::string& set, uint8_t protocol);
std::string drop();

struct Expression {
  std::string name;
  /// Its netlink attributes.
  std::string data;
};
/// Returns the expressions of each rule in another program's table. Throws std::system_error.
std::vector<std::vector<Expression>> read_rules(uint8_t family, const std::string& table);

/// A table that belongs to this object's socket. Nobody else can change it, and the kernel removes it when the socket
/// closes, however the process ends.
class OwnedTable {
 public:
  explicit OwnedTable(const std::string& purpose);

  void add_chain(const std::string& name, uint32_t hook, int priority);
  void add_rule(const std::string& chain, const std::string& expressions);
  /// Adds a set of IP protocols that rules can fill, and whose elements expire.
  void add_protocol_set(const std::string& name, Duration timeout);
  /// Returns the expression that counts in it.
  std::string add_counter(const std::string& name);
  /// Installs all that was added, or nothing. Returns the errno.
  int install();

  /// Removes every element of one of this table's sets.
  void flush_set(const std::string& set) const;
  /// Whether another process has a table for the same purpose, in which this set exists and is empty.
  bool is_empty_in_a_sibling(const std::string& set) const;
  /// Nothing if it cannot be read.
  std::optional<uint64_t> packets_in(const std::string& counter) const;
  /// The name of any table's chain at this hook whose policy is to drop, or "".
  std::string find_dropping_chain(uint32_t hook) const;

 private:
  netlink::Socket socket_;
  std::string prefix_;
  std::string name_;
  std::vector<netlink::Message> batch_;
};

}  // namespace rollcall::node::nftables
