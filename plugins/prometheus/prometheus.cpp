#include "plugins/prometheus/prometheus.hpp"

namespace rollcall::dns {

void Prometheus::on_reply(const Exchange& exchange, std::string_view sent) const {
  const Query& query = exchange.query;
  const size_t zone = by_zone_.size() == 1 ? 0 : zones_.find(query.question().name).value_or(0);
  TrafficCounters& counters = (*by_zone_[zone])[exchange.worker.index];
  const Arrival& arrival = exchange.request.arrival;

  const auto& types = TrafficCounters::types;
  const auto type = std::find(types.begin(), types.end(), static_cast<uint16_t>(query.question().type)) - types.begin();
  TrafficCounters::ByTransport& transport = counters.transports[static_cast<size_t>(arrival.transport)];
  transport.requests[exchange.request.client_for_bookkeeping().address.is_v4() ? 0 : 1][static_cast<size_t>(type)]
      .add();
  transport.request_sizes.record(query.packet().size());
  transport.response_sizes.record(sent.size());
  if (query.dnssec_ok()) counters.dnssec_requests.add();
  counters.durations.record(exchange.worker.scheduler.now() - arrival.time);

  // Sources are string literals, so comparing their addresses is enough.
  const char* const source = exchange.reply.source.empty() ? "" : exchange.reply.source.data();
  for (TrafficCounters::BySource& slot : counters.sources) {
    if (slot.name == nullptr) slot.name = source;
    if (slot.name == source)
      return slot.responses[static_cast<size_t>(std::min(exchange.reply.rcode, Rcode::bad_version))].add();
  }
}

}  // namespace rollcall::dns
