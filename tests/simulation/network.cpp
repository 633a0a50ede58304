#include "simulation/network.hpp"

#include <algorithm>
#include <deque>

namespace rollcall::simulation {
namespace {

constexpr Duration retransmission_interval = 200ms;
/// Beyond this, the replica stops reading from a connection, as it does when its socket is full.
constexpr size_t socket_buffer_size = 16 << 10;

}  // namespace

/// A TCP connection: ordered, lossless, and stalled while its path is partitioned.
class Network::Connection final : public dns::UpstreamConnection, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Network& network, Host& host, std::optional<size_t> slot, Callbacks listener)
      : network_(network),
        host_(host),
        slot_(slot),
        replica_(slot ? network.slots_[*slot].replica : nullptr),
        listener_(std::move(listener)),
        log_(host.wire.connections.emplace_back(WireLog::Connection{now()})) {}

  void open() {
    send_to(to_node_, {replica_ == nullptr || replica_->process().is_dead() ? Segment::end : Segment::accept});
  }
  bool involves(const Process& process) const {
    return &process == &host_.process || (replica_ != nullptr && &process == &replica_->process());
  }
  void reset() {
    close_at_replica();
    send_to(to_node_, {Segment::end});
  }
  void close_at_replica() {
    is_closed_at_replica_ = true;
    session_.reset();
    handshake_ = {};
  }

  bool is_writable() const override { return !is_closed_at_node_; }
  void send_bytes(std::string bytes) override { send_to(to_replica_, {Segment::data, std::move(bytes)}); }
  void close() override {
    if (!std::exchange(is_closed_at_node_, true) && !host_.process.is_dead()) send_to(to_replica_, {Segment::end});
  }
  TlsTicket ticket() const override { return nullptr; }
  std::string_view protocol() const override { return ""; }

 private:
  struct Segment {
    enum Kind { accept, data, end } kind;
    std::string bytes = {};
    bool has_status = false;
    Instant sent = {};
  };
  /// Says when the session's output up to some size was made.
  struct OutputMark {
    size_t end;
    Instant time;
    size_t snapshot;
  };
  struct Pipe {
    std::deque<Segment> segments;
    size_t bytes = 0;
    /// When the last segment will have been put on the wire.
    Instant busy_until;
    std::deque<Instant> arrivals;
  };

  Instant now() const { return network_.world_.clock.now(); }

  void send_to(Pipe& pipe, Segment segment) {
    segment.sent = now();
    pipe.bytes += segment.bytes.size();
    if (&pipe == &to_replica_) network_.largest_backlog_ = std::max(network_.largest_backlog_, pipe.bytes);
    pipe.busy_until =
        std::max(pipe.busy_until, now()) + Duration(1s) * segment.bytes.size() / network_.bytes_per_second_;
    pipe.arrivals.push_back(pipe.busy_until + network_.latency_);
    pipe.segments.push_back(std::move(segment));
    if (pipe.segments.size() == 1) deliver_after(pipe, pipe.arrivals.front() - now());
  }

  void deliver_after(Pipe& pipe, Duration delay) {
    network_.world_.later(delay, [self = shared_from_this(), &pipe] { self->try_to_deliver(pipe); });
  }

  void try_to_deliver(Pipe& pipe) {
    const bool is_for_node = &pipe == &to_node_;
    if (is_for_node ? is_closed_at_node_ : is_closed_at_replica_) return;
    if (slot_ && (network_.is_partitioned(host_.index, *slot_) || network_.slots_[*slot_].has_vanished))
      return deliver_after(pipe, retransmission_interval);
    if (!is_for_node && to_node_.bytes > socket_buffer_size && !is_closed_at_node_) return deliver_after(pipe, 5ms);
    if (!is_for_node && replica_ == nullptr) return;

    (is_for_node ? host_.process : replica_->process()).post([self = shared_from_this(), &pipe, is_for_node] {
      const Segment segment = std::move(pipe.segments.front());
      pipe.segments.pop_front();
      pipe.arrivals.pop_front();
      pipe.bytes -= segment.bytes.size();
      if (!pipe.segments.empty()) self->deliver_after(pipe, pipe.arrivals.front() - self->now());
      is_for_node ? self->receive_at_node(segment) : self->receive_at_replica(segment);
      if (is_for_node && !self->output_marks_.empty()) self->replica_->process().post([self] { self->flush(); });
    });
  }

  void receive_at_node(const Segment& segment) {
    if (is_closed_at_node_) return;
    if (segment.kind == Segment::accept) return listener_.on_writable();
    if (segment.kind == Segment::end) {
      is_closed_at_node_ = true;
      return listener_.on_error("connection reset");
    }

    log_.deliveries.push_back({segment.sent, now()});
    if (segment.has_status) note_status();
    std::string_view rest = segment.bytes;
    for (auto frame = dns::take_frame(rest); frame && !is_closed_at_node_; frame = dns::take_frame(rest))
      listener_.on_message(*frame);
  }

  /// The node cache sent this ping after it had read the previous response, so it was subscribed at that time.
  void note_status() {
    const auto previous = std::exchange(last_status_, now());
    if (!previous || !replica_->has_synced() || replica_->snapshots()[1].since >= *previous) return;
    host_.wire.last_subscribed = *previous;
    if (replica_->settings().isolates) host_.wire.last_isolated = *previous;
  }

  void receive_at_replica(const Segment& segment) {
    if (is_closed_at_replica_) return;
    if (segment.kind == Segment::end) return close_at_replica();
    if (!session_) return greet(std::string_view(segment.bytes).substr(dns::frame_prefix_size));
    if (!session_->receive(segment.bytes)) return reset();
    flush();
  }

  void greet(std::string_view message) {
    const SocketAddress node{host_.address, 40000};
    const std::string response =
        replica_->settings().is_plain ? "" : handshake_.answer(message, node.address, replica_->hub());
    if (response.empty()) {
      return replica_->answer(message, node, [self = shared_from_this()](std::string_view refusal) {
        self->send_to(self->to_node_, {Segment::data, dns::framed(refusal)});
      });
    }
    send_to(to_node_, {Segment::data, dns::framed(response)});
    if (handshake_.slot)
      session_ = replica_->subscribers().add(node, std::move(handshake_), replica_->route(), [this] { flush(); });
    // The real server's table of connections keeps one open.
    if (session_) keep_while_open();
  }

  void keep_while_open() {
    network_.world_.later(30s, [self = shared_from_this()] {
      if (self->session_) self->keep_while_open();
    });
  }

  /// As in the real server, output stays in the session while the socket is full.
  void flush() {
    if (!session_) return;
    output_marks_.push_back({session_->output_size(), now(), replica_->snapshots().size() - 1});
    if (to_node_.bytes > socket_buffer_size) return;

    std::string output = session_->take_output();
    std::string_view rest = output;
    bool has_status = false;
    auto mark = output_marks_.begin();
    while (const auto frame = dns::take_frame(rest)) {
      while (mark->end < output.size() - rest.size() && std::next(mark) != output_marks_.end()) ++mark;
      const auto message = dns::dso::Message::parse(*frame);
      if (!message) host_.wire.add_fetch({mark->time, replica_, mark->snapshot, &log_}, *frame);
      has_status |= message && message->is_response && message->kind != dns::dso::Kind::query;
      // A total invalidation also takes the place of those that were being batched.
      if (message && message->kind == dns::dso::Kind::invalidate && message->data.empty())
        log_.total_invalidations.push_back({output_marks_.front().time - dns::Subscribers::batching_delay, now()});
    }
    output_marks_.clear();
    if (!output.empty()) send_to(to_node_, {Segment::data, std::move(output), has_status});
  }

  Network& network_;
  Host& host_;
  std::optional<size_t> slot_;
  Replica* replica_;
  Callbacks listener_;
  WireLog::Connection& log_;
  Pipe to_node_;
  Pipe to_replica_;
  std::vector<OutputMark> output_marks_;
  std::optional<Instant> last_status_;
  bool is_closed_at_node_ = false;
  bool is_closed_at_replica_ = false;
  dns::ReplicaHandshake handshake_;
  std::shared_ptr<dns::Subscribers::Session> session_;
};

