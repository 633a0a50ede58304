#include "cli/serve/log_choice.hpp"

#include <chrono>
#include <cstdio>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/log/log_record.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"

namespace rollcall::commands {

Log::Format choose_log_format(const std::optional<std::string>& flag, const Environment& environment) {
  const std::string name = flag.value_or(environment.get("ROLLCALL_LOG_FORMAT"));
  if (name == "json") return Log::Format::json;
  if (name == "text" || (name.empty() && !flag)) return Log::Format::text;
  throw InputError(
      fmt::format("{}unknown log format {}: expected text or json", flag ? "" : "ROLLCALL_LOG_FORMAT: ", quote(name)));
}

int run_with_log_format(Log::Format format, const std::function<int()>& server) {
  if (format == Log::Format::text) return server();
  try {
    return server();
  } catch (const std::exception& error) {
    LineBuffer line;
    open_json_record(line, "FATAL", error.what(), std::chrono::system_clock::now());
    fmt::print(stderr, "{}}}\n", line.view());
    return dynamic_cast<const InputError*>(&error) != nullptr ? exit_bad_input : exit_failed;
  }
}

}  // namespace rollcall::commands
