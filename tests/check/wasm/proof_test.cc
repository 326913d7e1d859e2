#include "check/wasm/proof.h"

#include "check/wasm/instructions.h"
#include "compiler/link/shipping.h"
#include "tests/check/wasm/modules.h"
#include "tests/errors.h"

namespace optswarm::wasm {
namespace {

/// The stub is function 1, and takes two i32 to one.
auto proof_of(const std::string& before, const std::string& after, const std::string& stub) {
  Module second = module_of({after});
  second.types.push_back({Types(2, kI32), {kI32}});
  second.functions.push_back({1, "", bytes(stub + " 0b")});
  return [first = module_of({before}), second] { prove_stubs(first, second); };
}

TEST(WasmProof, FollowsValuesThroughAStub) {
  // local 2 = load(local 0) - local 1
  const std::string before = "20 00 28 02 00 20 01 6b 21 02";
  const std::string call = "20 00 20 01 10 01 21 02";
  const std::string stub = "20 00 28 02 00 20 01 6b";
  EXPECT_NO_THROW(proof_of(before, call, stub)());
  const auto differs = fails_with("function 0: it does something else");
  EXPECT_THAT(proof_of(before, "20 01 20 00 10 01 21 02", stub), differs) << "swapped arguments";
  EXPECT_THAT(proof_of(before, "20 00 20 01 10 01 21 01", stub), differs) << "another local";
  EXPECT_THAT(proof_of(before, "20 00 20 01 10 01 1a", stub), differs) << "a lost result";
  EXPECT_THAT(proof_of(before, call, "20 00 28 02 04 20 01 6b"), differs) << "another offset";
  EXPECT_THAT(proof_of(before, call, "20 01 20 00 28 02 00 6b"), differs) << "swapped operands";
  EXPECT_THAT(proof_of(before, call, stub + " 0f"), fails_with("a stub has the opcode 0xf"));
  EXPECT_THAT(proof_of(before, call, "20 00 20 01 10 01"), fails_with("without end"));
}

TEST(WasmProof, SeesALocalThatIsReadBeforeItIsWritten) {
  // local 0 = local 0 + local 1, twice; the stub's second argument has the old value.
  EXPECT_THAT(proof_of("20 00 20 01 6a 22 00 20 00 6a 21 00", "20 00 20 01 10 01 21 00",
                       "20 00 20 01 6a 20 00 6a"),
              fails_with("something else"));
}

TEST(WasmProof, HasAHandlerSeeWhatWasWrittenBeforeAThrow) {
  const std::string call = " 20 00 20 00 20 00 10 00 ";
  const std::string before = "20 00 21 02" + call;
  const std::string after = "20 00 20 01 10 01 21 02";
  EXPECT_NO_THROW(proof_of(before, after, call + "20 00")());
  EXPECT_THAT(proof_of("06 40 " + before + "19 0b", "06 40 " + after + " 19 0b", call + "20 00"),
              fails_with("something else"));
}

TEST(WasmInstructions, HaveTheEffectsThatWasmOptValidates) {
  std::vector<std::string> all{bytes("fc 0a 00 00"), bytes("fc 0b 00")};
  for (char kind = 0; kind < 8; ++kind) all.push_back(bytes("fc") + kind);
  for (int opcode = 0x28; opcode <= 0xc4; ++opcode)
    all.push_back(static_cast<char>(opcode) + std::string(8, 0));
  Module module = module_of({});
  for (const std::string& code : all) {
    Reader in(code);
    const Instruction instruction = read_instruction(in);
    const std::optional<Signature> effect = effect_of(instruction, module);
    if (!effect) continue;
    Function& function = module.functions.emplace_back(module.types.size());
    for (size_t i = 0; i < effect->parameters.size(); ++i) function.code += bytes("20") + number(i);
    function.code += std::string(instruction.bytes) + bytes("0b");
    module.types.push_back(*effect);
  }
  // memory.size and memory.grow have none.
  EXPECT_EQ(module.functions.size(), all.size() - 2);
  EXPECT_NO_THROW(run_wasm_opt(module.write(), {"-all"}));
}

TEST(WasmModule, RefusesWhatItCannotRewrite) {
  const std::string file = module_of({"01"}).write();
  EXPECT_EQ(Module::read(file).write(), file);
  EXPECT_THAT([&] { Module::read(file.substr(0, file.size() - 1)); }, fails_with("cut short"));
  EXPECT_THAT([&] { Module::read(file + '\0' + counted(counted(".debug_line"))); },
              fails_with("the section .debug_line"));
  EXPECT_THAT([&] { Module::read(file + bytes("05 03 01 04 01")); }, fails_with("64-bit"));
  EXPECT_THAT([] { instructions_of(bytes("fb 00")); }, fails_with("unknown opcode 0xfb"));
}

}  // namespace
}  // namespace optswarm::wasm
