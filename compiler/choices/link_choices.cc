#include "compiler/choices/link_choices.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/choices/wasm_steps.h"

namespace optswarm {

bool is_link_choice(const std::string& flag) {
  return llvm::is_contained(
             {"-Wl,--compress-relocations", "-Wl,--icf=safe", "-Wl,-O2", "-Wl,--relax-gp"}, flag) ||
         llvm::is_contained(kWasmSteps, flag);
}

std::vector<std::string> link_choices(const pb::Link& link) {
  const auto has = [&](std::initializer_list<const char*> starts) {
    return llvm::any_of(link.arguments(), [&](llvm::StringRef word) {
      return llvm::any_of(starts, [&](const char* start) { return word.starts_with(start); });
    });
  };
  std::vector<std::string> choices;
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
  // Only firmware has all of its start-up code in the file: see compiler/link/global_pointer.h.
  if (has({"elf32lriscv", "elf64lriscv"}) &&
      !has({"--relax-gp", "--no-relax", "-shared", "-pie", "-dynamic-linker", "--strip-all"}) &&
      !llvm::is_contained(link.arguments(), "-s"))
    choices.emplace_back("-Wl,--relax-gp");
  return choices;
}

std::string argument_for(const std::string& choice) { return choice.substr(choice.find(',') + 1); }

}  // namespace optswarm
