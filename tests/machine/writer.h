// What the tests of the passes share.
#pragma once

#include "machine/outliner.h"
#include "tests/machine/instruction_sets.h"

namespace optswarm::machine {

using Lines = std::vector<std::string>;

inline constexpr const char* kPut = "declare void @put()";
inline constexpr const char* kStub = "OUTLINED_CODE_0";

std::string fill(const char* text, const auto&... values) {
  return fmt::format(fmt::runtime(text), values...);
}

inline std::string joined(const Lines& lines) {
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

inline Lines names_of(const Functions& functions) {
  Lines names;
  for (const llvm::MachineFunction* function : functions) names.emplace_back(function->getName());
  return names;
}

/// Writes machine IR in one instruction set.
struct Writer {
  explicit Writer(const InstructionSet& chosen) : set(chosen) {}

  /// A function's first block, which has values in all the registers of `set`.
  [[nodiscard]] std::string entry(const Lines& lines) const {
    return fill("bb.0:\nliveins: {}, {}, {}, {}\n", a0, a1, s0, s1) + joined(lines);
  }
  [[nodiscard]] std::string call(const char* callee) const {
    return fill(set.call, callee) + fill(", {}, implicit {}, implicit {}", set.clobbers, a0, a1);
  }
  /// At least four bytes each.
  [[nodiscard]] std::string filler(size_t count) const {
    return joined(Lines(count, fill(set.constant, a1, 255)));
  }
  /// So many functions with the same code.
  [[nodiscard]] Mir copies(int count, const std::string& body) const {
    std::vector<Mir::Function> functions;
    functions.reserve(count);
    for (int i = 0; i < count; ++i) functions.push_back({.name = fill("f{}", i), .body = body});
    return {set.target, functions, kPut};
  }

  const InstructionSet& set;
  const char* a0 = set.arguments[0];
  const char* a1 = set.arguments[1];
  const char* s0 = set.saved[0];
  const char* s1 = set.saved[1];
  std::string first = fill(set.move, a0, s0);
  std::string second = fill(set.constant, a1, 200);
  std::string put = fill(set.call, "put");
};

inline bool outline(Mir& mir) {
  Stubs stubs(mir.module(), mir.code());
  return outline(mir.functions(), stubs);
}

}  // namespace optswarm::machine
