// Runs the functions of two linked files, for Thumb or RISC-V, on the same generated inputs.
//
// It compares results, preserved registers, the memory that is left, and in their order the
// accesses to devices and the calls through made-up pointers. A run counts only while it does
// nothing that depends on the layout or that C leaves undefined, as far as machine code shows that.
#pragma once

#include <functional>
#include <optional>

#include "check/emulator/abi.h"
#include "check/emulator/image.h"
#include "proto/program.pb.h"
#include "proto/versions.h"
#include "system/units.h"

namespace optswarm::emulator {

struct CompareOptions {
  /// Without one, it does a fixed amount of work, and repeats exactly.
  std::optional<TimePoint> deadline{};
  /// If both files were compiled from the same IR: the signatures of what that defines or calls.
  /// Blocks are then counted in the second file.
  const Signatures* signatures = nullptr;
  /// Two compilers made the files of one source. The signatures are then only for the functions
  /// that are run, and the arguments of a call through a pointer are not compared.
  bool by_two_compilers = false;
  /// Those to run.
  std::vector<std::string> functions{};
  /// Is called before each turn of a function.
  std::function<void(const std::string&)> progress{};
};

/// One entry for each of CompareOptions::functions that the second file has, or else for each
/// global function of both. Where the files differ only in single instructions, the local functions
/// that have those get one too. Throws a usage Error if they are for different machines.
pb::Comparison compare_images(const Image& first, const Image& second,
                              const CompareOptions& options);

}  // namespace optswarm::emulator
