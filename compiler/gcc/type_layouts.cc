#include "compiler/gcc/type_layouts.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/IR/DebugInfo.h>

#include "check/audit/checked.h"

namespace optswarm::gcc {
namespace {

namespace dwarf = llvm::dwarf;

/// Both compilers know a type by its name and by those of its members.
struct Type {
  void add_member(llvm::StringRef member, uint64_t bit, uint64_t width) {
    // The compilers name a table pointer differently, and only one lists padding.
    if (member.empty() || member.starts_with("_vptr")) return;
    members += " " + member.str();
    layout += fmt::format(", {} at bit {}", member.str(), bit);
    if (width != 0) layout += fmt::format(":{}", width);
  }

  std::string name;
  std::string layout;
  std::string members{};
};

/// A template, or a macro, gives one name several layouts.
using Layouts = std::map<std::pair<std::string, std::string>, std::set<std::string>>;

Type type_named(llvm::StringRef name, uint64_t bytes) {
  return {.name = name.split('<').first.str(), .layout = fmt::format("{} bytes", bytes)};
}

std::optional<uint64_t> number(const llvm::DWARFDie& die, dwarf::Attribute attribute) {
  return dwarf::toUnsigned(die.find(attribute));
}

uint64_t bit_of(const llvm::DWARFDie& member, bool little_endian) {
  if (const auto bit = number(member, dwarf::DW_AT_data_bit_offset)) return *bit;
  uint64_t bit = 0;
  if (const auto place = member.find(dwarf::DW_AT_data_member_location)) {
    // Version 2 has an expression that adds the offset.
    const auto block = place->getAsBlock();
    bit = 8 * (block ? llvm::decodeULEB128(block->data() + 1) : place->getRawUValue());
  }
  // Before version 5, a bit-field counts from the highest bit of the word that holds it.
  const auto from_top = member.find(dwarf::DW_AT_bit_offset);
  if (!from_top) return bit;
  if (!little_endian) return bit + from_top->getRawUValue();
  return bit + 8 * number(member, dwarf::DW_AT_byte_size).value_or(0) - from_top->getRawUValue() -
         number(member, dwarf::DW_AT_bit_size).value_or(0);
}

template <class Visit>
void for_each_entry(std::string_view object, const Visit& visit) {
  const auto file =
      audit::checked(llvm::object::ObjectFile::createObjectFile({object, "an object"}));
  const auto ignore = [](llvm::Error error) { llvm::consumeError(std::move(error)); };
  const auto context = llvm::DWARFContext::create(
      *file, llvm::DWARFContext::ProcessDebugRelocations::Process, nullptr, "", ignore, ignore);
  for (const auto& unit : context->compile_units()) {
    for (const llvm::DWARFDebugInfoEntry& entry : unit->dies())
      visit(llvm::DWARFDie(unit.get(), &entry), file->isLittleEndian());
  }
}

bool is_composite(unsigned tag) {
  return tag == dwarf::DW_TAG_structure_type || tag == dwarf::DW_TAG_class_type ||
         tag == dwarf::DW_TAG_union_type || tag == dwarf::DW_TAG_enumeration_type;
}

Layouts layouts_of(std::string_view object) {
  Layouts layouts;
  const auto name = [](const llvm::DWARFDie& die) {
    return dwarf::toStringRef(die.find(dwarf::DW_AT_name));
  };
  for_each_entry(object, [&](const llvm::DWARFDie& die, bool little_endian) {
    const auto bytes =
        is_composite(die.getTag()) ? number(die, dwarf::DW_AT_byte_size) : std::nullopt;
    if (!bytes) return;
    Type type = type_named(name(die), *bytes);
    for (const llvm::DWARFDie& part : die.children()) {
      if (part.getTag() == dwarf::DW_TAG_enumerator) type.members += " " + name(part).str();
      if (part.getTag() != dwarf::DW_TAG_member || part.find(dwarf::DW_AT_declaration)) continue;
      type.add_member(name(part), bit_of(part, little_endian),
                      number(part, dwarf::DW_AT_bit_size).value_or(0));
    }
    layouts[{type.name, type.members}].insert(type.layout);
  });
  return layouts;
}

Layouts layouts_of(const llvm::Module& module) {
  Layouts layouts;
  llvm::DebugInfoFinder finder;
  finder.processModule(module);
  for (const llvm::DIType* any : finder.types()) {
    const auto* composite = llvm::dyn_cast<llvm::DICompositeType>(any);
    if (composite == nullptr || !is_composite(any->getTag()) || any->isForwardDecl()) continue;
    Type type = type_named(any->getName(), any->getSizeInBits() / 8);
    for (const llvm::DINode* part : composite->getElements()) {
      if (const auto* value = llvm::dyn_cast<llvm::DIEnumerator>(part))
        type.members += " " + value->getName().str();
      const auto* member = llvm::dyn_cast<llvm::DIDerivedType>(part);
      if (member == nullptr || member->getTag() != dwarf::DW_TAG_member || member->isStaticMember())
        continue;
      type.add_member(member->getName(), member->getOffsetInBits(),
                      member->isBitField() ? member->getSizeInBits() : 0);
    }
    layouts[{type.name, type.members}].insert(type.layout);
  }
  return layouts;
}

}  // namespace

bool describes_types(std::string_view object) {
  bool found = false;
  for_each_entry(object, [&](const llvm::DWARFDie& die, bool /*little_endian*/) {
    found |= die.getTag() == dwarf::DW_TAG_base_type;
  });
  return found;
}

std::optional<std::string> differing_layout(std::string_view gcc_object,
                                            const llvm::Module& clangs) {
  const Layouts theirs = layouts_of(gcc_object);
  for (const auto& [key, own] : layouts_of(clangs)) {
    const auto found = theirs.find(key);
    if (found == theirs.end() || (key.first.empty() && key.second.empty())) continue;
    // Each compiler describes the instances of a template that it happens to need.
    if (std::ranges::find_first_of(own, found->second) != own.end()) continue;
    return fmt::format("GCC lays {} out as {}; and clang as {}",
                       key.first.empty() ? "a type" : key.first, *found->second.begin(),
                       *own.begin());
  }
  return std::nullopt;
}

}  // namespace optswarm::gcc
