#include "dns/wire/tsig.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "dns/wire/reader.hpp"

namespace rollcall::dns {
namespace {

/// RFC 8945 section 10 recommends this.
constexpr uint16_t our_fudge = 300;
constexpr size_t tsig_time_size = 6;

const EVP_MD* digest_of(NameView algorithm) {
  if (algorithm.is_root() || !algorithm.parent().is_root()) return nullptr;
  const std::string_view name = algorithm.first_label();
  if (name == "hmac-sha1") return EVP_sha1();
  if (name == "hmac-sha224") return EVP_sha224();
  if (name == "hmac-sha256") return EVP_sha256();
  if (name == "hmac-sha384") return EVP_sha384();
  return name == "hmac-sha512" ? EVP_sha512() : nullptr;
}

std::string compute_mac(NameView algorithm, std::string_view secret, std::string_view data) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> mac{};
  unsigned size = 0;
  if (HMAC(digest_of(algorithm), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(data.data()), data.size(), mac.data(), &size) == nullptr)
    throw std::runtime_error("cannot compute an HMAC");
  return {reinterpret_cast<const char*>(mac.data()), size};
}

std::string big_endian(uint64_t value, size_t size) {
  std::string bytes(size, '\0');
  for (size_t i = size; i > 0; value >>= 8) bytes[--i] = static_cast<char>(value);
  return bytes;
}

std::string length_prefixed(std::string_view bytes) {
  return big_endian(bytes.size(), 2).append(bytes);
}

std::string class_and_ttl_of_tsig() {
  return big_endian(static_cast<uint16_t>(Class::any), 2) + big_endian(0, 4);
}

std::string timers_of(const TsigRecord& record) {
  return big_endian(static_cast<uint64_t>(record.time_signed), tsig_time_size) + big_endian(record.fudge, 2);
}

/// Returns the TSIG variables that the MAC covers (RFC 8945 section 4.3.3).
std::string variables_of(const TsigRecord& record) {
  std::string bytes(record.key_name.view().wire());
  bytes.append(class_and_ttl_of_tsig()).append(record.algorithm.view().wire());
  return bytes + timers_of(record) + big_endian(record.error, 2) + length_prefixed(record.other_data);
}

std::string wire_of(const TsigRecord& record) {
  const std::string data = std::string(record.algorithm.view().wire()) + timers_of(record) +
                           length_prefixed(record.mac) + big_endian(record.original_id, 2) +
                           big_endian(record.error, 2) + length_prefixed(record.other_data);
  return std::string(record.key_name.view().wire()) + big_endian(static_cast<uint16_t>(Type::tsig), 2) +
         class_and_ttl_of_tsig() + length_prefixed(data);
}

void add_to_additional_count(char* message, int change) {
  store16(message + 10, static_cast<uint16_t>(load16(message + 10) + change));
}

}  // namespace

bool is_tsig_algorithm(NameView name) {
  return digest_of(name) != nullptr;
}

std::optional<TsigRecord> TsigRecord::find(std::string_view message) {
  if (message.size() < header_size || load16(&message[10]) == 0) return std::nullopt;
  Reader reader(message);
  const unsigned records = reader.skip_to_records();
  NameBuffer buffer;
  for (unsigned i = 1; i < records && reader.ok(); ++i) {
    reader.name(buffer);
    reader.record();
  }

  const size_t offset = reader.position();
  const NameView owner = reader.name(buffer);
  const RawRecord raw = reader.record();
  if (!reader.ok() || !reader.at_end() || raw.type != Type::tsig || Class{raw.klass} != Class::any || raw.ttl != 0)
    return std::nullopt;

  Reader data(raw.data);
  TsigRecord record{offset, Name(owner), Name(data.plain_name())};
  record.time_signed = int64_t{data.u16()} << 32;
  record.time_signed |= data.u32();
  record.fudge = data.u16();
  record.mac = data.bytes(data.u16());
  record.original_id = data.u16();
  record.error = data.u16();
  record.other_data = data.bytes(data.u16());
  return data.ok() && data.at_end() ? std::optional(std::move(record)) : std::nullopt;
}

