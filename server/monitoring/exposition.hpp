#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/metrics/histogram.hpp"

namespace rollcall::monitoring {

struct Metric {
  std::string_view name;
  std::string_view help;
};

struct Labels : std::map<std::string_view, std::string> {
  using map::map;

  friend Labels operator+(Labels labels, Labels more) {
    labels.merge(more);
    return labels;
  }
};

/// Collects samples, and writes them in Prometheus's text format. Samples with the same name and labels are summed.
class Exposition {
 public:
  void counter(const Metric& metric, const Labels& labels, double value) { add(metric, "counter", "", labels, value); }
  void gauge(const Metric& metric, const Labels& labels, double value) { add(metric, "gauge", "", labels, value); }
  /// As in Prometheus's Go client, a series with labels appears only once it is above zero.
  void counter(const Metric& metric, const Labels& labels, const Counter& value) {
    if (labels.empty() || value.get() > 0) counter(metric, labels, static_cast<double>(value.get()));
  }

  /// Recorded values are divided by `per_unit`. The default converts nanoseconds to seconds.
  template <auto bounds>
  void histogram(const Metric& metric, const Labels& labels, const Histogram<bounds>& values, double per_unit = 1e9) {
    std::vector<uint64_t> counts;
    for (const Counter& count : values.counts) counts.push_back(count.get());
    add_histogram(metric, labels, {bounds.begin(), bounds.end()}, counts, values.sum.get(), per_unit);
  }

  std::string to_text() const;

 private:
  struct Family {
    std::string_view help;
    std::string_view type;
    /// The samples in the order in which they were added, which keeps histogram buckets ascending.
    std::vector<std::pair<std::string, double>> samples = {};
    std::map<std::string, size_t> positions = {};
  };

  void add(const Metric& metric, std::string_view type, std::string_view suffix, const Labels& labels, double value);
  void add_histogram(const Metric& metric, const Labels& labels, const std::vector<uint64_t>& bounds,
                     const std::vector<uint64_t>& counts, uint64_t sum, double per_unit);

  std::map<std::string_view, Family> families_;
};

}  // namespace rollcall::monitoring
