#pragma once

#include "dns/wire/name.hpp"

namespace rollcall::zones {

/// The ancestors of a name that lie one, two and three labels below its zone, such as `svc.ZONE`, `shop.svc.ZONE` and
/// `web.shop.svc.ZONE`. Any that the name is too short to have is the root.
struct Ancestors {
  dns::NameView group;
  dns::NameView ns;
  dns::NameView leaf;

  Ancestors(dns::NameView name, dns::NameView zone) {
    for (; name.size() > zone.size(); name = name.parent()) {
      leaf = ns;
      ns = group;
      group = name;
    }
  }

  /// The Service's key in the catalog. `leaf` must not be the root.
  std::string_view service_key() const { return leaf.wire().substr(0, leaf.size() - group.size()); }
};

}  // namespace rollcall::zones