TsigSigner::TsigSigner(std::string_view query, const TsigRecord& record, const TsigKey* key, WallTime now)
    : request_(record), prior_mac_(record.mac) {
  request_.mac = request_.other_data = {};
  if (key == nullptr || !is_tsig_algorithm(record.algorithm) ||
      key->algorithm.value_or(record.algorithm) != record.algorithm)
    return;
  secret_ = key->secret;
  verdict_ = verify(query, record, now);
}

/// The checks are in the order that RFC 8945 section 5.2 requires.
TsigSigner::Verdict TsigSigner::verify(std::string_view query, const TsigRecord& record, WallTime now) const {
  std::string signed_part(query.substr(0, record.offset));
  store16(signed_part.data(), record.original_id);
  add_to_additional_count(signed_part.data(), -1);
  const std::string mac = compute_mac(record.algorithm, secret_, signed_part + variables_of(record));

  const size_t size = record.mac.size();
  if (size > mac.size() || size < std::max<size_t>(10, mac.size() / 2)) return Verdict::malformed;
  if (CRYPTO_memcmp(mac.data(), record.mac.data(), size) != 0) return Verdict::bad_signature;
  if (std::abs(whole_seconds(now.time_since_epoch()) - record.time_signed) > record.fudge) return Verdict::bad_time;
  return size < mac.size() ? Verdict::bad_truncation : Verdict::valid;
}

void TsigSigner::reject(Reply& reply) const {
  const char* cause = "the MAC is truncated";
  if (verdict_ == Verdict::malformed) cause = "the MAC has an impossible size";
  if (verdict_ == Verdict::bad_key) cause = "there is no such key for the client's algorithm";
  if (verdict_ == Verdict::bad_signature) cause = "the client has signed with another secret";
  if (verdict_ == Verdict::bad_time) cause = "the client's clock is too far from ours";
  reply.fail(verdict_ == Verdict::malformed ? Rcode::format_error : Rcode::not_authorized, "tsig",
             "key " + request_.key_name.to_text() + ": " + cause);
}

size_t TsigSigner::record_size() const {
  return wire_of(request_).size() + (verdict_ == Verdict::bad_time ? tsig_time_size : 0) +
         (signs() ? static_cast<size_t>(EVP_MD_get_size(digest_of(request_.algorithm))) : 0);
}

std::string TsigSigner::make_record(std::string_view message, WallTime now) {
  const int64_t seconds = whole_seconds(now.time_since_epoch());
  const std::string our_time = big_endian(static_cast<uint64_t>(seconds), tsig_time_size);
  TsigRecord record = request_;
  record.error = static_cast<uint16_t>(verdict_);
  if (verdict_ == Verdict::bad_time) {
    record.other_data = our_time;  // The timers stay the client's, so that it can check the reply (section 5.2.3).
  } else {
    record.time_signed = seconds;
    record.fudge = our_fudge;
  }
  if (signs()) {
    // After the first message of a transfer, the MAC covers only the timers (RFC 8945 section 5.3.1).
    const std::string trailer = std::exchange(is_first_message_, false) ? variables_of(record) : timers_of(record);
    prior_mac_ = compute_mac(
        record.algorithm, secret_,
        (length_prefixed(prior_mac_) + big_endian(record.original_id, 2)).append(message.substr(2)) + trailer);
    record.mac = prior_mac_;
  }
  return wire_of(record);
}

Encoded TsigSigner::encode(const Query& query, const Reply& reply, Transport transport, std::span<char> out,
                           WallTime now) {
  if (verdict_ == Verdict::malformed) return encode_reply(query, reply, transport, out);
  const size_t size = record_size();
  if (size + least_reply_size(query) > out.size()) return encode_truncation(query, reply, out);

  const std::span room = out.first(out.size() - size);
  Encoded encoded = encode_reply(query, reply, transport, room);
  if (encoded.incomplete && transport == Transport::udp)
    encoded = encode_truncation(query, reply, room);  // Section 5.3
  encoded.size += make_record({out.data(), encoded.size}, now).copy(&out[encoded.size], size);
  add_to_additional_count(out.data(), 1);
  return encoded;
}

}  // namespace rollcall::dns
