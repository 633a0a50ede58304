#pragma once

#include "base/metrics/counter.hpp"
#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `dns64`: makes AAAA records from A records, for clients behind a NAT64 gateway (RFC 6147).
class Dns64 final : public Handler {
 public:
  struct Options {
    Subnet prefix;
    bool translates_all = false;
    bool allows_ipv4 = false;
  };

  /// `translated` has a counter for each worker.
  Dns64(Options options, std::shared_ptr<std::vector<Counter>> translated)
      : options_(options), translated_(std::move(translated)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  Options options_;
  std::shared_ptr<std::vector<Counter>> translated_;
};

}  // namespace rollcall::dns
