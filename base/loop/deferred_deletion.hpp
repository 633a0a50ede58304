#pragma once

#include <memory>
#include <vector>

namespace rollcall {

/// Holds large objects that workers may still be using, so that none of them is left to free one.
class DeferredDeletion {
 public:
  /// No new reference to `object` may be made from now on, except by copying one that exists.
  void add(std::shared_ptr<const void> object) { objects_.push_back(std::move(object)); }
  /// Frees, on the calling thread, those that nobody else holds.
  void sweep() {
    std::erase_if(objects_, [](const auto& object) { return object.use_count() == 1; });
  }
  bool empty() const { return objects_.empty(); }

 private:
  std::vector<std::shared_ptr<const void>> objects_;
};

}  // namespace rollcall
