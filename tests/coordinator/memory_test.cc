#include "coordinator/memory.h"

#include <gmock/gmock.h>

#include <thread>

#include "search/rng.h"
#include "system/error.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

pb::MemoryEntry entry(uint64_t key, const std::string& value, int64_t rank = 0) {
  pb::MemoryEntry made;
  made.set_key(key);
  made.set_value(value);
  made.set_rank(rank);
  return made;
}

std::string value_of(uint64_t key) { return fmt::format("{:v>200}", key); }

void fill(Memory& memory, uint64_t begin, uint64_t end) {
  std::vector<pb::MemoryEntry> entries;
  for (uint64_t key = begin; key < end; ++key) entries.push_back(entry(key, value_of(key)));
  memory.add(entries);
}

class MemoryTest : public testing::Test {
 protected:
  MemoryTest() { log::configure(log::Level::kError, log::Format::kPlain); }

  TempFolder folder_;
};

TEST_F(MemoryTest, KeepsTheLowerRankAndOfEqualsTheLater) {
  Memory memory;
  memory.add({entry(1, "first", 5), entry(UINT64_MAX, "first", 5)});
  memory.add({entry(1, "worse", 6), entry(UINT64_MAX, "as good", 5)});
  EXPECT_EQ(memory.find(1), "first");
  EXPECT_EQ(memory.find(UINT64_MAX), "as good");
  EXPECT_EQ(memory.find(2), std::nullopt);
}

TEST_F(MemoryTest, ShowsASnapshotWhatItHadThen) {
  Memory(folder_.path()).add({entry(1, "old")});
  Memory memory(folder_.path());
  const uint64_t then = memory.summary().snapshot;
  memory.add({entry(1, "new"), entry(2, "more")});
  EXPECT_EQ(memory.find(1, then), "old");
  EXPECT_EQ(memory.find(2, then), std::nullopt);
  EXPECT_EQ(memory.find(1, 0), std::nullopt);
  EXPECT_EQ(memory.find(1), "new");
}

TEST_F(MemoryTest, StaysWithinItsLimitAndKeepsWhatIsAddedAgain) {
  constexpr uint64_t kLimit = 2 * Memory::kLeastLimit;
  {
    Memory memory(folder_.path(), kLimit);
    for (uint64_t key = 1; key < 2000; key += 50) {
      fill(memory, 0, 1);
      fill(memory, key, key + 50);
      ASSERT_LE(memory.summary().bytes, kLimit);
    }
    EXPECT_EQ(memory.find(0), value_of(0));
    EXPECT_EQ(memory.find(1), std::nullopt);
    EXPECT_EQ(memory.find(2000), value_of(2000));
    EXPECT_GT(memory.summary().oldest_whole, 0);
  }
  EXPECT_LE(fs::file_size(Memory::file_in(folder_.path())), kLimit);
  Memory smaller(folder_.path(), Memory::kLeastLimit);
  smaller.open();
  EXPECT_LE(smaller.summary().bytes, Memory::kLeastLimit);
}

TEST_F(MemoryTest, LosesNothingOfSeveralThatAddAtOnce) {
  constexpr uint64_t kEach = 20;
  {
    std::vector<std::jthread> threads;
    for (uint64_t first = 0; first < 4 * kEach; first += kEach) {
      threads.emplace_back([&, first] {
        Memory own(folder_.path());
        for (uint64_t key = first; key < first + kEach; ++key) fill(own, key, key + 1);
      });
    }
  }
  Memory memory(folder_.path());
  for (uint64_t key = 0; key < 4 * kEach; ++key) EXPECT_EQ(memory.find(key), value_of(key));
  EXPECT_EQ(memory.summary().entries, 4 * kEach);
}

TEST_F(MemoryTest, GivesNoWrongValueAndGoesOnAfterAnyDamage) {
  constexpr uint64_t kKeys = 100;
  {
    Memory memory(folder_.path());
    fill(memory, 0, kKeys);
  }
  const std::string whole = read_file(Memory::file_in(folder_.path()), SIZE_MAX);
  uint64_t errors = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed, 0);
    std::string damaged = whole;
    // Often the header and the schema, which are on the first page.
    const int begin = rng.below(seed % 3 == 0 ? 4096 : std::ssize(whole));
    for (int i = begin, end = begin + 1 + rng.below(3000); i < end && i < std::ssize(whole); ++i)
      damaged[i] = static_cast<char>(rng.below(256));
    if (seed % 10 == 0) damaged.resize(begin);
    if (seed % 10 == 1) damaged.replace(0, 100, 100, static_cast<char>(seed));
    const fs::path copy = folder_ / std::to_string(seed);
    write_scratch(Memory::file_in(copy), damaged);
    Memory memory(copy);
    for (uint64_t key = 0; key < kKeys; ++key)
      EXPECT_EQ(memory.find(key).value_or(value_of(key)), value_of(key));
    fill(memory, 0, kKeys);
    for (uint64_t key = 0; key < kKeys; ++key) ASSERT_EQ(memory.find(key), value_of(key));
    errors += memory.errors();
  }
  EXPECT_GT(errors, 0);
}

TEST_F(MemoryTest, ExportsItsLatestAndImportsOnlyWhatIsBetter) {
  Memory from;
  from.add({entry(1, "old", 5), entry(2, "theirs", 5)});
  from.add({entry(1, "theirs", 3)});
  EXPECT_EQ(from.export_to(folder_ / "export"), 2);
  Memory to;
  to.add({entry(1, "ours", 4), entry(2, "ours", 4)});
  EXPECT_EQ(to.import_from(folder_ / "export"), 2);
  EXPECT_EQ(to.find(1), "theirs");
  EXPECT_EQ(to.find(2), "ours");
  to.clear();
  EXPECT_EQ(to.find(1), std::nullopt);
  EXPECT_EQ(to.summary().entries, 0);
}

TEST_F(MemoryTest, ImportsWhatIsWholeOfADamagedExport) {
  Memory from;
  fill(from, 1, 4);
  from.export_to(folder_ / "export");
  const std::string whole = read_file(folder_ / "export", SIZE_MAX);
  const auto import = [&](Memory& to, const std::string& content) {
    write_scratch(folder_ / "damaged", content);
    return to.import_from(folder_ / "damaged");
  };
  Memory to;
  EXPECT_THAT([&] { import(to, whole.substr(0, whole.size() - 4)); },
              ThrowsMessage<Error>(HasSubstr("cut short; its first 3 entries")));
  EXPECT_THAT([&] { import(to, "optswarm memory 2\n"); }, ThrowsMessage<Error>(HasSubstr("newer")));
  EXPECT_THAT([&] { import(to, ""); }, ThrowsMessage<Error>(HasSubstr("it is not from")));
  Memory other;
  EXPECT_EQ(import(other, std::string(whole).replace(whole.find("vvv"), 1, "w")), 2);
  EXPECT_EQ(other.find(1), std::nullopt);
}

}  // namespace
}  // namespace optswarm
