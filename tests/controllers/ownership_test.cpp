#include "controllers/ownership.hpp"

#include "support/catch.hpp"

using namespace rollcall::controllers;

TEST_CASE("an owner is matched by its group and kind, whatever its version") {
  const auto owners_of = [](const std::string& api_version) {
    const Meta pod{.owners = {{api_version, "StatefulSet", "db", "uid", true}}};
    return possible_owners(ObjectCache(), Kind::stateful_set, {Kind::pod, {"n", "db-0"}}, pod).size();
  };
  CHECK(owners_of("apps/v1") == 1);
  CHECK(owners_of("apps/v1beta2") == 1);
  CHECK(owners_of("apps.kruise.io/v1beta1") == 0);
}
