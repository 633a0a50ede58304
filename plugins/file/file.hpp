#pragma once

#include "dns/files/watched_file.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/pipeline/zone_source.hpp"
#include "dns/wire/zone_list.hpp"
#include "plugins/file/zone_data.hpp"

namespace rollcall::dns {

/// `file`: answers from zone files.
class ZoneFile final : public Handler, public ZoneSource {
 public:
  struct Zone {
    Name origin;
    std::shared_ptr<const WatchedFile<ZoneData>> data;
  };

  /// A name is answered from the longest of `zones` that contains it.
  ZoneFile(std::vector<Zone> zones, const ZoneList& fallthrough, bool sets_metadata);

  Outcome serve(const Question& question, Exchange& exchange) const override;

  std::vector<Name> transferable_zones() const override;
  uint32_t serial_of(NameView zone) const override;
  std::optional<ZoneCopy> copy_zone(NameView zone, Exchange& exchange) const override;

 private:
  std::shared_ptr<const ZoneData> data_of(NameView zone) const;

  std::vector<Zone> zones_;
  ZoneList origins_;
  ZoneList fallthrough_;
  bool sets_metadata_;
};

}  // namespace rollcall::dns
