#pragma once

#include "dns/files/hosts_table.hpp"
#include "dns/files/watched_file.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `hosts`: answers A, AAAA and PTR queries from a hosts file.
class Hosts final : public Handler {
 public:
  struct Options {
    ZoneList zones;
    ZoneList fallthrough = {};
    uint32_t ttl = 3600;
    bool reverse = true;
    /// If set, a query for a known name also falls through when its type is one that a hosts file cannot hold.
    bool fallthrough_unsupported = false;
  };

  Hosts(Options options, std::shared_ptr<const WatchedFile<HostsTable>> table)
      : options_(std::move(options)), table_(std::move(table)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  void add_ptr_records(const HostsTable& table, NameView owner, Reply& reply) const;

  Options options_;
  std::shared_ptr<const WatchedFile<HostsTable>> table_;
};

}  // namespace rollcall::dns
