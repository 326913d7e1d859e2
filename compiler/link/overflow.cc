#include "compiler/link/overflow.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include <regex>

#include "system/text.h"

namespace optswarm {

std::set<std::string> overflowed(const Completed& done, std::string& words) {
  static const llvm::Regex overflow("section [^\n]* will not fit in region [`']([^']+)'[^\n]*");
  std::set<std::string> regions;
  llvm::SmallVector<llvm::StringRef> match;
  for (const std::string& line : split(done.err, '\n')) {
    if (done.status == 0 || !overflow.match(line, &match)) continue;
    words = valid_utf8(match[0]);
    regions.insert(match[1].str());
  }
  return regions;
}

std::map<fs::path, std::string> widen(const std::set<std::string>& regions,
                                      const fs::path& folder) {
  constexpr size_t kLargestScript = size_t{1} << 20;
  std::map<fs::path, std::string> before;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file() || entry.file_size() > kLargestScript) continue;
    const std::string text = read_file(entry.path(), kLargestScript);
    if (text.find('\0') != std::string::npos) continue;
    std::string wider = text;
    for (const std::string& region : regions) {
      // The length ends with its line, a comment, the block, or the next region's name.
      const std::regex length(
          R"((\b)" + llvm::Regex::escape(region) +
          R"(\s*(?:\([^)]*\))?\s*:\s*(?:ORIGIN|org|o)\s*=[^\n]*?\s*,?\s*\b(?:LENGTH|len|l)\s*=))"
          R"((.+?)(?=[\r\n}]|/\*|\s\w+\s*(?:\([^)]*\))?\s*:\s*(?:ORIGIN|org|o)\b))");
      wider = std::regex_replace(wider, length, "$1 ($2) + 0x1000000 ");
    }
    if (wider == text) continue;
    before[entry.path()] = text;
    write_scratch(entry.path(), wider);
  }
  return before;
}

bool overflows(const Completed& done) {
  std::string words;
  return !overflowed(done, words).empty();
}

}  // namespace optswarm
