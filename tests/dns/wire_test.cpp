#include "base/text.hpp"
#include "dns/wire/master_file.hpp"
#include "dns/wire/reverse.hpp"
#include "support/catch.hpp"
#include "support/dns_client.hpp"

using namespace rollcall;
using namespace rollcall::dns;
using namespace rollcall::test;
using namespace std::string_literals;

namespace {

std::string encode(const std::string& packet, const Reply& reply, Transport transport = Transport::udp) {
  const Query query(packet);
  std::string out(reply_size_limit(query, transport), '\0');
  out.resize(encode_reply(query, reply, transport, out).size);
  return out;
}

void add(Reply& reply, std::vector<Record>& section, const std::string& line) {
  const OwnedRecord record = parse_record(line);
  section.push_back({reply.keep(record.owner), record.type, record.ttl, reply.keep({record.data})});
}

}  // namespace

TEST_CASE("folding case changes capitals alone, wherever they stand") {
  for (size_t size = 1; size <= 20; ++size) {
    std::string text(size, '\0');
    std::string folded(size, '\0');
    for (size_t first = 0; first < 256; ++first) {
      for (size_t i = 0; i < size; ++i) text[i] = static_cast<char>(first + i * 37);
      copy_in_lower_case(text, folded);
      REQUIRE(folded == to_lower(text));
    }
  }
}

TEST_CASE("a zone's bytes inside a label do not put a name within it") {
  CHECK(name("a.b.z").view().is_within(name("b.z")));
  CHECK_FALSE(name("a\\001b.z").view().is_within(name("b.z")));
  CHECK_FALSE(name("z").view().is_within(name("b.z")));
}

TEST_CASE("a zone file's omitted TTL is the last one stated, until there is a $TTL") {
  const std::string first_line = "@ 70 SOA ns me 1 2 3 4 5\n";
  Lines lines;
  for (const OwnedRecord& record :
       parse_zone_file("a 60 A 192.0.2.1\n A 192.0.2.2\n" + first_line +
                           "$TTL 9\n$ORIGIN in.z.\nb 8 A 192.0.2.3\nc A 192.0.2.4\n$ORIGIN z.\n" + first_line,
                       name("z"), "db"))
    lines.push_back(record.owner.to_text() + " " + std::to_string(record.ttl));
  CHECK(lines == Lines{"z. 70", "a.z. 60", "a.z. 60", "b.in.z. 8", "c.in.z. 9"});
  CHECK_THROWS_WITH(parse_zone_file(first_line + "\n$INCLUDE more\n\n", name("z"), "db"),
                    "db:3: $INCLUDE is not supported");
}

TEST_CASE("names round-trip through text, with odd bytes escaped") {
  CHECK(name("WWW.Example.org").to_text() == "www.example.org.");
  CHECK(name("a\\.b\\010\\\"c.d").to_text() == "a\\.b\\010\\\"c.d.");
  for (const std::string& bad : {""s, "a..b"s, ".a"s, "a\\"s, "\\999"s, std::string(64, 'a')})
    CHECK_FALSE(Name::parse(bad));
}

TEST_CASE("a zone holds a name only at a label boundary") {
  CHECK(name("a.b.c").view().is_within(name("b.c")));
  CHECK_FALSE(name("a\\001b.c").view().is_within(name("b.c")));
}

TEST_CASE("reverse names and subnets correspond") {
  CHECK(reverse_name(ip("10.1.2.3")).to_text() == "3.2.1.10.in-addr.arpa.");
  CHECK(subnet_of_reverse_name(reverse_name(ip("fd00::a:1")))->address == ip("fd00::a:1"));
  CHECK(subnet_of_reverse_name(name("1.10.in-addr.arpa"))->bits == 16);
  for (const char* bad : {"01.10.in-addr.arpa", "256.in-addr.arpa", "1.1.1.1.1.in-addr.arpa", "10.ip6.arpa"}) {
    CHECK_FALSE(subnet_of_reverse_name(name(bad)));
  }
  const auto zones = reverse_zones(*Subnet::parse("10.100.0.0/12"));
  REQUIRE(zones.size() == 16);
  CHECK(zones.front().to_text() == "96.10.in-addr.arpa.");
  CHECK(zones.back().to_text() == "111.10.in-addr.arpa.");
}

TEST_CASE("every cut or padded query is a format error") {
  const std::string packet = query_for("a.example A", Edns{});
  CHECK(Query(packet).fault() == Rcode::no_error);
  for (size_t size = header_size; size < packet.size(); ++size)
    CHECK(Query(packet.substr(0, size)).fault() == Rcode::format_error);
  CHECK(Query(packet + "x").fault() == Rcode::format_error);

  std::string twice = packet + packet.substr(packet.size() - 11);
  twice[11] = 2;
  CHECK(Query(twice).fault() == Rcode::format_error);
  CHECK(Query(packet.substr(0, 5) + "\1\0\0\0\0\0\0\xc0\x0c\0\1\0\1"s).fault() == Rcode::format_error);
}

TEST_CASE("owners echo the client's case, and record data keeps its own") {
  Reply reply;
  add(reply, reply.answer, "a.example. 5 CNAME b.example.");
  CHECK(decode(encode(query_for("A.eXample A"), reply)).answer == Lines{"A.eXample. 5 CNAME b.example."});
}

TEST_CASE("SRV targets are never compressed") {
  Reply reply;
  add(reply, reply.answer, "example. 5 SRV 0 0 80 a.example.");
  CHECK(encode(query_for("example SRV"), reply).ends_with(name("a.example").view().wire()));
}

TEST_CASE("additional records go first, without TC") {
  Reply reply;
  add(reply, reply.answer, "example. 5 SRV 0 0 80 a.example.");
  for (int i = 0; i < 40; ++i) add(reply, reply.additional, "a.example. 5 A 10.0.0." + std::to_string(i));
  const Decoded small = decode(encode(query_for("example SRV"), reply));
  CHECK(small.flags == "qr rd");
  CHECK(small.answer.size() == 1);
  CHECK(small.additional.empty());
  CHECK(decode(encode(query_for("example SRV", Edns{}), reply)).additional.size() == 40);
}

TEST_CASE("ldns reads back a prefix of any reply, at any size limit") {
  Random random(7);
  const Lines names{"example.", "a.example.", "b.a.example.", "other.test.", std::string(60, 'x') + ".a.example.", "."};
  const Lines kinds{"CNAME ", "PTR ", "MX 10 ", "SRV 0 5 80 ", "NS "};
  for (int round = 0; round < 200; ++round) {
    Reply reply;
    Lines lines;
    for (size_t count = random.below(60); count > 0; --count) {
      lines.push_back(names[random.below(names.size())] + " 9 " + kinds[random.below(kinds.size())] +
                      names[random.below(names.size())]);
      add(reply, reply.answer, lines.back());
    }
    const auto size = static_cast<uint16_t>(random.below(1500));
    const Decoded decoded = decode(encode(query_for("b.a.example A", Edns{size}), reply));
    CHECK(decoded.edns);
    CHECK(decoded.size <= std::max<size_t>(size, 512));
    CHECK((decoded.flags == "qr tc rd") == (decoded.answer.size() < lines.size()));
    lines.resize(decoded.answer.size());
    CHECK(decoded.answer == lines);
  }
}