/// Ordinary queries are datagrams, which a partition or a paused node cache loses.
class Network::PlainLink final : public dns::Link {
 public:
  PlainLink(Network& network, Host& host) : network_(network), host_(host) {}

  Handle send(Query query) override {
    const auto pending = std::make_shared<Query>(std::move(query));
    const auto slot = network_.pick_slot(host_.index, dns::Transport::udp);
    Replica* const replica = slot ? network_.slots_[*slot].replica : nullptr;
    if (slot && (network_.is_partitioned(host_.index, *slot) || network_.slots_[*slot].has_vanished)) return pending;

    const auto respond = [&network = network_, &host = host_, weak = std::weak_ptr(pending)](std::string reply) {
      network.world_.later(network.latency_, [&host, weak, reply = std::move(reply)] {
        if (!host.process.is_running()) return;
        host.process.post([weak, reply] {
          const auto waiting = weak.lock();
          if (waiting) reply.empty() ? waiting->on_error("connection refused") : waiting->on_reply(reply);
        });
      });
    };
    if (replica == nullptr || replica->process().is_dead()) {
      respond("");
      return pending;
    }
    replica->process().post([&host = host_, replica, respond, message = pending->message] {
      replica->answer(message, {host.address, 40000}, [&host, replica, respond](std::string_view reply) {
        host.wire.add_fetch({replica->process().now(), replica, replica->snapshots().size() - 1, nullptr}, reply);
        respond(std::string(reply));
      });
    });
    return pending;
  }

