// The encodings and types are those of the WebAssembly Core Specification 3.0, section 5.4 and the
// index of instructions, with the proposals for threads and for legacy exceptions.
#include "check/wasm/instructions.h"

#include <array>

namespace optswarm::wasm {
namespace {

constexpr uint8_t kBranchTable = 0x0e;
constexpr uint8_t kMiscellaneous = 0xfc;
constexpr uint8_t kVector = 0xfd;
constexpr uint8_t kAtomic = 0xfe;

/// Holds for the opcodes up to `last`, from those of the row before. It is null for unknown ones.
struct Row {
  uint32_t last;
  const char* text;
};

template <size_t kRows>
const char* look_up(const std::array<Row, kRows>& table, uint32_t opcode) {
  for (const Row& row : table) {
    if (opcode <= row.last) return row.text;
  }
  return nullptr;
}

// What follows an opcode: n is a number, t a block's type, m a place in memory, 1 a byte, and 4
// four of them.
constexpr auto kOperands = std::to_array<Row>(
    {{0x01, ""},      {0x04, "t"},     {0x05, ""},  {0x06, "t"},  {0x09, "n"},     {0x0b, ""},
     {0x0e, "n"},     {0x0f, ""},      {0x10, "n"}, {0x11, "nn"}, {0x12, "n"},     {0x13, "nn"},
     {0x17, nullptr}, {0x18, "n"},     {0x1b, ""},  {0x1c, "1t"}, {0x1e, nullptr}, {0x1f, "t"},
     {0x26, "n"},     {0x27, nullptr}, {0x3e, "m"}, {0x42, "n"},  {0x43, "4"},     {0x44, "44"},
     {0xc4, ""},      {0xcf, nullptr}, {0xd0, "n"}, {0xd1, ""},   {0xd2, "n"}});
constexpr auto kMiscellaneousOperands = std::to_array<Row>({{7, ""},
                                                            {8, "nn"},
                                                            {9, "n"},
                                                            {10, "nn"},
                                                            {11, "n"},
                                                            {12, "nn"},
                                                            {13, "n"},
                                                            {14, "nn"},
                                                            {17, "n"}});
constexpr auto kVectorOperands = std::to_array<Row>(
    {{11, "m"}, {13, "4444"}, {20, ""}, {34, "1"}, {83, ""}, {91, "m1"}, {93, "m"}, {0x113, ""}});
constexpr auto kAtomicOperands =
    std::to_array<Row>({{2, "m"}, {3, "1"}, {0x0f, nullptr}, {0x4e, "m"}});

// Operands, and after the colon the result: i and f have 32 bits, I and F have 64, and ? is any.
constexpr auto kEffects = std::to_array<Row>(
    {{0x19, nullptr}, {0x1a, "?:"},    {0x1b, "??i:?"}, {0x27, nullptr}, {0x28, "i:i"},
     {0x29, "i:I"},   {0x2a, "i:f"},   {0x2b, "i:F"},   {0x2f, "i:i"},   {0x35, "i:I"},
     {0x36, "ii:"},   {0x37, "iI:"},   {0x38, "if:"},   {0x39, "iF:"},   {0x3b, "ii:"},
     {0x3e, "iI:"},   {0x40, nullptr}, {0x41, ":i"},    {0x42, ":I"},    {0x43, ":f"},
     {0x44, ":F"},    {0x45, "i:i"},   {0x4f, "ii:i"},  {0x50, "I:i"},   {0x5a, "II:i"},
     {0x60, "ff:i"},  {0x66, "FF:i"},  {0x69, "i:i"},   {0x78, "ii:i"},  {0x7b, "I:I"},
     {0x8a, "II:I"},  {0x91, "f:f"},   {0x98, "ff:f"},  {0x9f, "F:F"},   {0xa6, "FF:F"},
     {0xa7, "I:i"},   {0xa9, "f:i"},   {0xab, "F:i"},   {0xad, "i:I"},   {0xaf, "f:I"},
     {0xb1, "F:I"},   {0xb3, "i:f"},   {0xb5, "I:f"},   {0xb6, "F:f"},   {0xb8, "i:F"},
     {0xba, "I:F"},   {0xbb, "f:F"},   {0xbc, "f:i"},   {0xbd, "F:I"},   {0xbe, "i:f"},
     {0xbf, "I:F"},   {0xc1, "i:i"},   {0xc4, "I:I"}});
constexpr auto kMiscellaneousEffects = std::to_array<Row>(
    {{1, "f:i"}, {3, "F:i"}, {5, "f:I"}, {7, "F:I"}, {9, nullptr}, {11, "iii:"}});

void skip_block_type(Reader& in) {
  // A reference to a type of the module's own takes a second number.
  const uint64_t type = in.number();
  if (type == 0x63 || type == 0x64) fail("the module has an unknown type of value");
}

void skip_place(Reader& in) {
  constexpr uint64_t kNamesMemory = 0x40;
  if ((in.number() & kNamesMemory) != 0) in.number();
  in.number();
}

void skip_catches(Reader& in) {
  for (uint64_t left = in.number(); left > 0; --left) {
    // The first two kinds name a tag before their label.
    if (in.byte() < 2) in.number();
    in.number();
  }
}

const char* operands_of(Instruction& instruction, Reader& in) {
  if (instruction.opcode < kMiscellaneous) return look_up(kOperands, instruction.opcode);
  instruction.index = in.number();
  if (instruction.opcode == kVector) return look_up(kVectorOperands, instruction.index);
  if (instruction.opcode == kAtomic) return look_up(kAtomicOperands, instruction.index);
  return instruction.opcode == kMiscellaneous ? look_up(kMiscellaneousOperands, instruction.index)
                                              : nullptr;
}

Types types_of(std::string_view letters) {
  constexpr std::array kTypes{kI32, kI64, kF32, kF64, kAnyType};
  Types types;
  for (const char letter : letters) types += kTypes.at(std::string_view("iIfF?").find(letter));
  return types;
}

}  // namespace

Instruction read_instruction(Reader& in) {
  const std::string_view start = in.rest();
  Instruction instruction;
  instruction.opcode = in.byte();
  const char* operands = operands_of(instruction, in);
  if (operands == nullptr) fail("the module has the unknown opcode {:#x}", instruction.opcode);
  if (instruction.opcode < kMiscellaneous && operands[0] == 'n')
    instruction.index = Reader(in).number();
  for (const char operand : std::string_view(operands)) {
    if (operand == 'n') in.number();
    if (operand == 't') skip_block_type(in);
    if (operand == 'm') skip_place(in);
    if (operand == '1' || operand == '4') in.take(operand - '0');
  }
  if (instruction.opcode == kTryTable) skip_catches(in);
  if (instruction.opcode == kBranchTable) {
    for (uint64_t label = 0; label <= instruction.index; ++label) in.number();
  }
  instruction.bytes = start.substr(0, start.size() - in.rest().size());
  return instruction;
}

std::vector<Instruction> instructions_of(std::string_view code) {
  std::vector<Instruction> instructions;
  for (Reader in(code); !in.at_end();) instructions.push_back(read_instruction(in));
  return instructions;
}

std::optional<Signature> effect_of(const Instruction& instruction, const Module& module) {
  const uint32_t index = instruction.index;
  switch (instruction.opcode) {
    case kCall:
      return module.signature(index);
    case kCallIndirect: {
      const Signature& callee = entry(module.types, index);
      return Signature{callee.parameters + kI32, callee.results};
    }
    case kGlobalGet:
      return Signature{"", {entry(module.globals, index)}};
    case kGlobalSet:
      return Signature{{entry(module.globals, index)}, ""};
    default:
      break;
  }
  const char* letters = instruction.opcode == kMiscellaneous
                            ? look_up(kMiscellaneousEffects, index)
                            : look_up(kEffects, instruction.opcode);
  if (letters == nullptr) return std::nullopt;
  const std::string_view text = letters;
  const size_t colon = text.find(':');
  return Signature{types_of(text.substr(0, colon)), types_of(text.substr(colon + 1))};
}

}  // namespace optswarm::wasm
