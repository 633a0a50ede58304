#include "dns/pipeline/responder.hpp"

#include "dns/pipeline/tsig_gate.hpp"
#include "dns/wire/reader.hpp"

namespace rollcall::dns {

namespace {

/// If the server block verifies this query's TSIG signature and it is invalid, fills in the error reply and returns
/// false.
bool check_signature(const Block& block, Exchange& exchange) {
  Request& request = exchange.request;
  if (block.tsig() == nullptr || !block.tsig()->covers(exchange.query.question().name)) return true;
  request.mark_unique();
  if (!request.signer) {
    const std::string_view packet = exchange.query.packet();
    const auto record = TsigRecord::find(packet);
    if (!record) return true;
    request.signer = std::make_shared<TsigSigner>(packet, *record, exchange.router.find_key(record->key_name, block),
                                                  exchange.worker.scheduler.wall_time());
  }
  if (!request.signer->is_valid()) request.signer->reject(exchange.reply);
  return request.signer->is_valid();
}

/// Returns whether the message has an opcode other than QUERY, such as UPDATE, and lacks a required signature. No
/// handler sees such messages, so they are checked here.
bool is_unsigned_operation(const Block* block, const Exchange& exchange) {
  return exchange.query.opcode() != 0 && block != nullptr && block->tsig() != nullptr &&
         block->tsig()->refuses(exchange.query.question(), exchange);
}

}  // namespace

Responder::Responder(WorkerContext worker, Log log)
    : worker_(worker), log_(std::move(log)), late_reply_(std::make_unique_for_overwrite<char[]>(max_message_size)) {}

void Responder::prefetch(const Router& router, std::span<const std::string_view> packets) const {
  std::array<NameView, batch_size> names;
  for (size_t i = 0; i < packets.size(); ++i) {
    if (packets[i].size() > header_size) names[i] = Reader(packets[i], header_size).plain_name();
  }
  router.prefetch(std::span(names).first(packets.size()), worker_);
}

std::optional<size_t> Responder::run_pass(const Router& router, std::string_view packet, Request& request,
                                          const Lookup* completed, std::span<char> out) {
  if (!Query::is_answerable(packet)) return 0;
  const Query query(packet);
  reply_.clear();
  Exchange exchange{query, request, router, worker_, reply_};
  if (request.block == nullptr && !query.question_bytes().empty())
    request.block = router.find(query.question(), exchange);
  const Block* block = request.block;
  const Block::Options options = block != nullptr ? block->options() : Block::Options{};
  const Outcome outcome = run_handlers(block, exchange, completed);
  if (outcome == Outcome::waiting) return std::nullopt;
  if (outcome == Outcome::dropped || request.is_refresh) return 0;

  reply_.recursion_available = options.recursive;
  reply_.udp_limit = std::min(reply_.udp_limit, options.udp_limit);
  const Encoded encoded = encode_for_client(exchange, outcome, out);
  if (!query.question_bytes().empty() && !request.arrival.is_diagnostic()) {
    traffic_->record(exchange);
    pod_traffic_.record(request);
  }
  if (block != nullptr) {
    for (const auto& hook : block->hooks()) hook->on_reply(exchange, {out.data(), encoded.size});
  } else if (router.unrouted_hook) {
    router.unrouted_hook->on_reply(exchange, {out.data(), encoded.size});
  }
  return encoded.size;
}

Encoded Responder::encode_for_client(const Exchange& exchange, Outcome outcome, std::span<char> out) {
  const Query& query = exchange.query;
  const Arrival& arrival = exchange.request.arrival;
  TsigSigner* const signer = exchange.request.signer.get();
  // A node cache gets all that fits in a message, with TC if there is more, and truncates that for each client. But it
  // cannot truncate a signed reply, and has no use for the whole of one that it will not store.
  const bool is_relayed = arrival.validity != nullptr && signer == nullptr;
  const bool is_for_cache =
      is_relayed && (arrival.validity->scope != Validity::Scope::this_query || arrival.transport == Transport::tcp);
  const Transport transport = is_for_cache ? Transport::udp : arrival.transport;
  const size_t limit = is_for_cache ? max_message_size : reply_size_limit(query, transport, reply_.udp_limit);
  // The node cache learns from the OPT record where to truncate the reply for its own clients.
  reply_.udp_size = is_relayed ? reply_.udp_limit : udp_size_to_offer(reply_.udp_limit);
  // Only the first message of a zone transfer is returned here, and so seen by the hooks.
  if (outcome == Outcome::streaming) return {arrival.stream->next().copy(out.data(), limit)};
  if (const std::string_view message = reply_.signed_message; !message.empty()) {
    const bool fits = message.size() <= reply_size_limit(query, arrival.transport);
    return fits ? Encoded{message.copy(out.data(), out.size())} : encode_truncation(query, reply_, out.first(limit));
  }
  const Encoded encoded =
      signer != nullptr ? signer->encode(query, reply_, transport, out.first(limit), worker_.scheduler.wall_time())
                        : encode_reply(query, reply_, transport, out.first(limit));
  if (encoded.incomplete && limit == max_message_size) counters_.oversized_replies.add();
  return encoded;
}

Outcome Responder::run_handlers(const Block* block, Exchange& exchange, const Lookup* completed) {
  const Question question = exchange.query.question();
  if (exchange.query.is_signed() && block != nullptr && !check_signature(*block, exchange)) return Outcome::answered;
  if (exchange.query.fault() != Rcode::no_error) {
    reply_.fail(is_unsigned_operation(block, exchange) ? Rcode::refused : exchange.query.fault(), "");
  } else if (block == nullptr || (is_transfer(question.type) && !block->options().transfers)) {
    reply_.fail(Rcode::refused, "");
  } else {
    try {
      for (const auto& hook : block->hooks()) {
        if (completed == nullptr && !exchange.request.was_held) hook->on_query(exchange);
        if (completed != nullptr) hook->on_upstream_result(exchange, completed->question(), *completed->result);
      }
      return block->serve(question, exchange);
    } catch (const std::exception& error) {
      counters_.panics.add();
      exchange.request.limit_age(0);
      log_.error("could not answer {}: {}", question.name.to_text(), error.what());
      reply_.fail(Rcode::server_failure, "");
    }
  }
  return Outcome::answered;
}

void Responder::refresh(const std::shared_ptr<const Router>& router, std::string_view packet, const Arrival& arrival) {
  Request request(arrival);
  request.is_refresh = true;
  request.arrival.stream = nullptr;
  request.arrival.validity = nullptr;
  request.arrival.hidden_service = nullptr;
  request.was_observed = true;
  resume(park(router, packet, std::move(request), [](std::string_view) {}), nullptr);
}

Responder::Ticket Responder::park(const std::shared_ptr<const Router>& router, std::string_view packet,
                                  Request&& request, Deliver deliver) {
  if (spare_.empty())
    return parked_.insert(parked_.end(), {router, std::string(packet), std::move(request), std::move(deliver)});
  const auto ticket = spare_.begin();
  parked_.splice(parked_.end(), spare_, ticket);
  ticket->router = router;
  ticket->packet = packet;
  ticket->request = std::move(request);
  ticket->deliver = std::move(deliver);
  return ticket;
}

void Responder::unpark(Ticket ticket) {
  constexpr size_t max_spares = 256;
  if (spare_.size() == max_spares || ticket->packet.size() > classic_udp_size) {
    parked_.erase(ticket);
    return;
  }
  ticket->timer.reset();
  ticket->deliver = nullptr;
  ticket->request = Request({});
  ticket->router.reset();
  spare_.splice(spare_.begin(), parked_, ticket);
}

void Responder::keep_holding(Ticket ticket) {
  constexpr Duration poll_interval = 10ms;
  ticket->timer = worker_.scheduler.after(poll_interval, [this, ticket] {
    Request& request = ticket->request;
    if (worker_.scheduler.now() < request.hold->until && !request.hold->is_over()) return keep_holding(ticket);
    request.hold.reset();
    request.was_held = true;
    request.lookups.retrace();
    resume(ticket, nullptr);
  });
}

void Responder::start_lookup(Ticket ticket) {
  using Result = std::shared_ptr<const UpstreamResult>;
  Scheduler& scheduler = worker_.scheduler;
  const auto timeout = std::exchange(ticket->request.lookup_timeout, std::nullopt);
  if (!timeout) {
    // std::function stores a closure of this size without allocating.
    return ticket->request.lookups.start([this, ticket](Result result) {
      ticket->result = std::move(result);
      worker_.scheduler.dispatch([this, ticket] { complete(ticket, std::move(ticket->result)); });
    });
  }

  // On a timeout the client gets a stale answer. The refresh then joins the lookup that is still in progress, and
  // caches its result.
  ticket->timer = scheduler.after(*timeout, [this, ticket] {
    ticket->request.wants_refresh = true;
    complete(ticket, std::make_shared<UpstreamResult>(UpstreamResult{.failure = "i/o timeout"}));
  });
  // The timer must be destroyed on the worker's thread, so the other thread gets only a weak reference.
  ticket->request.lookups.start([this, &scheduler, ticket, deadline = std::weak_ptr(ticket->timer)](Result result) {
    scheduler.post_in_batch([this, ticket, deadline, result = std::move(result)] {
      if (!deadline.expired()) complete(ticket, result);
    });
  });
}

void Responder::complete(Ticket ticket, std::shared_ptr<const UpstreamResult> result) {
  ticket->timer.reset();
  resume(ticket, &ticket->request.lookups.complete(std::move(result)));
}

void Responder::resume(Ticket ticket, const Lookup* completed) {
  Request& request = ticket->request;
  request.now = worker_.scheduler.now();
  const std::span out(late_reply_.get(), max_message_size);
  const auto size = run_pass(*ticket->router, ticket->packet, request, completed, out);
  if (!size) return start_waiting(ticket);
  ticket->deliver({out.data(), *size});
  if (request.wants_refresh && !request.is_refresh) refresh(ticket->router, ticket->packet, request.arrival);
  unpark(ticket);
}

}  // namespace rollcall::dns
