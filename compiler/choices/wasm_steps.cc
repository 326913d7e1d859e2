#include "compiler/choices/wasm_steps.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "search/objective.h"
#include "system/files.h"
#include "system/name_set.h"

namespace optswarm {

std::optional<UsersWasmOpt> users_wasm_opt(const pb::Link& link, const pb::Shipping& shipping) {
  static const NameSet features("--enable-* --disable-* -all --all-features -mvp --mvp-features");
  static const NameSet strips("--strip --strip-debug --strip-dwarf");
  static const NameSet harmless(
      "-O* -o --output -q --quiet -c --converge --strip* --vacuum --dce --dae* --gufa* --flatten "
      "--rereloop --remove-unused-* --reorder-functions --const-hoisting -tnh --traps-never-happen "
      "-iit --ignore-implicit-traps -lmu --low-memory-unused -ffm --fast-math -uim "
      "--zero-filled-memory");
  if (link.linker() != "wasm-ld") return std::nullopt;
  const llvm::StringRef command = shipping.command();
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(command.take_front(command.find_first_of("&|;\n")), words);
  UsersWasmOpt use;
  use.follows = !words.empty() && fs::path(words[0].str()).filename() == "wasm-opt";
  if (!use.follows) return link.wasm_opt().empty() ? std::nullopt : std::optional(use);
  for (const llvm::StringRef quoted : words) {
    const std::string word = quoted.trim("'\"").str();
    use.strips_debug_information |= strips.contains(word);
    if (features.contains(word)) {
      use.features.push_back(word);
    } else if ((word.starts_with('-') && !harmless.contains(word)) || word.starts_with('$')) {
      return std::nullopt;
    }
  }
  return use;
}

// The presets are what paid on stb_vorbis, stb_truetype and zlib's enough.c, with Binaryen 121.
// Stubs, hoisted constants and the order by calls made each module smaller, and its gzip larger.
std::vector<pb::Knob> wasm_knobs(const pb::Link& link, const pb::SearchOptions& options) {
  const std::optional<UsersWasmOpt> use = users_wasm_opt(link, options.shipping());
  std::vector<pb::Knob> knobs;
  if (!use || !objective_of(options).counts_bytes()) return knobs;
  const auto offer = [&](std::string_view step, const char* part, bool preset) {
    if (llvm::is_contained(options.without(), part)) return;
    pb::Knob& knob = knobs.emplace_back();
    knob.set_text(std::string(step));
    knob.set_group(knob.text());
    knob.set_preset(preset);
    knob.set_whole_module(true);
  };
  const bool is_raw = !options.shipping().gzip();
  const bool is_optimized = !link.wasm_opt().empty();
  offer(kOptimizeWasm, "flags", !is_raw);
  offer(kRebuildWasmBranches, "flags", is_raw && !is_optimized);
  if (is_raw && !options.has_max_slowdown()) offer(kOutlineWasm, "sharing", true);
  offer(is_raw ? kOrderWasm : kOrderWasmByLikeness, "order", true);
  // Another -Oz would put the constants back.
  if (is_raw && !use->follows) offer(kHoistWasmConstants, "flags", true);
  return knobs;
}

}  // namespace optswarm
