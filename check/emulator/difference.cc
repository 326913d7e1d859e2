#include "check/emulator/difference.h"

#include <fmt/format.h>

#include <algorithm>

#include "check/emulator/wording.h"

namespace optswarm::emulator {
namespace {

using Ending = Run::Ending;
using Kind = Finding::Kind;

/// A version of the same shape that takes so many times the other's steps is taken not to end.
constexpr uint32_t kEndlessFactor = 50;
constexpr uint32_t kEndlessSteps = 2000;

bool share_a_name(const Object& a, const Object& b) {
  return std::ranges::find_first_of(a.names, b.names) != a.names.end();
}

class Comparer {
 public:
  Comparer(const Pairing& pairing, World& world, const Subject& subject,
           const std::array<Cpu*, 2>& cpus)
      : pairing_(pairing),
        kinship_(pairing.kinship()),
        subject_(subject),
        cpus_(cpus),
        first_(cpus[0]->last_run()),
        second_(cpus[1]->last_run()),
        wording_(pairing, world.spaces()),
        spaces_(world.spaces()) {}

  Finding compare() {
    Finding finding = compare_all();
    const char* why = finding.kind == Kind::kDifferent ? assumes_otherwise() : nullptr;
    return why != nullptr ? Finding{.reason = why} : finding;
  }

 private:
  Finding compare_all() {
    const auto sure = [](const Run& run) {
      return run.doubted != nullptr ? run.sure_events : run.events.size();
    };
    const size_t common = std::min(sure(first_), sure(second_));
    for (size_t i = 0; i < common; ++i) {
      if (auto found = compare_events(first_.events[i], second_.events[i])) return *found;
    }
    if (first_.doubted != nullptr) return {.reason = first_.doubted};
    if (second_.doubted != nullptr) return {.reason = second_.doubted};
    if (auto found = compare_endings(common)) return *found;
    if (first_.ending == Ending::kReturned) {
      if (auto found = compare_registers()) return *found;
    }
    if (first_.is_complete()) {
      if (auto found = compare_memory()) return *found;
    }
    return {Kind::kSame};
  }
  template <class Describe>
  static Finding difference(const Describe& describe) {
    return {.kind = Kind::kDifferent, .deeds = {describe(0), describe(1)}};
  }
  [[nodiscard]] const Run& run(int side) const { return side == 0 ? first_ : second_; }

  /// Why a difference would prove nothing, if so.
  [[nodiscard]] const char* assumes_otherwise() const {
    if (kinship_ == Kinship::kLayout) return nullptr;
    if (first_.fused != second_.fused) return "only one version fuses a multiplication and a sum";
    return may_be_wrong_bool(first_.habits, second_.habits) ? "an input may be a bool" : nullptr;
  }

  [[nodiscard]] bool point_apart(const Value& a, const Value& b) const {
    const std::array values{a, b};
    const auto object_of = [&](int side, uint64_t back) {
      return pairing_.image(side).at(values[side].anchor_address() - back);
    };
    // Either may point just past its object.
    for (const uint64_t back : {0, 1}) {
      const Object* x = object_of(0, back);
      const Object* y = object_of(1, back);
      if (x != nullptr && y != nullptr && share_a_name(*x, *y) &&
          a.bits - x->start == b.bits - y->start)
        return false;
    }
    const Object* x = object_of(0, 0);
    const Object* y = object_of(1, 0);
    if (x == nullptr || y == nullptr) return false;
    const auto is_unique = [&](int side, const Object& one) {
      return pairing_.match(side, one) != nullptr && one.holds(values[side].bits) &&
             (one.section->writable || (one.is_function && values[side].bits - one.start <= 1));
    };
    if (is_unique(0, *x) && is_unique(1, *y)) return true;
    const std::string_view first_text = text_at(*x, a.bits);
    const std::string_view second_text = text_at(*y, b.bits);
    return !first_text.empty() && !second_text.empty() && first_text != second_text;
  }

