// The in-process baseline for `random`: clone the module, run every pass, count. It has the same
// actions and episode rule as optswarm, and none of its tuning.
//
//   plain_loop INPUT.bc ACTIONS.txt SECONDS      prints steps a second

#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <iostream>

#include "compiler/choices/targets.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/modules.h"
#include "compiler/passes/pass_runner.h"
#include "search/rng.h"
#include "system/files.h"
#include "system/text.h"
#include "system/units.h"

int main(int argc, char** argv) try {
  using namespace optswarm;
  const std::vector<std::string> words(argv, argv + argc);
  Context context;
  const auto input = parse_bitcode(read_file(words.at(1), SIZE_MAX), context);
  const std::vector<std::string> actions = split(read_file(words.at(2), SIZE_MAX), '\n');
  const auto machine = make_machine(triple_of(*input), llvm::CodeGenOptLevel::None);
  PassRunner runner(*machine);
  Rng rng(0, 0);
  uint64_t steps = 0;
  const TimePoint begin = Clock::now();
  // Whole episodes only: their first steps, on unoptimised code, are the dearest.
  while (Clock::now() - begin < parse_duration(words.at(3))) {
    const auto module = llvm::CloneModule(*input);
    unsigned best = module->getInstructionCount();
    for (size_t idle = 0; idle < actions.size() * 5 / 4; ++steps) {
      runner.run(rng.pick(actions), *module);
      runner.forget();
      const unsigned count = module->getInstructionCount();
      idle = count < best ? 0 : idle + 1;
      best = std::min(best, count);
    }
  }
  std::cout << static_cast<double>(steps) / to_seconds(Clock::now() - begin) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
