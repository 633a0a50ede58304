#include "watch/objects/quantity.hpp"

#include "support/catch.hpp"

using rollcall::watch::parse_quantity;

TEST_CASE("quantities are read as Kubernetes reads them") {
  for (const char* text : {"1.5Gi", "1536Mi", "1610612736", "+1.610612736G", "1610612736000m", "1.610612736e9"})
    CHECK(parse_quantity(text) == 1610612736);
  CHECK(parse_quantity("1Gi") > parse_quantity("1073M"));
  CHECK(parse_quantity("1E") == parse_quantity("1E18"));
  CHECK(parse_quantity(".5k") == 500);
  CHECK(parse_quantity("100m") == 1);
  CHECK(parse_quantity("9Ei") == INT64_MAX);
  for (const char* text : {"", "Gi", "20GB", "20gi", "1K", "1 Gi", "1 ", "-1", "1.2.3", "1e", "."})
    CHECK_FALSE(parse_quantity(text));
}
