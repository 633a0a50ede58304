#pragma once

#include "dns/pipeline/handler.hpp"
#include "dns/pipeline/metadata.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `metadata`: collects labels about a query, which `log`, `rewrite`, `template`, `view` and `dnstap` can use.
class Metadata final : public Hook {
 public:
  Metadata(const ZoneList& zones, std::string view) : zones_(zones), view_(std::move(view)) {}
  /// Call this before the hook serves.
  void set_sources(std::vector<const MetadataSource*> sources) { sources_ = std::move(sources); }

  void on_query(Exchange& exchange) const override;

 private:
  ZoneList zones_;
  std::string view_;
  std::vector<const MetadataSource*> sources_;
};

}  // namespace rollcall::dns
