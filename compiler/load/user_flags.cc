#include "compiler/load/user_flags.h"

#include <fmt/format.h>

#include <map>

#include "compiler/choices/action_space.h"
#include "compiler/emit/back_end_options.h"
#include "compiler/emit/codegen.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/modules.h"
#include "compiler/passes/pass_table.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

std::vector<ClangOption> options_of(const pb::Source& source) {
  return parse_options({source.flags().begin(), source.flags().end()}, ClangMode::kDriver);
}

/// Whether our code generator writes what clang's does, for clang's own optimised IR.
bool writes_alike(const Clang& clang, const Words& llc_flags, const std::string& clangs_object) {
  const std::string bitcode = clang.optimised_bitcode();
  Context context;
  Monitor monitor;
  return are_alike(CodeGenerator(monitor).compile(*parse_bitcode(bitcode, context), llc_flags),
                   clangs_object);
}

/// The same, with all that follows from the flags worked out anew.
bool writes_alike(const pb::Source& source, const std::string& language) {
  const Clang clang(source, language);
  Context context;
  return writes_alike(clang,
                      llc_flags_for(clang.options(), *parse_bitcode(clang.front_end(), context)),
                      clang.object(/*as_text=*/false));
}

}  // namespace

void refuse_instrumentation(const std::string& pipeline, const llvm::Module& module) {
  for (const std::string& step :
       split(replace_all(replace_all(pipeline, "(", ","), ")", ","), ',')) {
    if (instruments(pass_name(step))) {
      refuse("its flags ask for instrumentation ({}), which a searched pipeline would lose",
             pass_name(step));
    }
  }
  const bool sanitised = llvm::any_of(module.global_values(), [](const llvm::GlobalValue& global) {
    return global.getName().starts_with("__") && global.getName().contains("san_");
  });
  for (const llvm::Function& function : module) {
    if (function.hasFnAttribute("instrument-function-entry"))
      refuse("it was compiled with -finstrument-functions, which a searched pipeline would lose");
    const std::string attributes = function.getAttributes().getFnAttrs().getAsString();
    const bool asks = (" " + attributes).find(" sanitize_") != std::string::npos;
    if ((asks && !sanitised) || function.getName().starts_with("llvm.instrprof."))
      refuse("its IR asks for instrumentation, which a searched pipeline would lose");
  }
}

void confirm_back_end(const pb::Source& source, const std::string& language, const Words& llc_flags,
                      const std::string& clangs_object) {
  if (writes_alike(Clang(source, language), llc_flags, clangs_object)) return;
  // Flags are taken away one after the other, since several may be at fault.
  const std::vector<ClangOption> options = options_of(source);
  pb::Source fewer = source;
  std::vector<bool> gone(options.size());
  for (size_t i = options.size(); i-- > 0;) {
    if (options[i].is_for_source || options[i].name == "-x" || options[i].name == "--target=")
      continue;
    gone[i] = true;
    fewer.clear_flags();
    for (size_t j = 0; j < options.size(); ++j) {
      if (!gone[j]) fewer.mutable_flags()->Add(options[j].words.begin(), options[j].words.end());
    }
    bool mended = false;
    try {
      mended = writes_alike(fewer, language);
    } catch (const Error&) {
      gone[i] = false;  // It does not compile without.
    }
    if (mended) {
      refuse(
          "{} changes the object in a way that `llc` has no flag for, so best.o would lose it\n"
          "  search without it; `optswarm cc` has clang write the object, with all of its flags",
          fmt::join(options[i].words, " "));
    }
  }
  // No flag is the cause. Clang's IR in memory may give other code than the same IR from a file.
  const Clang clang(source, language);
  if (!writes_alike(clang, llc_flags, clang.object_of(clang.optimised_bitcode())))
    refuse("for this target, `llc` does not write the object that clang does");
}

Words llc_flags_for_ir(const pb::Source& source, const llvm::Module& module) {
  // The level is the objective's, a language is settled, and links are the runtime objective's.
  static const NameSet idle("-O* -x -std= -w -l -L -Wl, -pthread -static --sysroot=");
  pb::Source bare;
  bare.set_target(triple_of(module).str());
  bare.set_objective(source.objective());
  std::vector<ClangOption> chosen;
  std::optional<std::vector<ClangOption>> usual;
  for (const ClangOption& option : options_of(source)) {
    if (option.name.empty() || option.is_for_source || idle.contains(option.name)) continue;
    if (!usual) usual = Clang(bare, "c").options();
    pb::Source one = bare;
    one.mutable_flags()->Add(option.words.begin(), option.words.end());
    const std::vector<ClangOption> all = Clang(one, "c").options();
    const auto follow = [&](const auto& some, const auto& others, bool added) {
      for (const ClangOption& change : some) {
        if (change.is_for_source || llvm::is_contained(others, change)) continue;
        if (!is_for_back_end(change)) {
          refuse(
              "{} cannot act on IR, which has been through the front end\n  compile the source "
              "with it, or search the source",
              fmt::join(option.words, " "));
        }
        if (added) {
          chosen.push_back(change);
        } else {
          std::erase(chosen, change);
        }
      }
    };
    follow(all, *usual, true);
    follow(*usual, all, false);
    // Such as -fno-function-sections, after -ffunction-sections.
    if (option.name.starts_with("-fno-"))
      std::erase_if(chosen,
                    [&](const auto& on) { return on.name == "-f" + option.name.substr(5); });
  }
  Words flags = llc_flags_for(chosen, module);
  if (objective_of(source).is_timed()) flags.emplace_back("-O3");
  return flags;
}

Words fixed_attributes(const pb::Source& source) {
  static const std::map<std::string, std::string> attributes{
      {"-fomit-frame-pointer", "frame-pointer"},
      {"-momit-leaf-frame-pointer", "frame-pointer"},
      {"-mtune=", "tune-cpu"},
      {"-fjump-tables", "no-jump-tables"},
      {"-foptimize-sibling-calls", "disable-tail-calls"}};
  Words fixed;
  for (const ClangOption& option : options_of(source)) {
    if (const auto found = attributes.find(option.name); found != attributes.end())
      fixed.push_back(found->second);
  }
  return fixed;
}

}  // namespace optswarm
