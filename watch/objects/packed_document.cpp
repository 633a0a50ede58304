#include "watch/objects/packed_document.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace rollcall::watch {

PackedDocument::PackedDocument(const Json& tree) {
  const std::vector<uint8_t> cbor = Json::to_cbor(tree);
  size_ = cbor.size();
  bytes_ = std::make_shared<uint8_t[]>(size_);
  std::ranges::copy(cbor, bytes_.get());
}

Json PackedDocument::unpack() const {
  return Json::from_cbor(bytes().begin(), bytes().end());
}

Document PackedDocument::share() const {
  return std::make_shared<const Json>(unpack());
}

bool PackedDocument::operator==(const PackedDocument& other) const {
  return bytes_ == other.bytes_ || std::ranges::equal(bytes(), other.bytes());
}

}  // namespace rollcall::watch
