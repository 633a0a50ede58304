#pragma once

#include <vector>

#include "dns/handlers/pattern.hpp"

namespace rollcall::dns {

/// A record in zone-file form with Go template actions in it. Only those that insert a value are supported.
class RecordTemplate {
 public:
  struct Values {
    std::string_view name;
    std::string zone;
    std::string klass;
    std::string type;
    std::string remote;
    const Pattern& pattern;
    const Pattern::Groups& groups;
  };

  /// Throws InputError, naming the action that is not supported.
  explicit RecordTemplate(std::string_view text);

  std::string render(const Values& values) const;

 private:
  struct Piece {
    enum class Kind { literal, name, zone, klass, type, remote, group };
    Kind kind;
    /// The literal, or the group's name or number.
    std::string text = {};
  };

  static Piece parse_action(std::string_view action);

  std::vector<Piece> pieces_;
};

}  // namespace rollcall::dns
