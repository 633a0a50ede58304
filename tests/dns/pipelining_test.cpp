#include "dns/forward/pipelining.hpp"

#include "support/catch.hpp"

using namespace rollcall;

TEST_CASE("bursts shrink for a server that takes its time over each query, and are tried again") {
  dns::Pipelining pipelining;

  CHECK(pipelining.max_burst() == 64);
  for (int i = 0; i < 300; ++i) pipelining.note_gap(60ms);
  CHECK(pipelining.max_burst() == 1);

  SECTION("after many single replies") {
    for (int i = 0; i < 2000; ++i) pipelining.note_reply(30ms, /*is_out_of_order=*/false);
    CHECK(pipelining.max_burst() == 5);
    CHECK(pipelining.may_block());
  }
  SECTION("at once if it answers out of order") {
    pipelining.note_reply(30ms, /*is_out_of_order=*/true);
    CHECK(pipelining.max_burst() == 16);
    CHECK(!pipelining.may_block());
  }
}

TEST_CASE("a burst is late after two round trips and a margin, and ends bursts for a while") {
  dns::Pipelining pipelining;
  pipelining.note_reply(10ms, /*is_out_of_order=*/false);
  CHECK(pipelining.burst_timeout() == 120ms);
  pipelining.note_burst_timeout();
  CHECK(pipelining.max_burst() == 1);
}