  /// A number that both files have may look like an address too, but hardly like one of these.
  [[nodiscard]] bool is_surely_address(int side, const Value& value) const {
    if (value.area != Area::kFile || !value.is_address() || value.is_doubtful() ||
        value.bits <= UINT16_MAX || std::popcount(value.bits) < 3)
      return false;
    const Object* object = pairing_.image(side).at(value.bits);
    return object != nullptr &&
           (value.bits == object->start ||
            (object->names.empty() && Image::read(*object->section, value.bits - 1, 1) == 0));
  }

  /// A file that may be loaded anywhere has its strings at addresses as small as plain numbers.
  [[nodiscard]] bool name_one_text(const Value& a, const Value& b) const {
    const Object* x = pairing_.image(0).at(a.bits);
    const Object* y = pairing_.image(1).at(b.bits);
    return a.origin == 0 && b.origin == 0 && x != nullptr && y != nullptr && !x->is_function &&
           !y->is_function && !text_at(*x, a.bits).empty() &&
           text_at(*x, a.bits) == text_at(*y, b.bits);
  }

  [[nodiscard]] bool differ(const Value& a, const Value& b, int bits = 64) const {
    const uint64_t known =
        low_bits(bits) & ~a.unset & (kinship_ == Kinship::kSource ? ~b.unset : ~0ULL);
    if (((a.bits ^ b.bits) & known) == 0)
      return is_surely_address(0, a) && is_surely_address(1, b) && point_apart(a, b) &&
             (kinship_ == Kinship::kLayout ||
              !pairing_.image(0).shares_marker(a.bits, pairing_.image(1), b.bits));
    if (kinship_ == Kinship::kLayout) return true;
    if (((a.traits | b.traits) & kDoubtful) != 0 ||
        pairing_.image(0).shares_marker(a.bits, pairing_.image(1), b.bits) || name_one_text(a, b))
      return false;
    if (a.is_address() && b.is_address())
      return a.area == Area::kFile && b.area == Area::kFile && point_apart(a, b);
    if (a.is_address() == b.is_address()) return a.area == Area::kNone || b.area == Area::kNone;
    const int plain = a.is_address() ? 1 : 0;
    const Value& number = plain == 0 ? a : b;
    return number.origin != 0 || !pairing_.image(plain).may_be_address(number.bits);
  }

  /// Arguments fill the registers in order, but Arm leaves one out before a pair.
  [[nodiscard]] uint32_t arguments_of(const Event& a, const Event& b) const {
    if (a.callee != nullptr || kinship_ == Kinship::kLayout) return a.arguments;
    if (!pairing_.guesses_arguments) return 0;
    const uint32_t both = a.arguments & b.arguments;
    const auto implied = static_cast<uint32_t>(low_bits(std::bit_width(both)));
    return pairing_.isa() == Isa::kThumb ? implied & (~2U | a.arguments | b.arguments) : implied;
  }

  [[nodiscard]] std::optional<Finding> compare_events(const Event& a, const Event& b) const {
    const std::array events{&a, &b};
    const auto value = [&](int side, size_t i) {
      return run(side).values[events[side]->first + i];
    };
    const auto whole = [&](int side) { return wording_.event(side, run(side), *events[side]); };
    if (a.kind != b.kind || a.what != b.what || a.bytes != b.bytes) return difference(whole);
    if (a.kind != Event::Kind::kCall) {
      if (a.count == 1 && b.count == 1 && differ(value(0, 0), value(1, 0)))
        return difference(whole);
      return std::nullopt;
    }
    const size_t registers = abi_of(pairing_.isa()).arguments.size();
    const Signature* signature = a.callee != nullptr ? a.callee->signature : nullptr;
    for (size_t i = 0; i < registers; ++i) {
      if (!bit(arguments_of(a, b), i)) continue;
      if (!differ(value(0, i), value(1, i),
                  signature != nullptr ? known_bits(signature->parameters[i]) : 64))
        continue;
      return difference([&](int side) {
        return fmt::format("{} with {} as argument {}", whole(side),
                           wording_.value(side, value(side, i)), i + 1);
      });
    }
    for (size_t i = registers; a.count == b.count && i < a.count; ++i) {
      if (!differ(value(0, i), value(1, i))) continue;
      return difference([&](int side) {
        return fmt::format("{} with {} on the stack", whole(side),
                           wording_.value(side, value(side, i)));
      });
    }
    return std::nullopt;
  }

