#include "client/regions.h"

#include <elf.h>
#include <gtest/gtest.h>

#include <cstring>
#include <tuple>

namespace optswarm {
namespace {

/// With segments at these load addresses and of these sizes.
std::string elf_with(const std::vector<std::pair<uint32_t, uint32_t>>& segments) {
  Elf32_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS32;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_phoff = sizeof header;
  header.e_phnum = segments.size();
  std::string file(reinterpret_cast<const char*>(&header), sizeof header);
  for (const auto& [address, bytes] : segments) {
    Elf32_Phdr segment{};
    segment.p_type = PT_LOAD;
    segment.p_paddr = address;
    segment.p_filesz = bytes;
    file.append(reinterpret_cast<const char*>(&segment), sizeof segment);
  }
  return file;
}

TEST(Regions, AreReadWithTheirSumsAndWithoutThoseOfSymbols) {
  const std::vector<Region> regions = regions_in(R"(
    /* MEMORY { no : ORIGIN = 0, LENGTH = 1 } */
    MEMORY {
      BOOT (rx) : ORIGIN = 0x08000000, LENGTH = 16K
      FLASH (rx) : org = ORIGIN(BOOT) + LENGTH(BOOT), len = 1M - (2 * 8k)
      SET : ORIGIN = 0, LENGTH = flash_size
      SHIFTED : ORIGIN = 0, LENGTH = 1 << 12
      RAM (!rx) : o = 0x20000000 l = 4096 })");
  std::vector<std::tuple<std::string, uint64_t, uint64_t>> found;
  found.reserve(regions.size());
  for (const Region& region : regions)
    found.emplace_back(region.name, region.origin, region.length);
  EXPECT_EQ(found, (decltype(found){{"BOOT", 0x08000000, 0x4000},
                                    {"FLASH", 0x08004000, 0xFC000},
                                    {"RAM", 0x20000000, 4096}}));
  for (const char* cut : {"MEMORY {", "MEMORY { a (", "MEMORY { a : o = (", "/*", "/"})
    EXPECT_TRUE(regions_in(cut).empty()) << cut;
}

TEST(Headroom, IsThatOfTheRegionWhichStoresMost) {
  const std::vector<Region> regions{{"boot", 0, 100}, {"flash", 1000, 500}};
  const auto headroom = [&](const std::string& file) {
    const Headroom found = headroom_of(file, regions).value_or(Headroom{.region = "none"});
    return std::pair(found.region, found.bytes);
  };
  using Found = std::pair<std::string, int64_t>;
  EXPECT_EQ(headroom(elf_with({{0, 90}, {1000, 300}, {1304, 20}})), Found("flash", 176));
  EXPECT_EQ(headroom(elf_with({{1000, 600}, {1600, 20}})), Found("flash", -120));
  EXPECT_EQ(headroom(elf_with({{5000, 600}})), Found("none", 0));
  EXPECT_EQ(headroom(elf_with({{1000, 600}}).substr(0, 60)), Found("none", 0));
}

}  // namespace
}  // namespace optswarm
