#pragma once

#include "base/time.hpp"

namespace rollcall::controllers::assist {

/// How long a DNS cache may keep a member's address, and a negative answer for its name.
struct NameLifetimes {
  Duration address = 5s;
  Duration denial = 1s;

  friend bool operator==(const NameLifetimes&, const NameLifetimes&) = default;
};

}  // namespace rollcall::controllers::assist
