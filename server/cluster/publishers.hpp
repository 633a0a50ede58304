#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "zones/publish/publisher.hpp"

namespace rollcall::cluster {

/// The publishers that one set of watches feeds: one for each distinct set of record options.
class Publishers {
 public:
  using List = std::vector<std::shared_ptr<zones::Publisher>>;

  /// There must be at least one.
  explicit Publishers(List all) : all_(std::move(all)) {}

  const List& all() const { return all_; }

  /// Returns the publisher that retains the most objects, which is used for saving state and for lookups.
  const zones::Publisher& fullest() const {
    const auto keeps_pods = [](const auto& publisher) {
      const zones::RecordOptions& options = publisher->options();
      return std::pair(options.verified_pods, options.isolation.is_on());
    };
    return **std::ranges::max_element(all_, {}, keeps_pods);
  }

  /// Calls a member function on each publisher. The arguments are moved into the last call, and copied for the others.
  template <typename Member, typename... Args>
  void call(Member member, Args... args) const {
    for (size_t i = 0; i + 1 < all_.size(); ++i) std::invoke(member, *all_[i], args...);
    std::invoke(member, *all_.back(), std::move(args)...);
  }

 private:
  List all_;
};

}  // namespace rollcall::cluster
