#pragma once

#include "watch/objects/protobuf_tags.hpp"

// The protobuf field numbers of the state file. The fields of a Service, slice or Pod share a message with those of
// `object`, so their numbers start at 4.
namespace rollcall::watch::saved::tag {

namespace map_entry = watch::tag::map_entry;
namespace state {
enum : uint32_t { source = 1, contact = 2, objects = 3 };
}
namespace object {
enum : uint32_t { kind = 1, ns = 2, name = 3 };
}
namespace namespace_object {
enum : uint32_t { labels = 4 };
}
namespace port {
enum : uint32_t { name = 1, protocol = 2, number = 3, target_name = 4, target_number = 5 };
}
namespace service {
enum : uint32_t {
  type = 4,
  publish_not_ready = 5,
  has_ipv4 = 6,
  has_ipv6 = 7,
  cluster_ips = 8,
  ports = 9,
  external_name = 10,
  selector = 11,
  external_addresses = 12,
  is_shared = 13
};
}
namespace slice {
enum : uint32_t { service = 4, version = 5, ports = 6, endpoints = 7 };
}
namespace endpoint {
enum : uint32_t {
  address = 1,
  ready = 2,
  terminating = 3,
  hostname = 4,
  pod_name = 5,
  pod_uid = 6,
  locality = 7,
  pod_scope = 8
};
}
namespace pod {
enum : uint32_t {
  labels = 4,
  hostname = 5,
  subdomain = 6,
  addresses = 7,
  ports = 8,
  phase = 9,
  ready = 10,
  terminating = 11,
  has_own_network = 12,
  knows_dns_port = 13
};
}

}  // namespace rollcall::watch::saved::tag
