#pragma once

#include <string_view>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// A handler that can attach metadata labels, such as `kubernetes/service`, to a query.
class MetadataSource {
 public:
  virtual ~MetadataSource() = default;
  virtual void add_metadata(Exchange& exchange) const = 0;
};

/// Returns a label's value, or "" if it is unset. Use this when the reply depends on the label: for a label about the
/// client (`*/client-*`), it keeps node caches from sharing the reply between clients.
std::string_view metadata_value(const Request& request, std::string_view label);

}  // namespace rollcall::dns
