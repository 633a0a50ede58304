#pragma once

#include <set>
#include <string>

#include "base/net/address.hpp"
#include "watch/objects/isolation.hpp"
#include "watch/objects/pod_records.hpp"

namespace rollcall::zones {

/// The options of the `kubernetes` block that decide which records there are.
struct RecordOptions {
  bool endpoint_pod_names = false;
  bool ignore_empty_services = false;
  bool verified_pods = false;
  watch::PodRecords pod_records = watch::PodRecords::off;
  /// If not empty, the only namespaces to serve.
  std::set<std::string> namespaces;
  /// The Namespace watch has a selector, and only the namespaces that it reports are served.
  bool only_reported_namespaces = false;
  /// A sidecar's selector may match a Service but not its slices. Such a Service is not served, so that queries for it
  /// are forwarded.
  bool only_whole_services = false;

  /// This server's addresses. A Service that has one as an endpoint supplies the zone's NS record, even if its
  /// namespace is not served.
  std::set<Address> own_addresses = {};

  /// For `k8s_external`: Services' external addresses go in a catalog of their own, and with `external_headless` their
  /// endpoints too.
  bool external = false;
  bool external_headless = false;
  bool zonal = false;
  /// The Services are a cluster set's imports, whose members are named `host.cluster`.
  bool imported = false;
  /// For `metadata`: verified pods' names and labels are published.
  bool pod_details = false;
  /// For `transfer`: the catalogs keep a TransferSnapshot.
  bool transferable = false;
  watch::Isolation isolation = {};

  /// Whether a running Publisher can switch to `next`. The options compared here decide which data it keeps, so
  /// changing them takes a new Publisher.
  bool can_change_to(const RecordOptions& next) const {
    return external == next.external && transferable == next.transferable && pod_details == next.pod_details &&
           verified_pods == next.verified_pods && pod_records == next.pod_records && isolation == next.isolation;
  }

  friend bool operator==(const RecordOptions&, const RecordOptions&) = default;
};

}  // namespace rollcall::zones
