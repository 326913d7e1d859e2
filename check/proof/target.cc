#include "check/proof/target.h"

namespace optswarm::proof {
namespace {

const Rules kThumb{.general_class = "GPR",
                   .stack_pointer = "SP",
                   .link = "LR",
                   .program_counter = "PC",
                   .block_state = "ITSTATE",
                   .lost_in_call = {"R12"},
                   .lost_in_jump = {"R12"},
                   .call = "tBL",
                   .linking_call = "",
                   .jump = "tTAILJMPdND",
                   .way_back = "tBX_RET",
                   .linking_way_back = "",
                   .tail_forms = {{"tBL", "tTAILJMPdND"}, {"tBLXr", "tTAILJMPr"}},
                   .branches = {"tB", "t2B"},
                   .branches_on_flags = {"tBcc", "t2Bcc"},
                   .inverses = {},
                   .atomic_loads = {"t2LDREX", "t2LDAEX"},
                   .atomic_stores = {"t2STREX", "t2STLEX"},
                   .results = {},
                   .reading_address = {},
                   .call_that_saves_all = "tBLXNSr",
                   .first_cfa_register = 13,
                   .first_cfa_offset = 0,
                   .link_in_rows = 14,
                   .unwinds_by_prologue = true,
                   .skips_weak_calls = true,
                   .calls_declare_effects = true};

/// A veneer may overwrite the flags, and without Thumb-2 some do.
const Rules kThumb1 = [] {
  Rules rules = kThumb;
  rules.lost_in_call = rules.lost_in_jump = {"R12", "CPSR"};
  rules.far_jump = "tBfar";
  rules.literal_load = "tLDRpci";
  rules.literal = "CONSTPOOL_ENTRY";
  rules.stepping = {"tLDMIA_UPD", "tSTMIA_UPD"};
  rules.stepping_back = "tSUBi8";
  rules.spoiling_index = {"tTBB_JT", "tTBH_JT"};
  return rules;
}();

const Rules kAArch64{.general_class = "GPR64all",
                     .stack_pointer = "SP",
                     .link = "LR",
                     .program_counter = "",
                     .block_state = "",
                     .lost_in_call = {"X16", "X17", "NZCV"},
                     .lost_in_jump = {"X16", "X17", "NZCV"},
                     .shadow_pointer = "X18",
                     .call = "BL",
                     .linking_call = "",
                     .jump = "TCRETURNdi",
                     .way_back = "RET",
                     .linking_way_back = "",
                     .tail_forms = {{"BL", "TCRETURNdi"}, {"BLR", "TCRETURNriALL"}},
                     .branches = {"B"},
                     .branches_on_flags = {"Bcc"},
                     .inverses = {{"CBZ", "CBNZ"}, {"TBZ", "TBNZ"}},
                     .atomic_loads = {"LDXR", "LDAXR", "LDXP", "LDAXP"},
                     .atomic_stores = {"STXR", "STLXR", "STXP", "STLXP"},
                     .results = {},
                     .reading_address = {"ADR"},
                     .naming_address = {"ADR"},
                     .prefixes = {"MOVPRFX"},
                     .first_cfa_register = 31,
                     .first_cfa_offset = 0,
                     .link_in_rows = 30,
                     .unwinds_by_prologue = false,
                     .has_rough_rows_for_size = true,
                     .skips_weak_calls = true,
                     .calls_declare_effects = false};

const Rules kRiscV{
    .general_class = "GPR",
    .stack_pointer = "X2",
    .link = "X1",
    .program_counter = "",
    .block_state = "",
    .lost_in_call = {},
    .lost_in_jump = {"X6"},
    .shadow_pointer = "X3",
    .call = "PseudoCALL",
    .linking_call = "PseudoCALLReg",
    .jump = "PseudoTAIL",
    .way_back = "PseudoRET",
    .linking_way_back = "JALR",
    .tail_forms = {{"PseudoCALL", "PseudoTAIL"}, {"PseudoCALLIndirect", "PseudoTAILIndirect"}},
    .branches = {"PseudoBR"},
    .branches_on_flags = {},
    .inverses = {{"BEQ", "BNE"}, {"BLT", "BGE"}, {"BBC", "BBS"}},
    .atomic_loads = {"LR_W", "LR_D"},
    .atomic_stores = {"SC_W", "SC_D"},
    .results = {"X10", "X11", "F10_D", "F11_D"},
    .reading_address = {"AUIPC"},
    .first_cfa_register = 2,
    .first_cfa_offset = 0,
    .link_in_rows = 1,
    .unwinds_by_prologue = false,
    .skips_weak_calls = false,
    .calls_declare_effects = false};

const Rules kX86{.general_class = "GR64",
                 .stack_pointer = "RSP",
                 .link = "",
                 .program_counter = "",
                 .block_state = "",
                 .lost_in_call = {},
                 .lost_in_jump = {},
                 .call = "CALL64pcrel32",
                 .linking_call = "",
                 .jump = "TAILJMPd64",
                 .way_back = "RET64",
                 .linking_way_back = "",
                 .freeing_way_back = "RETI64",
                 .tail_forms = {{"CALL64pcrel32", "TAILJMPd64"},
                                {"CALL64m", "TAILJMPm64"},
                                {"CALL64r", "TAILJMPr64"}},
                 .branches = {"JMP_1"},
                 .branches_on_flags = {"JCC_1"},
                 .inverses = {},
                 .atomic_loads = {},
                 .atomic_stores = {},
                 .results = {},
                 .reading_address = {},
                 .first_cfa_register = 7,
                 .first_cfa_offset = 8,
                 .link_in_rows = 16,
                 .unwinds_by_prologue = false,
                 .skips_weak_calls = false,
                 .calls_declare_effects = false};

}  // namespace

const Rules* Target::rules_for(const llvm::Triple& triple) {
  if (triple.getSubArch() == llvm::Triple::ARMSubArch_v6m ||
      triple.getSubArch() == llvm::Triple::ARMSubArch_v8m_baseline)
    return &kThumb1;
  if (triple.isThumb() || triple.isARM()) return &kThumb;
  if (triple.getArch() == llvm::Triple::aarch64) return &kAArch64;
  if (triple.isRISCV()) return &kRiscV;
  return triple.getArch() == llvm::Triple::x86_64 && !triple.isX32() ? &kX86 : nullptr;
}

Target::Target(const Rules& its_rules, const llvm::TargetRegisterInfo& registers)
    : rules(its_rules),
      info(registers),
      units_(info.getNumRegs()),
      wholes_(info.getNumRegs()),
      owners_(info.getNumRegUnits()),
      general_(info.getNumRegs()) {
  const auto required = [&](llvm::StringRef name) {
    if (!name.empty() && named(name) == 0) llvm::report_fatal_error("LLVM has no register " + name);
    return name.empty() ? 0 : named(name);
  };
  stack_pointer = required(rules.stack_pointer);
  link = required(rules.link);
  program_counter = required(rules.program_counter);
  block_state = required(rules.block_state);
  for (const llvm::StringRef name : rules.results) results.push_back(required(name));
  shadow_pointer = required(rules.shadow_pointer);
  for (const llvm::StringRef name : rules.lost_in_call) lost_in_call.push_back(required(name));
  for (const llvm::StringRef name : rules.lost_in_jump) lost_in_jump.push_back(required(name));
  for (unsigned number = 1; number < info.getNumRegs(); ++number) {
    wholes_[number] = number;
    for (const auto unit : info.regunits(number))
      units_[number].push_back(static_cast<unsigned>(unit));
    if (units_[number].size() == 1) owners_[units_[number][0]] = number;
  }
  for (const llvm::TargetRegisterClass* general : info.regclasses()) {
    if (info.getRegClassName(general) != rules.general_class) continue;
    for (const unsigned number : *general) {
      for (const unsigned part : info.subregs_inclusive(number)) {
        wholes_[part] = number;
        general_.set(part);
      }
      for (const unsigned unit : units_[number]) owners_[unit] = number;
    }
  }
}

unsigned Target::named(llvm::StringRef name) const {
  for (unsigned number = 1; number < info.getNumRegs(); ++number) {
    if (name.equals_insensitive(info.getName(number))) return number;
  }
  return 0;
}

bool Target::are_alike(unsigned one, unsigned other) const {
  return is_general(one) && is_general(other) &&
         info.getSubRegIndex(whole(one), one) == info.getSubRegIndex(whole(other), other);
}

void Target::add(Units& set, unsigned number) const {
  for (const unsigned unit : units_[number]) set.set(unit);
}

void Target::remove(Units& set, unsigned number) const {
  for (const unsigned unit : units_[number]) set.reset(unit);
}

bool Target::overlaps(const Units& set, unsigned number) const {
  return llvm::any_of(units_[number], [&](unsigned unit) { return set[unit]; });
}

const Units& Target::preserved(const uint32_t* mask) const {
  constexpr unsigned kBits = 32;
  // A function may own a mask, whose address then goes to another.
  const auto [entry, fresh] =
      masks_.try_emplace({mask, mask + ((info.getNumRegs() + kBits - 1) / kBits)}, no_units());
  for (unsigned number = 1; fresh && number < info.getNumRegs(); ++number) {
    if ((mask[number / kBits] >> (number % kBits) & 1) != 0) add(entry->second, number);
  }
  return entry->second;
}

}  // namespace optswarm::proof
