#pragma once

#include <memory>
#include <vector>

namespace rollcall {

/// Keeps a reference to large objects that workers may still be using, so that a worker never pays for freeing one.
class DeferredDeletion {
 public:
  /// From now on, a new reference to `object` may be made only by copying an existing one.
  void add(std::shared_ptr<const void> object) { objects_.push_back(std::move(object)); }
  /// Frees, on the calling thread, the objects that nothing else refers to.
  void sweep() {
    std::erase_if(objects_, [](const auto& object) { return object.use_count() == 1; });
  }
  bool empty() const { return objects_.empty(); }

 private:
  std::vector<std::shared_ptr<const void>> objects_;
};

}  // namespace rollcall
