#include <sched.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "core/threads/cgroup.h"
#include "core/threads/threads.h"

namespace tensorgraft {
namespace {

int cpus_in_affinity_mask() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

int available_cpus() {
  const double quota = cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  return std::max(1, static_cast<int>(std::min<double>(cpus_in_affinity_mask(), std::ceil(quota))));
}

}  // namespace tensorgraft
