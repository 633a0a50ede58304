#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace rollcall {

/// A handle to the log. It is cheap to copy, and any thread may use it.
class Log {
 public:
  enum class Level { debug, info, warning, error };
  using Sink = std::function<void(Level, std::string_view)>;

  enum class Format { text, json };

  /// A lock-free channel from one thread to the log, for frequent lines such as those of the query log.
  class Lane {
   public:
    virtual ~Lane() = default;
    /// `line` must be a complete record in the log's format, including its line feed.
    virtual void push(std::string_view line) = 0;
  };
  using OpenLane = std::function<std::shared_ptr<Lane>(size_t index)>;

  explicit Log(Sink sink, Format format = Format::text, OpenLane open_lane = {})
      : sink_(std::move(sink)), format_(format), open_lane_(std::move(open_lane)) {}
  static Log discarding() {
    return Log([](Level, std::string_view) {});
  }

  /// Writes exactly one line. Control characters in `message` are escaped.
  void write(Level level, std::string_view message) const;

  Format format() const { return format_; }
  /// Returns the lane with this index, which only one thread may use. Returns null if this log has no lanes.
  std::shared_ptr<Lane> lane(size_t index) const { return open_lane_ ? open_lane_(index) : nullptr; }

  template <typename... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) const {
    write(Level::info, fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void warning(fmt::format_string<Args...> format, Args&&... args) const {
    write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) const {
    write(Level::error, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  Sink sink_;
  Format format_;
  OpenLane open_lane_;
};

/// Prevents a persistent error from being logged again at every retry.
class RepeatFilter {
 public:
  /// Returns true unless `message` is empty or is the same as the previous one.
  bool is_new(const std::string& message) { return std::exchange(last_, message) != message && !message.empty(); }
  /// Records that the error is over. Returns whether there had been one.
  bool clear() { return !std::exchange(last_, {}).empty(); }

 private:
  std::string last_;
};

}  // namespace rollcall
