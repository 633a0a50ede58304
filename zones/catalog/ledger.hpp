#pragma once

#include <mutex>
#include <utility>

#include "zones/catalog/service_records.hpp"

namespace rollcall::zones {

/// The published Services as of the last commit, so that a transfer gets one consistent view of them.
class Ledger {
 public:
  struct Copy {
    uint32_t serial = 0;
    std::vector<std::shared_ptr<const ServiceRecords>> services = {};
  };

  /// For the writer. A null `records` removes the Service.
  void stage(std::string_view key, std::shared_ptr<const ServiceRecords> records) {
    staged_.emplace_back(key, std::move(records));
  }
  /// Returns the new serial. That is the time, unless someone has already seen a serial that high. Rising with every
  /// change would run it far ahead of the clock in a busy cluster, and a restart would then set it back.
  uint32_t commit(uint32_t time) {
    const std::lock_guard lock(mutex_);
    for (auto& [key, records] : std::exchange(staged_, {})) {
      if (records) services_[key] = records;
      if (!records) services_.erase(key);
    }
    return serial_ = std::max(time, serial_ + (std::exchange(has_been_seen_, false) ? 1 : 0));
  }

  // Any thread may call these.
  uint32_t serial() const {
    const std::lock_guard lock(mutex_);
    has_been_seen_ = true;
    return serial_;
  }
  Copy copy() const {
    const std::lock_guard lock(mutex_);
    has_been_seen_ = true;
    Copy whole{serial_};
    whole.services.reserve(services_.size());
    for (const auto& [key, records] : services_) whole.services.push_back(records);
    return whole;
  }

 private:
  std::vector<std::pair<std::string, std::shared_ptr<const ServiceRecords>>> staged_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const ServiceRecords>> services_;
  uint32_t serial_ = 0;
  mutable bool has_been_seen_ = false;
};

}  // namespace rollcall::zones
