#pragma once

#include "dns/files/watched_file.hpp"
#include "dns/files/zone_data.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `file`: one zone, from a file.
class ZoneFile final : public Handler {
 public:
  ZoneFile(Name origin, ZoneList fallthrough, std::shared_ptr<const WatchedFile<ZoneData>> data)
      : origin_(std::move(origin)), fallthrough_(std::move(fallthrough)), data_(std::move(data)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  Name origin_;
  ZoneList fallthrough_;
  std::shared_ptr<const WatchedFile<ZoneData>> data_;
};

}  // namespace rollcall::dns