  /// Nothing if both came to the same end after the same events.
  [[nodiscard]] std::optional<Finding> compare_endings(size_t common) const {
    const auto next = [&](int side) {
      const Run& one = run(side);
      return common < one.events.size() ? wording_.event(side, one, one.events[common])
                                        : Wording::ending(one);
    };
    // In a reference that was made from IR, a trap stands for what cannot be reached.
    const auto has_ended = [&](const Run& one) {
      return one.is_complete() ||
             (one.ending == Ending::kTrapped && (&one == &second_ || kinship_ != Kinship::kIr));
    };
    const bool first_is_longer = first_.events.size() > common;
    const bool second_is_longer = second_.events.size() > common;
    if ((has_ended(first_) && second_is_longer) || (has_ended(second_) && first_is_longer))
      return difference(next);
    if (has_ended(first_) && has_ended(second_))
      return first_.ending == second_.ending ? std::nullopt : std::optional(difference(next));
    if (kinship_ != Kinship::kSource && (has_ended(first_) || first_is_longer)) {
      if (second_.ending == Ending::kInvalid &&
          (kinship_ == Kinship::kLayout || !second_.may_be_early))
        return difference(next);
      if (second_.ending == Ending::kTooLong && has_ended(first_) &&
          second_.steps > kEndlessFactor * first_.steps + kEndlessSteps)
        return difference(next);
    }
    if (first_.ending == Ending::kTooLong && second_.ending == Ending::kTooLong && common != 0)
      return Finding{Kind::kSameSoFar};
    const Run& cut = has_ended(first_) ? second_ : first_;
    return Finding{.reason = cut.ending == Ending::kTooLong ? "it takes too long"
                                                            : "its input is not valid for it"};
  }

  [[nodiscard]] std::optional<Finding> compare_registers() const {
    for (const auto& [number, bits] : subject_.results) {
      const int result = number;
      if (!differ(cpus_[0]->get(result), cpus_[1]->get(result), bits)) continue;
      return difference([&](int side) {
        const std::string text = "returns " + wording_.value(side, cpus_[side]->get(result));
        return result == abi_of(pairing_.isa()).arguments[0]
                   ? text
                   : text + " in " + wording_.register_name(result);
      });
    }
    const Registers spoiled = second_.spoiled & ~first_.spoiled;
    if (spoiled == 0) return std::nullopt;
    const std::string name = wording_.register_name(std::countr_zero(spoiled));
    return Finding{.kind = Kind::kDifferent, .deeds = {"preserves " + name, "overwrites " + name}};
  }

  [[nodiscard]] std::optional<Finding> compare_memory() const {
    Memory& a = cpus_[0]->memory();
    Memory& b = cpus_[1]->memory();
    const bool same_heap = std::ranges::equal(a.allocations(), b.allocations(), {},
                                              &Memory::Allocation::size, &Memory::Allocation::size);
    for (const Memory* memory : {&a, &b}) {
      for (const Memory::Written& place : memory->written()) {
        const bool in_heap = place.key - spaces_.heap < Spaces::kAllocations * Spaces::kRegionBytes;
        if ((in_heap && !same_heap) || a.is_released(place.key) || b.is_released(place.key))
          continue;
        if (a.is_full() || b.is_full()) return Finding{.reason = "it takes too long"};
        const std::array values{a.word(place), b.word(place)};
        if (!differ(values[0], values[1])) continue;
        return difference([&](int side) {
          return fmt::format("leaves {} in {}", wording_.value(side, values[side]),
                             wording_.place(place.key));
        });
      }
    }
    return std::nullopt;
  }

  const Pairing& pairing_;
  Kinship kinship_;
  const Subject& subject_;
  std::array<Cpu*, 2> cpus_;
  const Run& first_;
  const Run& second_;
  Wording wording_;
  const Spaces& spaces_;
};

}  // namespace

Finding compare_runs(const Pairing& pairing, World& world, const Subject& subject,
                     const std::array<Cpu*, 2>& cpus) {
  return Comparer(pairing, world, subject, cpus).compare();
}

}  // namespace optswarm::emulator
