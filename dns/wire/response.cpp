#include "dns/wire/response.hpp"

#include <algorithm>

#include "dns/wire/edns_options.hpp"
#include "dns/wire/reader.hpp"
#include "dns/wire/repeats.hpp"

namespace rollcall::dns {
namespace {

constexpr int max_chain_length = 16;

using Kind = ResponseSummary::Kind;

/// A record of a message, with its names expanded.
struct ExpandedRecord {
  /// Nearly every owner is a pointer to the question, and then `owner` is not filled in.
  bool is_owned_by_question = false;
  NameBuffer owner;
  RawRecord raw;
  std::array<NameBuffer, 2> names;
  /// The record's data is the concatenation of these pieces.
  std::array<std::string_view, 4> pieces;

  bool read(std::string_view message, Reader& reader) {
    constexpr std::string_view pointer_to_question = "\xc0\x0c";
    is_owned_by_question = reader.ok() && message.substr(reader.position()).starts_with(pointer_to_question);
    if (is_owned_by_question) {
      reader.u16();
    } else {
      reader.name(owner);
    }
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
    pieces[0] = data.bytes(layout.name_offset(raw.data));
    for (size_t i = 0; i < layout.names; ++i) pieces[1 + i] = data.name(names[i]).wire();
    const size_t rest = reader.position() - data.position();
    pieces[3] = data.bytes(layout.has_trailer ? rest : raw.type == Type::soa ? soa_numbers_size : 0);
    return data.ok() && data.at_end();
  }

