#include "compiler/checks/comparing.h"

#include <llvm/IR/DebugInfo.h>

#include "check/ir/compare.h"
#include "compiler/choices/targets.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/modules.h"
#include "compiler/passes/pass_runner.h"
#include "system/error.h"

namespace optswarm {

pb::Comparison compare_bitcode(std::string_view first, std::string_view second,
                               std::optional<Millis> time, Monitor& monitor) {
  constexpr const char* kStage = "the behaviour check";
  monitor.enter(kStage);
  const TimePoint begin = Clock::now();
  Context context;
  const auto before = parse_bitcode(first, context);
  const auto after = parse_bitcode(second, context);
  const llvm::Triple triple = triple_of(*before);
  if (triple.getArch() != triple_of(*after).getArch() ||
      before->getDataLayout() != after->getDataLayout())
    refuse("one is for {}, and the other for {}", triple.str(), triple_of(*after).str());
  // Its threads and address spaces are beyond the check.
  if (triple.isNVPTX() || triple.isAMDGPU()) return {};
  llvm::StripDebugInfo(*before);
  const auto machine = make_machine(triple, llvm::CodeGenOptLevel::None);
  pb::Comparison comparison =
      check::compare_modules(*before, *after,
                             {.deadline = time ? std::optional(begin + *time) : std::nullopt,
                              .run_passes =
                                  [&](const std::string& pipeline, llvm::Module& module) {
                                    monitor.enter(kStage);
                                    PassRunner(*machine).run(pipeline, module);
                                  },
                              .progress =
                                  [&](llvm::StringRef function) {
                                    monitor.enter(kStage);
                                    monitor.enter_function(function);
                                  }});
  monitor.count_run(kStage, Clock::now() - begin);
  return comparison;
}

}  // namespace optswarm
