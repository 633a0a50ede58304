#include "dns/wire/response.hpp"

#include <algorithm>

#include "dns/wire/reader.hpp"

namespace rollcall::dns {
namespace {

constexpr int max_chain_length = 16;

using Kind = ResponseSummary::Kind;

/// A record of a message, with its names expanded.
struct ExpandedRecord {
  NameBuffer owner;
  RawRecord raw;
  std::array<NameBuffer, 2> names;
  /// Together these are its data.
  std::array<std::string_view, 4> pieces;

  bool read(std::string_view message, Reader& reader) {
    reader.name(owner);
    raw = reader.record();
    if (!reader.ok()) return false;
    if (raw.type == Type::opt) return raw.ttl >> 24 == 0;  // An extended rcode is about our query, not the client's.
    if (raw.klass == static_cast<uint16_t>(Class::in) &&
        ((raw.type == Type::a && raw.data.size() != 4) || (raw.type == Type::aaaa && raw.data.size() != 16)))
      return false;
    pieces = {raw.data};
    const DataLayout layout = layout_of(raw.type);
    if (layout.names == 0) return true;

    Reader data(message.substr(0, reader.position()), reader.position() - raw.data.size());
    pieces[0] = data.bytes(layout.bytes_before);
    for (size_t i = 0; i < layout.names; ++i) pieces[1 + i] = data.name(names[i]).wire();
    pieces[3] = data.bytes(raw.type == Type::soa ? soa_numbers_size : 0);
    return data.ok() && data.at_end();
  }

  Record keep_in(Reply& reply, NameView question_name) {
    owner.fold_case();
    const uint32_t ttl = raw.ttl > INT32_MAX ? 0 : raw.ttl;  // RFC 2181 section 8
    return {owner.view() == question_name ? question_name : reply.keep(owner.view()), raw.type, ttl,
            reply.keep({pieces[0], pieces[1], pieces[2], pieces[3]}), Class{raw.klass}};
  }
};

bool repeats_question(Reader& reader, const Question& question) {
  NameBuffer name;
  reader.name(name);
  const Type type{reader.u16()};
  const Class klass{reader.u16()};
  if (!reader.ok()) return false;
  name.fold_case();
  return Question{name.view(), type, klass} == question;
}

/// Puts the records in `reply`, unless that is null.
ResponseSummary walk_response(std::string_view message, const Question& question, Reply* reply) {
  Reader reader(message, std::min<size_t>(2, message.size()));
  const uint16_t flags = reader.u16();
  const uint16_t questions = reader.u16();
  const std::array counts{reader.u16(), reader.u16(), reader.u16()};
  if (!reader.ok() || (flags & (flag::response | flag::opcode)) != flag::response) return {};
  const Rcode rcode{static_cast<uint16_t>(flags & flag::rcode)};
  const ResponseSummary sound{(flags & flag::truncated) != 0 ? Kind::truncated : Kind::whole, rcode};

  if (questions == 0 || reader.at_end()) {
    // Some servers leave the question out of an error. What says something about a name must say which.
    const bool is_error = rcode != Rcode::no_error && rcode != Rcode::name_error;
    return is_error || sound.kind == Kind::truncated ? sound : ResponseSummary();
  }
  if (questions != 1 || !repeats_question(reader, question)) return {};

  constexpr size_t additional_section = 2;
  ExpandedRecord record;
  for (size_t section = 0; section < counts.size(); ++section) {
    // Some servers copy the query's count of additional records, but not its OPT record.
    for (size_t i = 0; i < counts[section] && !(section == additional_section && reader.at_end()); ++i) {
      if (!record.read(message, reader))
        return sound.kind == Kind::truncated ? sound : ResponseSummary{Kind::malformed};
      if (reply != nullptr && record.raw.type != Type::opt)
        reply->sections()[section]->push_back(record.keep_in(*reply, question.name));
    }
  }
  return sound;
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
  const auto chain_end = kept;
  keep_if([&](const Record& r) {
    return r.owner == name &&
           (r.type == question.type || covered_type(r) == question.type || question.type == Type::any);
  });
  const auto could_answer = [&](const Record& r) { return r.type == question.type || r.type == Type::cname; };
  const bool is_rewritten = kept == chain_end && std::any_of(kept, reply.answer.end(), could_answer);
  if (!is_rewritten) reply.answer.erase(kept, reply.answer.end());
  return name;
}

}  // namespace

ResponseSummary summarize_response(std::string_view message, const Question& question) {
  return walk_response(message, question, nullptr);
}

bool read_response(std::string_view message, const Question& question, Reply& reply) {
  const auto [kind, rcode] = walk_response(message, question, &reply);
  if (kind != Kind::whole && kind != Kind::truncated) return false;
  reply.rcode = rcode;
  reply.truncated = kind == Kind::truncated;
  reply.authentic_data = (load16(&message[2]) & flag::authentic_data) != 0;
  return true;
}

bool has_answer(const Reply& reply, Type asked) {
  return std::any_of(reply.answer.begin(), reply.answer.end(),
                     [&](const Record& record) { return record.type == asked || asked == Type::any; });
}

void keep_relevant_records(const Question& question, Reply& reply) {
  for (auto* section : reply.sections()) {
    std::erase_if(*section, [&](const Record& record) { return record.klass != question.klass; });
  }
  const NameView last = keep_chain(question, reply);
  const bool found = has_answer(reply, question.type);

  std::erase_if(reply.authority, [&](const Record& record) {
    const Type type = covered_type(record);
    if (type == Type::nsec || type == Type::nsec3) return false;
    // A server that rewrites names denies them with the SOA of another zone.
    if (type == Type::soa) return found;
    return found || !last.is_within(record.owner) || (type != Type::ns && type != Type::ds);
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
