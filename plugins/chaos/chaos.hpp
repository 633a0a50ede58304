#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `chaos`: answers class CH queries for the server's version and host name (RFC 4892).
class Chaos final : public Handler {
 public:
  Chaos(const std::string& version, const std::string& hostname, const std::vector<std::string>& authors);
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  std::vector<std::pair<Name, std::string>> texts_;
};

}  // namespace rollcall::dns
