#pragma once

#include "base/log.hpp"
#include "dns/handlers/log_format.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `log`: a line for each query, by the first rule that matches it.
class QueryLog final : public Hook {
 public:
  struct Rule {
    ZoneList names;
    LogFormat format{"{common}"};
    bool successes = true;
    bool denials = true;
    bool errors = true;
  };

  QueryLog(std::vector<Rule> rules, SocketAddress listener, Log log)
      : rules_(std::move(rules)), listener_(listener), log_(std::move(log)) {}
  void on_reply(const Exchange& exchange, std::string_view sent) const override;

 private:
  std::vector<Rule> rules_;
  SocketAddress listener_;
  Log log_;
};

}  // namespace rollcall::dns
