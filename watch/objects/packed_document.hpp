#pragma once

#include <span>

#include "watch/objects/objects.hpp"

namespace rollcall::watch {

/// A Document stored as CBOR, which takes a tenth of the memory of a JSON tree. Copies share the bytes.
class PackedDocument {
 public:
  PackedDocument() = default;
  explicit PackedDocument(const Json& tree);

  /// Decodes the document, which must not be empty.
  Json unpack() const;
  /// Like unpack(), but returns the tree in a shared pointer. Every call decodes a new tree.
  Document share() const;

  explicit operator bool() const { return bytes_ != nullptr; }
  bool operator==(const PackedDocument& other) const;

 private:
  std::span<const uint8_t> bytes() const { return {bytes_.get(), size_}; }

  std::shared_ptr<uint8_t[]> bytes_;
  size_t size_ = 0;
};

}  // namespace rollcall::watch
