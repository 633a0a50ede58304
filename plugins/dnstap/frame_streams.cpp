#include "plugins/dnstap/frame_streams.hpp"

#include <stdexcept>
#include <utility>

#include "base/net/resolver.hpp"
#include "dns/wire/bytes.hpp"

namespace rollcall::dns {
namespace {

std::string four_bytes(size_t number) {
  std::string bytes(4, '\0');
  store32(bytes.data(), static_cast<uint32_t>(number));
  return bytes;
}

}  // namespace

std::string control_frame(FrameControl type) {
  constexpr std::string_view content_type = "protobuf:dnstap.Dnstap";
  constexpr size_t content_type_field = 1;
  std::string body = four_bytes(static_cast<size_t>(type));
  if (type != FrameControl::stop)
    body.append(four_bytes(content_type_field)).append(four_bytes(content_type.size())).append(content_type);
  return four_bytes(0) + four_bytes(body.size()) + body;
}

bool is_accept_frame(std::string_view head) {
  return head.size() >= control_frame_head_size && head.starts_with(four_bytes(0)) &&
         head.substr(8, 4) == four_bytes(static_cast<size_t>(FrameControl::accept));
}

SocketAddress TapEndpoint::resolve() const {
  if (const auto literal = Address::parse(address)) return {*literal, port};
  const ResolvedHost resolved = resolve_host_blocking(address);
  if (resolved.addresses.empty()) throw std::runtime_error("cannot find an address: " + resolved.failure);
  return {resolved.addresses.front(), port};
}

void FrameQueue::add(std::string_view payload) {
  const std::lock_guard lock(mutex_);
  if (bytes_.size() + payload.size() > capacity_) return count_dropped(1);
  bytes_.append(four_bytes(payload.size())).append(payload);
  ++frames_;
}

uint64_t FrameQueue::take(std::string& batch) {
  batch.clear();
  const std::lock_guard lock(mutex_);
  batch.swap(bytes_);
  return std::exchange(frames_, 0);
}

}  // namespace rollcall::dns
