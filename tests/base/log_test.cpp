#include <fcntl.h>

#include <thread>

#include <nlohmann/json.hpp>

#include "base/log/log_queue.hpp"
#include "base/log/log_record.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"
#include "support/catch.hpp"
#include "support/scratch_folder.hpp"

using namespace rollcall;

TEST_CASE("a log line has addresses as RFC 5952 writes them", "[log]") {
  for (const char* text : {"0.9.10.99", "100.199.200.255", "::", "::1", "1::", "1:0:2:3:4:5:6:7", "1:0:0:2::3",
                           "1::2:0:0:3:4", "fd00:a:bc:def:ffff:1:2:0"}) {
    LineBuffer line;
    line.add_address(Address::parse(text).value());
    CHECK(line.view() == text);
  }
}

TEST_CASE("a JSON record holds any message", "[log]") {
  const WallTime time = time_from_unix(1709251199) + 5ms;
  CHECK(format_log_record(Log::Format::json, Log::Level::warning, "plugin/errors: \"a\"\\\n\xc3\xa9\xff", time) ==
        R"({"time":"2024-02-29T23:59:59.005000000Z","level":"WARN","msg":"\"a\"\\\u000aé\ufffd","plugin":"errors"})"
        "\n");
  const std::string large(20'000, '"');
  CHECK(nlohmann::json::parse(format_log_record(Log::Format::json, Log::Level::info, large, time))["msg"] == large);
}

TEST_CASE("each lane's lines arrive whole and in order, or are counted", "[log][threads]") {
  const test::ScratchFolder folder;
  const std::string path = folder.write("log", "");
  const FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  constexpr int count = 3000;
  const std::string filler(997, 'x');
  uint64_t dropped = 0;
  {
    const LogQueue queue(file.get(), Log::Format::text);
    const auto write = [&](size_t index) {
      const auto lane = queue.log().lane(index);
      for (int i = 0; i < count; ++i) lane->push(fmt::format("{} {} {}\n", index, i, filler));
    };
    std::thread other(write, 1);
    write(0);
    other.join();
    dropped = queue.dropped_lines();
  }
  const std::string text = read_file(path);
  std::array last{-1, -1};
  uint64_t sound = 0;
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with("[WARNING]")) continue;
    const int number = parse_integer<int>(line.substr(2, line.size() - filler.size() - 3)).value_or(-1);
    if (std::exchange(last.at(line[0] == '1' ? 1 : 0), number) < number && line.ends_with(filler)) ++sound;
  }
  CHECK(sound + dropped == 2 * count);
  CHECK(sound > 2000);
}
