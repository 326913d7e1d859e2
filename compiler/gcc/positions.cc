#include "compiler/gcc/positions.h"

#include <fnmatch.h>
#include <llvm/Support/DataExtractor.h>

#include "check/audit/checked.h"
#include "check/audit/compiled.h"
#include "check/audit/layout.h"
#include "compiler/link/link_command.h"
#include "system/any_bytes.h"

namespace optswarm::gcc {
namespace {

std::map<std::string, Unit*> by_name(std::vector<Unit>& units) {
  std::map<std::string, Unit*> names;
  for (Unit& unit : units) names[from_utf8(unit.object.name())] = &unit;
  return names;
}

/// Whether a rule of the script, as the map repeats it, would pass over our object.
bool picks_by_name(const std::string& rule) {
  const std::string files = rule.substr(0, rule.find('('));
  return !files.empty() && files != "EXCLUDE_FILE" && fnmatch(files.c_str(), kOwnObject, 0) != 0;
}

/// Whether most of the section's words that are not zero are addresses, and one a function's.
bool lists_addresses(const llvm::object::SectionRef& section,
                     const std::map<uint64_t, bool>& is_function) {
  const llvm::object::ObjectFile& file = *section.getObject();
  const llvm::DataExtractor data(audit::checked(section.getContents()), file.isLittleEndian(),
                                 file.getBytesInAddress());
  int balance = 0;
  bool has_function = false;
  for (uint64_t at = 0; data.isValidOffsetForAddress(at);) {
    // The lowest bit tells Thumb's code.
    const uint64_t word = data.getAddress(&at) & ~uint64_t{1};
    if (word == 0) continue;
    const auto symbol = is_function.find(word);
    balance += symbol != is_function.end() ? 1 : -1;
    has_function |= symbol != is_function.end() && symbol->second;
  }
  return has_function && balance >= 0;
}

}  // namespace

void keep_picked_units(std::vector<Unit>& units, const pb::LinkedFile& stock) {
  const std::map<std::string, Unit*> names = by_name(units);
  for (const audit::MapRow& row : audit::Layout::of(stock.content(), stock.map(), {}).native) {
    const auto unit = names.find(row.file);
    if (unit != names.end() && picks_by_name(row.rule))
      unit->second->keep("the script picks it by its name, with " + row.rule);
  }
}

void keep_tables_in_order(std::vector<Unit>& units, const pb::Link& link,
                          const pb::LinkedFile& stock) {
  const std::map<std::string, Unit*> names = by_name(units);
  const audit::Layout layout = audit::Layout::of(stock.content(), stock.map(), {});
  for (size_t before = SIZE_MAX; std::exchange(before, searched(units).size()) != before;) {
    if (before == 0) return;
    const size_t own_place = searched(units).front()->argument;
    // By table: an input that has entries in it, and that comes after our object.
    std::map<std::string, std::string> passed;
    for (const audit::MapRow& row : layout.native) {
      if (!audit::family_of(row.section).empty() || row.section == "COMMON") continue;
      const bool by_name = row.rule.empty() || row.rule.find("SORT") != std::string::npos;
      const std::string table = row.output + " " + (by_name ? row.section : row.rule);
      const auto unit = names.find(row.file);
      if (unit != names.end() && !unit->second->stays()) {
        const ObjectSymbols& own = unit->second->gccs;
        const bool is_code = llvm::any_of(own.symbols, [&](const ObjectSymbol& symbol) {
          return symbol.is_function && symbol.section == row.section;
        });
        if (passed.contains(table) && !is_code)
          unit->second->keep(fmt::format("its entries of {} have to follow those of {}",
                                         row.section, passed[table]));
        continue;
      }
      const std::string path =
          row.file.ends_with(')') ? row.file.substr(0, row.file.rfind('(')) : row.file;
      if (argument_naming(link, path).value_or(own_place) >= own_place)
        passed.try_emplace(table, row.file);
    }
  }
}

void refuse_fixed_addresses(const std::vector<Unit>& units, const pb::LinkedFile& stock) {
  std::map<uint64_t, bool> is_function;
  if (!stock.content().starts_with(llvm::ELF::ElfMagic)) return;
  for (const ObjectSymbol& symbol : ObjectSymbols::of(stock.content()).symbols)
    is_function[symbol.value & ~uint64_t{1}] |= symbol.is_function;
  for (const Unit& unit : units) {
    const auto file = audit::checked(
        llvm::object::ObjectFile::createObjectFile({unit.object.content(), "an object"}));
    for (const llvm::object::SectionRef section : file->sections()) {
      const llvm::StringRef name = audit::checked(section.getName());
      if (!section.isData() || !audit::family_of(name).empty() || audit::describes_code(name) ||
          !lists_addresses(section, is_function))
        continue;
      refuse(
          "{} has addresses of functions as plain numbers, in {}, so no function may move\n  have "
          "the build name them; in Zephyr that is CONFIG_ISR_TABLES_LOCAL_DECLARATION",
          unit.object.name(), name.str());
    }
  }
}

}  // namespace optswarm::gcc
