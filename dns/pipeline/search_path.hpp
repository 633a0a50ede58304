#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// A client's resolv.conf search list.
struct SearchPath {
  /// Returns the first search domain, which may depend on the client. It may return nothing if the client is unknown,
  /// or if `asked` cannot be below that domain.
  std::function<std::optional<NameView>(NameView asked, Exchange&)> first;
  std::vector<Name> rest;
};

/// A handler that knows the search lists of its clients.
class SearchPathSource {
 public:
  virtual ~SearchPathSource() = default;
  virtual SearchPath search_path() const = 0;
};

}  // namespace rollcall::dns
