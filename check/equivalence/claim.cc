#include "check/equivalence/claim.h"

#include <algorithm>
#include <unordered_map>

#include "check/emulator/value.h"

namespace optswarm::equivalence {
namespace {

using emulator::Instruction;
using emulator::MicroOp;
using emulator::Op;

constexpr int kBits = 32;
constexpr int kPlaces = 256;
constexpr uint64_t kAnyAddress = 0x1000;
constexpr int kRandomInputs = 10;

/// A solver may take for ever over a product. The others mean something else at another address.
bool is_plain(Op op) {
  return (op < Op::kMultiply || op > Op::kDivideSigned) &&
         (op < Op::kFloatAdd || op == Op::kUpperAddress || op == Op::kLoad || op == Op::kStore ||
          op == Op::kBranch);
}

bool is_plain(const Instruction& instruction) {
  const auto& ops = instruction.ops;
  const auto accesses = std::ranges::count_if(
      ops, [](const MicroOp& one) { return one.op == Op::kLoad || one.op == Op::kStore; });
  return instruction.flow != Instruction::Flow::kLacking && instruction.next_it_state == 0 &&
         accesses <= 1 && (instruction.reads | instruction.writes) >> kNamedRegisters == 0 &&
         std::ranges::all_of(ops, [](const MicroOp& one) { return is_plain(one.op); });
}

bool has_same_ops(const Instruction& a, const Instruction& b) {
  return std::ranges::equal(a.ops, b.ops, [](const MicroOp& one, const MicroOp& other) {
    return one.op == other.op && (one.op == Op::kBranch || one.constant == other.constant);
  });
}

}  // namespace

const Instruction* meaning_of(Isa isa, uint32_t code) {
  static thread_local std::unordered_map<uint64_t, std::optional<Instruction>> known;
  const auto [entry, fresh] = known.try_emplace(uint64_t{code} << 2 | static_cast<uint8_t>(isa));
  if (fresh && emulator::word_bits(isa) == kBits) {
    Instruction one = emulator::decode(isa, kAnyAddress, code);
    if (is_plain(one) && has_same_ops(one, emulator::decode(isa, 3 * kAnyAddress, code)))
      entry->second = std::move(one);
  }
  return entry->second ? &*entry->second : nullptr;
}

void State::run(const Instruction& instruction) {
  // Only what has been written is read.
  std::array<uint32_t, kPlaces> temporaries;  // NOLINT(*-member-init)
  const auto at = [&](uint8_t place) -> uint32_t& {
    return place < kNamedRegisters ? registers[place] : temporaries[place];
  };
  for (const MicroOp& op : instruction.ops) {
    const uint32_t a = at(op.a);
    const uint32_t b = op.immediate ? op.constant : at(op.b);
    if (op.op < Op::kLoad) {
      at(op.to) = emulator::compute(op.op, a, b, op.op == Op::kSelect ? at(op.c) : 0, kBits);
    } else if (op.op == Op::kBranch) {
      branches = a != 0;
    } else {
      const auto mask = static_cast<uint32_t>(emulator::low_bits(8 * op.bytes));
      const bool stores = op.op == Op::kStore;
      if (!stores) at(op.to) = input->loaded.at(access_count) & mask;
      accesses.at(access_count++) = {a, stores ? b & mask : 0, op.bytes, stores};
    }
  }
}

bool State::agrees_with(const State& other, Registers live) const {
  for (auto left = static_cast<uint32_t>(live); left != 0; left &= left - 1) {
    if (registers[std::countr_zero(left)] != other.registers[std::countr_zero(left)]) return false;
  }
  return branches == other.branches && accesses == other.accesses;
}

bool Footprint::add(const Instruction& instruction) {
  accesses += instruction.loads || instruction.acts ? 1 : 0;
  if (branches || accesses > kMostAccesses || (instruction.reads & flags_ & ~good_flags) != 0)
    return false;
  branches = instruction.conditional;
  reads |= instruction.reads & ~writes;
  writes |= instruction.writes;
  if ((instruction.writes & flags_) != 0) good_flags = instruction.writes & flags_;
  return true;
}

std::optional<Footprint> footprint_of(Isa isa, std::span<const uint32_t> code) {
  Footprint footprint(isa);
  for (const uint32_t one : code) {
    const Instruction* meaning = meaning_of(isa, one);
    if (meaning == nullptr || !footprint.add(*meaning)) return std::nullopt;
  }
  return footprint;
}

bool is_well_formed(const Claim& claim) {
  const auto before = footprint_of(claim.isa, claim.before);
  const auto after = footprint_of(claim.isa, claim.after);
  return before && after && (after->reads & ~before->reads) == 0 &&
         (before->good_flags & claim.live & ~after->good_flags) == 0 &&
         before->accesses == after->accesses && before->branches == after->branches;
}

std::vector<Input> test_inputs(Isa isa, std::span<const int64_t> numbers) {
  std::vector<uint32_t> edges{0, 1, ~0U, 0x80, 0xFF, 0x8000, 0xFFFF, 0x7FFFFFFF, 0x80000000};
  for (const auto number : numbers) {
    for (const int64_t near :
         {number, number - 1, number + 1, -number, int64_t{1} << (number & 31)})
      edges.push_back(static_cast<uint32_t>(near));
  }
  std::ranges::sort(edges);
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  std::vector<Input> inputs;
  uint64_t chance = 0;
  const auto add = [&](const auto& next) {
    Input& input = inputs.emplace_back();
    std::ranges::generate(input.registers, next);
    std::ranges::generate(input.loaded, next);
    for (int flag = 16; isa == Isa::kThumb && flag < 20; ++flag)
      input.registers.at(flag) = emulator::mix(++chance) & 1;
  };
  const auto any = [&] { return static_cast<uint32_t>(emulator::mix(++chance)); };
  for (int i = 0; i < kRandomInputs; ++i) {
    add(any);
    add([&] { return edges[any() % edges.size()]; });
  }
  for (const uint32_t edge : edges) add([&] { return edge; });
  return inputs;
}

State run(Isa isa, std::span<const uint32_t> code, const Input& input) {
  State state(input);
  for (const uint32_t one : code) state.run(*meaning_of(isa, one));
  return state;
}

bool passes(const Claim& claim, std::span<const Input> inputs) {
  return is_well_formed(claim) && std::ranges::all_of(inputs, [&](const Input& input) {
           return run(claim.isa, claim.before, input)
               .agrees_with(run(claim.isa, claim.after, input), claim.live);
         });
}

}  // namespace optswarm::equivalence
