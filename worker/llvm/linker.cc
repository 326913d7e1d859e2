#include "worker/llvm/linker.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Regex.h>

#include <regex>

#include "project/compilers.h"
#include "project/linker_call.h"
#include "system/any_bytes.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/text.h"
#include "worker/audit/layout.h"
#include "worker/llvm/link_packing.h"
#include "worker/llvm/plain_object.h"
#include "worker/llvm/shipping.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 10min;
/// Any linker takes it in the place of an object, and adds nothing.
constexpr std::string_view kEmptyArchive = "!<arch>\n";

bool is_lld(const pb::Link& link) {
  return link.linker() == "ld.lld" || link.linker() == "wasm-ld";
}

bool is_by_rustc(const pb::Link& link) {
  return !link.objects().empty() && !link.objects(0).path().empty();
}

/// Whether protocol 2 stored it.
bool is_taken_apart(const pb::Link& link) { return !link.object().empty(); }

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

/// The regions that the linker says are too small. `words` become its last complaint of that.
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

/// lld writes no file that overflows a region, so for its figures the scripts under `folder` get
/// larger ones. Returns what they said before.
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

}  // namespace

Command linker_command(const pb::Link& link) {
  static const NameSet gnu_linkers("ld ld.bfd ld.gold *-ld *-ld.bfd *-ld.gold");
  if (!is_lld(link) && !gnu_linkers.contains(fs::path(link.linker()).filename()))
    refuse("the search cannot follow {}; link with -fuse-ld=lld, or with GNU ld", link.linker());
  Command command;
  if (is_lld(link)) {
    command.argv = {llvm_tool(link.linker())};
  } else {
    // On another machine it may be installed elsewhere.
    command.argv = {fs::exists(link.linker()) ? link.linker()
                                              : fs::path(link.linker()).filename().string()};
    if (!is_by_rustc(link)) llvm::append_range(command.argv, Words{"-plugin", gold_plugin()});
  }
  for (const std::string& argument : link.arguments()) {
    if (has_side_effects(argument)) fail("a link may not have the argument {}", argument);
    command.argv.push_back(from_utf8(argument));
  }
  if (!is_taken_apart(link)) llvm::append_range(command.argv, Words{"-o", link.output_path()});
  return command;
}

std::string gold_plugin() {
  return fs::path(llvm_tool("clang")).parent_path().parent_path() / "lib/LLVMgold.so";
}

std::string name_in_link(const pb::Link& link, const pb::CompiledObject& object,
                         const LinkerRun& run) {
  namespace path = llvm::sys::path;
  const auto task = run.tasks.find(object.task());
  if (!object.path().empty() || task == run.tasks.end()) return object.path();
  if (!is_lld(link)) return task->second.file;
  const std::string& module = task->second.module;
  if (module == "ld-temp.o") {
    return fmt::format("{}.lto{}.o", link.output_path(),
                       object.task() == 0 ? "" : fmt::format(".{}", object.task()));
  }
  // A member of an archive is known as "a.a(b.o at 78)".
  llvm::SmallString<128> name = path::parent_path(module);
  path::append(name, path::filename(link.output_path()) + ".lto." +
                         (module.ends_with(')') ? path::filename(module) : path::stem(module)) +
                         ".o");
  path::remove_dots(name, /*remove_dot_dot=*/true);
  return name.str().str();
}

std::string map_of(const pb::Link& link, const LinkFolder& folder, const LinkerRun& run) {
  std::string map = read_file(folder / "map", SIZE_MAX);
  const auto rename = [&](const std::string& name, const std::string& to) {
    const char* end = is_lld(link) ? ":(" : "\n";
    if (!name.empty()) map = replace_all(map, " " + name + end, " " + to + end);
  };
  for (int i = 0; i < link.objects_size(); ++i)
    rename(name_in_link(link, link.objects(i), run), audit::compiled_name(i));
  // GNU ld also names its scratch files in passing.
  for (const auto& [number, task] : run.tasks) {
    if (!task.file.empty()) map = replace_all(map, task.file, "<compiled>");
  }
  for (const pb::LinkPath& input : link.paths()) {
    if (input.path().find('\n') != std::string::npos)
      map = replace_all(map, input.path(), replace_all(input.path(), "\n", "?"));
  }
  return map;
}

Words map_arguments(const LinkFolder& folder) {
  return {"--no-demangle", "-Map=" + (folder / "map").string()};
}

bool overflows(const Completed& done) {
  std::string words;
  return !overflowed(done, words).empty();
}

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
  return objects;
}

void Linker::supply(const std::vector<std::string_view>& objects) const {
  for (int i = 0; i < link_.objects_size(); ++i) {
    const pb::CompiledObject& place = link_.objects(i);
    const fs::path file = is_by_rustc(link_) ? folder_.stand_in(place.path())
                                             : folder_ / fmt::format("{}.o", place.task());
    fs::remove(file);
    if (!objects[i].empty() || is_by_rustc(link_))
      write_scratch(file, objects[i].empty() ? kEmptyArchive : objects[i]);
  }
}

pb::LinkedFile Linker::link(const std::string& object, const Words& choices, bool reports,
                            const Words& more) const {
  Command command = linker_command(link_);
  supply(objects_with(object));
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
  Words allowed = link_choices(link_);
  // It would share the ends of names in debug information too, which some readers refuse.
  if (object.find(".debug_str_offsets") != std::string::npos) std::erase(allowed, "-Wl,-O2");
  for (const std::string& choice : choices) {
    if (!is_link_choice(choice)) refuse("\"{}\" is not a linker flag that optswarm uses", choice);
    if (llvm::is_contained(allowed, choice))
      command.argv.push_back(choice.substr(kForLinker.size()));
  }
  if (reports) llvm::append_range(command.argv, llvm::map_range(link_.reports(), from_utf8));
  return run(std::move(command), reports ? Purpose::kInstall : Purpose::kAudit);
}

pb::LinkedFile Linker::link_stock() const {
  supply(stock_objects(link_));
  return run(linker_command(link_), Purpose::kAudit);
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
                     is_by_rustc(link_) ? std::nullopt : std::optional(preload::Lto::kSupply));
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

bool is_link_choice(const std::string& flag) {
  return llvm::is_contained({"-Wl,--compress-relocations", "-Wl,--icf=safe", "-Wl,-O2"}, flag);
}

Words link_choices(const pb::Link& link) {
  const auto has = [&](std::initializer_list<const char*> starts) {
    return llvm::any_of(link.arguments(), [&](llvm::StringRef word) {
      return llvm::any_of(starts, [&](const char* start) { return word.starts_with(start); });
    });
  };
  Words choices;
  if (link.linker() == "wasm-ld") {
    // It would make debug information wrong, so the linker takes it only where there is none.
    if (has({"--strip-", "-S"}) || llvm::is_contained(link.arguments(), "-s"))
      choices.emplace_back("-Wl,--compress-relocations");
    return choices;
  }
  if (link.linker() != "ld.lld") return choices;
  if (!has({"--icf", "-icf"})) choices.emplace_back("-Wl,--icf=safe");
  // A string may share the end of another.
  if (!has({"-O0", "-O2", "-O3"})) choices.emplace_back("-Wl,-O2");
  return choices;
}

}  // namespace optswarm
