#pragma once

#include <memory>
#include <vector>

#include "base/log/log.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"
#include "plugins/common/log_format.hpp"

namespace rollcall::dns {

/// `log`: writes a line for each query, according to the first rule that covers its name.
class QueryLog final : public Hook {
 public:
  struct Rule {
    ZoneList names;
    LogFormat format{"{common}"};
    bool successes = true;
    bool denials = true;
    bool errors = true;
  };

  QueryLog(std::vector<Rule> rules, SocketAddress listener, Log log, size_t workers = 1);
  void on_reply(const Exchange& exchange, std::string_view sent) const override;

 private:
  void write(const LogFormat& format, const LogFormat::Subject& subject) const;

  std::vector<Rule> rules_;
  SocketAddress listener_;
  Log log_;
  /// One for each worker.
  std::vector<std::shared_ptr<Log::Lane>> lanes_;
};

/// Passes dropped queries to the query log, because hooks are not called for a query that gets no reply.
class DroppedQueryLog final : public Handler {
 public:
  explicit DroppedQueryLog(const QueryLog& log) : log_(log) {}

  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  const QueryLog& log_;
};

}  // namespace rollcall::dns
