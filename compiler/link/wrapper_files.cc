#include "compiler/link/wrapper_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "proto/versions.h"

namespace optswarm {

WrapperFiles keep_wrapper_files(const LinkerRun& watched, const LinkFolder& watching,
                                const fs::path& scratch, const fs::path& directory,
                                Command& linker) {
  const std::string prefix = scratch / "";
  std::vector<std::string> names;
  const auto steady = [&](std::string word) {
    const size_t start = word.find(prefix);
    if (start == std::string::npos) return word;
    const size_t end = std::min(word.find('/', start + prefix.size()), word.size());
    const std::string name = word.substr(start, end - start);
    const size_t number = std::ranges::find(names, name) - names.begin();
    if (number == names.size()) names.push_back(name);
    return word.replace(start, end - start, fmt::format("/optswarm-wrapper/{}", number));
  };
  for (std::string& word : linker.argv) word = steady(word);
  WrapperFiles files;
  for (const std::string& path : watched.read) {
    std::error_code unused;
    if (fs::is_regular_file(watching.stand_in(path), unused) &&
        (path.starts_with(prefix) ||
         !fs::equivalent(watching.stand_in(path), directory / path, unused)))
      files[steady(path)] = read_file(watching.stand_in(path), kMaxLinkBytes);
  }
  return files;
}

void provide(const WrapperFiles& files, const LinkFolder& folder) {
  for (const auto& [path, content] : files) write_scratch(folder.stand_in(path), content);
}

}  // namespace optswarm
