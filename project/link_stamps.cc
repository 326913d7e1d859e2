#include "project/link_stamps.h"

namespace optswarm {

std::map<std::string, std::string> link_stamps(const LinkerCall& call, const fs::path& directory,
                                               const std::set<fs::path>& read,
                                               fs::file_time_type since) {
  std::set<fs::path> named;
  std::set<fs::path> folders{directory};
  std::string before;
  for (const std::string& word : call.arguments) {
    if (before == "-L" || before == "--library-path") {
      folders.insert(directory / word);
    } else if (word.starts_with("--library-path=")) {
      folders.insert(directory / word.substr(word.find('=') + 1));
    } else if (word.starts_with("-L")) {
      folders.insert(directory / word.substr(2));
    } else {
      named.insert((directory / word).lexically_normal());
    }
    before = word;
  }

  std::map<std::string, std::string> stamps;
  std::set<fs::path> sought;
  for (const fs::path& file : read) {
    stamps[file] = stamp_of(file);
    std::error_code gone;
    if (fs::last_write_time(file, gone) > since || gone) return {};
    if (named.contains(file)) continue;
    // A script may have added this folder.
    folders.insert(file.parent_path());
    sought.insert(file.filename());
    if (file.extension() == ".a") sought.insert(file.stem() += ".so");
    if (file.extension() == ".so") sought.insert(file.stem() += ".a");
  }
  for (const fs::path& folder : folders) {
    for (const fs::path& name : sought) stamps.try_emplace(folder / name, stamp_of(folder / name));
  }
  return stamps;
}

}  // namespace optswarm
