#pragma once

#include <functional>
#include <map>
#include <string>

#include "server/monitoring/request_server.hpp"

namespace rollcall::monitoring {

struct PageRequest {
  std::string path;
  std::string authorization;
};

struct Page {
  unsigned status = 200;
  std::string body;
  std::map<std::string, std::string> headers = {};
};

/// It may be called later, as Send may.
using SendPage = std::function<void(Page)>;

/// Speaks HTTP/1.1 for `serve`.
Respond respond_with_http(std::function<void(const PageRequest&, const SendPage&)> serve);

}  // namespace rollcall::monitoring
