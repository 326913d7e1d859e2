#include "launcher/dependencies.h"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "proto/digest.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// Make stops at a missing file that has no rule, and only -MP asks for such rules. A second name
/// for the file outlives the first, and changes with it.
fs::path second_name(const fs::path& file, const fs::path& beside) {
  fs::path name = beside / (".optswarm-" + digest_of(file.native()).substr(0, 12));
  const fs::path draft = fmt::format("{}-{}", name.native(), getpid());
  std::error_code error;
  if (fs::equivalent(file, name, error)) return name;
  fs::create_hard_link(file, draft, error);
  if (!error) fs::rename(draft, name, error);
  std::error_code unused;
  fs::remove(draft, unused);
  if (error) name.clear();
  return name;
}

}  // namespace

void depend_on(const CompilerArgs& args, const fs::path& object, const fs::path& folder,
               const std::vector<fs::path>& files) {
  const fs::path list = args.dependency_file;
  std::error_code unused;
  if (!fs::is_regular_file(list, unused)) return;
  std::string text = read_file(list, SIZE_MAX);
  size_t end = text.find('\n');
  while (end != std::string::npos && end > 0 && text[end - 1] == '\\')
    end = text.find('\n', end + 1);
  if (end == std::string::npos) return;

  // CMake reads the list itself, and makes such rules for Make.
  const bool with_rules =
      args.lists_empty_rules || list.native().find("CMakeFiles/") != std::string::npos;
  const bool must_exist = !with_rules && getenv("MAKELEVEL") != nullptr;
  std::set<fs::path> paths;
  for (const fs::path& file : files) {
    const fs::path path = fs::absolute(file).lexically_normal();
    if (must_exist) paths.insert(fs::absolute(folder).lexically_normal());
    if (!must_exist || file != folder)
      paths.insert(must_exist ? second_name(path, fs::absolute(list).parent_path()) : path);
  }
  for (std::string name : paths) {
    // Make and Ninja have no common spelling of these.
    if (name.empty() || name.find_first_of("\n\r\t:;|%=*?[\\") != std::string::npos) continue;
    name = replace_all(replace_all(replace_all(name, " ", "\\ "), "#", "\\#"), "$", "$$");
    text.insert(end, " \\\n  " + name);
    if (with_rules) text += name + ":\n";
  }
  const fs::file_time_type written = fs::last_write_time(list, unused);
  write_file(list, text);
  fs::last_write_time(list,
                      fs::is_regular_file(object, unused)
                          ? std::min(written, fs::last_write_time(object, unused))
                          : written,
                      unused);
}

}  // namespace optswarm
