#include "compiler/wasm/stretch.h"

#include <algorithm>
#include <array>

namespace optswarm::wasm {
namespace {

/// wasm-opt inlines a function of up to two instructions wherever it is called.
constexpr size_t kLeastInstructions = 3;
constexpr int kPassableConstants = 32;

bool names_local(const Instruction& instruction) {
  return instruction.opcode >= kLocalGet && instruction.opcode <= kLocalTee;
}

bool opens_block(const Instruction& instruction) {
  constexpr std::array kOpeners{kBlock, kLoop, kIf, kTry, kTryTable};
  return std::ranges::count(kOpeners, instruction.opcode) != 0;
}

std::string with_index(uint8_t opcode, uint64_t index) {
  return static_cast<char>(opcode) + number(index);
}

}  // namespace

std::vector<Step> steps_of(const Function& function, const Module& module) {
  const Types locals = module.locals_of(function);
  std::vector<Step> steps;
  bool may_catch = false;
  // For each block that is open: whether it is a loop, or lies in one.
  std::vector<bool> loops;
  for (const Instruction& instruction : instructions_of(function.code)) {
    may_catch |= instruction.opcode == kTry || instruction.opcode == kTryTable;
    Step& step = steps.emplace_back(instruction, effect_of(instruction, module),
                                    std::ssize(instruction.bytes));
    step.is_in_loop = !loops.empty() && loops.back();
    if (opens_block(instruction)) loops.push_back(step.is_in_loop || instruction.opcode == kLoop);
    if ((instruction.opcode == kEnd || instruction.opcode == kDelegate) && !loops.empty())
      loops.pop_back();
    // A handler has to see what was written before the throw, which a stub would keep to itself.
    if (names_local(instruction) && (instruction.opcode == kLocalGet || !may_catch))
      step.effect = Signature{{entry(locals, instruction.index)}, ""};
  }
  return steps;
}

bool Stretch::Variable::is_parameter() const {
  return first->opcode == kLocalGet || first->opcode == kI32Const;
}

bool Stretch::add(const Step& step) {
  if (!step.effect) return false;
  const Instruction& instruction = step.instruction;
  saved_ += step.bytes;
  if (names_local(instruction)) return add_local(step);
  const int constant = instruction.opcode == kI32Const ? constants_++ : kPassableConstants;
  if (constant < kPassableConstants && ((passed_ >> constant) & 1) != 0) {
    mix(kLocalGet);
    parts_.push_back({&instruction, variable_for(instruction, kI32)});
  } else {
    for (const char byte : instruction.bytes) mix(static_cast<uint8_t>(byte));
    parts_.push_back({&instruction, -1});
  }
  return apply(*step.effect);
}

bool Stretch::add_local(const Step& step) {
  const Instruction& instruction = step.instruction;
  const char type = step.effect->parameters[0];
  mix(instruction.opcode);
  const int variable = variable_for(instruction, type);
  parts_.push_back({&instruction, variable});
  if (instruction.opcode != kLocalGet) {
    if (written_ >= 0 && written_ != variable) return false;
    if (written_ < 0) saved_ -= static_cast<int>(instruction.bytes.size());
    written_ = variable;
    pop(type);
  }
  if (instruction.opcode != kLocalSet) stack_ += type;
  return true;
}

int Stretch::variable_for(const Instruction& instruction, char type) {
  const auto known = std::ranges::find_if(variables_, [&](const Variable& one) {
    return names_local(instruction)
               ? names_local(*one.first) && one.first->index == instruction.index
               : one.first->bytes == instruction.bytes;
  });
  const auto variable = static_cast<int>(known - variables_.begin());
  if (known == variables_.end() && variables_.emplace_back(&instruction, type).is_parameter())
    saved_ -= static_cast<int>(instruction.bytes.size());
  mix(variable);
  mix(type);
  return variable;
}

bool Stretch::apply(const Signature& effect) {
  char any = kAnyType;
  for (size_t i = effect.parameters.size(); i > 0; --i) {
    const char wanted = effect.parameters[i - 1];
    const char type = pop(wanted != kAnyType ? wanted : any);
    if (type == kAnyType) return false;
    if (wanted == kAnyType) any = type;
  }
  for (const char type : effect.results) stack_ += type != kAnyType ? type : any;
  return true;
}

char Stretch::pop(char type) {
  if (stack_.empty()) {
    found_.insert(found_.begin(), type);
    return type;
  }
  const char top = stack_.back();
  stack_.pop_back();
  return top;
}

void Stretch::mix(uint64_t value) {
  // The odd multiplier is 2^64 over the golden ratio.
  hash_ = (hash_ + value + 1) * 0x9e3779b97f4a7c15;
  hash_ ^= hash_ >> 29;
}

bool Stretch::is_whole() const {
  return stack_.size() + (written_ >= 0 ? 1 : 0) <= 1 &&
         found_.size() + parts_.size() >= kLeastInstructions;
}

Signature Stretch::signature() const {
  Signature signature{found_, written_ >= 0 ? Types{variables_[written_].type} : stack_};
  for (const Variable& variable : variables_) {
    if (variable.is_parameter()) signature.parameters += variable.type;
  }
  return signature;
}

size_t Stretch::index_in_stub(int variable) const {
  const auto end =
      variables_[variable].is_parameter() ? variables_.begin() + variable : variables_.end();
  return found_.size() + std::count_if(variables_.begin(), end,
                                       [](const Variable& one) { return one.is_parameter(); });
}

Function Stretch::stub() const {
  Function stub;
  for (size_t i = 0; i < found_.size(); ++i) stub.code += with_index(kLocalGet, i);
  for (const auto& [instruction, variable] : parts_) {
    if (variable < 0) {
      stub.code += instruction->bytes;
    } else {
      stub.code += with_index(names_local(*instruction) ? instruction->opcode : uint8_t{kLocalGet},
                              index_in_stub(variable));
    }
  }
  if (written_ >= 0) {
    stub.code += with_index(kLocalGet, index_in_stub(written_));
    if (!variables_[written_].is_parameter()) stub.locals += variables_[written_].type;
  }
  stub.code += static_cast<char>(kEnd);
  return stub;
}

std::string Stretch::call(uint32_t stub) const {
  std::string code;
  for (const Variable& variable : variables_) {
    if (variable.is_parameter()) code += variable.first->bytes;
  }
  code += with_index(kCall, stub);
  if (written_ >= 0) code += with_index(kLocalSet, variables_[written_].first->index);
  return code;
}

}  // namespace optswarm::wasm
