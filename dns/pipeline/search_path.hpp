#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// A client's resolv.conf search list.
struct SearchPath {
  /// The first domain, which may depend on the client. Nothing if the client is unknown.
  std::function<std::optional<NameView>(Exchange&)> first;
  std::vector<Name> rest;
};

/// A handler that knows the search lists of its clients.
class SearchPathSource {
 public:
  virtual ~SearchPathSource() = default;
  virtual SearchPath search_path() const = 0;
};

}  // namespace rollcall::dns
