#pragma once

#include <atomic>

#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `loop`: the server sends itself a query for a random name. If that query arrives twice, forwarding forms a loop.
class LoopDetector final : public Hook {
 public:
  /// Shared by the hook and the task that sends the probes.
  struct Probes {
    static constexpr size_t count = 6;

    explicit Probes(NameView zone);
    /// Returns the index of the probe that `question` belongs to, if any.
    std::optional<size_t> index_of(const Question& question) const;

    std::array<Name, count> names;
    std::array<std::atomic<int>, count> arrivals{};
    std::atomic<bool> answered{false};
  };
  using OnLoop = std::function<void(const Question&, const SocketAddress& from)>;

  /// `by_zone` has an entry for each of `zones`.
  LoopDetector(const ZoneList& zones, std::vector<std::shared_ptr<Probes>> by_zone, OnLoop on_loop)
      : zones_(zones), by_zone_(std::move(by_zone)), on_loop_(std::move(on_loop)) {}
  void on_query(Exchange& exchange) const override;
  void on_reply(const Exchange& exchange, std::string_view sent) const override;

 private:
  /// Returns null unless the question could be a probe.
  Probes* probes_for(const Question& question) const;

  ZoneList zones_;
  std::vector<std::shared_ptr<Probes>> by_zone_;
  OnLoop on_loop_;
};

/// Sends the probes to `server`, 5 s apart, until an upstream has answered one.
[[nodiscard]] Handle send_loop_probes(const std::shared_ptr<LoopDetector::Probes>& probes, SocketAddress server,
                                      Scheduler& scheduler);

}  // namespace rollcall::dns
