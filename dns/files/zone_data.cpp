#include "dns/files/zone_data.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "dns/wire/bytes.hpp"

namespace rollcall::dns {

ZoneData::ZoneData(Name origin, std::vector<OwnedRecord> records, const std::string& path)
    : origin_(std::move(origin)) {
  if (records.empty() || records[0].type != Type::soa || records[0].owner != origin_) {
    throw InputError({path}, "there is no SOA record for " + origin_.to_text());
  }
  for (OwnedRecord& record : records) {
    if (!record.owner.view().is_within(origin_))
      throw InputError({path}, record.owner.to_text() + " is outside the zone " + origin_.to_text());
    if (record.type == Type::dname)
      throw InputError({path}, "the DNAME record of " + record.owner.to_text() + " is not supported");
    for (NameView name = record.owner; name != origin_.view(); name = name.parent()) nodes_[std::string(name.wire())];
    Node& node = nodes_[std::string(record.owner.view().wire())];
    node.push_back(std::move(record));
  }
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
    if (record.type != Type::ns && record.type != Type::mx && record.type != Type::srv) continue;
    const NameView target = reply.keep_folded(NameView(record.data.substr(layout_of(record.type).bytes_before)));
    if (std::any_of(reply.additional.begin(), reply.additional.end(),
                    [&](const Record& glue) { return glue.owner == target; }))
      continue;
    for (const Type type : {Type::a, Type::aaaa}) add(target, type, reply.additional, reply);
  }
}

bool ZoneData::refer(const Question& question, Reply& reply) const {
  // The highest cut counts. A DS record belongs to the parent's side of its own.
  std::optional<NameView> cut;
  for (NameView name = question.name; name != origin_.view(); name = name.parent()) {
    const Node* node = find(name);
    const bool delegates =
        node != nullptr && std::any_of(node->begin(), node->end(), [](const auto& r) { return r.type == Type::ns; });
    if (delegates && (name != question.name || question.type != Type::ds)) cut = name;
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

std::optional<Record> ZoneData::look_up(const Question& question, Reply& reply) const {
  if (refer(question, reply)) return std::nullopt;
  reply.authoritative = true;

  const Node* node = find_or_expand_wildcard(question.name, reply);
  if (node == nullptr) reply.rcode = Rcode::name_error;
  for (const OwnedRecord& owned : node != nullptr ? std::span(*node) : std::span<const OwnedRecord>()) {
    if (owned.type != question.type && owned.type != Type::cname && question.type != Type::any) continue;
    const Record record{question.name, owned.type, owned.ttl, reply.keep({owned.data})};
    if (record.type == Type::cname) return record;
    reply.answer.push_back(record);
  }
  add_glue(reply.answer, reply);

  if (reply.answer.empty()) add(origin_, Type::soa, reply.authority, reply);
  for (Record& soa : reply.authority)
    soa.ttl = std::min(soa.ttl, load32(&soa.data[soa.data.size() - 4]));  // RFC 2308 section 3
  return std::nullopt;
}

}  // namespace rollcall::dns
