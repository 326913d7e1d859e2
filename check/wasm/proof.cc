#include "check/wasm/proof.h"

#include <algorithm>
#include <map>

#include "check/wasm/instructions.h"

namespace optswarm::wasm {
namespace {

/// Stubs call stubs, but never in a circle.
constexpr int kDeepestStub = 16;

struct Value {
  enum class Kind : uint8_t { kConstant, kLocal, kFromStack, kResult };
  Kind kind;
  /// Which local, which value from the top of the stack as it last was unknown, or whose result.
  size_t number = 0;
  size_t which_result = 0;
  std::string_view constant{};
  bool operator==(const Value&) const = default;
};
using Locals = std::map<uint32_t, Value>;

struct Event {
  std::string_view instruction;
  std::vector<Value> operands;
  Locals changed{};
  size_t taken_from_stack = 0;
  bool operator==(const Event&) const = default;
};

class Tracer {
 public:
  Tracer(const Module& module, size_t first_stub) : module_(module), first_stub_(first_stub) {}

  std::vector<Event> trace(const Function& function) && {
    for (const Instruction& instruction : instructions_of(function.code)) {
      may_catch_ |= instruction.opcode == kTry || instruction.opcode == kTryTable;
      if (run(instruction, changed_, 0)) continue;
      events_.push_back({instruction.bytes, std::exchange(stack_, {}), std::exchange(changed_, {}),
                         std::exchange(taken_, 0)});
    }
    return std::move(events_);
  }

 private:
  /// Returns false, and does nothing, where control may leave or join, or the effect is unknown.
  bool run(const Instruction& instruction, Locals& locals, int depth) {
    const uint32_t index = instruction.index;
    if (instruction.opcode >= kI32Const && instruction.opcode <= kF64Const) {
      stack_.push_back({.kind = Value::Kind::kConstant, .constant = instruction.bytes});
    } else if (instruction.opcode == kLocalGet) {
      const auto known = locals.find(index);
      if (known == locals.end() && depth > 0) fail("a stub reads a local that it has not set");
      stack_.push_back(known != locals.end() ? known->second : Value{Value::Kind::kLocal, index});
    } else if (instruction.opcode == kLocalSet || instruction.opcode == kLocalTee) {
      locals[index] = pop();
      if (instruction.opcode == kLocalTee) stack_.push_back(locals[index]);
    } else if (instruction.opcode == kCall && index >= first_stub_) {
      run_stub(entry(module_.functions, index - module_.imports.size()), depth + 1);
    } else if (const std::optional<Signature> effect = effect_of(instruction, module_)) {
      note(instruction, *effect);
    } else {
      return false;
    }
    return true;
  }

  void note(const Instruction& instruction, const Signature& effect) {
    Event event{.instruction = instruction.bytes, .operands = {}};
    for (size_t i = 0; i < effect.parameters.size(); ++i) event.operands.push_back(pop());
    // If the callee throws, a handler sees the locals as they are now.
    if (may_catch_ && (instruction.opcode == kCall || instruction.opcode == kCallIndirect))
      event.changed = changed_;
    for (size_t i = 0; i < effect.results.size(); ++i)
      stack_.push_back({Value::Kind::kResult, events_.size(), i});
    events_.push_back(std::move(event));
  }

  void run_stub(const Function& stub, int depth) {
    if (depth > kDeepestStub) fail("stubs call each other without end");
    Locals locals;
    for (size_t i = entry(module_.types, stub.type).parameters.size(); i > 0; --i)
      locals[i - 1] = pop();
    const std::vector<Instruction> code = instructions_of(stub.code);
    if (code.empty() || code.back().opcode != kEnd) fail("a stub has no end");
    for (size_t i = 0; i + 1 < code.size(); ++i) {
      if (!run(code[i], locals, depth)) fail("a stub has the opcode {:#x}", code[i].opcode);
    }
  }

  Value pop() {
    if (stack_.empty()) return {Value::Kind::kFromStack, taken_++};
    const Value top = stack_.back();
    stack_.pop_back();
    return top;
  }

  const Module& module_;
  size_t first_stub_;
  std::vector<Value> stack_;
  size_t taken_ = 0;
  Locals changed_;
  bool may_catch_ = false;
  std::vector<Event> events_;
};

}  // namespace

void prove_stubs(const Module& before, const Module& after) {
  if (before.sections != after.sections || before.functions.size() > after.functions.size() ||
      std::ranges::mismatch(before.types, after.types).in1 != before.types.end())
    fail("more than the code has changed");
  const size_t first_stub = before.imports.size() + before.functions.size();
  for (size_t i = 0; i < before.functions.size(); ++i) {
    with_context(fmt::format("function {}", before.imports.size() + i), [&] {
      const Function& first = before.functions[i];
      const Function& second = after.functions[i];
      if (first.type != second.type || first.locals != second.locals ||
          Tracer(before, first_stub).trace(first) != Tracer(after, first_stub).trace(second))
        fail("it does something else with its stubs");
    });
  }
}

}  // namespace optswarm::wasm