 private:
  Network& network_;
  Host& host_;
};

Network::Network(World& world, size_t replicas, Duration latency, size_t bytes_per_second)
    : world_(world), slots_(replicas), latency_(latency), bytes_per_second_(bytes_per_second) {}

Network::~Network() {
  for (const auto& each : connections_) {
    if (const auto connection = each.lock()) connection->close_at_replica();
  }
}

void Network::set_partitioned(size_t node, size_t slot, bool is_partitioned) {
  if (is_partitioned) {
    partitions_.emplace(node, slot);
  } else {
    partitions_.erase(partitions_.find({node, slot}));
  }
}

std::shared_ptr<dns::UpstreamConnection> Network::connect(Host& host, dns::UpstreamConnection::Callbacks listener) {
  if (++connections_opened_ % 1024 == 0) std::erase_if(connections_, [](const auto& each) { return each.expired(); });
  auto connection =
      std::make_shared<Connection>(*this, host, pick_slot(host.index, dns::Transport::tcp), std::move(listener));
  connections_.push_back(connection);
  connection->open();
  return connection;
}

std::unique_ptr<dns::Link> Network::make_link(Host& host) {
  return std::make_unique<PlainLink>(*this, host);
}

void Network::reset_connections(const Process& process) {
  for (const auto& each : connections_) {
    if (const auto connection = each.lock(); connection && connection->involves(process)) connection->reset();
  }
}

std::optional<size_t> Network::pick_slot(size_t node, dns::Transport transport) {
  std::vector<size_t>& round = rounds_[{node, transport}];
  std::erase_if(round, [this](size_t slot) { return !slots_[slot].is_in_service; });
  if (round.empty()) {
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot].is_in_service) round.push_back(slot);
    }
  }
  if (round.empty()) return std::nullopt;
  std::swap(round[world_.random.below(round.size())], round.back());
  const size_t slot = round.back();
  round.pop_back();
  return slot;
}

}  // namespace rollcall::simulation
