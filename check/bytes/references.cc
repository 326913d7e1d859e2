#include "check/bytes/references.h"

#include <fmt/core.h>

namespace optswarm::bytes {
namespace {

using Form = Reference::Form;

/// A veneer may lead to another, and that to the PLT.
constexpr int kMostHops = 4;

}  // namespace

struct References::Candidate {
  /// By which the loader may find it. Empty for a local symbol.
  std::string_view name{};
  /// Absent if the linked file does not define it.
  std::optional<Definition> definition{};
  const Part* part = nullptr;
  bool is_weak = false;
};

References::References(const Placement& placement)
    : placement_(placement),
      files_(placement.files()),
      lost_high_part_(files_.object.symbols.size()) {
  for (const auto& [key, part] : placement.parts()) {
    for (const Reference& reference : part.copy.references) {
      if (reference.is_removed) lost_high_part_[reference.symbol] = true;
    }
  }
}

/// The linker decides what a name stands for, and the audit holds it to the stock link's choice.
std::vector<References::Candidate> References::candidates(uint32_t index, int64_t addend) const {
  const Symbol& symbol = files_.object.symbols[index];
  const Image& image = files_.image;
  const bool is_local = symbol.binding == elf::STB_LOCAL;
  const std::string_view name = is_local ? "" : bare_name(symbol.name);
  const auto named = is_local ? std::nullopt : image.definition(symbol.name);
  std::vector<Candidate> all;
  if (const Part* part = placement_.part_of(symbol, addend)) {
    const Definition own{part->copy.address_of(symbol.value), symbol.type};
    if (symbol.binding != elf::STB_WEAK || !named || (named->address ^ own.address) <= 1)
      all.push_back({name, own, part});
  } else if (symbol.is_absolute || index == 0) {
    all.push_back({name, Definition{symbol.value, symbol.type, /*is_absolute=*/true}});
  }
  if (is_local) return all;
  const bool is_own =
      !all.empty() && (!named || (named->address ^ all[0].definition->address) <= 1);
  if (!is_own) all.push_back({name, named, nullptr, symbol.binding == elf::STB_WEAK});
  // The linker's option --wrap.
  constexpr std::string_view kReal = "__real_";
  if (name.starts_with(kReal)) {
    const std::string_view real = name.substr(kReal.size());
    all.push_back({real, image.definition(real)});
  } else if (const auto wrapper = image.definition("__wrap_" + std::string(name))) {
    const auto found = std::ranges::find(image.file().dynamic_symbols,
                                         "__wrap_" + std::string(name), &Symbol::name);
    all.push_back({found == image.file().dynamic_symbols.end() ? "" : found->name, wrapper});
  }
  return all;
}

bool References::slot_holds(uint64_t address, Slot::Kind kind, const Candidate& target,
                            int64_t addend) const {
  const Image& image = files_.image;
  const Slot slot = image.slot(address);
  const auto equals = [&](uint64_t value) {
    return ((slot.value ^ value) & image.address_mask()) == 0;
  };
  if (!slot.symbol.empty())
    return slot.kind == kind && slot.symbol == target.name && equals(addend);
  const bool is_fixed = slot.kind == Slot::Kind::kFixed;
  // An executable is the first module.
  if (kind == Slot::Kind::kModule)
    return target.definition &&
           (slot.kind == kind || (is_fixed && !image.is_library() && equals(1)));
  if (!target.definition) return target.is_weak && is_fixed && equals(addend);
  const Definition& defined = *target.definition;
  if (slot.kind == Slot::Kind::kResolved)
    return defined.type == elf::STT_GNU_IFUNC && equals(defined.address);
  if (!is_fixed && slot.kind != kind) return false;
  const uint64_t in_module = defined.address + addend - image.thread_segment().address;
  switch (kind) {
    case Slot::Kind::kAddress:
      return is_fixed == (!image.moves() || defined.is_absolute) &&
             leads_to({.addend = addend, .value = slot.value, .mask = image.address_mask()},
                      target);
    case Slot::Kind::kThreadOffset:
      if (!is_fixed) return equals(in_module);
      return !image.is_library() &&
             equals(in_module + files_.set.thread_offset(image.thread_segment()));
    case Slot::Kind::kModuleOffset:
      return equals(in_module - files_.set.module_bias);
    default:
      return !is_fixed && equals(in_module);
  }
}

bool References::leads_to(const Reference& reference, const Candidate& target) const {
  const Image& image = files_.image;
  const bool is_call = reference.form == Form::kCall;
  const auto equals = [&](uint64_t value, const Definition& defined) {
    // A label does not say what kind of code it marks.
    const bool is_vague = defined.is_from_map || (is_call && defined.type != elf::STT_FUNC);
    const uint64_t mask = reference.mask & ~(is_vague ? files_.set.code_bit : 0);
    return ((value ^ (defined.address + reference.addend + reference.rounding)) & mask) == 0;
  };
  const bool is_chosen = target.definition && target.definition->type == elf::STT_GNU_IFUNC;
  // With -O2, lld lets a call skip a function that begins with a jump.
  std::optional<Definition> onward = is_call && !is_chosen ? target.definition : std::nullopt;
  for (int hops = 0; onward && hops < kMostHops; ++hops) {
    const auto hop = files_.set.hop(image, onward->address);
    if (!hop || hop->is_indirect) break;
    onward->address = hop->address;
    if (equals(reference.value, *onward)) return true;
  }
  uint64_t at = reference.value;
  for (int hops = 0; hops < kMostHops; ++hops) {
    if (target.definition && !is_chosen && equals(at, *target.definition)) return true;
    if (!target.definition && target.is_weak && equals(at, {.is_from_map = is_call})) return true;
    if (reference.mask != image.address_mask()) break;
    const auto hop = files_.set.hop(image, (at - reference.addend) & image.address_mask());
    if (!hop) break;
    // The PLT overwrites registers that a local function may keep values in.
    if (hop->is_indirect) {
      return (!target.name.empty() || is_chosen) &&
             image.slot(hop->address).kind != Slot::Kind::kFixed &&
             (image.slot(hop->address).kind == Slot::Kind::kResolved ||
              !image.slot(hop->address).symbol.empty()) &&
             slot_holds(hop->address, Slot::Kind::kAddress, target, 0);
    }
    if (!is_call) break;
    at = hop->address + reference.addend;
  }
  if (target.definition || target.name.empty()) return false;
  // The entry in an executable's PLT serves as the address of a library's function.
  const auto& loaded = image.file().dynamic_symbols;
  const auto found = std::ranges::find(loaded, target.name, &Symbol::name);
  return found != loaded.end() && found->value != 0 && equals(reference.value, {found->value});
}

bool References::holds(const Reference& reference, const Candidate& target) const {
  const Image& image = files_.image;
  const auto offset_is = [&](uint64_t origin) {
    return target.definition && ((reference.value ^ (target.definition->address + reference.addend -
                                                     origin + reference.rounding)) &
                                 reference.mask) == 0;
  };
  const auto slot = [&](int index, Slot::Kind kind) {
    return slot_holds(reference.value + index * image.file().word, kind, target, reference.addend);
  };
  switch (reference.form) {
    case Form::kAddress:
    case Form::kCall:
      return leads_to(reference, target);
    case Form::kDistance: {
      const std::vector<Candidate> origins = candidates(reference.origin, 0);
      return !origins.empty() && origins[0].definition && offset_is(origins[0].definition->address);
    }
    case Form::kThreadOffset:
      return !image.is_library() && offset_is(image.thread_segment().address -
                                              files_.set.thread_offset(image.thread_segment()));
    case Form::kModuleOffset:
      return offset_is(image.thread_segment().address + files_.set.module_bias);
    case Form::kAddressSlot:
      return slot(0, Slot::Kind::kAddress);
    case Form::kThreadOffsetSlot:
      return slot(0, Slot::Kind::kThreadOffset);
    case Form::kVariableSlots:
      return slot(0, Slot::Kind::kModule) && slot(1, Slot::Kind::kModuleOffset);
    case Form::kModuleSlots: {
      const Slot offset = image.slot(reference.value + image.file().word);
      return slot(0, Slot::Kind::kModule) && offset.kind == Slot::Kind::kFixed && offset.value == 0;
    }
    case Form::kDescriptorSlots:
      return slot(0, Slot::Kind::kDescriptor);
  }
  return false;
}

/// Which high part feeds which low one is not known. So where one of a symbol's is gone, a low part
/// that still needs one must have its own beside it, and none like that may be gone there.
bool References::lacks_high_part(const Reference& low, const Copy& copy) const {
  if (low.mask != low_bits(12) || !lost_high_part_[low.symbol]) return false;
  bool found = false;
  for (const Reference& high : copy.references) {
    if (high.symbol != low.symbol || high.addend != low.addend) continue;
    if (high.is_removed) return true;
    found |= high.rounding != 0;
  }
  return !found;
}

Findings References::check(const Copy& copy) const {
  Findings findings{.faults = copy.faults, .dependences = {}};
  bool has_held = false;
  for (const Reference& reference : copy.references) {
    if (reference.is_removed) continue;
    if (lacks_high_part(reference, copy))
      findings.faults.push_back({reference.offset, "the high part of an address is missing"});
    for (const Candidate& target : candidates(reference.symbol, reference.addend)) {
      // A call of a weak symbol that nothing defines may go to itself, or to what follows it.
      const uint64_t step = reference.value - reference.addend - copy.address_of(reference.offset);
      const bool is_void = reference.form == Form::kCall && target.is_weak && !target.definition &&
                           (step & files_.image.address_mask()) <= 4 + files_.set.code_bit;
      if (has_held || !(is_void || holds(reference, target))) continue;
      has_held = true;
      if (target.part != nullptr) findings.dependences.push_back({reference.offset, target.part});
    }
    if (reference.has_alternative || std::exchange(has_held, false)) continue;
    const Symbol& symbol = files_.object.symbols[reference.symbol];
    const std::string_view name = symbol.name.empty() || symbol.name.starts_with(".L")
                                      ? files_.object.sections[symbol.section].name
                                      : symbol.name;
    findings.faults.push_back({reference.offset, fmt::format("it does not lead to {}", name)});
  }
  return findings;
}

}  // namespace optswarm::bytes
