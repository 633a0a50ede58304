#include <filesystem>

#include "base/os/files.hpp"
#include "fuzz/targets.hpp"
#include "support/catch.hpp"

TEST_CASE("the fuzz corpus replays") {
  for (const auto& [name, target] : rollcall::test::fuzz_targets()) {
    int count = 0;
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::path(TESTS_FOLDER) / "fuzz/corpus" / name)) {
      INFO(entry.path());
      CHECK_NOTHROW(target(rollcall::read_file(entry.path())));
      ++count;
    }
    CHECK(count > 0);
  }
}
