#include "core/threads/cgroup.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>

namespace tensorgraft {
namespace {

class Cgroup : public testing::Test {
 protected:
  ~Cgroup() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text << "\n";
  }

  double quota(const std::string& membership) const {
    write("membership", membership);
    return cgroup_quota(root_ / "membership", root_);
  }

 private:
  std::filesystem::path root_ = testing::TempDir() + "tensorgraft-cgroup-" + std::to_string(getpid());
};

TEST_F(Cgroup, TheTightestAncestorDecides) {
  write("pods/cpu.max", "250000 100000");
  write("pods/one/cpu.max", "max 100000");
  write("pods/two/cpu.max", "50000 100000");
  EXPECT_EQ(quota("0::/pods/one"), 2.5);
  EXPECT_EQ(quota("0::/pods/two"), 0.5);
  EXPECT_EQ(quota("0::/"), HUGE_VAL);
}

TEST_F(Cgroup, AContainerSeesItsOwnGroupAtTheRoot) {
  write("cpu.max", "300000 100000");
  EXPECT_EQ(quota("0::/"), 3);
  EXPECT_EQ(quota("0::/a/path:of/the/host"), 3);
}

TEST_F(Cgroup, VersionOne) {
  write("cpu/cpu.cfs_quota_us", "-1");
  write("cpu/cpu.cfs_period_us", "100000");
  write("cpu/job/cpu.cfs_quota_us", "200000");
  write("cpu/job/cpu.cfs_period_us", "50000");
  EXPECT_EQ(quota("5:cpuset:/other\n3:cpu,cpuacct:/job\n0::/"), 4);
  EXPECT_EQ(quota("5:cpuset:/job\n3:cpu,cpuacct:/"), HUGE_VAL);
}

TEST_F(Cgroup, MissingOrDamagedFilesSetNoLimit) {
  write("cpu.max", "100000 0");
  EXPECT_EQ(quota("nonsense"), HUGE_VAL);
  EXPECT_EQ(cgroup_quota("", ""), HUGE_VAL);
}

}  // namespace
}  // namespace tensorgraft
