#pragma once

#include <array>
#include <string_view>

namespace rollcall::zones {

/// Identifies a group of namespaces that see one another's names. A default-constructed Tenant owns the shared names,
/// which everyone sees.
class Tenant {
 public:
  Tenant() = default;
  /// `name` comes from Isolation::tenant_of().
  explicit Tenant(std::string_view name);

  bool is_everyone() const { return *this == Tenant(); }
  std::string_view bytes() const { return {digest_.data(), digest_.size()}; }

  friend bool operator==(const Tenant&, const Tenant&) = default;

 private:
  /// The start of the name's SHA-256, so that nobody can choose a name that collides with another tenant's.
  std::array<char, 8> digest_{};
};

}  // namespace rollcall::zones
