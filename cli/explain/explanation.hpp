#pragma once

#include "cli/explain/offline_server.hpp"
#include "cli/explain/search_list.hpp"
#include "diagnosis/rules.hpp"

namespace rollcall::explanation {

using diagnosis::Finding;
using diagnosis::Findings;
using diagnosis::Snapshot;
using watch::Kind;
using watch::Ref;

/// Parses a name, or gives the reverse name of an IP address. Throws InputError.
dns::Name name_or_reverse(const std::string& name);

/// Summarises a server's answer for a name: the records' data, sorted, or else NXDOMAIN or the reason for the failure.
std::vector<std::string> describe_name(const dns::Name& name,
                                       const std::function<dns::Answer(dns::NameView, dns::Type)>& ask);

/// The code of a fault that means that the answer is not known, because it depends on an object that is not simulated.
constexpr std::string_view not_simulated = "not-simulated";

/// The pod that asks.
struct Asker {
  std::string ns;
  SearchList search;
  Address address = {};
  bool is_on_host_network = false;
  bool declares_dns_port = false;

  diagnosis::Client client() const { return {ns, is_on_host_network, declares_dns_port}; }
};

struct Explanation {
  struct Step {
    dns::Name name;
    /// `NXDOMAIN`, `no records`, `found`, `forwarded`, or a failure.
    std::string outcome;
  };

  /// The fully qualified name that the input is taken to mean.
  dns::Name name;
  /// The names that the pod's resolver tries, up to the one that answers.
  std::vector<Step> search = {};
  /// Which part of the Corefile answers `name`, and with what result.
  OfflineServer::Result route = {};
  /// The checks that passed on the way from Service to Pod, in order.
  std::vector<std::string> links = {};
  /// The answer, as describe_name() gives it. Empty if permissions are lacking, or if an upstream would answer.
  std::vector<std::string> answer = {};
  /// The first check that failed. It is set whenever the name is known not to resolve.
  std::optional<Finding> fault = {};
  Findings remarks = {};
  /// The Service that the name is at or under, if it has that form.
  std::optional<watch::Key> service = {};
};

/// `name` may be short, or an IP address.
Explanation explain(const Snapshot& snapshot, const OfflineServer& server, const std::string& name, const Asker& asker,
                    const dns::Name& zone);

}  // namespace rollcall::explanation
