#include "plugins/file/zone_data.hpp"

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "dns/wire/reader.hpp"
#include "dns/wire/repeats.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

void answer_from(std::span<const OwnedRecord> records, NameView name, Type type, Reply& reply) {
  for (const OwnedRecord& owned : records) {
    if (owned.type != type && type != Type::any) continue;
    reply.answer.push_back({name, owned.type, owned.ttl, reply.keep({owned.data})});
  }
}

}  // namespace

ZoneData::ZoneData(Name origin, std::vector<OwnedRecord> records, const std::string& path)
    : origin_(std::move(origin)) {
  if (records.empty() || records[0].type != Type::soa) throw InputError({path}, "there is no SOA record");
  soa_ = records[0];
  nodes_.try_emplace(std::string(origin_.view().wire()));
  for (OwnedRecord& record : records) {
    has_dnames_ |= record.type == Type::dname;
    for (NameView name = record.owner; name.size() > origin_.view().size() && name.is_within(origin_);
         name = name.parent())
      nodes_[std::string(name.wire())];
    Node& node = nodes_[std::string(record.owner.view().wire())];
    node.push_back(std::move(record));
  }
  for (auto& [name, node] : nodes_) drop_repeats(node, std::mem_fn(&OwnedRecord::view));
}

const ZoneData::Node* ZoneData::find(NameView name) const {
  const auto found = nodes_.find(name.wire());
  return found == nodes_.end() ? nullptr : &found->second;
}

void ZoneData::add(NameView name, Type type, std::vector<Record>& section, Reply& reply) const {
  const Node* node = find(name);
  if (node == nullptr) return;
  for (const OwnedRecord& record : *node) {
    if (record.type == type) section.push_back(reply.keep(record.view()));
  }
}

void ZoneData::add_glue(const std::vector<Record>& section, Reply& reply) const {
  for (const Record& record : section) {
    const bool is_binding = record.type == Type::svcb || record.type == Type::https;
    if (record.type != Type::ns && record.type != Type::mx && record.type != Type::srv && !is_binding) continue;
    const NameView target =
        reply.keep_folded(Reader(record.data, is_binding ? 2 : layout_of(record.type).bytes_before).plain_name());
    if (!target.is_within(origin_)) continue;
    if (std::any_of(reply.additional.begin(), reply.additional.end(),
                    [&](const Record& glue) { return glue.owner == target; }))
      continue;
    for (const Type type : {Type::a, Type::aaaa}) add(target, type, reply.additional, reply);
  }
}

bool ZoneData::add_referral(NameView asked, Type type, Reply& reply) const {
  // The delegation nearest to the apex applies. A DS record belongs to the parent side of its own delegation.
  std::optional<NameView> cut;
  for (NameView name = asked; name != origin_.view(); name = name.parent()) {
    const Node* node = find(name);
    const bool delegates =
        node != nullptr && std::any_of(node->begin(), node->end(), [](const auto& r) { return r.type == Type::ns; });
    // The NS records beside the SOA are the zone's own, wherever that is.
    if (delegates && name != soa_.owner.view() && (name != asked || type != Type::ds)) cut = name;
  }
  if (!cut) return false;
  add(*cut, Type::ns, reply.authority, reply);
  add_glue(reply.authority, reply);
  return true;
}

const ZoneData::Node* ZoneData::find_or_expand_wildcard(NameView name, Reply& reply) const {
  if (const Node* exact = find(name)) return exact;
  while (find(name) == nullptr) name = name.parent();  // The closest encloser (RFC 4592 section 3.3.1).
  return find(NameView(reply.keep({"\1*", name.wire()})));
}

std::optional<NameView> ZoneData::apply_dname(NameView name, Reply& reply) const {
  const OwnedRecord* highest = nullptr;
  for (NameView above = name; above != origin_.view();) {
    const Node* node = find(above = above.parent());
    for (const OwnedRecord& record : node != nullptr ? std::span(*node) : std::span<const OwnedRecord>()) {
      if (record.type == Type::dname) highest = &record;
    }
  }
  if (highest == nullptr) return std::nullopt;
  reply.answer.push_back(reply.keep(highest->view()));
  const NameView target(reply.keep({name.wire().substr(0, name.size() - highest->owner.view().size()), highest->data}));
  if (target.size() > max_name_size) {
    reply.rcode = Rcode::name_exists;
    return name;
  }
  reply.answer.push_back({name, Type::cname, highest->ttl, target.wire()});
  return reply.keep_folded(target);
}

ZoneData::Found ZoneData::look_up(const Question& question, Reply& reply, std::optional<NameView>& wildcard) const {
  if (!is_loaded()) return Found::no_zone;
  NameView name = question.name;
  for (int aliases = 0; aliases <= max_aliases; ++aliases) {
    const bool is_inside = name.is_within(origin_);
    if (is_inside && add_referral(name, question.type, reply)) return Found::complete;
    reply.authoritative = true;
    if (const auto target = is_inside && has_dnames_ ? apply_dname(name, reply) : std::nullopt) {
      if (reply.rcode != Rcode::no_error || question.type == Type::cname) return Found::complete;
      name = *target;
      continue;
    }
    const Node* node = is_inside ? find_or_expand_wildcard(name, reply) : find(name);
    // A CNAME target that is not in the file may be served by another zone or plugin of this server.
    if (node == nullptr && aliases > 0) return Found::external_cname;
    if (node == nullptr || node->empty()) return answer_negatively(node != nullptr, reply);
    if (node->front().owner.view() != name) wildcard = node->front().owner.view();

    const auto alias =
        std::find_if(node->begin(), node->end(), [](const OwnedRecord& r) { return r.type == Type::cname; });
    // A CNAME at the apex violates RFC 1034 section 3.6.2, but it must not hide the zone's SOA and NS records.
    const bool asks_for_zone = name == soa_.owner.view() && (question.type == Type::soa || question.type == Type::ns);
    if (alias == node->end() || question.type == Type::cname || question.type == Type::any || asks_for_zone) {
      answer_from(*node, name, question.type, reply);
      return finish(question.type, reply);
    }
    answer_from({&*alias, 1}, name, Type::cname, reply);
    name = reply.keep_folded(NameView(alias->data));
  }
  return Found::cname_loop;
}

ZoneData::Found ZoneData::finish(Type type, Reply& reply) const {
  add_glue(reply.answer, reply);
  const bool found = has_answer(reply, type);
  if (!found || type != Type::ns) add_authority(/*is_negative=*/!found, reply);
  return Found::complete;
}

ZoneData::Found ZoneData::answer_negatively(bool exists, Reply& reply) const {
  if (!exists) reply.rcode = Rcode::name_error;
  add_authority(/*is_negative=*/true, reply);
  return reply.answer.empty() ? Found::no_name : Found::complete;
}

void ZoneData::add_authority(bool is_negative, Reply& reply) const {
  reply.authority.clear();
  if (!is_negative)
    return add(soa_.owner.view().is_within(origin_) ? soa_.owner : origin_, Type::ns, reply.authority, reply);
  Record& soa = reply.authority.emplace_back(reply.keep(soa_.view()));
  soa.ttl = std::min(soa.ttl, load32(&soa.data[soa.data.size() - 4]));  // RFC 2308 section 3
}

}  // namespace rollcall::dns
