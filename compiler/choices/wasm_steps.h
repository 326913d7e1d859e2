// What a search may do to a linked WebAssembly module, where the user's build runs wasm-opt anyway.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/program.pb.h"
#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// A step that begins so is a run of wasm-opt, with commas between its flags.
inline constexpr std::string_view kWasmOptStep = "wasm-opt:";
inline constexpr std::string_view kOptimizeWasm = "wasm-opt:-Oz";
inline constexpr std::string_view kRebuildWasmBranches = "wasm-opt:--flatten,--rereloop,-Oz";
inline constexpr std::string_view kOutlineWasm = "optswarm-outline-wasm";
/// It can make a program three times slower, so only a user puts it into a recipe.
inline constexpr std::string_view kOutlineWasmLoops = "optswarm-outline-wasm-loops";
inline constexpr std::string_view kOrderWasmByLikeness = "optswarm-order-wasm";
inline constexpr std::string_view kOrderWasm = "wasm-opt:--reorder-functions";
inline constexpr std::string_view kHoistWasmConstants = "wasm-opt:-Oz,--const-hoisting";

/// All that Recipe.link_flags may name, in the order in which they run. None assumes anything of
/// the program, enables a feature, or renames an import or an export.
inline constexpr std::array kWasmSteps{kOptimizeWasm,      kRebuildWasmBranches, kOutlineWasmLoops,
                                       kOutlineWasm,       kOrderWasmByLikeness, kOrderWasm,
                                       kHoistWasmConstants};

/// How the user's own build runs wasm-opt.
struct UsersWasmOpt {
  /// It is the --ship command, and so comes after our steps.
  bool follows = false;
  bool strips_debug_information = false;
  /// Its flags that enable or disable features.
  std::vector<std::string> features;
};

/// Nothing if it runs none, or one with a flag that may need the module as the linker wrote it,
/// such as -g or --asyncify.
std::optional<UsersWasmOpt> users_wasm_opt(const pb::Link& link, const pb::Shipping& shipping);

/// The steps that a search may try.
std::vector<pb::Knob> wasm_knobs(const pb::Link& link, const pb::SearchOptions& options);

}  // namespace optswarm
