#include "project/link_source.h"

#include "system/any_bytes.h"

namespace optswarm {

void set_link(const std::vector<std::string>& command, const fs::path& directory,
              pb::Source& source) {
  source.set_directory(to_utf8(directory.native()));
  for (const std::string& word : command) source.add_link_command(to_utf8(word));
}

void set_link(const CargoBinary& binary, pb::Source& source) {
  set_link(binary.link_command, binary.directory, source);
  source.set_content(read_file(binary.executable, kMaxLinkBytes));
  source.set_by_rustc(true);
  source.mutable_link_environment()->Add(binary.link_environment.begin(),
                                         binary.link_environment.end());
}

std::vector<std::string> link_command_of(const pb::Source& source) {
  std::vector<std::string> command;
  for (const std::string& word : source.link_command()) command.push_back(from_utf8(word));
  return command;
}

fs::path link_directory_of(const pb::Source& source) {
  return fs::path(".") / from_utf8(source.directory());
}

}  // namespace optswarm
