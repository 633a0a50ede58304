#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>

#include "dns/wire/name.hpp"
#include "watch/objects/objects.hpp"
#include "zones/isolation/tenant.hpp"

namespace rollcall::zones {

/// Where an endpoint's label comes from, in the order in which reverse lookups prefer them.
enum class NameClass : uint8_t { hostname, pod_name, dashed };

/// Why an endpoint's name does not answer.
enum class Absence : uint32_t { not_ready, terminating, unknown };

using LabelSet = std::set<std::string, std::less<>>;

/// A Service's records before they are packed into a ServiceRecords.
struct ServiceDraft {
  struct Host {
    std::string label;
    Address address;
    NameClass name_class = NameClass::hostname;
    /// An index into `port_sets`.
    uint16_t port_set = 0;
    /// Its topology zone, if those are served.
    std::string zone = {};

    friend auto operator<=>(const Host&, const Host&) = default;
  };

  /// The two labels `service` and `namespace` in wire format.
  std::string key;
  watch::Service::Type type = watch::Service::Type::cluster_ip;
  /// An ExternalName's target in wire format.
  std::string alias;
  std::vector<Address> cluster_ips;
  /// The Service's own ports, then each distinct set that its endpoints have.
  std::vector<std::vector<watch::Port>> port_sets;
  /// The ready endpoints, in any order. Duplicates are allowed.
  std::vector<Host> hosts;

  /// The labels of the endpoints that are not ready.
  std::map<std::string, Absence> absentees;
  Tenant tenant = {};
};

/// Everything that is served for one Service, immutable and in one block of memory. So one pointer swap publishes all
/// of its names together, and a lookup touches few cache lines.
///
///     header | key | cluster IPs | port sets | ports | hosts by label | hosts by address | absentees | text
class ServiceRecords {
  /// A run of `T`s somewhere in the block.
  template <typename T>
  struct Run {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

 public:
  struct Port {
    uint32_t name_offset;
    uint16_t number;
    watch::Protocol protocol;
  };
  /// A ready endpoint. Its address and any zone follow its label in the text, so an IPv4 address takes only four bytes.
  struct Host {
    uint32_t label_offset;
    uint16_t port_set;
    NameClass name_class;
    uint8_t address_size : 7;
    uint8_t has_zone : 1;
  };

  static std::shared_ptr<const ServiceRecords> pack(ServiceDraft draft);
  /// Returns a copy in which the endpoints with one of `labels` are replaced by those of `part`, which must have no
  /// other labels. This avoids sorting them all again. Returns null if `part` has a set of ports that this block lacks.
  std::shared_ptr<const ServiceRecords> splice(const LabelSet& labels, ServiceDraft part) const;

  /// Loads the start of the block. A binary search would otherwise take one CPU cache miss after another.
  void prefetch() const {
    constexpr uint32_t cache_line = 64;
    // This fits a Service with 15 endpoints. Prefetching past the end of a smaller one is harmless.
    constexpr uint32_t typical_size = 10 * cache_line;
    for (uint32_t offset = 0; offset < typical_size; offset += cache_line) __builtin_prefetch(at(offset));
  }

  std::string_view key() const { return text(key_); }
  std::string_view ns() const { return dns::NameView(key()).parent().first_label(); }
  /// The tenant that can see the Service.
  const Tenant& tenant() const { return tenant_; }
  bool is_headless() const { return type_ == watch::Service::Type::headless; }
  bool is_alias() const { return type_ == watch::Service::Type::external_name; }
  /// A headless Service without ready endpoints has no name. It is published only so that negative answers for it and
  /// its members get the right TTL and explanation.
  bool exists() const { return !is_headless() || hosts_.size > 0; }
  dns::NameView alias() const { return dns::NameView(text(alias_)); }
  std::span<const Address> cluster_ips() const { return view(cluster_ips_); }

  std::span<const Port> ports() const { return view(view(port_sets_)[0]); }
  std::span<const Port> ports(const Host& host) const { return view(view(port_sets_)[host.port_set]); }
  std::string_view name(const Port& port) const { return label_at(port.name_offset); }

  /// Sorted by label, then address.
  std::span<const Host> hosts() const { return view(hosts_); }
  std::span<const Host> hosts_named(std::string_view wanted) const;
  std::string_view label(const Host& host) const { return label_at(host.label_offset); }
  Address address(const Host& host) const { return Address::from_bytes(address_bytes(host)); }
  std::string_view address_bytes(const Host& host) const {
    const std::string_view before = label(host);
    return {before.data() + before.size(), host.address_size};
  }
  /// Empty unless zones are served.
  std::string_view zone(const Host& host) const {
    const char* start = address_bytes(host).data() + host.address_size;
    return {start + host.has_zone, host.has_zone != 0 ? static_cast<uint8_t>(*start) : 0U};
  }
  /// Indexes into hosts(), sorted by address.
  std::span<const uint32_t> by_address() const { return view(by_address_); }
  std::span<const uint32_t> by_address(const Address& wanted) const;

  Absence absence_of(std::string_view wanted) const;

  /// Every address that it has, sorted and distinct.
  std::vector<Address> addresses() const;
  bool has(const Address& address) const;
  size_t name_count() const { return name_count_; }
  size_t endpoint_count() const { return hosts_.size + absentees_.size; }
  /// Whether the two are equal apart from their endpoints.
  bool has_definition_of(const ServiceRecords& other) const;
  /// Whether the label has the same addresses in both, or is absent for the same reason.
  bool has_member_of(const ServiceRecords& other, std::string_view member) const;
  /// Visits the labels whose addresses or absence differ, some more than once.
  void for_each_changed_label(const ServiceRecords& other, const std::function<void(std::string_view)>& visit) const;
  bool operator==(const ServiceRecords& other) const { return text({0, size_}) == other.text({0, other.size_}); }

 private:
  class Packer;
  class Splicer;
  struct Absentee {
    uint32_t label_offset;
    Absence why;
  };

  const char* at(uint32_t offset) const { return reinterpret_cast<const char*>(this) + offset; }
  template <typename T>
  std::span<const T> view(Run<T> run) const {
    return {reinterpret_cast<const T*>(at(run.offset)), run.size};
  }
  std::string_view text(Run<char> run) const { return {at(run.offset), run.size}; }
  std::string_view label_at(uint32_t offset) const {
    const char* label = at(labels_.offset + offset);
    return {label + 1, static_cast<uint8_t>(*label)};
  }

  uint32_t size_ = 0;
  uint32_t name_count_ : 24 = 0;
  watch::Service::Type type_ : 8 = {};
  Tenant tenant_;
  Run<char> key_;
  Run<Address> cluster_ips_;
  Run<Run<Port>> port_sets_;
  Run<Host> hosts_;
  Run<uint32_t> by_address_;
  Run<char> labels_;
  Run<char> alias_;
  Run<Absentee> absentees_;
};

}  // namespace rollcall::zones
