#pragma once

#include "base/log.hpp"
#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `errors`: logs why a query failed.
class ErrorLog final : public Observer {
 public:
  explicit ErrorLog(Log log) : log_(std::move(log)) {}
  void observe(const Exchange& exchange, std::string_view sent) const override;

 private:
  Log log_;
};

}  // namespace rollcall::dns
