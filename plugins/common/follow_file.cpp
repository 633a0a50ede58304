#include "plugins/common/follow_file.hpp"

#include <nlohmann/json.hpp>

namespace rollcall::plugins {

void report_file_fault(ChainBuilder& builder, std::function<std::string()> fault) {
  builder.report_in_status([fault = std::move(fault)](nlohmann::json& status) {
    if (const std::string error = fault(); !error.empty()) status["fileErrors"].push_back(error);
  });
}

}  // namespace rollcall::plugins
