#include "server/daemon/resources.hpp"

#include <linux/capability.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>

#include "base/text.hpp"

namespace rollcall::daemon {
namespace {

constexpr size_t max_default_workers = 4;

/// Reads `quota period`, or two files of one number each. Nothing if there is no limit.
std::optional<size_t> cores_in(const std::string& quota_file, const std::string& period_file = "") {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(quota_file) >> quota >> period;
  if (!period_file.empty()) std::ifstream(period_file) >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<size_t>((quota + period - 1) / period);
}

size_t cores_by_quota() {
  size_t cores =
      cores_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us").value_or(SIZE_MAX);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    // In cgroup v2, the tightest of our group and its ancestors counts.
    std::string folder = "/sys/fs/cgroup";
    for (const std::string_view step : split(std::string_view(line).substr(3), "/")) {
      folder.append("/").append(step);
      cores = std::min(cores, cores_in(folder + "/cpu.max").value_or(SIZE_MAX));
    }
  }
  return std::min(cores, cores_in("/sys/fs/cgroup/cpu.max").value_or(SIZE_MAX));
}

}  // namespace

size_t default_worker_count() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return max_default_workers;
  return std::min({static_cast<size_t>(CPU_COUNT(&allowed)), cores_by_quota(), max_default_workers});
}

void raise_capability(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return;
  const uint32_t to_raise = sets[0].permitted & ~sets[0].effective & CAP_TO_MASK(capability);
  sets[0].effective |= to_raise;
  if (to_raise != 0) ::syscall(SYS_capset, &header, sets.data());
}

void prepare_process() {
  raise_capability(CAP_NET_BIND_SERVICE);
  if (rlimit descriptors{}; ::getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    descriptors.rlim_cur = descriptors.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &descriptors);
  }
  // By default glibc raises this threshold when a large block is freed, and the pages of an API list then stay
  // resident.
  ::mallopt(M_MMAP_THRESHOLD, 128 << 10);  // NOLINT(concurrency-mt-unsafe): no other thread allocates yet
  // CoreDNS ignores SIGHUP too.
  for (const int number : {SIGPIPE, SIGHUP}) static_cast<void>(std::signal(number, SIG_IGN));
}

}  // namespace rollcall::daemon
