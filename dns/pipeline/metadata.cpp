#include "dns/pipeline/metadata.hpp"

namespace rollcall::dns {

std::string_view metadata_value(const Request& request, std::string_view label) {
  if (label.find("/client-") != std::string_view::npos) request.depend_on(client_tag(request.client_address()));
  const auto found = request.metadata.find(label);
  return found != request.metadata.end() ? std::string_view(found->second) : "";
}

}  // namespace rollcall::dns
