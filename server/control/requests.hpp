#pragma once

#include "dns/pipeline/traffic_sample.hpp"
#include "dns/server/server.hpp"
#include "server/cluster/cluster_set.hpp"
#include "server/control/socket.hpp"

namespace rollcall::control {

/// The parts of the server that control requests can read. The functions are called only during answer_request().
struct ServerView {
  const cluster::ClusterSet& clusters;
  std::function<Json()> status;
  std::function<std::vector<dns::TrafficSample::Entry>()> traffic;
  Duration traffic_window;
  Instant now;
  std::function<void(const Address& client, std::string packet, dns::Server::OnAnswer done)> answer_as;
};

/// The server's side of the commands.
///
///     {"do": "status"}   gives {"server"}, and with an embedded cluster all that "show" gives
///     {"do": "top", "limit"}   gives {"seconds", "zone", "pods": {ADDRESS: NAME}, "strata", "wouldHide"};
///                              see traffic_json.hpp
///     {"do": "query", "client", "packet"}   gives {"packet", "hiddenService"}; the packets are in base64
///
/// These need an embedded cluster:
///
///     {"do": "show"}   gives {"zone", "objects", "names": {NAME: [ADDRESS]}, "events"}
///     {"do": "delete|force-delete|ready|unready|lose", "kind", "namespace", "name", "cascade"}   gives {"object"}
///     {"do": "get|patch", "kind", "namespace", "name", "changes"}   gives the object itself
void answer_request(Json request, const ServerView& server, Reply reply);

}  // namespace rollcall::control
