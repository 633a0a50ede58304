#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace rollcall {

/// Where a part reports what happens. Cheap to copy, and safe to use from any thread.
class Log {
 public:
  enum class Level { debug, info, warning, error };
  using Sink = std::function<void(Level, std::string_view)>;

  enum class Format { text, json };

  /// One thread's way into the log, for lines that come too often to take a lock for each.
  class Lane {
   public:
    virtual ~Lane() = default;
    /// `line` is a whole record in the log's format, with its line feed.
    virtual void push(std::string_view line) = 0;
  };
  using OpenLane = std::function<std::shared_ptr<Lane>(size_t index)>;

  explicit Log(Sink sink, Format format = Format::text, OpenLane open_lane = {})
      : sink_(std::move(sink)), format_(format), open_lane_(std::move(open_lane)) {}
  static Log discarding() {
    return Log([](Level, std::string_view) {});
  }

  /// Always one line: control characters are spelled out.
  void write(Level level, std::string_view message) const;

  Format format() const { return format_; }
  /// An index always gives the same lane, which only one thread may use. Null if this log has no lanes.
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

/// Keeps a lasting fault from being logged at every retry.
class RepeatFilter {
 public:
  /// True unless `message` is empty, or is the same as the last one.
  bool is_new(const std::string& message) { return std::exchange(last_, message) != message && !message.empty(); }
  /// Notes that the fault is over. Returns whether there was one.
  bool clear() { return !std::exchange(last_, {}).empty(); }

 private:
  std::string last_;
};

}  // namespace rollcall
