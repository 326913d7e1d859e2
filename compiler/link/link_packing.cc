#include "compiler/link/link_packing.h"

#include <sys/stat.h>

#include "compiler/link/debug_names.h"
#include "system/error.h"
#include "system/trouble.h"

namespace optswarm {
namespace {

std::string place_of(const pb::LinkPath& path) { return std::to_string(path.content()); }

}  // namespace

void pack(const LinkerRun& run, const LinkFolder& folder, const fs::path& directory,
          pb::Link& link) {
  link.clear_paths();
  link.clear_contents();
  std::map<std::pair<dev_t, ino_t>, int> places;
  size_t bytes = 0;
  for (const std::set<std::string>* paths : {&run.read, &run.found}) {
    for (const std::string& path : *paths) {
      const fs::path file =
          fs::exists(folder.stand_in(path)) ? folder.stand_in(path) : directory / path;
      struct stat about{};
      // A linker looks for the output of the last build, to remove it.
      if (path == link.output_path() || stat(file.c_str(), &about) != 0) continue;
      const auto [place, fresh] =
          places.try_emplace({about.st_dev, about.st_ino}, link.contents_size());
      pb::LinkPath& added = *link.add_paths();
      added.set_path(path);
      added.set_content(place->second);
      added.set_is_folder(S_ISDIR(about.st_mode));
      if (!fresh) continue;
      const bool is_read = paths == &run.read && S_ISREG(about.st_mode);
      bytes += is_read ? about.st_size : 0;
      if (bytes > kMaxLinkBytes)
        refuse("its libraries and objects have more than the limit of {} MiB", kMaxLinkBytes >> 20);
      link.add_contents(is_read ? read_file(file, kMaxLinkBytes) : "");
    }
  }
}

void unpack(const pb::Link& link, const LinkFolder& folder) {
  const fs::path contents = folder / kContents;
  make_folder(contents);
  make_folder(folder.stand_in("").parent_path());
  std::map<fs::path, fs::path> folders;
  for (const pb::LinkPath& path : link.paths()) {
    if (std::cmp_greater_equal(path.content(), link.contents_size()))
      fail("a link lacks the content of {}", path.path());
    const fs::path place = contents / place_of(path);
    if (path.is_folder()) {
      make_folder(folders[fs::path(path.path()) / ""] = place);
    } else if (!fs::exists(place)) {
      write_scratch(place, for_linker(link, link.contents(static_cast<int>(path.content()))));
    }
    std::error_code error;
    fs::create_symlink(place, folder.stand_in(path.path()), error);
    if (!error) continue;
    suspect_disk(error.message());
    fail("cannot unpack {}: {}", path.path(), error.message());
  }
  // gold lists each folder of libraries.
  for (const pb::LinkPath& entry : link.paths()) {
    const fs::path path = entry.path();
    const auto parent = folders.find(path.parent_path() / "");
    if (!entry.is_folder() && parent != folders.end())
      write_scratch(parent->second / path.filename(), "");
  }
}

std::vector<std::string_view> stock_objects(const pb::Link& link) {
  std::vector<std::string_view> objects;
  for (const pb::CompiledObject& object : link.objects()) objects.emplace_back(object.content());
  return objects;
}

pb::LinkedFile users_file(const pb::Program& program) {
  pb::LinkedFile file = program.compiler_build().linked();
  if (!program.link().users_output().empty()) file.set_content(program.link().users_output());
  file.clear_map();
  return file;
}

std::string read_output(const fs::path& file) {
  if (!fs::exists(file)) fail("the linker wrote no output");
  if (fs::file_size(file) > kMaxLinkBytes)
    refuse("its output has more than the limit of {} MiB", kMaxLinkBytes >> 20);
  return read_file(file, kMaxLinkBytes);
}

void take_by_products(const pb::Link& link, const LinkFolder& folder, const LinkerRun& run,
                      pb::LinkedFile& file) {
  for (const std::string& path : run.written) {
    if (path == link.output_path() || !fs::is_regular_file(folder.stand_in(path))) continue;
    pb::WrittenFile& written = *file.add_by_products();
    written.set_path(path);
    written.set_content(read_file(folder.stand_in(path), SIZE_MAX));
  }
}

}  // namespace optswarm
