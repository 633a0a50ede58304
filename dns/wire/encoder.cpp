#include "dns/wire/encoder.hpp"

#include <algorithm>
#include <cstring>

#include "dns/wire/bytes.hpp"
#include "dns/wire/edns_options.hpp"

namespace rollcall::dns {
namespace {

constexpr uint16_t pointer_mark = 0xc000;
constexpr size_t pointer_reach = 0x4000;
constexpr size_t bare_opt_size = 11;
constexpr size_t extended_error_overhead = 6;

/// Appends records to a message that already has its header and question, compressing names (RFC 1035 section 4.1.4).
class RecordWriter {
 public:
  RecordWriter(const Query& query, std::span<char> out)
      : out_(out), size_(header_size + query.question_bytes().size()), question_name_(query.question().name) {
    if (query.question_bytes().empty()) return;
    // We use the client's own letter case here. Otherwise a name in record data could point to the question, and so
    // change its case.
    size_t offset = header_size;
    NameView name(query.question_bytes().substr(0, question_name_.size()));
    for (; !name.is_root(); name = name.parent()) {
      remember(name, offset);
      offset += 1 + name.first_label().size();
    }
  }

  size_t size() const { return size_; }
  void rewind(size_t size) { size_ = size; }

  /// Writes as many records as fit, and returns their number. Once a record has not fitted, nothing more can be
  /// written.
  size_t write(std::span<const Record> records) {
    size_t count = 0;
    for (const Record& record : records) {
      if (full_) break;
      const size_t start = size_;
      write(record);
      if (full_) {
        size_ = start;
      } else {
        ++count;
      }
    }
    return count;
  }

 private:
  /// A name that later names can point to. The type is trivial, so that the table needs no initialisation.
  struct Target {
    const char* wire;
    uint16_t size;
    uint16_t offset;
  };

  void write(const Record& record) {
    if (is_question_name(record.owner)) {
      write_pointer(header_size);
    } else {
      write_name(record.owner);
    }
    char* const fields = reserve(10);
    if (fields == nullptr) return;
    const size_t data_start = size_;
    write_data(record);
    store16(fields, static_cast<uint16_t>(record.type));
    store16(fields + 2, static_cast<uint16_t>(record.klass));
    store32(fields + 4, record.ttl);
    store16(fields + 8, static_cast<uint16_t>(size_ - data_start));
  }

  bool is_question_name(NameView name) const {
    return !name.is_root() && (name.wire().data() == question_name_.wire().data() || name == question_name_);
  }

  void write_data(const Record& record) {
    std::string_view data = record.data;
    if (const DataLayout layout = layout_of(record.type); layout.compressible) {
      write_bytes(data.substr(0, layout.bytes_before));
      data.remove_prefix(layout.bytes_before);
      for (int i = 0; i < layout.names; ++i) {
        const NameView name = NameView::at_start_of(data);
        write_name(name);
        data.remove_prefix(name.size());
      }
    }
    write_bytes(data);
  }

  void write_name(NameView name) {
    for (; !name.is_root(); name = name.parent()) {
      for (const Target& target : std::span(targets_.data(), target_count_)) {
        if (std::string_view(target.wire, target.size) == name.wire()) return write_pointer(target.offset);
      }
      remember(name, size_);
      write_bytes(name.wire().substr(0, 1 + name.first_label().size()));
    }
    write_bytes(name.wire());
  }

  void remember(NameView name, size_t offset) {
    if (target_count_ == targets_.size() || offset >= pointer_reach) return;
    targets_[target_count_++] = {name.wire().data(), static_cast<uint16_t>(name.size()), static_cast<uint16_t>(offset)};
  }

  void write_pointer(size_t offset) {
    if (char* const at = reserve(2)) store16(at, static_cast<uint16_t>(pointer_mark | offset));
  }

  void write_bytes(std::string_view bytes) {
    if (char* const at = reserve(bytes.size())) std::copy(bytes.begin(), bytes.end(), at);
  }

  char* reserve(size_t count) {
    full_ = full_ || count > out_.size() - size_;
    if (full_) return nullptr;
    size_ += count;
    return out_.data() + size_ - count;
  }

