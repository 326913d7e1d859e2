// Compares what the two compilers make of one unit, before any link.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/emit/codegen.h"
#include "compiler/gcc/unit_store.h"

namespace optswarm::gcc {

/// Whether it holds only GCC's own IR, for -flto.
bool is_slim(std::string_view object);

struct UnitAndObject {
  StoredUnit* stored;
  std::string_view object;
};

/// Completes and saves each unit that is not yet compared. One whose types, symbols or assembly
/// leave a doubt gets that. Throws a usage Error if a slim object cannot be compiled again.
void compare_units(const std::vector<UnitAndObject>& units);

/// What the code generator needs for the unit, whose module this is.
CodeGenerator::Flags llc_flags_of(const pb::GccUnit& unit, const llvm::Module& module);

}  // namespace optswarm::gcc
