#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>

#include "core/threads.h"

namespace tensorgraft {
namespace {

int cpus_in_affinity_mask() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// The tightest quota on the process's cgroup or an ancestor, in CPUs.
double cgroup_quota() {
  double cpus = HUGE_VAL;
  const auto limit = [&](std::istream& quota_file, std::istream& period_file) {
    double quota = 0;
    double period = 0;
    if (quota_file >> quota && period_file >> period && quota > 0 && period > 0) {
      cpus = std::min(cpus, quota / period);
    }
  };
  std::ifstream quota_v1("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period_v1("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  limit(quota_v1, period_v1);

  std::string group;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  while (true) {
    std::ifstream both("/sys/fs/cgroup" + group + "/cpu.max");
    limit(both, both);
    if (group.empty()) return cpus;
    group.erase(group.rfind('/'));
  }
}

}  // namespace

int available_cpus() {
  return std::max(1, static_cast<int>(std::min<double>(cpus_in_affinity_mask(), std::ceil(cgroup_quota()))));
}

}  // namespace tensorgraft
