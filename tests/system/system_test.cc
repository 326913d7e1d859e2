#include <sys/stat.h>

#include <csignal>

#include "system/lru_cache.h"
#include "system/network.h"
#include "system/process.h"
#include "system/resources.h"
#include "system/text.h"
#include "tests/errors.h"

namespace optswarm {
namespace {

using testing::ElementsAre;

TEST(Units, ReadsDurations) {
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("1.5S"), 1500ms);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration(" 60 "), 60s);
  for (const char* bad : {"", "0s", "-1s", "soon", "1e9", "nan", "inf", "5x", "1.2.3", "99999d"}) {
    EXPECT_THAT([&] { parse_duration(bad); }, fails_with("not a duration")) << bad;
  }
}

TEST(Units, ReadsSizes) {
  EXPECT_EQ(parse_bytes("512M"), 512U << 20);
  EXPECT_EQ(parse_bytes("1.5GiB"), 3U << 29);
  EXPECT_THAT([] { parse_bytes("lots"); }, fails_with("not a size"));
}

TEST(Address, ReadsEachForm) {
  EXPECT_EQ(Address::parse("tcp://farm.local:7400").str(), "farm.local:7400");
  EXPECT_EQ(Address::parse(":80").str(), "127.0.0.1:80");
  EXPECT_EQ(Address::parse("[::1]:80").host, "::1");
  EXPECT_TRUE(Address::parse("127.0.0.2:1").is_loopback());
  EXPECT_FALSE(Address::parse("*:1").is_loopback());
  for (const char* bad :
       {"farm", "farm:", "farm:65536", "farm:-1", "a b:1", "a;b:1", "::1:80", "[a%b]:1"}) {
    EXPECT_THAT([&] { Address::parse(bad); }, fails_with("HOST:PORT")) << bad;
  }
}

TEST(Text, QuotedWordsComeBackWhole) {
  for (const std::string word : {"plain", "", "a b", "it's", "$(x) `y` \\ \"z\"", "a\nb"}) {
    EXPECT_THAT(shell_words(shell_quote(word)), ElementsAre(word));
    EXPECT_EQ(run({.argv = {"sh", "-c", "printf %s " + shell_quote(word)}}, 10s).out, word);
  }
  EXPECT_THAT(shell_words(R"(-DA=\"x\" "-DB=\"y z\"")"), ElementsAre("-DA=\"x\"", "-DB=\"y z\""));
}

TEST(Text, DecodesWhatEditorsSave) {
  EXPECT_EQ(plain_text("\xEF\xBB\xBFhi"), "hi");
  EXPECT_EQ(plain_text(std::string("\xFF\xFEh\0\xE9\0\x3D\xD8\x00\xDE", 10)), "hé😀");
  EXPECT_EQ(valid_utf8("é\xFF\xC0\x80\xED\xA0\x80"), "é??????");
}

TEST(Files, LeavesAnEqualFileUntouched) {
  const TempFolder folder;
  const auto inode = [&] {
    struct stat info{};
    stat((folder / "a/b").c_str(), &info);
    return info.st_ino;
  };
  write_file(folder / "a/b", "one");
  const auto first = inode();
  write_file(folder / "a/b", "one");
  EXPECT_EQ(inode(), first);
  write_file(folder / "a/b", "two");
  EXPECT_EQ(read_file(folder / "a/b", 3), "two");
  EXPECT_THAT([&] { read_file(folder / "a/b", 2); }, fails_with("larger than the limit"));
  EXPECT_THAT([] { write_file("/dev/full", "x"); }, fails_with("No space left"));
}

TEST(Process, TellsHowItEnded) {
  EXPECT_EQ(run({.argv = {"sh", "-c", "exit 3"}}, 10s).ending(), "exited with status 3");
  EXPECT_EQ(run({.argv = {"sh", "-c", "kill -SEGV $$"}}, 10s).ending(), "was killed by SIGSEGV");
  EXPECT_TRUE(run({.argv = {"sleep", "60"}}, 10ms).timed_out);
  EXPECT_THAT([] { run({.argv = {"no-such-program"}}, 1s); }, fails_with("not installed"));
}

TEST(Resources, TakesTheTightestLimitOfACgroupAndItsParents) {
  const TempFolder root;
  write_file(root / "proc/self/cgroup", "0::/pod/box\n");
  write_file(root / "sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  write_file(root / "sys/fs/cgroup/pod/memory.max", "max\n");
  write_file(root / "sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  write_file(root / "sys/fs/cgroup/pod/box/memory.max", "1048576\n");
  EXPECT_EQ(cgroup_limits(root.path()).cores, 2.5);
  EXPECT_EQ(cgroup_limits(root.path()).memory, 1U << 20);
}

TEST(Resources, ReadsVersionOneCgroups) {
  const TempFolder root;
  write_file(root / "proc/self/cgroup", "3:cpu,cpuacct:/\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_limits(root.path()).cores, 0.5);
  EXPECT_EQ(cgroup_limits(root.path()).memory, std::nullopt);
}

TEST(LruCache, DropsTheLeastRecentlyUsed) {
  LruCache<int, int> cache(2);
  cache.put(1, 10);
  cache.put(2, 20);
  cache.find(1);
  cache.put(3, 30);
  EXPECT_EQ(cache.find(2), nullptr);
  EXPECT_EQ(*cache.find(1), 10);
}

}  // namespace
}  // namespace optswarm