  Record keep_in(Reply& reply, NameView question_name) {
    if (!is_owned_by_question) owner.fold_case();
    const bool has_question_name = is_owned_by_question || owner.view() == question_name;
    const uint32_t ttl = raw.ttl > INT32_MAX ? 0 : raw.ttl;  // RFC 2181 section 8
    return {has_question_name ? question_name : reply.keep(owner.view()), raw.type, ttl,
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

void read_opt(const RawRecord& opt, ResponseSummary& summary, Reply* reply) {
  summary.edns = {opt.klass, (opt.ttl & dnssec_ok_bit) != 0, opt.data};
  const std::string_view value = EdnsOptions::find_in(opt.data, option_code::extended_error).value_or("");
  if (value.size() < sizeof(uint16_t)) return;
  const ExtendedError error{load16(value.data()), value.substr(sizeof(uint16_t))};
  if (error == reply_was_cut) summary.kind = Kind::truncated;
  if (reply != nullptr) reply->extended_error = {error.code, reply->keep({error.text})};
}

/// Returns false if a record is malformed.
bool walk_records(std::string_view message, Reader& reader, const Question& question, ResponseSummary& summary,
                  Reply* reply) {
  constexpr size_t counts_offset = 6;
  constexpr size_t additional_section = 2;
  ExpandedRecord record;
  for (size_t section = 0; section <= additional_section; ++section) {
    const size_t count = load16(&message[counts_offset + 2 * section]);
    // Some servers copy the query's count of additional records, but not its OPT record.
    for (size_t i = 0; i < count && !(section == additional_section && reader.at_end()); ++i) {
      if (!record.read(message, reader)) return false;
      if (record.raw.type == Type::opt) {
        read_opt(record.raw, summary, reply);
      } else if (reply != nullptr) {
        reply->sections()[section]->push_back(record.keep_in(*reply, question.name));
      }
    }
  }
  return true;
}

/// Puts the records in `reply`, unless that is null.
ResponseSummary walk_response(std::string_view message, const Question& question, Reply* reply) {
  if (message.size() < header_size) return {};
  const uint16_t flags = load16(&message[2]);
  const uint16_t questions = load16(&message[4]);
  if ((flags & (flag::response | flag::opcode)) != flag::response) return {};
  const bool has_tc = (flags & flag::truncated) != 0;
  ResponseSummary summary{has_tc ? Kind::truncated : Kind::whole, Rcode{static_cast<uint16_t>(flags & flag::rcode)}};

  Reader reader(message, header_size);
  if (questions == 0 || reader.at_end()) {
    // Some servers omit the question from an error reply. A reply that says anything about a name must repeat the
    // question.
    if (!is_error(summary.rcode) && !has_tc) return {};
    walk_records(message, reader, question, summary, nullptr);
    return summary;
  }
  if (questions != 1 || !repeats_question(reader, question)) return {};
  return walk_records(message, reader, question, summary, reply) || has_tc ? summary : ResponseSummary{Kind::malformed};
}

/// Copies the header's fields into `reply`. Returns false if the message is unusable.
bool take_header(std::string_view message, const ResponseSummary& summary, Reply& reply) {
  if (summary.kind != Kind::whole && summary.kind != Kind::truncated) return false;
  reply.rcode = summary.rcode;
  reply.truncated = summary.kind == Kind::truncated;
  reply.authentic_data = (load16(&message[2]) & flag::authentic_data) != 0;
  return true;
}

Type covered_type(const Record& record) {
  return record.type == Type::rrsig && record.data.size() >= 2 ? Type{load16(record.data.data())} : record.type;
}

/// Moves the CNAME chain that starts at the question to the front of the answer, drops unrelated records, and returns
/// the chain's last name.
NameView keep_chain(const Question& question, Reply& reply) {
  auto kept = reply.answer.begin();
  const auto keep_if = [&](const auto& wanted) {
    // Partitioning allocates, and nearly always the records are in order already.
    kept = std::find_if_not(kept, reply.answer.end(), wanted);
    if (std::any_of(kept, reply.answer.end(), wanted)) kept = std::stable_partition(kept, reply.answer.end(), wanted);
  };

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
  return take_header(message, walk_response(message, question, &reply), reply);
}

bool read_response_verbatim(std::string_view message, const Question& question, Reply& reply) {
  const ResponseSummary summary = walk_response(message, question, &reply);
  if (!take_header(message, summary, reply)) return false;
  constexpr uint16_t copied = flag::recursion_desired | flag::recursion_available;
  const uint16_t flags = load16(&message[2]);
  reply.authoritative = (flags & flag::authoritative) != 0;
  reply.flag_edits = {static_cast<uint16_t>(flags & copied), copied};
  if (!summary.edns) return true;
  reply.udp_limit = std::clamp(summary.edns->udp_size, classic_udp_size, max_datagram_size);
  reply.options = summary.edns->options;
  reply.extended_error.reset();
  return true;
}

uint32_t least_ttl(const Reply& reply) {
  uint32_t ttl = UINT32_MAX;
  for (const auto* section : {&reply.answer, &reply.authority, &reply.additional}) {
    for (const Record& record : *section) {
      ttl = std::min(ttl, record.ttl);
      if (section == &reply.authority && record.type == Type::soa)
        ttl = std::min(ttl, load32(&record.data[record.data.size() - 4]));
    }
  }
  return ttl;
}

std::optional<uint32_t> lifetime_of(const Reply& reply, Type asked) {
  const bool has_soa = std::ranges::count(reply.authority, Type::soa, &Record::type) > 0;
  const bool is_found = reply.rcode == Rcode::no_error && has_answer(reply, asked);
  return !is_error(reply.rcode) && (has_soa || is_found) ? std::optional(least_ttl(reply)) : std::nullopt;
}

bool may_be_cut(std::string_view message, const Reply& reply) {
  if (reply.truncated) return true;
  // Not every server marks a truncated reply. The only sign is then that one more record might not have fitted. Glue
  // comes last, so its presence proves that the answer is complete.
  constexpr size_t fixed_fields_size = 10;
  size_t data_size = 6 + max_name_size;  // The longest SRV record's.
  for (const Record& record : reply.answer) data_size = std::max(data_size, record.data.size());
  return reply.additional.empty() && message.size() + max_name_size + fixed_fields_size + data_size > max_message_size;
}

bool has_answer(const Reply& reply, Type asked) {
  return std::any_of(reply.answer.begin(), reply.answer.end(),
                     [&](const Record& record) { return record.type == asked || asked == Type::any; });
}

void keep_relevant_records(const Question& question, Reply& reply) {
  for (auto* section : reply.sections()) {
    std::erase_if(*section, [&](const Record& record) { return record.klass != question.klass; });
    drop_repeats(*section);
  }
  const NameView last = keep_chain(question, reply);
  const bool found = has_answer(reply, question.type);

  std::erase_if(reply.authority, [&](const Record& record) {
    const Type type = covered_type(record);
    if (type == Type::nsec || type == Type::nsec3) return false;
    // A server that rewrites names may send the SOA of another zone in a negative answer.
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

bool has_signatures(const Reply& reply) {
  const auto is_signature = [](const Record& record) { return record.type == Type::rrsig; };
  return std::ranges::any_of(reply.answer, is_signature) || std::ranges::any_of(reply.authority, is_signature);
}

bool has_expired_signature(const Reply& reply, WallTime now) {
  constexpr size_t expiry_offset = 8;
  const auto has_expired = [&](const Record& record) {
    if (record.type != Type::rrsig || record.data.size() < expiry_offset + 4) return false;
    // Times are serial numbers (RFC 4034 section 3.1.5).
    const auto seconds = static_cast<uint32_t>(whole_seconds(now.time_since_epoch()));
    return static_cast<int32_t>(load32(&record.data[expiry_offset]) - seconds) < 0;
  };
  return std::ranges::any_of(reply.answer, has_expired) || std::ranges::any_of(reply.authority, has_expired);
}

bool is_denial(const Reply& reply) {
  const auto is_soa = [](const Record& record) { return record.type == Type::soa; };
  if (reply.rcode != Rcode::no_error) return reply.rcode == Rcode::name_error;
  return reply.answer.empty() || std::any_of(reply.authority.begin(), reply.authority.end(), is_soa);
}

}  // namespace rollcall::dns
