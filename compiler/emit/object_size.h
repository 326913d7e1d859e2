#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "compiler/choices/targets.h"

namespace optswarm {

struct ObjectSize {
  /// Text and data as `llvm-size` prints them; for PTX, the number of instructions.
  int64_t total = 0;
  /// What of that every object has once, however many functions it holds.
  int64_t overhead = 0;
  /// About what a linker takes out again: the long forms of calls and of references, and entries
  /// that only say that a function cannot be unwound.
  int64_t slack = 0;
  /// Each function's code and its entry in .eh_frame, by symbol.
  std::map<std::string, int64_t> functions;
};

/// Measures what CodeGenerator made. Throws Error if it is no object file.
ObjectSize measure_object(std::string_view object, const TargetProfile& profile);

}  // namespace optswarm
