#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "watch/objects/objects.hpp"

namespace rollcall::watch {

/// An error at `path`, such as `spec.ports[0].port`, in an object. A caller that knows the object's file can look up
/// the line.
class FieldError : public std::runtime_error {
 public:
  FieldError(const std::string& path, const std::string& cause)
      : std::runtime_error(path.empty() ? cause : path + ": " + cause), path_(path) {}
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Reads untrusted JSON. An absent or null field reads as its default, and a field of the wrong type throws FieldError.
/// The tree or the packed document that it reads must outlive it.
class Field {
 public:
  Field(const Json& root) : Field(&root, "") {}
  Field(const PackedDocument& root) : Field(root.root(), "") {}

  Field operator[](std::string_view name) const;
  std::vector<Field> items() const;
  std::vector<std::pair<std::string, Field>> members() const;

  bool present() const { return tree_ != nullptr || packed_.type != PackedValue::Type::null; }
  /// Returns this field, and throws FieldError if it is absent.
  const Field& required() const;
  /// Returns a copy of the value. Throws FieldError if the field is absent.
  Json json() const;
  /// Whether the field is present and has this value. It does not copy a tree.
  bool equals(const Json& other) const;
  /// The value, if this field is in a packed document.
  const PackedValue& packed() const { return packed_; }
  const std::string& path() const { return path_; }

  bool is_mapping() const;
  bool is_list() const;
  bool is_text() const;
  std::string_view text(std::string_view fallback = {}) const;
  std::string string(std::string_view fallback = {}) const { return std::string(text(fallback)); }
  bool flag(bool fallback = false) const;
  /// A count or other small whole number that is not negative.
  int count(int fallback = 0) const;
  int64_t integer(int64_t fallback = 0) const;
  /// Returns 0 if the field is absent.
  uint16_t port() const;
  Address address() const;
  std::optional<WallTime> time() const;
  Labels labels() const;
  Selector selector() const;
  /// Returns the value, which must be one of `choices`. The first choice is the default.
  std::string_view choice(std::initializer_list<std::string_view> choices) const;

  [[noreturn]] void fail(const std::string& cause) const { throw FieldError(path_, cause); }

 private:
  Field(const Json* tree, std::string path);
  Field(PackedValue packed, std::string path) : packed_(packed), path_(std::move(path)) {}
  std::string path_to(std::string_view name) const;
  /// Returns a copy of a number or a boolean, and null for anything else.
  Json plain_scalar() const;
  [[noreturn]] void fail_type(std::string_view expected) const;

  /// At most one of these two is set.
  const Json* tree_ = nullptr;
  PackedValue packed_;
  std::string path_;
};

}  // namespace rollcall::watch
