#include "core/threads/cgroup.h"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace tensorgraft {
namespace {

/// No limit reads "max" in version 2 and "-1" in version 1.
double ratio(std::istream& quota_file, std::istream& period_file) {
  double quota = 0;
  double period = 0;
  return quota_file >> quota && period_file >> period && quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

double quota_of(const std::string& folder) {
  std::ifstream both(folder + "/cpu.max");
  std::ifstream quota(folder + "/cpu.cfs_quota_us");
  std::ifstream period(folder + "/cpu.cfs_period_us");
  return std::min(ratio(both, both), ratio(quota, period));
}

/// A container may see its own group at the root, under a path that names the host's; the walk ends there.
double tightest_quota(const std::string& root, std::string group) {
  double cpus = quota_of(root);
  for (; group.starts_with('/'); group.erase(group.rfind('/'))) cpus = std::min(cpus, quota_of(root + group));
  return cpus;
}

}  // namespace

double cgroup_quota(const std::string& membership, const std::string& root) {
  std::string unified;
  std::string cpu;
  std::ifstream lines(membership);
  // Each line is "number:controllers:path", with no controllers in version 2.
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    if (controllers.empty()) unified = path;
    if (("," + controllers + ",").find(",cpu,") != std::string::npos) cpu = path;
  }
  return std::min(tightest_quota(root, unified), tightest_quota(root + "/cpu", cpu));
}

}  // namespace tensorgraft
