#pragma once

#include <map>
#include <mutex>

#include "controllers/api_types.hpp"

namespace rollcall::controllers::assist {

/// The rollout state of each assisted StatefulSet. The controllers write it, and another thread reads it for metrics.
class Conditions {
 public:
  using BySet = std::map<Key, std::string_view>;

  /// An empty `condition` removes the entry.
  void set(const Key& key, std::string_view condition) {
    const std::lock_guard lock(mutex_);
    if (condition.empty()) {
      by_set_.erase(key);
    } else {
      by_set_[key] = condition;
    }
  }
  void clear() {
    const std::lock_guard lock(mutex_);
    by_set_.clear();
  }
  BySet all() const {
    const std::lock_guard lock(mutex_);
    return by_set_;
  }

 private:
  mutable std::mutex mutex_;
  BySet by_set_;
};

}  // namespace rollcall::controllers::assist
