#include "check/emulator/pairing.h"

#include <algorithm>

#include "system/error.h"

namespace optswarm::emulator {
namespace {

/// Two instructions. Files that went through different optimisations differ by more, or in size.
constexpr uint64_t kMostChangedBytes = 8;

Library library_named(std::string_view name) {
  using enum Library;
  static const std::map<std::string_view, Library> known{{"memcpy", kCopy},
                                                         {"__aeabi_memcpy", kCopy},
                                                         {"memmove", kMove},
                                                         {"__aeabi_memmove", kMove},
                                                         {"memset", kFill},
                                                         {"__aeabi_memset", kFillReversed},
                                                         {"malloc", kAllocate},
                                                         {"__aeabi_memclr", kClear},
                                                         {"_Znwj", kAllocate},
                                                         {"_Znwm", kAllocate},
                                                         {"_Znaj", kAllocate},
                                                         {"_Znam", kAllocate},
                                                         {"calloc", kAllocateZeros},
                                                         {"realloc", kReallocate},
                                                         {"free", kFree},
                                                         {"memcmp", kOnText},
                                                         {"bcmp", kOnText},
                                                         {"memchr", kOnText},
                                                         {"strlen", kOnText},
                                                         {"strnlen", kOnText},
                                                         {"strcmp", kOnText},
                                                         {"strncmp", kOnText},
                                                         {"strcpy", kOnText},
                                                         {"strncpy", kOnText},
                                                         {"stpcpy", kOnText},
                                                         {"strcat", kOnText},
                                                         {"strchr", kOnText},
                                                         {"strrchr", kOnText},
                                                         {"__aeabi_idiv0", kDivision},
                                                         {"__aeabi_ldiv0", kDivision}};
  if (name.starts_with("__aeabi_mem") && (name.ends_with('4') || name.ends_with('8')))
    name.remove_suffix(1);
  if (const auto found = known.find(name); found != known.end()) return found->second;
  if (name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv")) return kFree;
  if (!name.starts_with("__")) return kNone;
  if (name == "__ashldi3" || name == "__lshrdi3" || name == "__ashrdi3") return kLongShift;
  if (name.starts_with("__fix"))
    return name.find("df") != std::string_view::npos ? kFromDouble : kFromFloat;
  if (name.ends_with("df3") || name == "__aeabi_drsub") return kOnDoubles;
  if (name.ends_with("sf3") || name == "__aeabi_frsub") return kOnFloats;
  const bool on_integers = name.ends_with("i2") || name.ends_with("i3") || name.ends_with("i4") ||
                           name.ends_with("divmod");
  return on_integers ? kOnIntegers : kNone;
}

/// Whether it uses a preserved register for an access before it has a frame.
bool stores_callers_registers(const Body& body, const Abi& abi) {
  for (const Site* site : body.sites) {
    if (bit(site->writes, abi.stack_pointer) || (site->writes & abi.preserved) != 0 ||
        site->flow != Site::Flow::kNext)
      break;
    if (site->acts && (site->reads & abi.preserved) != 0) return true;
  }
  return false;
}

bool is_same_place(const Object& a, const Object& b) {
  return a.start == b.start && a.end == b.end && a.names == b.names &&
         a.is_function == b.is_function && a.section->writable == b.section->writable;
}

}  // namespace

Pairing::Pairing(const Image& first, const Image& second, const Signatures* signatures)
    : codes_{Code(first), Code(second)} {
  if (first.isa() != second.isa())
    refuse("one is for {}, and the other for {}", name_of(first.isa()), name_of(second.isa()));
  for (const int side : {0, 1}) {
    for (const Object& object : image(side).objects()) {
      Facts& facts = facts_[side].emplace_back();
      for (const std::string& name : object.names) {
        if (object.is_function && facts.library == Library::kNone)
          facts.library = library_named(name);
      }
    }
  }
  if (signatures != nullptr) {
    kinship_ = Kinship::kIr;
  } else if (find_changes()) {
    kinship_ = Kinship::kLayout;
  }
  for (const Object& object : first.objects()) {
    const Object* other =
        kinship_ == Kinship::kLayout ? &second.objects()[first.index_of(object)] : nullptr;
    for (const std::string& name : object.names) {
      if (other == nullptr && first.named(name) == &object) other = second.named(name);
    }
    if (other != nullptr && match(1, *other) == nullptr) add_match(object, *other, signatures);
  }
  // These come first that Cortex-M and the usual RISC-V boards give to no device.
  for (const uint64_t sixteenth : {7, 6, 3, 11, 12, 13, 5, 1, 9}) {
    free_space_ = sixteenth * kFreeBytes;
    const auto is_there = [&](const Object& one) {
      return one.start < free_space_ + kFreeBytes && one.end > free_space_;
    };
    if (std::ranges::none_of(first.objects(), is_there) &&
        std::ranges::none_of(second.objects(), is_there))
      return;
  }
  refuse("their sections leave no room for made-up memory");
}

/// Returns whether the files are of Kinship::kLayout.
bool Pairing::find_changes() {
  if (!std::ranges::equal(image(0).objects(), image(1).objects(), is_same_place)) return false;
  std::vector<std::pair<size_t, uint64_t>> changes;
  for (size_t i = 0; i < facts_[0].size(); ++i) {
    const Object& a = image(0).objects()[i];
    const Object& b = image(1).objects()[i];
    if (a.section->content.empty() && b.section->content.empty()) continue;
    uint64_t first_change = 0;
    for (uint64_t address = a.start; address < a.end; ++address) {
      if (Image::read(*a.section, address, 1) == Image::read(*b.section, address, 1)) continue;
      if (changes.empty() || changes.back().first != i) first_change = address;
      if (a.is_function && address - first_change >= kMostChangedBytes) return false;
      changes.emplace_back(i, address);
    }
  }
  for (const auto& [index, address] : changes) {
    facts_[0][index].changed = true;
    const Object& object = image(0).objects()[index];
    if (!object.is_function) continue;
    for (Site* site : codes_[0].body(object).sites)
      site->changed |= address - site->address < site->size || address - site->literal < 4;
  }
  return true;
}

void Pairing::add_match(const Object& first, const Object& second, const Signatures* signatures) {
  if (first.is_function != second.is_function) return;
  Match match{.objects = {&first, &second}, .name = first.names.empty() ? "" : first.names[0]};
  if (!first.is_function) {
    if (first.end - first.start != second.end - second.start ||
        first.section->writable != second.section->writable)
      return;
    if (first.section->writable) match.home = next_home_;
    if (first.section->writable) next_home_ += (first.end - first.start + 15) & ~7ULL;
  } else if (first.is_shared && kinship_ != Kinship::kLayout) {
    return;
  } else if (kinship_ == Kinship::kLayout) {
    match.skippable = !first.is_shared && !is_changed(first);
  } else if (signatures != nullptr && first.names.size() == 1 && first.names == second.names) {
    if (const auto found = signatures->find(match.name); found != signatures->end()) {
      match.signature = &found->second;
      match.saves_registers =
          found->second.result && stores_callers_registers(codes_[0].body(first), abi_of(isa()));
      match.skippable = found->second.opaque || match.saves_registers;
    }
  }
  const Match& added = matches_.emplace_back(std::move(match));
  facts_[0][image(0).index_of(first)].match = &added;
  facts_[1][image(1).index_of(second)].match = &added;
}

const Match* Pairing::variable_at(uint64_t home) const {
  const Match* found = nullptr;
  for (const Match& match : matches_) {
    if (match.home != 0 && match.home <= home) found = &match;
  }
  return found;
}

}  // namespace optswarm::emulator
