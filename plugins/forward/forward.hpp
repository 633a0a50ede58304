#pragma once

#include "dns/forward/forwarder.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `forward`: hands questions to a Forwarder.
class Forward final : public Handler {
 public:
  static constexpr std::string_view source_name = "forward";

  struct Options {
    ZoneList zones;
    ZoneList except = {};
    /// If this is not set, a query is forwarded over the transport that the client used.
    std::optional<Transport> transport = {};
    /// Replies with these codes go on to the next `forward`, if there is one.
    std::vector<Rcode> next = {};
    bool next_on_no_data = false;
    /// Whether no other `forward` follows in the server block, so that `next` has nowhere to send a query.
    bool is_last_forward = true;
    /// Whether to record the upstream that answered in the request's metadata.
    bool sets_metadata = false;
    /// This differs between any two handlers that could get different answers to a question. A reload keeps the cache
    /// only if it is unchanged.
    std::string fingerprint = {};
  };

  Forward(Options options, std::shared_ptr<Forwarder> forwarder)
      : options_(std::move(options)), forwarder_(std::move(forwarder)) {}

  Outcome serve(const Question& question, Exchange& exchange) const override;
  bool covers(NameView name) const;
  /// Reserves a place for one upstream query within the concurrency limits. If there is none, or the query may not
  /// wait, this sets the reply to REFUSED and returns nothing.
  std::optional<Admission> admit(Exchange& exchange) const;
  /// Tells `metadata` which server has answered.
  void note_upstream(const UpstreamResult& result, Exchange& exchange) const;
  const std::string& fingerprint() const { return options_.fingerprint; }

 private:
  Outcome start_fetch(const Question& question, Exchange& exchange) const;

  Options options_;
  std::shared_ptr<Forwarder> forwarder_;
};

}  // namespace rollcall::dns
