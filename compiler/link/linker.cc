#include "compiler/link/linker.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/choices/link_choices.h"
#include "compiler/link/debug_names.h"
#include "compiler/link/global_pointer.h"
#include "compiler/link/link_command.h"
#include "compiler/link/link_packing.h"
#include "compiler/link/overflow.h"
#include "compiler/link/plain_object.h"
#include "compiler/link/shipping.h"
#include "compiler/link/unwind_entries.h"
#include "system/any_bytes.h"
#include "system/error.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 10min;
/// Any linker takes it in the place of an object, and adds nothing.
constexpr std::string_view kEmptyArchive = "!<arch>\n";

fs::path inside(const fs::path& root, const std::string& name) {
  const fs::path path = fs::path(name).lexically_normal();
  if (path.is_absolute() || llvm::is_contained(path, "..")) fail("a link names the file {}", name);
  return root / path;
}

/// The place among Link.objects that a result's object takes.
int own_place(const pb::Link& link) {
  int place = link.objects_size() - 1;
  while (place >= 0 && link.objects(place).stays()) --place;
  if (place < 0) fail("a link has no place for its object");
  return place;
}

Words unwanted_in(const pb::Link& link) {
  return {link.gcc().unwanted_sections().begin(), link.gcc().unwanted_sections().end()};
}

}  // namespace

Linker::Linker(const pb::Link& link) : link_(link) {
  unpack(link, folder_);
  if (!is_taken_apart(link)) return;
  make_folder(inside(folder_ / kContents, link.directory()));
  for (const auto& [name, content] : link.files())
    write_scratch(inside(folder_ / kContents, name), content);
}

std::vector<std::string_view> Linker::objects_with(std::string_view object) const {
  std::vector<std::string_view> objects;
  for (const pb::CompiledObject& one : link_.objects())
    objects.push_back(one.stays() ? std::string_view(one.content()) : "");
  if (!objects.empty()) objects[own_place(link_)] = object;
  if (objects.empty() && link_.has_gcc()) objects.push_back(object);
  return objects;
}

void Linker::blank_units(bool blank) const {
  std::map<uint32_t, std::string> files;
  for (const pb::CompiledObject& unit : link_.objects()) {
    const auto path = std::ranges::find(link_.paths(), unit.path(), &pb::LinkPath::path);
    if (path == link_.paths().end()) fail("a link lacks the file {}", unit.path());
    std::string& file =
        files.try_emplace(path->content(), link_.contents(static_cast<int>(path->content())))
            .first->second;
    if (!blank) continue;
    // An archive's index goes by offsets, so a member keeps its size.
    std::string nothing = without_sections(object_with({}, unit.content()), unwanted_in(link_));
    if (nothing.size() > unit.content().size()) fail("{} is too small an object", unit.name());
    nothing.resize(unit.content().size());
    file.replace(std::min<size_t>(unit.offset(), file.size()), nothing.size(), nothing);
  }
  for (const auto& [place, file] : files)
    write_scratch(folder_ / kContents / std::to_string(place), file);
}

void Linker::replace_units(const Words& objects, Command& command) const {
  blank_units(true);
  Words paths;
  const auto add = [&](const std::string& path, const std::string& object) {
    write_scratch(folder_.stand_in(path), without_sections(object, unwanted_in(link_)));
    paths.push_back(path);
  };
  // So the linker takes the same members from libraries as it does for GCC's objects.
  if (!link_.objects().empty()) add("optswarm-needs.o", object_that_needs(stock_objects(link_)));
  for (size_t i = 0; i < objects.size(); ++i)
    add(i == 0 ? kOwnObject : fmt::format("optswarm-{}.o", i), objects[i]);
  const int place = std::min<int64_t>(link_.gcc().own_place(), link_.arguments_size());
  command.argv.insert(command.argv.begin() + 1 + place, paths.begin(), paths.end());
}

void Linker::supply(const std::vector<std::string_view>& objects) const {
  if (link_.has_gcc()) return blank_units(false);
  for (int i = 0; i < link_.objects_size(); ++i) {
    const pb::CompiledObject& place = link_.objects(i);
    const fs::path file = is_by_rustc(link_) ? folder_.stand_in(place.path())
                                             : folder_ / fmt::format("{}.o", place.task());
    fs::remove(file);
    if (!objects[i].empty() || is_by_rustc(link_))
      write_scratch(file, for_linker(link_, objects[i].empty() ? kEmptyArchive : objects[i]));
  }
}

