// libFuzzer's entry point. FUZZ_TARGET picks the target; see tools/fuzz.
#include "base/os/environment.hpp"
#include "fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto target =
      rollcall::test::fuzz_targets().at(rollcall::Environment::of_this_process().get("FUZZ_TARGET"));
  target({data, size});
  return 0;
}
