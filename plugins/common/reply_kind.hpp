#pragma once

#include <string_view>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// A reply's classification, in the terms of CoreDNS's `log` plugin.
struct ReplyKind {
  enum class Class { success, denial, error };

  /// For example, NODATA.
  std::string_view type;
  Class klass;

  static ReplyKind of(const Exchange& exchange);
  static ReplyKind of_dropped_query() { return {"OTHERERROR", Class::error}; }
  std::string_view class_name() const;
};

}  // namespace rollcall::dns
