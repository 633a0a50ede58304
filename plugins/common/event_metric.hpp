#pragma once

#include <memory>

#include "dns/pipeline/event_counter.hpp"
#include "plugins/common/setup.hpp"

namespace rollcall::plugins {

/// Returns the counter for `metric` with these labels. It survives reloads.
template <const monitoring::Metric& metric>
std::shared_ptr<dns::EventCounter> event_counter(ChainBuilder& builder, const Labels& labels) {
  // The registry identifies counters by their C++ type, so each metric needs its own.
  struct Events : dns::EventCounter {
    using EventCounter::EventCounter;
  };
  const auto show = [](Exposition& out, const Labels& common, const Events& events) {
    for (const auto& [own, total] : events.totals()) {
      const Labels all = common + Labels(own.begin(), own.end());
      if (total > 0 || all.empty()) out.counter(metric, all, static_cast<double>(total));
    }
  };
  return builder.process().metrics.counters<Events>(show, labels, builder.process().workers);
}

}  // namespace rollcall::plugins
