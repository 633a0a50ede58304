#include "base/log.hpp"

#include <array>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.hpp"

namespace rollcall {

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
