#include "plugins/loop/loop.hpp"

#include <algorithm>

#include "base/net/sockets.hpp"

namespace rollcall::dns {

LoopDetector::Probes::Probes(NameView zone) {
  for (Name& name : names) {
    NameBuffer buffer;
    for (int label = 0; label < 2; ++label) buffer.add_label(std::to_string(unpredictable_number()));
    name = buffer.end_with(zone) ? Name(buffer.view()) : Name(zone);
  }
}

std::optional<size_t> LoopDetector::Probes::index_of(const Question& question) const {
  const auto* const found = std::find(names.begin(), names.end(), Name(question.name));
  return found == names.end() ? std::nullopt : std::optional(static_cast<size_t>(found - names.begin()));
}

LoopDetector::Probes* LoopDetector::probes_for(const Question& question) const {
  const auto zone = question.type == Type::hinfo ? zones_.find(question.name) : std::nullopt;
  return zone ? by_zone_[*zone].get() : nullptr;
}

void LoopDetector::on_query(Exchange& exchange) const {
  Probes* const probes = probes_for(exchange.query.question());
  const auto index = probes != nullptr ? probes->index_of(exchange.query.question()) : std::nullopt;
  // Each probe is sent once, so a second arrival means that it was forwarded back to us. Once an upstream has answered,
  // we stop checking, so that nobody can shut the server down by replaying a probe.
  if (index && !probes->answered && !exchange.request.is_refresh && ++probes->arrivals[*index] == 2)
    on_loop_(exchange.query.question(), exchange.request.client_for_bookkeeping());
}

void LoopDetector::on_reply(const Exchange& exchange, std::string_view /*sent*/) const {
  Probes* const probes = probes_for(exchange.query.question());
  const auto index = probes != nullptr ? probes->index_of(exchange.query.question()) : std::nullopt;
  if (index && (exchange.reply.failure.empty() || *index + 1 == Probes::count)) probes->answered = true;
}

Handle send_loop_probes(const std::shared_ptr<LoopDetector::Probes>& probes, SocketAddress server,
                        Scheduler& scheduler) {
  if (server.address.is_unspecified()) server.address = Address::parse("127.0.0.1").value();
  auto timers = std::make_shared<std::vector<Handle>>();
  for (size_t i = 0; i < probes->names.size(); ++i) {
    timers->push_back(scheduler.after(5s * i, [probes, i, target = to_native(server)] {
      if (probes->answered) return;
      const std::string query = make_query(1, flag::recursion_desired, {probes->names[i], Type::hinfo}, std::nullopt);
      const FileDescriptor socket(::socket(target.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
      ::sendto(socket.get(), query.data(), query.size(), MSG_DONTWAIT, &target.any, target.size());
    }));
  }
  return timers;
}

}  // namespace rollcall::dns
