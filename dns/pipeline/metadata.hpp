#pragma once

#include <string_view>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// A handler that can label a query.
class MetadataSource {
 public:
  virtual ~MetadataSource() = default;
  virtual void add_metadata(Exchange& exchange) const = 0;
};

/// The value of a label, or "", for a handler whose reply depends on it. Labels about the client are named
/// `*/client-*`.
std::string_view metadata_value(const Request& request, std::string_view label);

}  // namespace rollcall::dns
