#include "check/bytes/frame_rules.h"

#include <llvm/BinaryFormat/Dwarf.h>

#include <vector>

#include "check/bytes/elf.h"

namespace optswarm::bytes {
namespace {

using namespace llvm::dwarf;

constexpr int64_t kFrameRegister = -1;
constexpr int64_t kFrameOffset = -2;

/// Carries out an opcode that gives a rule. Returns false if it is none that is known.
bool change(uint64_t first, std::string_view program, uint64_t& at, Rules& rules) {
  const auto number = [&] { return take_uleb(program, at); };
  const bool has_register = first >= DW_CFA_offset;
  const uint64_t code = has_register ? first & 0xC0 : first;
  if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_register)
    rules[kFrameRegister] = {DW_CFA_def_cfa, number()};
  if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset)
    rules[kFrameOffset] = {DW_CFA_def_cfa, number()};
  if (code >= DW_CFA_def_cfa && code <= DW_CFA_def_cfa_offset) return true;
  const auto which = static_cast<int64_t>(has_register ? first & 0x3F : number());
  if (code == DW_CFA_restore || code == DW_CFA_restore_extended) {
    rules.erase(which);
  } else if (code == DW_CFA_offset || code == DW_CFA_offset_extended || code == DW_CFA_register) {
    rules[which] = {code, number()};
  } else if (code == DW_CFA_same_value) {
    rules[which] = {code, 0};
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<RuleTable> table_of(std::string_view program, uint64_t unit) {
  RuleTable table{{0, {}}};
  std::vector<Rules> remembered;
  for (uint64_t at = 0; at < program.size();) {
    auto& [place, rules] = *table.rbegin();
    const uint64_t first = number_at(program, at++, 1);
    if ((first & 0xC0) == DW_CFA_advance_loc) {
      table.emplace(place + unit * (first & 0x3F), rules);
    } else if (first >= DW_CFA_advance_loc1 && first <= DW_CFA_advance_loc4) {
      const uint64_t size = uint64_t{1} << (first - DW_CFA_advance_loc1);
      table.emplace(place + unit * number_at(program, (at += size) - size, size), rules);
    } else if (first == DW_CFA_remember_state) {
      remembered.push_back(rules);
    } else if (first == DW_CFA_restore_state && !remembered.empty()) {
      rules = std::move(remembered.back());
      remembered.pop_back();
    } else if (first != DW_CFA_nop && !change(first, program, at, rules)) {
      return std::nullopt;
    }
  }
  return table;
}

RuleTable part_of(const RuleTable& table, uint64_t start, uint64_t size) {
  RuleTable part;
  for (auto row = std::prev(table.upper_bound(start));
       row != table.end() && row->first < start + size; ++row) {
    if (part.empty() || part.rbegin()->second != row->second)
      part.emplace(std::max(row->first, start) - start, row->second);
  }
  return part;
}

}  // namespace optswarm::bytes
