#pragma once

#include "dns/pipeline/handler.hpp"
#include "plugins/common/log_format.hpp"
#include "plugins/dnstap/frame_streams.hpp"

namespace rollcall::dns {

/// `dnstap`: reports queries and replies to a collector, both those of clients and those exchanged with upstreams.
class Dnstap final : public Hook {
 public:
  struct Options {
    std::string identity;
    std::string version;
    /// This may contain the placeholders of `log`.
    std::string extra = {};
    bool includes_messages = false;
  };

  Dnstap(Options options, std::shared_ptr<FrameQueue> queue, const SocketAddress& listener)
      : options_(std::move(options)), queue_(std::move(queue)), listener_(listener) {}

  void on_query(Exchange& exchange) const override;
  void on_upstream_result(const Exchange& exchange, const Question& question,
                          const UpstreamResult& result) const override;
  void on_reply(const Exchange& exchange, std::string_view sent) const override;

 private:
  struct Event;
  void report(const Exchange& exchange, const Event& event) const;

  Options options_;
  std::shared_ptr<FrameQueue> queue_;
  SocketAddress listener_;
  LogFormat extra_{options_.extra};
};

}  // namespace rollcall::dns
