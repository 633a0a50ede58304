#include "dns/handlers/loop_detector.hpp"

#include <algorithm>

#include "base/sockets.hpp"

namespace rollcall::dns {

LoopDetector::Probes::Probes(NameView zone) {
  for (Name& name : names) {
    NameBuffer buffer;
    for (int label = 0; label < 2; ++label) buffer.add_label(std::to_string(unpredictable_number()));
    name = buffer.end_with(zone) ? Name(buffer.view()) : Name(zone);
  }
}

Outcome LoopDetector::serve(const Question& question, Exchange& exchange) const {
  if (question.type != Type::hinfo) return pass_on(question, exchange);
  const auto& names = probes_->names;
  const auto index = static_cast<size_t>(std::find(names.begin(), names.end(), Name(question.name)) - names.begin());
  if (index == names.size()) return pass_on(question, exchange);

  // Each probe is sent once, so only forwarding can bring it here again. Once an upstream has answered, it is history,
  // and whoever repeats it must not be able to stop the server.
  if (!probes_->answered && exchange.lookups.is_first_pass() && ++probes_->sightings[index] == 2)
    on_loop_(question, exchange.arrival.client);
  const Outcome outcome = pass_on(question, exchange);
  if (outcome == Outcome::answered && (exchange.reply.failure.empty() || index + 1 == names.size()))
    probes_->answered = true;
  return outcome;
}

Handle send_loop_probes(const std::shared_ptr<LoopDetector::Probes>& probes, SocketAddress server,
                        Scheduler& scheduler) {
  if (server.address.is_unspecified()) server.address = Address::parse("127.0.0.1").value();
  auto timers = std::make_shared<std::vector<Handle>>();
  for (size_t i = 0; i < probes->names.size(); ++i) {
    timers->push_back(scheduler.after(5s * i, [probes, i, target = to_native(server)] {
      if (probes->answered) return;
      const std::string query = make_query(1, flag::recursion_desired, {probes->names[i], Type::hinfo}, std::nullopt);
      const Descriptor socket(::socket(target.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
      ::sendto(socket.get(), query.data(), query.size(), MSG_DONTWAIT, &target.any, target.size());
    }));
  }
  return timers;
}

}  // namespace rollcall::dns
