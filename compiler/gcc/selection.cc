#include "compiler/gcc/selection.h"

#include <llvm/Support/Regex.h>

#include <ranges>

#include "check/audit/checked.h"
#include "check/audit/compiled.h"
#include "compiler/gcc/comparison.h"
#include "compiler/gcc/merging.h"
#include "compiler/gcc/positions.h"
#include "compiler/gcc/running.h"
#include "compiler/ir/compat.h"
#include "system/text.h"

namespace optswarm::gcc {
namespace {

/// What a search takes off the stock LLVM's code, by `bench linked`.
constexpr double kUsualSaving = 0.11;
constexpr double kSavingOnX86 = 0.2;
/// Each costs a build of the whole program.
constexpr size_t kMostSizeTrials = 3;
/// So often, the first unit stays for a difference that names none. Our object then comes later.
constexpr int kMostGuesses = 2;

bool is_for_size(const Unit& unit) {
  return unit.known().level() == "-Os" || unit.known().level() == "-Oz";
}

void keep_by_level(std::vector<Unit>& units) {
  const bool any_for_size = llvm::any_of(units, is_for_size);
  for (Unit& unit : units) {
    const std::string& level = unit.known().level();
    if (level == "-O0" || level == "-Og") {
      unit.keep(fmt::format("it is compiled at {}, and may count on that; --any-level searches it",
                            level));
    } else if (any_for_size && !is_for_size(unit) && level != "-O1" && level != "-O") {
      unit.keep(
          fmt::format("it is compiled at {} among units at -Os; --any-level searches it", level));
    }
  }
}

llvm::Triple triple_of_object(std::string_view object) {
  return audit::checked(llvm::object::ObjectFile::createObjectFile({object, "an object"}))
      ->makeTriple();
}

class Selection {
 public:
  Selection(const StockLink& stock, std::vector<Unit>& units) : stock_(stock), units_(units) {}

  void compare_each() {
    std::vector<UnitAndObject> open;
    for (Unit* unit : searched(units_)) open.push_back({&unit->stored, unit->object.content()});
    compare_units(open);
    for (Unit* unit : searched(units_)) {
      unit->keep(unit->known().doubt());
      if (!unit->stays()) unit->clangs = ObjectSymbols::of(unit->known().clang_object());
    }
  }

  void run_each() {
    if (!any_searched()) return;
    Context context;
    const llvm::Triple triple =
        triple_of(*parse_bitcode(searched(units_).front()->known().bitcode(), context));
    if (!(triple.isThumb() || triple.isRISCV()) || !triple.isLittleEndian()) return;
    std::vector<std::string> functions;
    for (bool again = true; again && any_searched();) {
      try {
        const auto [gccs, clangs] = link_unit_by_unit(stock_, units_);
        again = keep_differing_units(units_, gccs, clangs, functions);
      } catch (const Error& error) {
        if (!blame_needs(error.what())) keep_all("it cannot be run: " + cause_of(error.what()));
      }
    }
  }

  /// Nothing if all units stay.
  std::optional<TrialLink> settle() {
    for (int guesses = 0;;) {
      keep_tables_in_order(units_, stock_.program.link(), file());
      if (!any_searched()) return std::nullopt;
      TrialLink trial = link_for_trial(stock_, units_);
      if (trial.failure.empty() && trial.differences.empty()) return trial;
      if (!trial.failure.empty()) {
        if (!blame_needs(trial.failure))
          keep_all("the units do not link as one: " + cause_of(trial.failure));
      } else if (!blame(trial.differences)) {
        const std::string why = "otherwise " + trial.differences[0].what;
        guesses++ < kMostGuesses ? searched(units_).front()->keep(why) : keep_all(why);
      }
    }
  }

  /// Tries GCC's object for the units where it looks the smaller.
  void let_gcc_compete(TrialLink& best) {
    const double saving = llvm::Triple(best.program.target()).isX86() ? kSavingOnX86 : kUsualSaving;
    std::multimap<double, Unit*, std::greater<>> suspects;
    for (Unit* unit : searched(units_)) {
      double excess = (1 - saving) * unit->clangs.stored_bytes - unit->gccs.stored_bytes;
      for (const auto& [helper, bytes] : best.new_helpers) {
        if (unit->clangs.find(helper) != nullptr && unit->gccs.find(helper) == nullptr)
          excess += bytes;
      }
      if (excess > 0) suspects.emplace(excess, unit);
    }
    const auto score = [](const TrialLink& trial) {
      return trial.program.compiler_build().score();
    };
    for (const auto& [excess, suspect] : suspects | std::views::take(kMostSizeTrials)) {
      std::vector<Unit> others = units_;
      others[suspect - units_.data()].keep("GCC's code for it is the smaller");
      keep_tables_in_order(others, stock_.program.link(), file());
      // With none left, the search could only give GCC's file, which it does in any case if it
      // must.
      if (searched(others).size() + 1 != searched(units_).size() || searched(others).empty())
        continue;
      TrialLink trial = link_for_trial(stock_, others);
      if (!trial.failure.empty() || !trial.differences.empty() ||
          score(trial) + saving * suspect->clangs.stored_bytes >= score(best))
        continue;
      suspect->keep(others[suspect - units_.data()].reason);
      best = std::move(trial);
    }
  }

