#include "plugins/file/file.hpp"

#include <algorithm>

#include "dns/pipeline/router.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/repeats.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

/// Follows a CNAME out of the zone. The reply takes the target's response code (RFC 6604 section 3), unless this server
/// does not serve the target.
Outcome complete_chain(const ZoneFile::Zone& zone, const Question& question, Exchange& exchange) {
  Reply& reply = exchange.reply;
  std::array<Record, 2 * (max_aliases + 1)> aliases;  // Each step may add both a DNAME and a CNAME.
  const std::span chain(aliases.begin(), std::copy(reply.answer.begin(), reply.answer.end(), aliases.begin()));
  if (resolve_target(chain.back(), question, exchange) == Outcome::waiting) return Outcome::waiting;

  const bool was_answered = !std::exchange(reply.source, "file").empty();
  if (is_error(reply.rcode)) return Outcome::answered;
  const ZoneData& data = zone.data->get(exchange.worker.index);
  data.add_authority(was_answered && is_denial(reply), reply);
  reply.answer.insert(reply.answer.begin(), chain.begin(), chain.end());
  if (data.has_dnames()) drop_repeats(reply.answer);
  reply.authoritative = true;
  reply.authentic_data = false;
  return Outcome::answered;
}

}  // namespace

ZoneFile::ZoneFile(std::vector<Zone> zones, const ZoneList& fallthrough, bool sets_metadata)
    : zones_(std::move(zones)), fallthrough_(fallthrough), sets_metadata_(sets_metadata) {
  std::vector<Name> names;
  for (const Zone& zone : zones_) names.push_back(zone.origin);
  origins_ = ZoneList(std::move(names));
}

std::vector<Name> ZoneFile::transferable_zones() const {
  return origins_.names();
}

std::shared_ptr<const ZoneData> ZoneFile::data_of(NameView zone) const {
  return zones_[origins_.find(zone).value()].data->latest();
}

uint32_t ZoneFile::serial_of(NameView zone) const {
  const auto data = data_of(zone);
  if (!data->is_loaded()) return 0;
  return load32(&data->soa().data[data->soa().data.size() - soa_numbers_size]);
}

std::optional<ZoneCopy> ZoneFile::copy_zone(NameView zone, Exchange& /*exchange*/) const {
  const auto data = data_of(zone);
  if (!data->is_loaded()) return std::nullopt;
  return ZoneCopy{data->soa(),
                  [data, origin = Name(zone), next = data->nodes().begin()](std::vector<OwnedRecord>& records) mutable {
                    if (next == data->nodes().end()) return false;
                    for (const OwnedRecord& record : next++->second) {
                      if (record.type != Type::soa && record.owner.view().is_within(origin)) records.push_back(record);
                    }
                    return true;
                  }};
}

Outcome ZoneFile::serve(const Question& question, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  const auto position = origins_.find(question.name);
  if (!position || question.klass != Class::in) {
    if (!is_last()) return pass_on(question, exchange);
    reply.fail(Rcode::refused, "");
    return Outcome::answered;
  }

  const Zone& zone = zones_[*position];
  std::optional<NameView> wildcard;
  const ZoneData& data = zone.data->get(exchange.worker.index);
  const ZoneData::Found found = data.look_up(question, reply, wildcard);
  if (data.has_dnames()) drop_repeats(reply.answer);
  if (wildcard && sets_metadata_) exchange.request.metadata["zone/wildcard"] = wildcard->to_text();
  if (found == ZoneData::Found::no_zone) reply.fail(Rcode::server_failure, "", "the zone's file does not exist");
  if (found == ZoneData::Found::external_cname) return complete_chain(zone, question, exchange);
  if (found == ZoneData::Found::cname_loop)
    reply.fail(Rcode::server_failure, "", "the CNAME records form a loop, or too long a chain");
  if (found == ZoneData::Found::no_name && fallthrough_.contains(question.name)) {
    reply.discard();
    return pass_on(question, exchange);
  }
  reply.source = "file";
  return Outcome::answered;
}

}  // namespace rollcall::dns
