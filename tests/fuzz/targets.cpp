#include "fuzz/targets.hpp"

#include <nlohmann/json.hpp>

#include "base/http/proxy.hpp"
#include "base/log/log_record.hpp"
#include "base/text.hpp"
#include "cli/compare/logged_queries.hpp"
#include "diagnosis/rules.hpp"
#include "dns/wire/master_file.hpp"
#include "dns/wire/reader.hpp"
#include "dns/wire/response.hpp"
#include "embedded/manifests/manifest_loader.hpp"
#include "plugins/common/expression/expression.hpp"
#include "plugins/common/log_format.hpp"
#include "plugins/file/zone_data.hpp"
#include "plugins/list.hpp"
#include "plugins/loadbalance/address_order.hpp"
#include "plugins/rewrite/name_template.hpp"
#include "plugins/template/interpreter/record_template.hpp"
#include "server/monitoring/passwords.hpp"
#include "server/monitoring/web_config.hpp"
#include "support/zone_rig.hpp"
#include "watch/kube/codec.hpp"
#include "watch/objects/quantity.hpp"
#include "watch/saved/state_format.hpp"

namespace rollcall::test {
namespace {

/// Objects that were accepted must also be safe to publish and to answer from.
void serve(const std::vector<watch::Change>& objects) {
  ZoneRig rig({.endpoint_pod_names = true, .verified_pods = true, .pod_records = watch::PodRecords::on});
  for (const watch::Change& change : objects) rig.publisher->apply(change, {});
  rig.service("db");
  rig.slice("own", "db", {{ip("10.0.0.1"), true, "db-0"}});
  for (const char* question : {"db.n.svc.z SRV", "web.n.svc.z A", "1.0.0.10.in-addr.arpa PTR"}) rig.ask(question);
}

void query(std::string_view input) {
  static ZoneRig rig;  // Making it takes far longer than a query.
  if (!rig.publisher->catalog().is_ready()) {
    rig.service("db");
    rig.slice("a", "db", {{ip("10.0.0.1"), true, "db-0"}, {ip("fd00::1")}, {ip("10.0.0.2"), false, "db-1"}});
  }
  const std::string reply = rig.ask.send(input);
  require(reply.empty() != dns::Query::is_answerable(input) && reply.size() <= dns::max_datagram_size &&
          rig.ask.counters().panics.get() == 0);
  if (!reply.empty()) decode(reply);
}

void upstream_reply(std::string_view input) {
  const dns::Name asked = name("a.example");
  const dns::Question question{asked, dns::Type::srv};
  dns::Reply reply;
  if (!dns::read_response(input, question, reply)) return;
  dns::keep_relevant_records(question, reply);

  // As the cache stores it and reads it back.
  const std::string packet = dns::make_query(0, 0, question, std::nullopt);
  std::string out(dns::max_message_size, '\0');
  const dns::Encoded encoded = dns::encode_reply(dns::Query(packet), reply, dns::Transport::tcp, out);
  dns::Reply again;
  require(dns::read_response(out.substr(0, encoded.size), question, again) &&
          (encoded.incomplete || again.answer.size() == reply.answer.size()));
}

/// The input picks the size limit, and the labels of a series of owners and targets.
void reply_writer(std::string_view input) {
  dns::Reader reader(input);
  const std::string packet = query_for("b.A.example A", dns::Edns{reader.u16()});
  dns::Reply reply;
  const auto next_name = [&] {
    dns::NameBuffer buffer;
    for (unsigned bits = reader.u16(); bits > 1; bits /= 4)
      buffer.add_label(std::string(bits % 4 == 3 ? 40 : 1, static_cast<char>('a' + bits % 4)));
    if (!buffer.end_with(name("example"))) buffer.end_with({});
    return reply.keep(buffer.view());
  };
  std::vector<std::string> lines;
  while (reader.ok() && !reader.at_end()) {
    const dns::NameView owner = next_name();
    const dns::NameView target = next_name();
    const bool mail = owner.size() % 2 == 0;
    reply.answer.push_back(
        {owner, mail ? dns::Type::mx : dns::Type::cname, 9, reply.keep({mail ? "\1\1" : "", target.wire()})});
    lines.push_back(to_lower(owner.to_text() + (mail ? " 9 MX 257 " : " 9 CNAME ") + target.to_text()));
  }

  const dns::Query parsed(packet);
  std::string out(dns::reply_size_limit(parsed, dns::Transport::udp), '\0');
  const dns::Encoded encoded = dns::encode_reply(parsed, reply, dns::Transport::udp, out);
  const Decoded decoded = decode(out.substr(0, encoded.size));
  require(decoded.edns && encoded.incomplete == (decoded.answer.size() < lines.size()));
  for (size_t i = 0; i < decoded.answer.size(); ++i) require(to_lower(decoded.answer[i]) == lines[i]);
}

void corefile_text(std::string_view input) {
  // Imports must not leave a folder that does not exist. An unset variable could hide the word.
  const auto holds = [&](std::string_view part) { return input.find(part) != std::string_view::npos; };
  if (holds("/") && (holds("import") || holds("{$") || holds("{%"))) return;
  try {
    const Environment environment;
    config::make_config(corefile::parse_corefile(std::string(input), "/nonexistent/Corefile", environment),
                        plugins::all(), 53, environment);
  } catch (const InputError&) {
    return;
  }
}

void zone_file(std::string_view input) {
  try {
    const dns::Name origin = *dns::Name::parse("test");
    const dns::ZoneData zone(origin, dns::parse_zone_file(input, origin, "f"), "f");
  } catch (const InputError&) {
    return;
  }
}

void watch_stream(std::string_view input) {
  std::vector<watch::Change> objects;
  for (const watch::Kind kind :
       {watch::Kind::service, watch::Kind::endpoint_slice, watch::Kind::pod, watch::Kind::stateful_set}) {
    const auto codec = watch::kube::Codec::for_watch({.kind = kind, .unstructured = !has_view(kind)});
    try {
      std::string_view stream = input;
      if (input.starts_with("k8s")) {
        for (const auto& item : codec->read_page(input, [](std::string_view) {}).items)
          objects.push_back({{kind, item.key}, item.object});
      }
      while (const auto event = codec->take_event(stream))
        objects.push_back({{kind, event->item.key}, event->item.object});
    } catch (const std::exception&) {
      continue;  // As a Watcher does.
    }
  }
  watch::kube::read_status(500, input);
  serve(objects);
}

void manifest_text(std::string_view input) {
  try {
    embedded::ManifestSet manifests;
    for (const auto& manifest : embedded::parse_manifests(std::string(input), "f"))
      embedded::add_manifest(manifests, manifest);
    embedded::ClusterIps().assign(manifests);
    diagnosis::check_everything(diagnosis::Snapshot::of_manifests(manifests));
  } catch (const InputError&) {
    return;
  }
}

void state_file(std::string_view input) {
  watch::saved::State state;
  try {
    state = input.starts_with("RCST") ? watch::saved::decode_state(input) : watch::saved::decode_state_body(input);
  } catch (const std::exception&) {
    return;
  }
  serve(state.objects);
}

/// The same text goes to each of these parsers, and what they accept is run.
void small_languages(std::string_view input) {
  const std::string packet = dns::make_query(1, 0, {dns::NameView()}, std::nullopt);
  const dns::Query query(packet);
  SimulatedScheduler scheduler;
  dns::Request request({});
  const dns::Router router({});
  dns::WorkerContext worker{0, scheduler, Random(1)};
  dns::Reply reply;
  dns::Exchange exchange{query, request, router, worker, reply};
  request.metadata["kubernetes/client-namespace"] = "shop";
  const dns::Pattern pattern("(?P<a>.)");
  const std::array<std::function<void()>, 7> uses{
      [&] {
        const std::array<dns::Expression::Value, 1> variables{std::string("1-a")};
        dns::Expression(input, {{"v"}, true})
            .holds({query.question(), exchange, {}, variables, &pattern, pattern.search("1.").value()});
      },
      [&] { dns::NameTemplate(input, pattern).expand(pattern.search("1.").value(), exchange); },
      [&] {
        dns::RecordTemplate(input).render({"1.", ".", "IN", "A", exchange, pattern, pattern.search("1.").value()});
      },
      [&] { dns::parse_weights(input, "f"); },
      [&] { watch::parse_quantity(input); },
      [&] { Proxy::parse(input); },
      [&] {
        Proxy::from_environment({true, "a.b", 443},
                                Environment({{"HTTPS_PROXY", "p"}, {"NO_PROXY", std::string(input)}}));
      }};
  for (const auto& use : uses) {
    try {
      use();
    } catch (const InputError&) {
      continue;
    }
  }
}

/// The text serves as a message, as a format, as a label's value, and as a line for `compare`.
void log_line(std::string_view input) {
  require(nlohmann::json::accept(format_log_record(Log::Format::json, Log::Level::error, input, {})));
  comparison::logged_question(input);

  dns::NameBuffer asked;
  asked.add_label(input.substr(0, dns::max_label_size));
  asked.end_with({});
  const std::string packet = dns::make_query(1, 0, {asked.view()}, std::nullopt);
  const dns::Query query(packet);
  SimulatedScheduler scheduler;
  dns::Request request({});
  request.metadata["a/b"] = input.substr(0, 100);
  const dns::Router router({});
  dns::WorkerContext worker{0, scheduler, Random(1)};
  dns::Reply reply;
  const dns::Exchange exchange{query, request, router, worker, reply};
  const SocketAddress listener;
  const dns::LogFormat::Subject subject{exchange, packet, listener};
  require(nlohmann::json::accept(dns::LogFormat(R"({"all":"{combined} {/a/b}"})").expand(subject)));

  LineBuffer line;
  open_json_record(line, "INFO", dns::LogFormat(input, /*has_metadata=*/true).expand(subject), {});
  dns::LogFormat::append_json_fields(subject, line);
  line.add('}');
  const auto logged = comparison::logged_question(line.view());
  require(logged && logged->name == dns::Name(asked.view()));
}

/// Every file that the configuration names holds the input too.
void web_config(std::string_view input) {
  if (const auto given = monitoring::BasicCredentials::parse(input))
    require(given->user.size() + given->password.size() < input.size());
  try {
    const auto config = monitoring::load_web_config("f", [&](const std::string&) { return std::string(input); });
    for (const auto& [name, value] : config.headers) require(value.find_first_of("\r\n") == std::string::npos);
  } catch (const InputError&) {
    return;
  }
}

}  // namespace

const std::map<std::string_view, void (*)(std::string_view)>& fuzz_targets() {
  static const std::map<std::string_view, void (*)(std::string_view)> targets{
      {"query", query},
      {"signed_query", signed_query},
      {"key_file", key_file},
      {"https_response", https_response},
      {"upstream_reply", upstream_reply},
      {"reply_writer", reply_writer},
      {"corefile", corefile_text},
      {"zone_file", zone_file},
      {"watch_stream", watch_stream},
      {"manifest", manifest_text},
      {"state_file", state_file},
      {"web_config", web_config},
      {"small_languages", small_languages},
      {"log_line", log_line},
      {"messages_from_node", messages_from_node},
      {"messages_from_replica", messages_from_replica}};
  return targets;
}

}  // namespace rollcall::test
