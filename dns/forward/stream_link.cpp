#include <algorithm>
#include <utility>
#include <vector>

#include "base/random.hpp"
#include "dns/forward/connection_pool.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/framing.hpp"
#include "dns/wire/protocol.hpp"

namespace rollcall::dns {
namespace {

/// DNS over TCP (RFC 7766) or TLS (RFC 7858). Many servers, CoreDNS among them, answer a connection's queries one after
/// another, so a slow name would delay every query behind it. The stream limit is therefore 1.
class FramedSession final : public Session {
 public:
  bool has_room() const override { return outstanding_.empty() && !is_ending_; }
  bool is_ending() const override { return is_ending_; }

  StreamId start(std::string_view query) override {
    uint16_t id = 0;
    do {
      id = ids_.next();
    } while (std::ranges::count(outstanding_, id) > 0);
    outstanding_.push_back(id);
    append_frame(output_, query);
    store16(&output_[output_.size() - query.size()], id);
    return id;
  }

  /// DNS cannot withdraw a query, and the next one would have to wait behind it.
  void cancel(StreamId /*stream*/) override { is_ending_ = true; }

  void receive(std::string_view bytes) override {
    std::string_view rest = input_.empty() ? bytes : input_.append(bytes);
    while (const auto message = take_frame(rest)) {
      if (message->size() >= header_size && std::erase(outstanding_, load16(message->data())) > 0)
        report({.stream = load16(message->data()), .message = std::string(*message)});
    }
    input_ = std::string(rest);
  }

  std::string take_output() override { return std::exchange(output_, {}); }

 private:
  UnpredictableIds ids_;
  std::vector<uint16_t> outstanding_;
  std::string input_;
  std::string output_;
  bool is_ending_ = false;
};

}  // namespace

std::unique_ptr<Link> make_stream_link(EventLoop& loop, LinkOptions options, std::optional<TlsTarget> tls) {
  PoolProtocol protocol{.make_session = [](std::string_view) { return std::make_unique<FramedSession>(); },
                        .may_pipeline = tls.has_value()};
  return make_connection_pool(loop, std::move(options), std::move(tls), std::move(protocol));
}

}  // namespace rollcall::dns
