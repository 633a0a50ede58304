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
class Field {
 public:
  explicit Field(const Json& root);

  Field operator[](std::string_view name) const;
  std::vector<Field> items() const;
  std::vector<std::pair<std::string, Field>> members() const;

  bool present() const { return value_ != nullptr; }
  /// Returns this field, and throws FieldError if it is absent.
  const Field& required() const;
  /// Throws FieldError if the field is absent.
  const Json& json() const { return *required().value_; }
  const std::string& path() const { return path_; }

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
  Field(const Json* value, std::string path);
  [[noreturn]] void fail_type(std::string_view expected) const;

  const Json* value_;
  std::string path_;
};

}  // namespace rollcall::watch
