#include "diagnosis/snapshot/spelling.hpp"

#include "support/catch.hpp"

using namespace rollcall;

TEST_CASE("diagnosis: the nearest name is within two edits, or one for a short name") {
  const diagnosis::Dictionary names{"db", "etcd", "etcd-peers", "etcd-peers-2", "zookeeper"};
  CHECK(diagnosis::nearest_in(names, "etcd-peer") == "etcd-peers");
  CHECK(diagnosis::nearest_in(names, "zokeper") == "zookeeper");
  CHECK(diagnosis::nearest_in(names, "zokepr").empty());
  CHECK(diagnosis::nearest_in(names, "etc") == "etcd");
  CHECK(diagnosis::nearest_in(names, "etdc") == "etcd");
  CHECK(diagnosis::nearest_in(names, "tedc").empty());
  CHECK(diagnosis::nearest_in(names, "ozokeepre") == "zookeeper");
}

TEST_CASE("diagnosis: a name is not a misspelling of itself") {
  CHECK(diagnosis::nearest_in({"zookeeper"}, "zookeeper").empty());
}
