#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `nsid`: adds the server's identifier to the reply if the client asks for it (RFC 5001).
class Nsid final : public Handler {
 public:
  explicit Nsid(std::string_view text) { option_.set(option_code::server_identifier, text); }
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  EdnsOptions option_;
};

}  // namespace rollcall::dns
