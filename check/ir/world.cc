#include "check/ir/world.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/SmallString.h>

#include <cmath>
#include <limits>

namespace optswarm::check {
namespace {

constexpr size_t kMostDraws = 4000;
constexpr size_t kShownDraws = 24;

Bits real_number(uint64_t roll, const llvm::Type& type, bool wild) {
  constexpr double kHuge = std::numeric_limits<double>::infinity();
  constexpr std::array kEdges{0.0,
                              -0.0,
                              1.0,
                              -1.0,
                              0.5,
                              255.0,
                              1e-3,
                              1e10,
                              -1e10,
                              1e300,
                              kHuge,
                              -kHuge,
                              std::numeric_limits<double>::quiet_NaN()};
  double value =
      static_cast<double>(static_cast<int>(roll % 41) - 12) / ((roll >> 8) % 2 == 0 ? 1 : 8);
  if (wild)
    value = (roll >> 9) % 2 == 0 ? kEdges[roll % kEdges.size()]
                                 : std::ldexp(static_cast<double>(roll % 2001) - 1000,
                                              static_cast<int>((roll >> 12) % 30) - 20);
  llvm::APFloat real(value);
  bool unused = false;
  real.convert(type.getFltSemantics(), llvm::APFloat::rmNearestTiesToEven, &unused);
  return bits_of(real.bitcastToAPInt());
}

bool is_reachable(const Global& global) {
  return !global.own && (!global.internal || global.escapes);
}

/// Some inputs have nearly only small numbers, which keep loops short and indexes in bounds.
bool is_wild(uint64_t seed, uint64_t roll) {
  constexpr std::array<uint64_t, 4> kPercent{3, 15, 45, 85};
  return (roll >> 40) % 100 < kPercent[seed % 4];
}

}  // namespace

void World::make_room() {
  constexpr size_t kUsualDraws = 32;
  draws.reserve(kUsualDraws);
  tape.terms.reserve(2 * kUsualDraws);
  tape.guards.reserve(2 * kUsualDraws);
}

Bits World::fresh_pointer(uint64_t key, bool unshared) {
  // In the middle half, so that the distance of two pointers, added to a third, stays within.
  const uint64_t start = layout_.sixteenth(6) >> layout_.span_bits;
  const uint64_t all = (layout_.sixteenth(8) >> layout_.span_bits) - start - 1;
  const uint64_t count = layout_.pointer_width > 16 ? all / 2 : all;
  const uint64_t first = start + (all - count) / 2;
  if (spans_.size() * 2 > count) throw Stop{Stop::kOutOfFuel};
  uint64_t place = mix(key, input.seed) % count;
  while (!spans_.try_emplace(first + place, Span{.number = spans_.size() + 1, .unshared = unshared})
              .second)
    place = (place + 1) % count;
  return ((first + place) << layout_.span_bits) + (uint64_t{1} << (layout_.span_bits - 1));
}

bool World::is_shared(uint64_t address) {
  if (address < layout_.sixteenth(6) || address >= layout_.sixteenth(8)) return false;
  const Span* span = span_at(address);
  return span == nullptr || !span->unshared;
}

Bits World::pointer(uint64_t key, uint64_t roll, const Demand& demand) {
  Bits wanted = kFreshPointer;
  if (roll % 100 < ((input.seed >> 2) % 2 == 0 ? 2 : 15)) wanted = 0;
  if (roll % 100 >= 90 && (input.seed >> 4) % 3 == 2 && last_pointer_ != 0)
    wanted = last_pointer_ + 8 * ((roll >> 8) % 4);
  if (const auto chosen = input.chosen.find(key); chosen != input.chosen.end())
    wanted = chosen->second & mask_of(layout_.pointer_width);
  if (wanted == 0 && !demand.nonnull) return 0;
  const auto address = static_cast<uint64_t>(wanted);
  if (!demand.unshared && is_shared(address)) {
    spans_.try_emplace(address >> layout_.span_bits, Span{.number = spans_.size() + 1});
    return wanted;
  }
  const Global* global = demand.unshared ? nullptr : layout_.at(address);
  if (global != nullptr && is_reachable(*global)) return wanted;
  const auto fresh = static_cast<uint64_t>(fresh_pointer(key, demand.unshared));
  if (!demand.unshared) last_pointer_ = fresh;
  return fresh;
}

Bits World::integer(uint64_t key, uint64_t roll, unsigned width) {
  if (input.flat) return *input.flat;
  if (!is_wild(input.seed, roll))
    return roll % 5 == 0 ? 0 : (roll >> 8) % ((input.seed >> 3) % 2 == 0 ? 4 : 17);
  const Bits near = static_cast<Bits>((roll >> 4) % 3) - 1;
  switch (roll % 8) {
    case 0:
      return near - 1;
    case 1:
      return (Bits{1} << (width - 1)) + near;
    case 2:
      return (Bits{1} << (roll >> 8) % width) + near;
    case 3:
      return (roll >> 8) % 256;
    case 4:
    case 5:
      return dictionary_.empty() ? near : dictionary_[(roll >> 8) % dictionary_.size()] + near;
    case 6:
      // Passes copy pointers as integers.
      if (width == layout_.pointer_width && (roll >> 8) % 2 == 0)
        return fresh_pointer(key, /*unshared=*/false);
      [[fallthrough]];
    default:
      return (Bits{mix(roll, 1)} << 96) ^ (Bits{mix(roll, 2)} << 48) ^ mix(roll, 3);
  }
}

Cell World::draw(uint64_t key, const Leaf& leaf, const Demand& demand, const llvm::Value* source,
                 uint64_t address) {
  if (const auto known = values_.find(key); known != values_.end())
    return {.bits = draws[known->second.first].value, .origin = known->second.second};
  if (draws.size() >= kMostDraws) throw Stop{Stop::kOutOfFuel};
  const uint64_t roll = mix(input.seed, key);
  Bits bits = 0;
  if (leaf.type->isPointerTy()) {
    bits = pointer(key, roll, demand);
  } else if (const auto chosen = input.chosen.find(key); chosen != input.chosen.end()) {
    bits = chosen->second;
    // Passes copy pointers as integers, so those too must keep away from what nothing else reaches.
    const Span* span = span_at(static_cast<uint64_t>(bits));
    const Global* global = layout_.at(static_cast<uint64_t>(bits));
    if ((span != nullptr && span->unshared) || (global != nullptr && !is_reachable(*global)))
      bits = 0;
  } else {
    bits = leaf.type->isIntegerTy() ? integer(key, roll, leaf.width)
                                    : real_number(roll, *leaf.type, is_wild(input.seed, roll));
  }
  bits &= mask_of(leaf.width);
  if (demand.range && !demand.range->isEmptySet() &&
      !demand.range->contains(integer_of(bits, leaf.width))) {
    const llvm::APInt& lower = demand.range->getLower();
    bits = bits_of(lower + integer_of(bits, leaf.width).urem(demand.range->getUpper() - lower));
  }
  draws.push_back({.key = key, .value = bits, .leaf = &leaf, .source = source, .address = address});
  const bool is_real = leaf.type->isFloatTy() || leaf.type->isDoubleTy();
  const uint16_t origin =
      tape.add({.width = static_cast<uint8_t>(leaf.width),
                .kind = leaf.type->isPointerTy() ? Term::kPointer
                                                 : (is_real ? Term::kReal : Term::kUnsigned),
                .given = {draws.size() - 1},
                .value = static_cast<uint64_t>(bits)});
  values_[key] = {draws.size() - 1, origin};
  return {.bits = bits, .origin = origin};
}

Cell World::recall(uint64_t key, const Leaf& leaf) const {
  const auto known = values_.find(key);
  return {.bits = (known != values_.end() ? draws[known->second.first].value : mix(key, 1)) &
                  mask_of(leaf.width)};
}

uint64_t World::choose(uint64_t key, uint64_t count, const llvm::Value* source) {
  const auto chosen = input.chosen.find(key);
  const uint64_t roll = mix(input.seed, key);
  const uint64_t choice =
      static_cast<uint64_t>(chosen != input.chosen.end() ? chosen->second
                                                         : (roll % 8 == 0 ? roll >> 8 : 0)) %
      count;
  if (draws.size() < kMostDraws)
    draws.push_back({.key = key, .value = choice, .leaf = nullptr, .source = source, .address = 0});
  return choice;
}

Span* World::span_at(uint64_t address) {
  const auto span = spans_.find(address >> layout_.span_bits);
  return span != spans_.end() ? &span->second : nullptr;
}

std::string World::describe_address(uint64_t address) const {
  const auto beside = [&](const std::string& name, uint64_t base) {
    return address == base ? name
                           : fmt::format("{}{:+}", name, static_cast<int64_t>(address - base));
  };
  if (const Global* global = layout_.at(address))
    return beside("&" + global->in(0).getName().str(), global->base);
  const uint64_t index = address >> layout_.span_bits;
  if (const auto span = spans_.find(index); span != spans_.end())
    return beside(fmt::format("p{}", span->second.number), (2 * index + 1)
                                                               << (layout_.span_bits - 1));
  if (address >= layout_.sixteenth(10) && address < layout_.sixteenth(14))
    return "a pointer to its own memory";
  return address == 0 ? "null" : fmt::format("{:#x}", address);
}

std::string World::describe(const Cell& cell, const Leaf& leaf) const {
  if (leaf.type->isPointerTy()) return describe_address(cell.word());
  if (leaf.type->isIntegerTy())
    return fmt::format("{}", leaf.width == 1 ? static_cast<SignedBits>(cell.bits)
                                             : signed_of(cell.bits, leaf.width));
  llvm::SmallString<32> text;
  llvm::APFloat(leaf.type->getFltSemantics(), integer_of(cell.bits, leaf.width)).toString(text);
  return std::string(text);
}

std::string World::describe_input() const {
  std::vector<std::string> parts;
  for (const Draw& draw : draws) {
    const auto* argument = llvm::dyn_cast_or_null<llvm::Argument>(draw.source);
    if (draw.value == 0 && argument == nullptr) continue;
    if (parts.size() == kShownDraws) return fmt::format("{}, and more", fmt::join(parts, ", "));
    const std::string value =
        draw.leaf != nullptr ? describe({.bits = draw.value}, *draw.leaf) : "";
    if (argument != nullptr) {
      parts.push_back(fmt::format("argument {} is {}", argument->getArgNo() + 1, value));
    } else if (const auto* call = llvm::dyn_cast_or_null<llvm::CallBase>(draw.source)) {
      const llvm::StringRef name = call->getCalledOperand()->getName();
      parts.push_back(fmt::format(
          "{} {}", call->isIndirectCall() || name.empty() ? "a call" : name.str() + "()",
          value.empty() ? "throws" : "returns " + value));
    } else {
      parts.push_back(fmt::format("the {} bits at {} are {}", draw.leaf->width,
                                  describe_address(draw.address), value));
    }
  }
  if (parts.size() < draws.size()) parts.emplace_back("all else is 0");
  const bool has_variables = llvm::any_of(
      layout_.modules[0]->globals(),
      [](const llvm::GlobalVariable& one) { return !one.isConstant() && one.hasInitializer(); });
  if (input.from_start && has_variables) parts.emplace_back("variables have their first values");
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace optswarm::check