pb::LinkedFile Linker::link(const std::string& compiled, const Words& choices, bool reports,
                            const Words& more) const {
  const std::string object = with_joined_entries(compiled);
  Command command = linker_command(link_);
  link_.has_gcc() ? replace_units({object}, command) : supply(objects_with(object));
  if (is_taken_apart(link_))
    write_scratch(inside(folder_ / kContents, link_.directory() + "/" + link_.object()), object);
  if (is_by_rustc(link_) && link_.linker() != "wasm-ld") {
    // The linker cannot know what rustc's objects would have needed, and so which members to take.
    const std::string& own = link_.objects(own_place(link_)).path();
    write_scratch(folder_.stand_in(own + ".needs.o"), object_that_needs(stock_objects(link_)));
    command.argv.insert(std::ranges::find(command.argv, own), own + ".needs.o");
  }
  for (const std::string& word : more) {
    if (word.starts_with('/')) {
      write_scratch(is_taken_apart(link_) ? inside(folder_ / kContents, word.substr(1))
                                          : folder_.stand_in(word),
                    read_file(word, SIZE_MAX));
    }
    command.argv.push_back(word);
  }
  const Words allowed = link_choices(link_);
  for (const std::string& choice : choices) {
    if (!is_link_choice(choice)) refuse("\"{}\" is not a linker flag that optswarm uses", choice);
    if (!llvm::is_contained(allowed, choice)) continue;
    command.argv.push_back(argument_for(choice));
    // Debug information would put each stub that is folded at address 0, where they overlap.
    if (choice == "-Wl,--icf=safe")
      command.argv.emplace_back("-zdead-reloc-in-nonalloc=.debug_addr=0xffffffffffffffff");
  }
  if (reports) llvm::append_range(command.argv, llvm::map_range(link_.reports(), from_utf8));
  pb::LinkedFile file = run(std::move(command), reports ? Purpose::kInstall : Purpose::kAudit);
  if (!llvm::is_contained(choices, kRelaxGp) || !llvm::is_contained(allowed, kRelaxGp) ||
      keeps_global_pointer(file.content()))
    return file;
  Words others = choices;
  std::erase(others, kRelaxGp);
  return link(compiled, others, reports, more);
}

pb::LinkedFile Linker::link_stock() const {
  supply(stock_objects(link_));
  return run(linker_command(link_), Purpose::kAudit);
}

std::string Linker::with_symbols(const Words& objects) const {
  Command command = linker_command(link_);
  objects.empty() ? blank_units(false) : replace_units(objects, command);
  // Of the flags that strip a file, linkers obey the last.
  command.argv.emplace_back("--strip-debug");
  return run(std::move(command), Purpose::kAudit).content();
}

std::string Linker::map_with(const std::vector<pb::WrittenFile>& more) const {
  Command command = linker_command(link_);
  supply(stock_objects(link_));
  // There no other argument changes how they are read.
  for (const pb::WrittenFile& object : llvm::reverse(more)) {
    write_scratch(folder_.stand_in(object.path()), object.content());
    command.argv.insert(command.argv.begin() + 1, object.path());
  }
  // They may break the script's limits, and be sections that it does not expect.
  llvm::append_range(command.argv,
                     Words{"--noinhibit-exec", "--no-fatal-warnings", "--orphan-handling=place"});
  return run(std::move(command), Purpose::kProbe).map();
}

LinkerRun Linker::attempt(const Command& command) const {
  if (is_taken_apart(link_)) return {.done = optswarm::run(command, kPatience)};
  return folder_.run(command, preload::Files::kPacked,
                     runs_lto(link_) ? std::optional(preload::Lto::kSupply) : std::nullopt);
}

pb::LinkedFile Linker::run(Command command, Purpose purpose) const {
  fs::path output = folder_.stand_in(link_.output_path());
  command.directory = folder_.path();
  if (is_lld(link_)) command.argv.emplace_back("--threads=1");
  const bool maps = purpose != Purpose::kInstall && !is_taken_apart(link_);
  if (maps) llvm::append_range(command.argv, map_arguments(folder_));
  if (is_taken_apart(link_)) {
    output = folder_ / fs::path(link_.output()).filename();
    command.directory = inside(folder_ / kContents, link_.directory());
    llvm::append_range(command.argv, Words{"-o", output});
  }
  pb::LinkedFile file;
  LinkerRun run = attempt(command);
  if (const auto regions = overflowed(run.done, *file.mutable_overflow()); !regions.empty()) {
    const std::map<fs::path, std::string> scripts = widen(regions, folder_ / kContents);
    // Sections that overflow one region may run into the next, and fail the script's assertions.
    llvm::append_range(command.argv, Words{"--noinhibit-exec", "--no-check-sections"});
    run = attempt(command);
    for (const auto& [path, text] : scripts) write_scratch(path, text);
  }
  require_success(run.done, "the linker");
  if (maps) file.set_map(map_of(link_, folder_, run));
  if (purpose != Purpose::kProbe)
    file.set_content(after_wasm_opt(read_output(output), link_.wasm_opt()));
  file.set_printed(run.done.out);
  file.set_warned(run.done.err);
  if (purpose == Purpose::kInstall) take_by_products(link_, folder_, run, file);
  for (const std::string& path : run.written) fs::remove(folder_.stand_in(path));
  return file;
}

}  // namespace optswarm
