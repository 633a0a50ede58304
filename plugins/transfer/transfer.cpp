#include "plugins/transfer/transfer.hpp"

#include <algorithm>

#include "dns/wire/bytes.hpp"
#include "dns/wire/reader.hpp"
#include "dns/wire/tsig.hpp"

namespace rollcall::dns {
namespace {

/// Whether an IXFR query holds an SOA that is no older than ours (RFC 1995 section 2).
bool is_up_to_date(const Query& query, const OwnedRecord& soa) {
  const std::string_view packet = query.packet();
  const bool has_one_authority = load16(&packet[6]) == 0 && load16(&packet[8]) == 1;
  if (query.question().type != Type::ixfr || !has_one_authority) return false;
  Reader reader(packet, header_size + query.question_bytes().size());
  NameBuffer owner;
  reader.name(owner);
  const RawRecord theirs = reader.record();
  if (!reader.ok() || theirs.type != Type::soa || theirs.data.size() < soa_numbers_size) return false;
  const auto serial_in = [](std::string_view data) { return load32(&data[data.size() - soa_numbers_size]); };
  return static_cast<int32_t>(serial_in(theirs.data) - serial_in(soa.data)) >= 0;  // RFC 1982
}

/// Turns a zone into messages, one at a time.
class TransferMessages {
 public:
  TransferMessages(ZoneCopy zone, const Exchange& exchange)
      : zone_(std::move(zone)),
        query_(exchange.query.packet()),
        signer_(exchange.request.signer),
        clock_(exchange.worker.scheduler),
        pending_{zone_.soa} {}

  std::string next() {
    constexpr size_t message_size = 16 << 10;
    constexpr size_t fixed_fields = 10;
    Reply reply;  // This is large, so it is not kept while we wait for a slow client.
    reply.authoritative = true;
    for (size_t size = 0; size < message_size && (sent_ < pending_.size() || refill()); ++sent_) {
      const OwnedRecord& record = pending_[sent_];
      size += record.owner.view().size() + fixed_fields + record.data.size();
      if (size > 2 * message_size && !reply.answer.empty()) break;
      reply.answer.push_back(reply.keep(record.view()));
    }
    if (reply.answer.empty()) return "";

    std::string message(max_message_size, '\0');
    const std::optional<TsigSigner> before = signer_ ? std::optional(*signer_) : std::nullopt;
    Encoded encoded = encode_into(message, reply);
    if (encoded.incomplete) {
      // One record is too large for a message. The transfer must fail, or the secondary would accept an incomplete
      // zone.
      if (before) *signer_ = *before;
      pending_.clear();
      has_ended_ = true;
      reply.fail(Rcode::server_failure, "transfer");
      encoded = encode_into(message, reply);
    }
    message.resize(encoded.size);
    return message;
  }

 private:
  Encoded encode_into(std::string& message, const Reply& reply) {
    const Query query(query_);
    return signer_ ? signer_->encode(query, reply, Transport::tcp, message, clock_.wall_time())
                   : encode_reply(query, reply, Transport::tcp, message);
  }

  bool refill() {
    pending_.clear();
    sent_ = 0;
    while (pending_.empty() && !has_ended_) {
      has_ended_ = !zone_.read_more(pending_);
      if (has_ended_) pending_.push_back(zone_.soa);
    }
    return !pending_.empty();
  }

  ZoneCopy zone_;
  std::string query_;
  /// Null unless the query is signed.
  std::shared_ptr<TsigSigner> signer_;
  const Scheduler& clock_;
  std::vector<OwnedRecord> pending_;
  size_t sent_ = 0;
  bool has_ended_ = false;
};

}  // namespace

const Transfer::Rule* Transfer::rule_for(NameView name) const {
  const auto match_size = [&](const Rule& rule) {
    return rule.zones.contains(name) ? rule.zones.match(name)->size() : 0;
  };
  const auto best = std::ranges::max_element(rules_, {}, match_size);
  return best != rules_.end() && match_size(*best) > 0 ? &*best : nullptr;
}

Outcome Transfer::serve(const Question& question, Exchange& exchange) const {
  if (!is_transfer(question.type)) return pass_on(question, exchange);
  Reply& reply = exchange.reply;
  const Arrival& arrival = exchange.request.arrival;
  const Address& client = exchange.request.client_address();
  const Rule* rule = rule_for(question.name);
  const auto source = std::ranges::find_if(sources_, [&](const ZoneSource* each) {
    return std::ranges::count(each->transferable_zones(), Name(question.name)) > 0;
  });
  const bool is_allowed = rule != nullptr && (rule->allows_all || std::ranges::count(rule->secondaries, client,
                                                                                     &SocketAddress::address) > 0);
  if (!is_allowed || source == sources_.end() || arrival.stream == nullptr) {
    reply.fail(Rcode::refused, "transfer");
    return Outcome::answered;
  }
  std::optional<ZoneCopy> copy = (*source)->copy_zone(question.name, exchange);
  if (!copy) {
    reply.fail(Rcode::server_failure, "transfer", "the zone is not fully known yet");
    return Outcome::answered;
  }
  reply.answer.push_back(reply.keep(copy->soa.view()));
  reply.source = "transfer";
  reply.authoritative = true;
  if (is_up_to_date(exchange.query, copy->soa)) return Outcome::answered;
  log_.info("transferring {} to {}", question.name.to_text(), client.to_string());
  const size_t held_bytes = copy->held_bytes;
  const auto messages = std::make_shared<TransferMessages>(std::move(*copy), exchange);
  *arrival.stream = {[messages] { return messages->next(); }, held_bytes};
  return Outcome::streaming;
}

}  // namespace rollcall::dns
