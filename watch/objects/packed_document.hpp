#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace rollcall::watch {

using Json = nlohmann::json;
/// A whole object, for code that must preserve fields that it does not know.
using Document = std::shared_ptr<const Json>;

/// A view of one value inside a PackedDocument.
struct PackedValue {
  enum class Type : uint8_t { null, boolean, natural, negative, real, text, list, mapping };

  /// Takes the first value off `bytes`, which must not be empty.
  static PackedValue take(std::string_view& bytes);
  Json unpack() const;

  Type type = Type::null;
  /// The characters of text, the packed items of a list, or the packed keys and values of a mapping in turn.
  std::string_view content = {};
};

/// A Document stored as bytes, in a tenth of the memory of a JSON tree. Copies share the bytes.
///
/// Each value starts with its type and size, so a Field can skip to what it wants and read that in place. CBOR and
/// MessagePack count a container's items and not its bytes, so they would have to be decoded first. The bytes never
/// leave this process.
class PackedDocument {
 public:
  PackedDocument() = default;
  explicit PackedDocument(const Json& tree);
  /// Packs JSON from the API server without building a tree, and leaves out every `metadata.managedFields`. Throws
  /// std::exception if the text is not JSON.
  static PackedDocument parse(std::string_view text);
  /// Copies a mapping, and sets its `apiVersion` and `kind`, which the items of a list lack.
  static PackedDocument of_item(const PackedValue& item, std::string_view api_version, std::string_view kind);

  /// The document must not be empty for these three.
  PackedValue root() const;
  Json unpack() const;
  /// Like unpack(), but returns the tree in a shared pointer. Every call decodes a new tree.
  Document share() const;

  std::string_view bytes() const { return {bytes_.get(), size_}; }
  explicit operator bool() const { return bytes_ != nullptr; }
  /// Equal trees give equal documents. parse() keeps the order of keys, so there the order counts too.
  bool operator==(const PackedDocument& other) const { return bytes_ == other.bytes_ || bytes() == other.bytes(); }

 private:
  static PackedDocument of_bytes(std::string_view bytes);

  std::shared_ptr<char[]> bytes_;
  size_t size_ = 0;
};

}  // namespace rollcall::watch
