#include "worker/host/health.h"

#include <gtest/gtest.h>

namespace optswarm {
namespace {

Room small_disk() { return {.bytes = uint64_t{8} << 20, .files = 1000}; }

TEST(Health, FindsAFullDiskOnlyIfWatchful) {
  for (const bool watchful : {false, true}) {
    Health health([] { return Room{.trouble = "full"}; }, watchful);
    health.rest(1s);
    EXPECT_EQ(health.trouble(), watchful ? "full" : "");
  }
}

TEST(Health, WaitsUntilThereIsMoreRoom) {
  Room room = small_disk();
  Health health([&] { return room; }, /*watchful=*/false);
  health.note("too small");
  health.rest(10s);
  EXPECT_EQ(health.trouble(), "too small");
  room.bytes *= 2;
  health.rest(1s);
  EXPECT_EQ(health.trouble(), "");
}

TEST(Health, TriesASmallDiskAgainButNeverAFullOne) {
  for (const Room& room : {small_disk(), Room{.trouble = "full"}}) {
    Health health([&] { return room; }, /*watchful=*/false);
    health.note("too small");
    health.rest(Health::kLongestRest);
    EXPECT_EQ(health.trouble(), room.trouble);
  }
}

}  // namespace
}  // namespace optswarm
