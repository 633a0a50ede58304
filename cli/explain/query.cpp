#include "cli/explain/query.hpp"

#include <nlohmann/json.hpp>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/common/terminal.hpp"
#include "cli/explain/explanation.hpp"
#include "dns/wire/response.hpp"
#include "server/control/socket.hpp"

namespace rollcall::commands {
namespace {

watch::Json query_one_name(const std::string& server, const Address& client, const dns::Name& name) {
  bool is_found = false;
  std::string hidden_service;
  const auto answer = explanation::describe_name(name, [&](dns::NameView asked, dns::Type type) {
    const dns::Question question{asked, type};
    const std::string packet = dns::make_query(0, dns::flag::recursion_desired, question, std::nullopt);
    const watch::Json reply =
        control::ask(server, {{"do", "query"}, {"client", client.to_string()}, {"packet", to_base64(packet)}});
    if (hidden_service.empty()) hidden_service = watch::Field(reply)["hiddenService"].text();
    dns::UpstreamResult result;
    result.message = from_base64(watch::Field(reply)["packet"].text()).value_or("");
    if (result.message.empty()) result.failure = "no reply";
    dns::Answer read = dns::Answer::read(result, question);
    is_found |= read.rcode == dns::Rcode::no_error && !read.records.empty();
    return read;
  });
  return {
      {"name", name.view().to_host_text()}, {"found", is_found}, {"answer", answer}, {"hiddenService", hidden_service}};
}

}  // namespace

int query(const QueryOptions& options, const Environment& environment) {
  const auto client = Address::parse(options.client);
  if (!client) throw InputError(quote(options.client) + " is not an IP address");
  const std::string server = control::choose_server(environment, control::ServerKind::any);
  watch::Json steps = watch::Json::array();
  for (const std::string& name : options.names) {
    steps.push_back(query_one_name(server, *client, explanation::name_or_reverse(name)));
    if (steps.back().at("found")) break;
  }
  print_json({{"steps", steps}});
  return exit_done;
}

}  // namespace rollcall::commands
