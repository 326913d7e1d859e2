#include "launcher/wrapping.h"

#include <set>

#include "compiler/gcc/unit_store.h"
#include "compiler/link/preload/embedded.h"
#include "launcher/hook.h"
#include "launcher/launch.h"
#include "project/link_records.h"
#include "system/name_set.h"

OPTSWARM_EMBED(hook)

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

bool is_for_firmware(const DatabaseEntry& link) {
  static const NameSet words("*-none-* *-elf-* *-elf *-eabi *-eabi-* *-eabihf");
  return std::ranges::any_of(link.command, [&](const std::string& word) {
    return words.contains(fs::path(word).filename());
  });
}

bool is_worth_a_search(const DatabaseEntry& link) {
  static const NameSet partial("-r --relocatable -Wl,-r -Wl,--relocatable");
  const auto any_word = [&](const auto& holds) { return std::ranges::any_of(link.command, holds); };
  return !any_word([](const std::string& word) { return partial.contains(word); }) &&
         any_word([&](const std::string& word) {
           return word.find("clang") != std::string::npos || is_c_family(word, {}) ||
                  gcc::has_units(link.directory / word);
         });
}

}  // namespace

int run_wrapped(const Words& command, const Words& flags) {
  const EmbeddedLibrary hook(optswarm_hook_begin, optswarm_hook_end);
  std::string words =
      fmt::format("{1}{0}cc{0}", kHookSeparator, fs::canonical("/proc/self/exe").string());
  for (const std::string& flag : flags) words += flag + kHookSeparator;
  const char* before = getenv("LD_PRELOAD");
  return run_plain(command,
                   {fmt::format("{}={}", kHookVariable, words),
                    fmt::format("LD_PRELOAD={}:{}", before != nullptr ? before : "", hook.path())});
}

std::vector<RecordedLink> links_to_search(const fs::path& folder) {
  std::set<fs::path> records;
  std::error_code unused;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unused)) {
    if (entry.path().extension() == ".link") records.insert(entry.path());
  }
  std::vector<RecordedLink> all;
  std::vector<RecordedLink> firmware;
  for (const fs::path& record : records) {
    const DatabaseEntry link = recorded_links(record).front();
    if (!is_worth_a_search(link)) continue;
    all.push_back({.record = record, .output = link.source});
    if (is_for_firmware(link)) firmware.push_back(all.back());
  }
  return firmware.empty() ? all : firmware;
}

}  // namespace optswarm
