#pragma once

#include "dns/files/watched_file.hpp"
#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// For each name, the weights of its addresses.
using Weights = std::map<Name, std::map<Address, uint8_t>>;

/// Reads the format of CoreDNS's weight files. Throws InputError, naming `path` and the line.
Weights parse_weights(std::string_view text, const std::string& path);

/// `loadbalance weighted`: picks the first address at random, by weight. An address that is not listed has weight 1.
class WeightedOrder final : public Handler {
 public:
  explicit WeightedOrder(std::shared_ptr<const WatchedFile<Weights>> weights) : weights_(std::move(weights)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  std::shared_ptr<const WatchedFile<Weights>> weights_;
};

/// `prefer`: puts the addresses of these subnets first, in the subnets' order.
class PreferredOrder final : public Handler {
 public:
  explicit PreferredOrder(std::vector<Subnet> subnets) : subnets_(std::move(subnets)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  std::vector<Subnet> subnets_;
};

}  // namespace rollcall::dns
