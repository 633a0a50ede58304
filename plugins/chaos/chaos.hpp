#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `chaos`: says which server this is, in class CH (RFC 4892).
class Chaos final : public Handler {
 public:
  Chaos(const std::string& version, const std::string& hostname, const std::vector<std::string>& authors);
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  std::vector<std::pair<Name, std::string>> texts_;
};

}  // namespace rollcall::dns
