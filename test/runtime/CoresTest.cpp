// The default thread count, against made-up /proc and /sys files.

#include "runtime/Cores.h"
#include "test/runtime/Fixtures.h"

#include <sched.h>

namespace ingot::test {
namespace {

class Cores : public testing::Test {
protected:
  void setUp(const std::string &memberships, const std::string &mounts) {
    root.write("proc/self/cgroup", memberships);
    root.write("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }
  void setUpV2(const std::string &group) {
    setUp("0::" + group + "\n", "30 22 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  }
  void limitV1(const std::string &folder, const std::string &quota) {
    root.write(folder + "/cpu.cfs_quota_us", quota + "\n");
    root.write(folder + "/cpu.cfs_period_us", "100000\n");
  }
  std::optional<double> quota() { return runtime::cgroupQuota(root.path); }

  TemporaryFolder root;
};

TEST_F(Cores, AbsentUnlimitedOrOddFilesMeanNoQuota) {
  EXPECT_EQ(quota(), std::nullopt);
  setUpV2("/");
  for (const char *limit : {"max 100000\n", "", "100000\n", "100000 0\n"}) {
    root.write("cg/cpu.max", limit);
    EXPECT_EQ(quota(), std::nullopt) << limit;
  }
}

TEST_F(Cores, V2TakesTheTightestOfTheGroupAndItsAncestors) {
  setUpV2("/pods/a:b/app");
  root.write("cg/pods/a:b/app/cpu.max", "800000 100000\n");
  root.write("cg/pods/sibling/cpu.max", "100000 100000\n");
  EXPECT_EQ(quota(), 8);
  root.write("cg/pods/cpu.max", "125000 50000\n");
  EXPECT_EQ(quota(), 2.5);
}

TEST_F(Cores, V2InsideANamespaceReadsTheMountsRoot) {
  setUpV2("/");
  root.write("cg/cpu.max", "300000 100000\n");
  EXPECT_EQ(quota(), 3);
}

TEST_F(Cores, V1FindsTheCpuControllerAmongOthers) {
  setUp("3:cpuset:/other\n2:cpu,cpuacct:/jobs/one\n0::/\n",
        "31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 22 0:28 / /cg/my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  limitV1("cg/cpuset/jobs", "100000");
  limitV1("cg/my cpu/jobs/one", "-1");
  EXPECT_EQ(quota(), std::nullopt);
  limitV1("cg/my cpu/jobs", "400000");
  EXPECT_EQ(quota(), 4);
}

TEST_F(Cores, V1InDockerHasTheGroupMountedAsTheRoot) {
  setUp("2:cpu:/docker/abc/app\n", "32 22 0:28 /docker/abc /cg rw - cgroup cgroup rw,cpu\n");
  limitV1("cg", "600000");
  EXPECT_EQ(quota(), 6);
  limitV1("cg/app", "200000");
  EXPECT_EQ(quota(), 2);
}

TEST_F(Cores, FractionRoundsDownButNotToZero) {
  setUpV2("/");
  for (const char *limit : {"190000 100000\n", "10000 100000\n"}) {
    root.write("cg/cpu.max", limit);
    EXPECT_EQ(runtime::usableCores(root.path), 1);
  }
}

TEST_F(Cores, AffinityLimitsAGenerousQuota) {
  setUpV2("/");
  root.write("cg/cpu.max", "6400000 100000\n");
  EXPECT_EQ(inChild([&] {
              cpu_set_t mask{};
              CPU_SET(sched_getcpu(), &mask);
              return sched_setaffinity(0, sizeof mask, &mask) == 0 &&
                     runtime::usableCores(root.path) == 1;
            }),
            0);
}

} // namespace
} // namespace ingot::test
