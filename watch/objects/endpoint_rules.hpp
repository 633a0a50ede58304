#pragma once

#include "watch/objects/objects.hpp"

// How the EndpointSlice controller turns a Pod into an endpoint, without its rule that the pod's Node must exist.
namespace rollcall::watch {

bool selects(const Service& service, const Labels& pod_labels);

struct PodEndpoint {
  /// The pod's addresses in the Service's IP families.
  std::vector<Address> addresses;
  std::vector<Port> ports;
  std::string hostname;
  bool ready = false;
  bool serving = false;
  bool terminating = false;
};

/// The Service must select the pod. The result has no addresses if the pod is not to be listed at all.
PodEndpoint endpoint_of(const Pod& pod, const Service& service, std::string_view service_name);

/// `web-2` is ordinal 2 of `web`.
struct Ordinal {
  std::string_view set;
  int number = 0;

  static std::optional<Ordinal> of(std::string_view pod_name);
};

}  // namespace rollcall::watch
