#pragma once

#include "base/metrics/histogram.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// One worker's traffic in one zone of a server block.
struct alignas(64) TrafficCounters {
  /// The query types that CoreDNS counts individually. One extra slot counts all others.
  static constexpr std::array<uint16_t, 19> types{1,  28, 33, 12, 2,  5,  6,   15,  16, 43,
                                                  46, 47, 48, 50, 64, 65, 251, 252, 255};
  /// These are CoreDNS's buckets, including its typo of 8291 for 8191.
  using Sizes = Histogram<std::array<uint64_t, 14>{0, 100, 200, 300, 400, 511, 1023, 2047, 4095, 8291, 16000, 32000,
                                                   48000, 64000}>;

  struct ByTransport {
    Sizes request_sizes;
    Sizes response_sizes;
    /// Indexed by the client's address family, IPv4 first, and then by query type.
    std::array<std::array<Counter, types.size() + 1>, 2> requests;
  };
  struct BySource {
    /// The name of the plugin that answered, or null while the slot is unused.
    std::atomic<const char*> name{nullptr};
    /// Indexed by response code. The last counter also takes the higher codes that `rewrite` can produce.
    std::array<Counter, static_cast<size_t>(Rcode::bad_version) + 1> responses;
  };

  LatencyHistogram durations;
  Counter dnssec_requests;
  std::array<ByTransport, 2> transports;
  std::array<BySource, 16> sources;
};

/// `prometheus`: counts queries. It needs no locks, because each worker has its own counters.
class Prometheus final : public Hook {
 public:
  using ByWorker = std::shared_ptr<std::vector<TrafficCounters>>;

  /// `by_zone` has an entry for each of `zones`, or just one for all queries.
  Prometheus(const ZoneList& zones, std::vector<ByWorker> by_zone) : zones_(zones), by_zone_(std::move(by_zone)) {}
  void on_reply(const Exchange& exchange, std::string_view sent) const override;

 private:
  ZoneList zones_;
  std::vector<ByWorker> by_zone_;
};

}  // namespace rollcall::dns
