#pragma once

#include "watch/objects/objects.hpp"

namespace rollcall::watch {

struct Identity {
  Key key;
  std::string resource_version;
};

/// These read an object in the API's protobuf, without its envelope, and throw std::exception if it is damaged.
Identity identity_from_protobuf(std::string_view message);
/// An invalid address or port is left out, and the first one is described in `fault`.
Object object_from_protobuf(Kind kind, std::string_view message, Detail detail = Detail::usual,
                            std::string* fault = nullptr);

}  // namespace rollcall::watch