  std::span<char> out_;
  size_t size_;
  bool full_ = false;
  NameView question_name_;
  // The suffixes that are worth sharing come early. Limiting the table keeps the search short in a reply with thousands
  // of names.
  std::array<Target, 48> targets_;
  size_t target_count_ = 0;
};

uint16_t reply_flags(const Query& query, const ReplyStatus& reply, bool truncated) {
  unsigned flags = flag::response | (static_cast<unsigned>(reply.rcode) & flag::rcode);
  flags |= query.flags() & (flag::opcode | flag::recursion_desired | flag::checking_disabled);
  if (reply.authoritative) flags |= flag::authoritative;
  if (reply.recursion_available) flags |= flag::recursion_available;
  flags = reply.flag_edits.applied_to(static_cast<uint16_t>(flags));
  if (truncated) flags |= flag::truncated;
  // AD is set only if the query had AD or DO (RFC 6840 section 5.8).
  if (reply.authentic_data && (query.has(flag::authentic_data) || query.dnssec_ok())) flags |= flag::authentic_data;
  return static_cast<uint16_t>(flags);
}

/// Writes the OPT record, and returns its size. Options are not essential, so they are included only if they fit.
size_t write_opt(const Query& query, const ReplyStatus& reply, const std::optional<ExtendedError>& error,
                 std::span<char> out) {
  const bool with_error = error && bare_opt_size + extended_error_overhead + error->text.size() <= out.size();
  size_t data_size = with_error ? extended_error_overhead + error->text.size() : 0;
  if (bare_opt_size + data_size + reply.options.size() <= out.size()) {
    data_size += reply.options.copy(out.data() + bare_opt_size + data_size, reply.options.size());
  }
  out[0] = 0;
  store16(&out[1], static_cast<uint16_t>(Type::opt));
  store16(&out[3], reply.udp_size);
  const uint32_t upper_rcode_bits = static_cast<uint32_t>(reply.rcode) >> 4;
  store32(&out[5], upper_rcode_bits << 24 | (query.dnssec_ok() ? dnssec_ok_bit : 0));
  store16(&out[9], static_cast<uint16_t>(data_size));
  if (with_error) {
    store16(&out[11], option_code::extended_error);
    store16(&out[13], static_cast<uint16_t>(2 + error->text.size()));
    store16(&out[15], error->code);
    std::copy(error->text.begin(), error->text.end(), out.begin() + bare_opt_size + extended_error_overhead);
  }
  return bare_opt_size + data_size;
}

Encoded encode(const Query& query, const Reply& reply, Transport transport, bool marks_cut, std::span<char> out) {
  const size_t opt_size = bare_opt_size + (marks_cut ? extended_error_overhead + reply_was_cut.text.size() : 0);
  const std::string_view question = query.question_bytes();
  std::copy(question.begin(), question.end(), &out[header_size]);

  RecordWriter writer(query, out.first(out.size() - (query.edns() ? opt_size : 0)));
  const size_t answers = writer.write(reply.answer);
  const size_t authorities = writer.write(reply.authority);
  const bool incomplete = answers < reply.answer.size() || authorities < reply.authority.size();

  // The additional section is sent whole or not at all, because a client that finds some of a target's addresses there
  // does not ask for the rest.
  const size_t before_additional = writer.size();
  size_t additionals = writer.write(reply.additional);
  if (additionals < reply.additional.size()) {
    writer.rewind(before_additional);
    additionals = 0;
  }

  size_t size = writer.size();
  if (query.edns()) {
    size += write_opt(query, reply, marks_cut ? reply_was_cut : reply.extended_error, out.subspan(size));
    ++additionals;
  }

  store16(out.data(), query.id());
  store16(&out[2], reply_flags(query, reply, (incomplete || reply.truncated) && transport == Transport::udp));
  store16(&out[4], question.empty() ? 0 : 1);
  store16(&out[6], static_cast<uint16_t>(answers));
  store16(&out[8], static_cast<uint16_t>(authorities));
  store16(&out[10], static_cast<uint16_t>(additionals));
  return {size, incomplete};
}

}  // namespace

size_t reply_size_limit(const Query& query, Transport transport, uint16_t udp_limit) {
  if (transport == Transport::tcp) return max_message_size;
  if (!query.edns()) return classic_udp_size;
  return std::clamp(std::min(query.edns()->udp_size, udp_limit), classic_udp_size, max_datagram_size);
}

Encoded encode_reply(const Query& query, const Reply& reply, Transport transport, std::span<char> out) {
  const Encoded encoded = encode(query, reply, transport, /*marks_cut=*/false, out);
  const bool is_cut = transport == Transport::tcp && (encoded.incomplete || reply.truncated);
  return is_cut && query.edns() ? encode(query, reply, transport, /*marks_cut=*/true, out) : encoded;
}

size_t least_reply_size(const Query& query) {
  return header_size + query.question_bytes().size() + (query.edns() ? bare_opt_size : 0);
}

Encoded encode_truncation(const Query& query, const ReplyStatus& reply, std::span<char> out) {
  ReplyStatus status = reply;
  status.rcode = Rcode::no_error;
  std::fill_n(out.begin(), header_size, '\0');
  store16(out.data(), query.id());
  store16(&out[2], reply_flags(query, status, /*truncated=*/true));
  store16(&out[4], query.question_bytes().empty() ? 0 : 1);
  store16(&out[10], query.edns() ? 1 : 0);
  size_t size = header_size + query.question_bytes().copy(out.data() + header_size, out.size() - header_size);
  if (query.edns()) size += write_opt(query, status, std::nullopt, out.subspan(size));
  return {size, true};
}

}  // namespace rollcall::dns
