#pragma once

#include <functional>
#include <memory>
#include <typeindex>

#include "app/monitoring/exposition.hpp"

namespace rollcall::monitoring {

/// The counters that directives keep, by their type and labels. They outlast reloads. Only the main thread may use it.
class Registry {
 public:
  template <typename Counters>
  using Expose = void (*)(Exposition&, const Labels&, const Counters&);

  /// Returns the counters with these labels. The first call makes them from `args`, and has `show` expose them.
  template <typename Counters, typename... Args>
  std::shared_ptr<Counters> counters(Expose<Counters> show, const Labels& labels, const Args&... args) {
    Entry& entry = entries_[{typeid(Counters), labels}];
    if (!entry.counters) {
      const auto made = std::make_shared<Counters>(args...);
      entry = {made, [show, labels, made](Exposition& out) { show(out, labels, *made); }};
    }
    return std::static_pointer_cast<Counters>(entry.counters);
  }

  void expose(Exposition& out) const {
    for (const auto& [key, entry] : entries_) entry.expose(out);
  }

 private:
  struct Entry {
    std::shared_ptr<void> counters;
    std::function<void(Exposition&)> expose;
  };

  std::map<std::pair<std::type_index, Labels>, Entry> entries_;
};

}  // namespace rollcall::monitoring
