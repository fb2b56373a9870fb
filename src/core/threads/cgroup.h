#pragma once

#include <string>

namespace tensorgraft {

/// The tightest CPU quota on a cgroup or its ancestors, in CPUs; infinite if there is none. `membership` is
/// the path of a file like /proc/self/cgroup, and `root` that of a folder like /sys/fs/cgroup.
double cgroup_quota(const std::string& membership, const std::string& root);

}  // namespace tensorgraft
