#pragma once

#include <optional>

#include "dns/pipeline/handler.hpp"
#include "zones/catalog/service_records.hpp"
#include "zones/isolation/tenant_directory.hpp"

namespace rollcall::zones {

class Catalog;

/// What one query's client may see. Without `isolate` that is everything.
///
/// The client is identified only when the answer depends on it, so that a node cache can share answers about shared
/// names among its pods. Whether the client is identified never depends on whether a hidden name exists.
class Viewer {
 public:
  /// `home` is the catalog of the cluster that the clients are in.
  Viewer(const Catalog& home, dns::Exchange& exchange);

  bool is_isolating() const { return directory_ != nullptr && !directory_->rules().only_observes; }
  bool is_observing() const { return directory_ != nullptr && directory_->rules().only_observes; }

  /// If is_observing(), these count the lookup if isolation would hide the Service, or the namespace's pod names.
  void observe(const ServiceRecords& service);
  void observe_namespace(std::string_view name);

  // The following may be called only if is_isolating().

  bool sees(const ServiceRecords& service);
  bool sees_namespace(std::string_view name);
  /// Call this for an answer that would differ if the client could see some Service in this namespace.
  void note_absence_in(std::string_view ns);
  /// Call this for an answer that reveals that this namespace exists.
  void note_presence_of(std::string_view ns) const {
    if (!directory_->rules().shared_namespaces.contains(ns)) note_private();
  }
  const TenantDirectory::Identity& identity() {
    if (!identity_) identify();
    return *identity_;
  }
  /// Call this for an answer that reveals anything that is not shared.
  void note_private() const;

  /// Call this once the reply is made. If the reply depends on a client that cannot be identified yet, this holds the
  /// query or fails it, and returns that outcome.
  std::optional<dns::Outcome> hold_if_unidentified(std::string_view source) {
    return is_unidentified() ? hold_unidentified_client(source) : std::nullopt;
  }
  /// Call this last. It sets the TTLs to 0 for a client that is unidentified, or behind a node cache that lacks the
  /// shared secret. Such a client may be denied its own names, so its answers must not be cached.
  dns::Outcome finish(dns::Outcome outcome) const;

 private:
  bool is_unidentified() const { return identity_ && !identity_->is_final && is_isolating(); }
  void identify();
  bool may_see(const ServiceRecords& service);
  void note_hidden(const ServiceRecords& service) const;
  void count_lookup_in(std::string_view ns) const;
  std::optional<dns::Outcome> hold_unidentified_client(std::string_view source);

  const Catalog& home_;
  const TenantDirectory* directory_;
  dns::Exchange& exchange_;
  std::optional<TenantDirectory::Identity> identity_;
};

}  // namespace rollcall::zones
