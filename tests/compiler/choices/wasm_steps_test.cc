#include "compiler/choices/wasm_steps.h"

#include <gmock/gmock.h>

namespace optswarm {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

pb::Link wasm_link() {
  pb::Link link;
  link.set_linker("wasm-ld");
  return link;
}

pb::SearchOptions shipped_by(const std::string& command) {
  pb::SearchOptions options;
  options.set_objective("size");
  options.mutable_shipping()->set_command(command);
  return options;
}

std::vector<std::string> presets_for(const pb::SearchOptions& options) {
  std::vector<std::string> presets;
  for (const pb::Knob& knob : wasm_knobs(wasm_link(), options)) {
    if (knob.preset()) presets.push_back(knob.text());
  }
  return presets;
}

TEST(WasmSteps, TakeOnlyFeaturesFromTheUsersCommand) {
  const auto use = users_wasm_opt(
      wasm_link(), shipped_by("bin/wasm-opt -Oz -tnh --enable-simd {} -o {} && x -all").shipping());
  EXPECT_THAT(use.value_or(UsersWasmOpt()).features, ElementsAre("--enable-simd"));
}

TEST(WasmSteps, AreNotOfferedWhereTheLinkersOwnModuleMayBeNeeded) {
  for (const char* command : {"", "wasm-snip {} && wasm-opt -Oz {} -o {}", "wasm-opt -g {} -o {}",
                              "wasm-opt --asyncify {} -o {}", "wasm-opt $FLAGS {} -o {}"})
    EXPECT_THAT(wasm_knobs(wasm_link(), shipped_by(command)), IsEmpty()) << command;
}

TEST(WasmSteps, StartWithStubsOnlyWhereRawBytesAloneCount) {
  pb::SearchOptions options = shipped_by("wasm-opt -Oz {} -o {}");
  EXPECT_THAT(presets_for(options), ElementsAre(kRebuildWasmBranches, kOutlineWasm, kOrderWasm));
  options.set_max_slowdown(0.05);
  EXPECT_THAT(presets_for(options), ElementsAre(kRebuildWasmBranches, kOrderWasm));
  options.mutable_shipping()->set_gzip(true);
  EXPECT_THAT(presets_for(options), ElementsAre(kOptimizeWasm, kOrderWasmByLikeness));
}

}  // namespace
}  // namespace optswarm
