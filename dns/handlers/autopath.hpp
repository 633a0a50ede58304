#pragma once

#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// A client's resolv.conf search list.
struct SearchPath {
  /// The first domain, which may depend on the client. Nothing if the client is unknown.
  std::function<std::optional<NameView>(Exchange&)> first;
  std::vector<Name> rest;
};

/// `autopath`: on a client's first try, walks the rest of its search list for it, and answers with a CNAME to the first
/// hit.
class Autopath final : public Handler {
 public:
  Autopath(ZoneList zones, std::shared_ptr<const SearchPath> path) : zones_(std::move(zones)), path_(std::move(path)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  ZoneList zones_;
  std::shared_ptr<const SearchPath> path_;
};

}  // namespace rollcall::dns
