#include "base/net/address.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"

using namespace rollcall;

TEST_CASE("durations are read as Go writes them") {
  CHECK(parse_duration("1m30s") == 90s);
  CHECK(parse_duration("1.5h") == 90min);
  CHECK(parse_duration("250ms") == 250ms);
  CHECK(parse_duration("0") == 0s);
  for (const char* bad : {"", "5", "s", "-1s", "1d", "1..2s", "999999999h"}) CHECK_FALSE(parse_duration(bad));
}

TEST_CASE("timestamps may have fractions and offsets") {
  CHECK(format_timestamp(parse_timestamp("2026-03-01T12:00:05.123456+02:00").value()) == "2026-03-01T10:00:05Z");
  CHECK_FALSE(parse_timestamp("2026-03-01"));
}

TEST_CASE("socket addresses") {
  const auto shown = [](const char* text) { return SocketAddress::parse(text, 53).value().to_string(); };
  CHECK(shown("10.0.0.1") == "10.0.0.1:53");
  CHECK(shown("::1") == "[::1]:53");
  CHECK(shown("[::1]:5353") == "[::1]:5353");
  CHECK(shown(":9153") == "[::]:9153");
  for (const char* bad : {"", "host:53", "1.2.3.4:", "1.2.3.4:0", "1.2.3.4:65536"})
    CHECK_FALSE(SocketAddress::parse(bad, 53));
}

TEST_CASE("a subnet may end inside a byte") {
  const Subnet subnet = Subnet::parse("10.96.0.0/12").value();
  CHECK(subnet.contains(*Address::parse("10.111.255.255")));
  CHECK_FALSE(subnet.contains(*Address::parse("10.112.0.0")));
  CHECK_FALSE(Subnet::parse("0.0.0.0/0")->contains(*Address::parse("::1")));
}

TEST_CASE("a user's text cannot forge a log line") {
  CHECK(printable("a\n[ERROR]\x1b") == "a\\x0a[ERROR]\\x1b");
}

TEST_CASE("text that is not Unicode is refused by line") {
  const test::ScratchFolder folder;
  CHECK(read_text_file(folder.write("good",
                                    "\xef\xbb\xbf"
                                    "a\r\nb\rc")) == "a\nb\nc");
  CHECK_THROWS_WITH(read_text_file(folder.write("bad", "a\ncaf\xe9\n")), has("bad:2: this is not UTF-8"));
  CHECK_THROWS_WITH(read_text_file("/dev/zero", 1 << 20), has("larger than the limit of 1 MiB"));
}

TEST_CASE("UTF-16 and concatenated files are read as UTF-8") {
  using namespace std::string_literals;
  const test::ScratchFolder folder;
  const auto read = [&](const std::string& bytes) { return read_text_file(folder.write("file", bytes)); };
  CHECK(read("\xff\xfe\xe9\0\r\0\n\0\xff\xfe\x3d\xd8\0\xde"s) == "\u00e9\n\U0001f600");
  CHECK(read("\xfe\xff\0\xe9\0\r\0\r\xd8\x3d\xde\0\0\n"s) == "\u00e9\n\n\U0001f600\n");
  CHECK(read("\ufeffx\n\ufeff\ufeffy\ufeff\r\n") == "x\ny\ufeff\n");
  CHECK(read("\xff\xfe").empty());
  CHECK_THROWS_WITH(read("\xff\xfex\0\r\0\x3d\xd8\n\0"s), has("file:2: this is not UTF-8"));
}

TEST_CASE("a byte format keeps invalid bytes, but has no NUL") {
  using namespace std::string_literals;
  const test::ScratchFolder folder;
  CHECK(read_byte_lines(folder.write("latin", "\xef\xbb\xbfx\xe9\r\n\xff")) == "x\xe9\n\xff");
  CHECK_THROWS_WITH(read_byte_lines(folder.write("binary", "x\r\ny\0"s)), has("binary:2: this is not UTF-8"));
}
