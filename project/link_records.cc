#include "project/link_records.h"

#include <nlohmann/json.hpp>
#include <set>

#include "project/compiler_args.h"
#include "project/linker_call.h"
#include "proto/digest.h"
#include "system/any_bytes.h"
#include "system/error.h"

namespace optswarm {

void record_link(const fs::path& folder, const std::vector<std::string>& command) {
  const fs::path output = fs::absolute(output_of(command, ".")).lexically_normal();
  // Build tools delete their response files after the link.
  std::vector<std::string> words = expand_response_files(command, ".");
  for (std::string& word : words) word = to_utf8(word);
  const nlohmann::ordered_json entry{{"directory", to_utf8(fs::current_path().native())},
                                     {"file", to_utf8(output.native())},
                                     {"arguments", words}};
  write_file(folder / fmt::format("{}-{}.link", output.filename().string(),
                                  digest_of(output.string()).substr(0, 6)),
             nlohmann::ordered_json::array({entry}).dump(2) + "\n");
}

std::vector<DatabaseEntry> recorded_links(const fs::path& path) {
  std::set<fs::path> files;
  std::error_code unused;
  if (!fs::is_directory(path, unused)) files.insert(path);
  for (const fs::directory_entry& entry : fs::directory_iterator(path, unused)) {
    if (entry.path().extension() == ".link") files.insert(entry.path());
  }
  std::vector<DatabaseEntry> links;
  for (const fs::path& file : files) {
    for (DatabaseEntry& link : read_database(read_file(file, kMaxProgramBytes), file)) {
      link.directory = from_utf8(link.directory.native());
      link.source = from_utf8(link.source);
      for (std::string& word : link.command) word = from_utf8(word);
      links.push_back(std::move(link));
    }
  }
  if (links.empty()) {
    refuse("{0}: no link is recorded there\n  build with `optswarm cc --record {0} --lto` first",
           path.string());
  }
  return links;
}

}  // namespace optswarm
