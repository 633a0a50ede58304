#include "cli/explain/offline_server.hpp"

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "cli/common/isolation_settings.hpp"
#include "plugins/list.hpp"
#include "server/config/generation.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::explanation {
namespace {

constexpr uint16_t dns_port = 53;

std::shared_ptr<const zones::Catalog> publish(const diagnosis::Snapshot& snapshot, const Scope& scope,
                                              const diagnosis::Client& stand_in) {
  zones::RecordOptions options = scope.records;
  options.isolation.unrestricted_subnets.push_back({OfflineServer::unrestricted_client(), 32});
  if (snapshot.hidden.contains(watch::Kind::namespace_object)) options.only_reported_namespaces = false;
  const auto publisher = std::make_shared<zones::Publisher>(std::move(options));
  for (const std::string& ns : scope.settings.namespaces)
    publisher->apply({{watch::Kind::namespace_object, {"", ns}}, watch::Namespace{}}, snapshot.now);
  for (const auto& [ref, object] : snapshot.objects) {
    try {
      if (has_view(ref.kind) && scope.watches(ref, object))
        publisher->apply({ref, watch::object_from_json(ref.kind, object, watch::Detail::full)}, snapshot.now);
    } catch (const watch::FieldError&) {
      continue;  // A real server also skips a malformed object.
    }
  }
  if (scope.records.isolation.is_on() && !stand_in.ns.empty()) {
    watch::Pod pod{{}, "", "", {Address()}};
    pod.has_usual_search_path = false;
    pod.is_on_host_network = stand_in.is_on_host_network;
    if (stand_in.declares_dns_port) pod.declare_dns_port();
    publisher->apply({{watch::Kind::pod, {stand_in.ns, "_"}}, std::move(pod)}, snapshot.now);
  }
  publisher->publish(snapshot.now);
  return {publisher, &publisher->catalog()};
}

}  // namespace

struct OfflineServer::Parts {
  Parts(corefile::Corefile file, Environment variables)
      : corefile(std::move(file)), environment(std::move(variables)) {}
  ~Parts() { process.stop_threads(); }

  std::string describe(const dns::Block& block) const {
    const corefile::ServerBlock& source = corefile.blocks.at(block.options().position);
    return fmt::format("{} ({})", source.place.to_string(), join(source.keys, " "));
  }

  corefile::Corefile corefile;
  Environment environment;
  EventLoop loop;
  config::Process process{environment, Log::discarding(), 1, loop};
  std::optional<config::Generation> generation;
  std::optional<dns::Name> zone;
  watch::Isolation isolation;
  /// Keyed by the server block's index.
  std::map<size_t, Scope> scopes;
  std::shared_ptr<const dns::Router> router;
  uint16_t port = 0;
};

OfflineServer::OfflineServer(const corefile::Corefile& corefile, const diagnosis::Snapshot& snapshot,
                             const Environment& environment, const diagnosis::Client& stand_in)
    : parts_(std::make_unique<Parts>(corefile, environment)) {
  config::Config config = config::make_config(corefile, plugins::all(), dns_port, environment);
  if (!config.errors.empty()) throw InputError(join(config.errors, "\n"));
  parts_->isolation = commands::isolation_in(config);
  parts_->process.is_offline = true;
  // The cluster requests arrive in the order of the blocks, and each block asks for its own records before its imports.
  std::deque<size_t> positions;
  for (const config::BlockConfig& block : config.blocks) {
    if (block.directives.contains("kubernetes")) positions.push_back(block.options.position);
  }
  Scope* latest = nullptr;
  const auto catalog_for = [&](const cluster::Request& request) {
    if (request.watches.imports) {
      latest->has_imports = true;
      return std::make_shared<const zones::Catalog>();
    }
    if (!parts_->zone) parts_->zone = dns::Name::parse(request.zone);
    latest = &(parts_->scopes[positions.at(0)] = {request.watches, request.records});
    positions.pop_front();
    return publish(snapshot, *latest, stand_in);
  };
  parts_->generation.emplace(std::move(config), parts_->process, nullptr, catalog_for);
  for (const auto& [address, router] : parts_->generation->listeners()) {
    if (parts_->router && (parts_->port == dns_port || address.port != dns_port)) continue;
    parts_->router = router;
    parts_->port = address.port;
  }
  if (!parts_->router) throw InputError("the Corefile has no server block");
}

OfflineServer::~OfflineServer() = default;

corefile::Corefile OfflineServer::usual_corefile(const dns::Name& zone, const watch::Isolation& isolation) {
  std::vector<corefile::Directive> options{{"pods", {"insecure"}}};
  for (const auto& [name, args] : isolation.options()) options.push_back({name, args});
  return {{{.keys = {"."},
            .directives = {{"kubernetes", {zone.to_text(), "in-addr.arpa", "ip6.arpa"}, options},
                           {"forward", {".", "192.0.2.1"}}}}}};
}

const std::optional<dns::Name>& OfflineServer::cluster_zone() const {
  return parts_->zone;
}

const watch::Isolation& OfflineServer::isolation() const {
  return parts_->isolation;
}

OfflineServer::Result OfflineServer::ask(dns::NameView name, dns::Type type, const Address& client) const {
  const dns::Question question{name, type};
  Result result;
  const std::string packet = dns::make_query(0, 0, question, std::nullopt);
  const dns::Query query(packet);
  dns::Request request({SocketAddress{client, 0}, dns::Transport::tcp, parts_->loop.now()});
  request.rewritten_name = &result.rewritten_name;
  request.was_held = true;  // A snapshot does not change.
  dns::WorkerContext worker{0, parts_->loop, Random(0)};
  dns::Reply reply;
  dns::Exchange exchange{query, request, *parts_->router, worker, reply};
  const dns::Block* block = parts_->router->find(question, exchange);
  if (block == nullptr) return {{.rcode = dns::Rcode::refused, .failure = "REFUSED: no server block has this name"}};
  result.block = parts_->describe(*block);
  if (const auto scope = parts_->scopes.find(block->options().position); scope != parts_->scopes.end())
    result.scope = &scope->second;
  // No upstream is asked about a CNAME's target, so that counts as NODATA, which keeps the CNAME in the answer.
  while (block->serve(question, exchange) == dns::Outcome::waiting) {
    const auto no_data = std::make_shared<dns::UpstreamResult>();
    const auto& lookup = request.lookups.complete(no_data);
    no_data->message = dns::make_query(0, dns::flag::response, lookup.question(), std::nullopt);
    if (lookup.name.view() == (result.rewritten_name ? result.rewritten_name->view() : name)) {
      result.is_forwarded = true;
      result.directive = "forward";
      return result;
    }
    reply.clear();
  }
  result.directive = reply.source;
  std::string message(dns::max_message_size, '\0');
  message.resize(dns::encode_reply(query, reply, dns::Transport::tcp, message).size);
  result.answer = dns::Answer::read({message}, question);
  return result;
}

}  // namespace rollcall::explanation
