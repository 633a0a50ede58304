#pragma once

#include <atomic>

#include "base/log/log.hpp"
#include "dns/pipeline/handler.hpp"
#include "plugins/common/pattern.hpp"

namespace rollcall::dns {

/// Implements the `consolidate` option: counts the errors that match a pattern, and logs only their number.
class Consolidation {
 public:
  struct Options {
    Duration period;
    Pattern pattern;
    Log::Level level = Log::Level::error;
    bool show_first = false;
  };

  Consolidation(Options options, Log log) : options_(std::move(options)), log_(std::move(log)) {}
  Consolidation(const Consolidation&) = delete;
  Consolidation& operator=(const Consolidation&) = delete;
  ~Consolidation() { flush(); }

  /// Counts the failure if it matches the pattern, and returns whether it did. Any thread may call this.
  bool take(std::string_view failure, const std::string& line);
  /// Logs and resets the count. Call this once in each period.
  void flush();

 private:
  Options options_;
  Log log_;
  std::atomic<uint64_t> count_{0};
};

/// `errors`: logs why a query failed.
class ErrorLog final : public Hook {
 public:
  ErrorLog(std::vector<std::shared_ptr<Consolidation>> consolidations, Log log)
      : consolidations_(std::move(consolidations)), log_(std::move(log)) {}
  void on_reply(const Exchange& exchange, std::string_view sent) const override;

 private:
  std::vector<std::shared_ptr<Consolidation>> consolidations_;
  Log log_;
};

}  // namespace rollcall::dns