 private:
  [[nodiscard]] const pb::LinkedFile& file() const {
    return stock_.program.compiler_build().linked();
  }
  bool any_searched() { return !searched(units_).empty(); }

  void keep_all(const std::string& why) {
    for (Unit& unit : units_) unit.keep(why);
  }

  /// A linker's message begins with a line that only says that it failed.
  static std::string cause_of(const std::string& message) {
    const std::vector<std::string> lines = split(message, '\n');
    return lines.at(lines.size() > 1 ? 1 : 0);
  }

  /// For a link that lacks a symbol, or has one twice.
  bool blame_needs(const std::string& message) {
    static const llvm::Regex complaint(
        "(undefined reference to|undefined symbol:|multiple definition of|duplicate symbol:) "
        "`?([^' \n]+)");
    const size_t before = searched(units_).size();
    llvm::SmallVector<llvm::StringRef, 3> match;
    for (const std::string& line : split(message, '\n')) {
      if (!complaint.match(line, &match)) continue;
      for (Unit* unit : searched(units_)) {
        if (unit->clangs.find(match[2]) != nullptr && unit->gccs.find(match[2]) == nullptr)
          unit->keep(
              fmt::format("only clang's code for it has {}, which does not link", match[2].str()));
      }
    }
    return searched(units_).size() < before;
  }

  /// A variable is first held in its section. Returns whether anything has changed.
  bool blame(const std::vector<audit::Difference>& differences) {
    std::set<std::string> pinned_now;
    bool changed = false;
    for (const audit::Difference& difference : differences) {
      const std::string stem = audit::stem_of(difference.symbol);
      const auto is_it = [&](const ObjectSymbol& symbol) {
        return symbol.is_defined && audit::stem_of(symbol.name) == stem;
      };
      if (stem.empty() || pinned_now.contains(stem)) continue;
      for (Unit* unit : searched(units_)) {
        const auto own = llvm::find_if(unit->gccs.symbols, is_it);
        const bool has_it = own != unit->gccs.symbols.end();
        if (!has_it && llvm::none_of(unit->clangs.symbols, is_it)) continue;
        changed = true;
        if (!has_it || own->is_function ||
            std::ranges::count(unit->pinned, valid_utf8(own->name), &pb::Placed::symbol) != 0) {
          unit->keep("otherwise " + difference.what);
          continue;
        }
        pb::Placed& placed = unit->pinned.emplace_back();
        placed.set_symbol(valid_utf8(own->name));
        placed.set_section(valid_utf8(own->section));
        placed.set_reason("otherwise " + difference.what);
        pinned_now.insert(stem);
      }
    }
    return changed;
  }

  const StockLink& stock_;
  std::vector<Unit>& units_;
};

pb::Program without_code(const StockLink& stock, const std::vector<Unit>& units) {
  pb::Program program = program_of(stock, units);
  Context context;
  llvm::Module module("ld-temp.o", context.llvm());
  const llvm::Triple triple = triple_of_object(units.front().object.content());
  module.setTargetTriple(triple_argument(triple));
  program.set_target(triple.str());
  program.set_content(bitcode_of(module));
  return program;
}

}  // namespace

pb::Program select_units(const StockLink& stock, std::vector<Unit>& units, const Wishes& wishes) {
  const pb::LinkedFile& file = stock.program.compiler_build().linked();
  refuse_fixed_addresses(units, file);
  for (Unit& unit : units) unit.keep(unit.known().doubt());
  if (!wishes.any_level) keep_by_level(units);
  keep_picked_units(units, file);
  Selection selection(stock, units);
  selection.compare_each();
  keep_clashing_units(units, stock.around);
  if (wishes.decided) {
    for (Unit& unit : units) {
      if (wishes.decided->contains(unit.object.name())) unit.keep("its recipe says so");
    }
  } else {
    selection.run_each();
  }
  std::optional<TrialLink> trial = selection.settle();
  if (!trial) return without_code(stock, units);
  if (!wishes.decided && wishes.for_size) selection.let_gcc_compete(*trial);
  return std::move(trial->program);
}

}  // namespace optswarm::gcc
