#pragma once

#include <map>

#include "controllers/leadership/election.hpp"

namespace rollcall::controllers {

/// If several Rollcall installations cover a namespace, only the one that holds a Lease in that namespace assists it.
///
/// The holder is the installation and not the process, so a failover within one installation need not wait for these
/// Leases to expire.
class NamespaceLeases {
 public:
  static constexpr std::string_view lease_name = "rollcall-assist-namespace";
  /// These Leases are renewed less often than the main one, since there may be hundreds.
  static constexpr LeaseTiming timing{45s, 30s, 10s};

  NamespaceLeases(std::string installation, Source& source, Scheduler& scheduler, Log log);

  /// Returns whether this installation holds the namespace's Lease. It keeps renewing or contending for the Lease for
  /// as long as this is called every minute or two.
  bool claim(const std::string& ns);
  bool holds(const std::string& ns) const;

 private:
  struct Claim {
    std::optional<Election> election;
    Instant last_wanted;
    std::string reported_holder;
  };

  std::string installation_;
  Source& source_;
  Scheduler& scheduler_;
  Log log_;
  std::map<std::string, Claim> claims_;
  Handle sweep_;
};

}  // namespace rollcall::controllers
