#pragma once

#include <mutex>
#include <utility>

#include "zones/catalog/service_records.hpp"

namespace rollcall::zones {

/// The published Services as of the last commit, so that a transfer gets one consistent view of them.
class TransferSnapshot {
 public:
  struct Copy {
    uint32_t serial = 0;
    std::vector<std::shared_ptr<const ServiceRecords>> services = {};
  };

  /// Only the writer may call this. A null `records` removes the Service.
  void stage(std::string_view key, std::shared_ptr<const ServiceRecords> records) {
    staged_.emplace_back(key, std::move(records));
  }
  /// Forces a new serial, because another process or configuration may have used any serial up to the time of the next
  /// commit.
  void renew() { is_new_ = true; }

  /// Whether a change has no serial of its own yet. A commit in a later second gives it one.
  bool owes_serial() const { return owes_serial_; }

  /// Returns the serial. It never runs ahead of the clock, so a restart cannot lower it, with or without saved state.
  uint32_t commit(uint32_t time, bool changed) {
    const std::lock_guard lock(mutex_);
    for (auto& [key, records] : std::exchange(staged_, {})) {
      if (records) services_[key] = records;
      if (!records) services_.erase(key);
    }
    if (std::exchange(is_new_, false)) {
      serial_ = std::max(serial_, time);
      has_been_seen_ = owes_serial_ = true;
    }
    owes_serial_ |= changed;
    if (!owes_serial_ || (has_been_seen_ && serial_ == time)) return serial_;
    owes_serial_ = false;
    // A serial that someone has seen must increase, even if the clock was set back.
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
  bool is_new_ = true;
  bool owes_serial_ = false;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const ServiceRecords>> services_;
  uint32_t serial_ = 0;
  mutable bool has_been_seen_ = false;
};

}  // namespace rollcall::zones
