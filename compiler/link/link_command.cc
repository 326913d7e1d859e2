#include "compiler/link/link_command.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/Path.h>

#include "check/audit/layout.h"
#include "project/compilers.h"
#include "project/linker_call.h"
#include "system/any_bytes.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/text.h"

namespace optswarm {

using Words = std::vector<std::string>;

bool is_lld(const pb::Link& link) {
  return link.linker() == "ld.lld" || link.linker() == "wasm-ld";
}

bool is_by_rustc(const pb::Link& link) {
  return !link.has_gcc() && !link.objects().empty() && !link.objects(0).path().empty();
}

bool runs_lto(const pb::Link& link) { return !link.has_gcc() && !is_by_rustc(link); }

bool is_taken_apart(const pb::Link& link) { return !link.object().empty(); }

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
    if (runs_lto(link)) llvm::append_range(command.argv, Words{"-plugin", gold_plugin()});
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
  if (link.has_gcc()) return from_utf8(object.name());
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
  return with_compiled_names(read_file(folder / "map", SIZE_MAX), link, run);
}

std::string with_compiled_names(std::string map, const pb::Link& link, const LinkerRun& run) {
  const auto rename = [&](const std::string& name, const std::string& to) {
    const char* end = is_lld(link) ? ":(" : "\n";
    if (!name.empty()) map = replace_all(map, " " + name + end, " " + to + end);
  };
  for (int i = 0; i < link.objects_size(); ++i)
    rename(name_in_link(link, link.objects(i), run), audit::compiled_name(i));
  if (link.has_gcc())
    rename(kOwnObject, audit::compiled_name(std::max(link.objects_size(), 1) - 1));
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

}  // namespace optswarm
