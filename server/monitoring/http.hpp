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

/// Sends the response. It may be called later, but only on the server's loop.
using SendPage = std::function<void(Page)>;

/// Returns a Respond that parses an HTTP/1.1 request and passes it to `serve`.
Respond respond_with_http(std::function<void(const PageRequest&, const SendPage&)> serve);

}  // namespace rollcall::monitoring
