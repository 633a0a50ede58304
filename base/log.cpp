#include "base/log.hpp"

#include <array>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.hpp"

namespace rollcall {

#ifdef FMT_HEADER_ONLY
namespace {

// In a static build this file stands in for libfmt, which spares every other one from compiling all of it. Taking the
// addresses of its entry points has them emitted here.
using Format = std::string (*)(fmt::string_view, fmt::format_args);
using Print = void (*)(fmt::string_view, fmt::format_args);
using PrintTo = void (*)(std::FILE*, fmt::string_view, fmt::format_args);
[[gnu::used]] const Format emit_format = fmt::vformat;
[[gnu::used]] const Print emit_print = fmt::vprint;
[[gnu::used]] const PrintTo emit_print_to = fmt::vprint;
[[gnu::used]] const auto emit_assertion = fmt::detail::assert_fail;

}  // namespace
#endif

Log Log::to_stream(std::FILE* stream) {
  using StreamSink = spdlog::sinks::stdout_sink_base<spdlog::details::console_mutex>;
  auto logger = std::make_shared<spdlog::logger>("rollcall", std::make_shared<StreamSink>(stream));
  logger->set_pattern("%v");
  return Log([logger](Level level, std::string_view message) {
    static constexpr std::array names{"DEBUG", "INFO", "WARNING", "ERROR"};
    logger->info("[{}] {}", names.at(static_cast<size_t>(level)), message);
  });
}

void Log::write(Level level, std::string_view message) const {
  sink_(level, printable(message));
}

}  // namespace rollcall
