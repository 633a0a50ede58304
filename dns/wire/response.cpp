#include "dns/wire/response.hpp"

#include <algorithm>

#include "dns/wire/reader.hpp"

namespace rollcall::dns {
namespace {

constexpr int max_chain_length = 16;

/// The record's data with its names expanded. `end` is where it ends in `message`.
std::optional<std::string_view> expand_data(std::string_view message, size_t end, const RawRecord& raw, Reply& reply) {
  const DataLayout layout = layout_of(raw.type);
  if (raw.klass == static_cast<uint16_t>(Class::in)) {
    if ((raw.type == Type::a && raw.data.size() != 4) || (raw.type == Type::aaaa && raw.data.size() != 16))
      return std::nullopt;
  }
  if (layout.names == 0) return reply.keep({raw.data});

  Reader reader(message.substr(0, end), end - raw.data.size());
  const std::string_view before = reader.bytes(layout.bytes_before);
  std::array<NameBuffer, 2> buffers;
  const std::string_view first = reader.name(buffers[0]).wire();
  const std::string_view second = layout.names == 2 ? reader.name(buffers[1]).wire() : "";
  const std::string_view after = reader.bytes(raw.type == Type::soa ? soa_numbers_size : 0);
  if (!reader.ok() || !reader.at_end()) return std::nullopt;
  return reply.keep({before, first, second, after});
}

bool read_record(std::string_view message, Reader& reader, const Question& question, Reply& reply,
                 std::vector<Record>& section) {
  NameBuffer owner;
  reader.name(owner);
  const RawRecord raw = reader.record();
  if (!reader.ok()) return false;
  if (raw.type == Type::opt) return raw.ttl >> 24 == 0;  // An extended rcode is about our query, not the client's.

  const auto data = expand_data(message, reader.position(), raw, reply);
  if (!data) return false;
  owner.fold_case();
  const uint32_t ttl = raw.ttl > INT32_MAX ? 0 : raw.ttl;  // RFC 2181 section 8
  section.push_back({owner.view() == question.name ? question.name : reply.keep(owner.view()), raw.type, ttl, *data,
                     Class{raw.klass}});
  return true;
}

Type covered_type(const Record& record) {
  return record.type == Type::rrsig && record.data.size() >= 2 ? Type{load16(record.data.data())} : record.type;
}

/// Moves the chain that starts at the question to the front, drops the rest, and returns the name at its end.
NameView keep_chain(const Question& question, Reply& reply) {
  auto kept = reply.answer.begin();
  const auto keep_if = [&](const auto& wanted) { kept = std::stable_partition(kept, reply.answer.end(), wanted); };

  NameView name = question.name;
  for (int length = 0; length < max_chain_length; ++length) {
    keep_if(
        [&](const Record& r) { return covered_type(r) == Type::dname && r.owner != name && name.is_within(r.owner); });
    const auto is_alias = [&](const Record& r) { return r.type == Type::cname && r.owner == name; };
    const auto alias = std::find_if(kept, reply.answer.end(), is_alias);
    if (alias == reply.answer.end() || question.type == Type::cname || question.type == Type::any) break;
    const NameView target = reply.keep_folded(NameView(alias->data));
    keep_if([&](const Record& r) { return covered_type(r) == Type::cname && r.owner == name; });
    name = target;
  }
  keep_if([&](const Record& r) {
    return r.owner == name &&
           (r.type == question.type || covered_type(r) == question.type || question.type == Type::any);
  });
  reply.answer.erase(kept, reply.answer.end());
  return name;
}

}  // namespace

bool read_response(std::string_view message, const Question& question, Reply& reply) {
  Reader reader(message, std::min<size_t>(2, message.size()));
  const uint16_t flags = reader.u16();
  const uint16_t questions = reader.u16();
  const std::array counts{reader.u16(), reader.u16(), reader.u16()};
  NameBuffer name;
  reader.name(name);
  const Type type{reader.u16()};
  const Class klass{reader.u16()};
  if (!reader.ok() || questions != 1 || (flags & (flag::response | flag::opcode | flag::truncated)) != flag::response)
    return false;
  name.fold_case();
  if (Question{name.view(), type, klass} != question) return false;

  reply.rcode = Rcode{static_cast<uint16_t>(flags & flag::rcode)};
  reply.authentic_data = (flags & flag::authentic_data) != 0;
  for (size_t section = 0; section < counts.size(); ++section) {
    for (size_t i = 0; i < counts[section]; ++i) {
      if (!read_record(message, reader, question, reply, *reply.sections()[section])) return false;
    }
  }
  return true;
}

void keep_relevant_records(const Question& question, Reply& reply) {
  for (auto* section : reply.sections()) {
    std::erase_if(*section, [&](const Record& record) { return record.klass != question.klass; });
  }
  const NameView last = keep_chain(question, reply);
  const bool found = !reply.answer.empty() && reply.answer.back().owner == last;

  std::erase_if(reply.authority, [&](const Record& record) {
    const Type type = covered_type(record);
    if (type == Type::nsec || type == Type::nsec3) return false;
    return found || !last.is_within(record.owner) || (type != Type::soa && type != Type::ns && type != Type::ds);
  });

  std::vector<std::string_view> targets;
  for (const Record& record : reply.additional.empty() ? reply.additional : reply.answer) {
    if (record.type != Type::srv && record.type != Type::mx && record.type != Type::ns) continue;
    targets.push_back(reply.keep_folded(NameView(record.data.substr(layout_of(record.type).bytes_before))).wire());
  }
  std::sort(targets.begin(), targets.end());
  std::erase_if(reply.additional, [&](const Record& record) {
    const Type type = covered_type(record);
    return (type != Type::a && type != Type::aaaa) ||
           !std::binary_search(targets.begin(), targets.end(), record.owner.wire());
  });
}

bool is_denial(const Reply& reply) {
  const auto is_soa = [](const Record& record) { return record.type == Type::soa; };
  if (reply.rcode != Rcode::no_error) return reply.rcode == Rcode::name_error;
  return reply.answer.empty() || std::any_of(reply.authority.begin(), reply.authority.end(), is_soa);
}

}  // namespace rollcall::dns
