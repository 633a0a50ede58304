#include "simulation/replica.hpp"

#include "simulation/router.hpp"
#include "zones/answer/cluster_zone.hpp"
#include "zones/catalog/freshness.hpp"

namespace rollcall::simulation {
namespace {

/// Stands in for `forward` and the servers outside the cluster, which take a while.
class ExternalUpstream final : public dns::Handler {
 public:
  explicit ExternalUpstream(World& world) : world_(world) {}

  dns::Outcome serve(const dns::Question& question, dns::Exchange& exchange) const override {
    dns::Request& request = exchange.request;
    if (request.lookups.find(this, question) == nullptr) {
      request.lookups.add(this, question, [this](const dns::PendingLookups::Done& done) {
        world_.later(world_.random.between(1ms, 1500ms), [done] { done(std::make_shared<dns::UpstreamResult>()); });
      });
      return dns::Outcome::waiting;
    }
    request.limit_age(world_.ttl);
    dns::Reply& reply = exchange.reply;
    if (question.type == dns::Type::a) {
      reply.answer.push_back(reply.address_record(question.name, world_.ttl, external_address()));
    } else {
      reply.rcode = dns::Rcode::name_error;
    }
    reply.source = "forward";
    return dns::Outcome::answered;
  }

 private:
  World& world_;
};

zones::RecordOptions record_options(bool isolates) {
  zones::RecordOptions options;
  if (isolates) options.isolation.label = tenant_label;
  return options;
}

std::shared_ptr<const dns::Route> make_route(std::shared_ptr<const zones::Catalog> catalog, World& world) {
  const dns::Name zone = dns::Name::parse("cluster.local").value();
  const dns::Name reverse = dns::Name::parse("in-addr.arpa").value();
  const zones::AnswerOptions options{.zones = dns::ZoneList({zone, reverse}),
                                     .primary_zone = zone,
                                     .fallthrough = dns::ZoneList({reverse}),
                                     .ttl = world.ttl,
                                     .member_ttl = world.ttl,
                                     .member_negative_ttl = world.ttl};
  std::vector<std::unique_ptr<dns::Handler>> handlers;
  handlers.push_back(std::make_unique<zones::ClusterZone>(std::move(catalog), options));
  handlers.push_back(std::make_unique<ExternalUpstream>(world));
  return std::make_shared<dns::Route>(dns::Route{router_of(std::move(handlers))});
}

}  // namespace

Replica::Replica(Settings settings, World& world)
    : settings_(std::move(settings)),
      world_(world),
      publisher_(std::make_shared<zones::Publisher>(record_options(settings_.isolates))),
      feed_({.watch_all_pods = true, .members = watch::PodRecords::off}, *this, publishers_, process_,
            Log::discarding(), [this] { hub_.publish(publisher_->take_invalidation()); }),
      route_(make_route({publisher_, &publisher_->catalog()}, world)),
      responder_({0, process_, Random(world.random.next())}, world.log_of(settings_.name)),
      subscribers_(hub_, responder_, process_, Random(world.random.next()), settings_.limits) {
  hub_.secrets.update(settings_.secret, "secret", process_.now());
  hub_.set_data_source([this] {
    const std::shared_ptr<const zones::Catalog> catalog(publisher_, &publisher_->catalog());
    return zones::describe_to_subscribers({&catalog, 1}, process_.wall_time());
  });
  hub_.set_sink([this](const std::shared_ptr<const dns::Invalidation>& invalidation) {
    process_.post([this, invalidation, now = process_.now()] { subscribers_.invalidate(*invalidation, now); });
  });
  bookmarks_ = process_.every(25s, [this] { catch_up(); });
}

void Replica::answer(std::string_view query, const SocketAddress& client, const dns::Responder::Deliver& deliver) {
  std::array<char, 4096> reply;
  const size_t size = responder_.respond(route_->router, query, {client, dns::Transport::udp, process_.now()}, reply,
                                         [&] { return deliver; });
  if (size > 0) deliver({reply.data(), size});
}

void Replica::on_new_state() {
  if (next_event_) return;
  next_event_ = process_.after(world_.random.between(1ms, 300ms), [this] {
    next_event_.reset();
    catch_up();
  });
}

void Replica::set_api_reachable(bool is_reachable) {
  if (std::exchange(is_api_reachable_, is_reachable) == is_reachable) return;
  is_watching_ = false;
  const Duration delay = world_.random.between(0s, is_reachable ? 4s : world_.one_of<Duration>({100ms, 35s}));
  watch_change_ = process_.after(delay, [this] {
    is_watching_ = is_api_reachable_;
    is_watching_ ? catch_up() : set_health(watch::Health::failing);
  });
}

void Replica::catch_up() {
  if (!is_watching_) return;
  const ClusterState nothing;
  const ClusterState* const published = snapshots_.back().state;
  const ClusterState& newest = world_.states.back();
  if (published != &newest) {
    for (watch::Change& change : changes_between(published != nullptr ? *published : nothing, newest))
      feed_.on_change(std::move(change));
    feed_.on_batch_end();
    snapshots_.push_back({process_.now(), &newest});
  }
  set_health(watch::Health::live);
}

void Replica::set_health(watch::Health health) {
  using watch::Kind;
  for (const Kind kind : {Kind::namespace_object, Kind::service, Kind::endpoint_slice, Kind::pod})
    feed_.on_health({kind}, health);
  if (behind_since_.has_value() == (health != watch::Health::live)) return;
  behind_since_ = behind_since_ ? std::nullopt : std::optional(process_.now());
  world_.note("{} {}", settings_.name, behind_since_ ? "notices that its watches are broken" : "is current");
}

}  // namespace rollcall::simulation
