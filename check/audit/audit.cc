#include "check/audit/audit.h"

#include <fmt/format.h>

#include <algorithm>

#include "check/audit/compiled.h"
#include "system/text.h"

namespace optswarm::audit {
namespace {

using Names = std::vector<std::string>;
using Places = std::map<std::string, std::set<std::string>>;

/// A shorter constant could be any instruction's operand.
constexpr size_t kShortestConstant = 2;
/// LLVM copies a shorter constant from operands, where GCC reads it.
constexpr size_t kShortestUnfolded = 17;

std::string name_of(const MapRow& row) { return fmt::format("{} of {}", row.section, row.file); }

/// The first entries that differ; one is empty where its list has ended.
std::optional<std::pair<std::string, std::string>> mismatch(const Names& one, const Names& other) {
  const auto [first, second] = std::ranges::mismatch(one, other);
  if (first == one.end() && second == other.end()) return std::nullopt;
  return std::pair(first != one.end() ? *first : "", second != other.end() ? *second : "");
}

class Audit {
 public:
  Audit(const Layout& baseline, const Layout& result) : before_(baseline), after_(result) {
    for (const Symbol& symbol : baseline.symbols) {
      places_by_name_[symbol.name].insert(symbol.place);
      places_by_stem_[stem_of(symbol.name)].insert(symbol.place);
    }
  }

  std::vector<Difference> run(const std::set<std::string>& must_stay) {
    compare_facts();
    compare_regions();
    if (before_.has_map && after_.has_map) {
      compare_members(before_, after_, "is no longer linked");
      compare_members(after_, before_, "is linked now");
      compare_origins();
      if (!differences_.empty()) blame_other_needs();
      compare_native_order();
      compare_beginnings();
      compare_initialisers();
      compare_places(must_stay);
      compare_order(must_stay);
      compare_constants();
      compare_reach();
    }
    return std::move(differences_);
  }

 private:
  template <class... Args>
  void note(const std::string& symbol, fmt::format_string<Args...> format, Args&&... args) {
    differences_.push_back({valid_utf8(fmt::format(format, std::forward<Args>(args)...)), symbol});
  }

  void compare_facts() {
    const auto compare = [&](Statements Facts::* kind, bool may_go, bool may_come) {
      const Statements& before = before_.facts.*kind;
      const Statements& after = after_.facts.*kind;
      for (const auto& [subject, value] : before) {
        const auto now = after.find(subject);
        if (now == after.end() && !may_go) note("", "{} is gone", subject);
        if (now != after.end() && now->second != value)
          note("", "{} was {}, and is {}", subject, value, now->second);
      }
      for (const auto& [subject, value] : after) {
        if (!may_come && !before.contains(subject)) note("", "{} is new", subject);
      }
    };
    compare(&Facts::fixed, false, false);
    compare(&Facts::at_most, true, false);
    compare(&Facts::where_shared, true, true);
  }

  /// A file does not name its memory regions. But sections only slide by what those before them
  /// have shrunk or grown, and by padding, so one that moves further has left its region.
  void compare_regions() {
    uint64_t slide = std::max(before_.facts.padding, after_.facts.padding);
    for (const Layout* layout : {&before_, &after_}) {
      for (const auto& [name, section] : layout->facts.sections) slide += section.size;
    }
    const auto is_far = [&](uint64_t a, uint64_t b) {
      return std::max(a, b) - std::min(a, b) > slide;
    };
    for (const auto& [name, was] : before_.facts.sections) {
      const auto now = after_.facts.sections.find(name);
      if (now == after_.facts.sections.end() || was.size == 0 || now->second.size == 0) continue;
      const OutputSection& is = now->second;
      if (is_far(was.address, is.address))
        note("", "{} moves from {:#x} to {:#x}", name, was.address, is.address);
      if (!was.bytes.empty() && !is.bytes.empty() && is_far(was.load_address, is.load_address)) {
        note("", "{} was loaded from {:#x}, and is from {:#x}", name, was.load_address,
             is.load_address);
      }
    }
  }

  [[nodiscard]] static bool is_plain(const Layout& layout, const MapRow& row) {
    return layout.facts.is_wasm || !family_of(row.section).empty() || row.section == "COMMON";
  }

  void compare_members(const Layout& one, const Layout& other, std::string_view verdict) {
    std::set<std::string> there;
    for (const MapRow& row : other.native) there.insert({row.file, name_of(row)});
    // Its code may have been folded into an equal function.
    for (const MapRow& row : one.native) {
      for (const MapSymbol& symbol : row.symbols) {
        if (other.aliased.contains(symbol.name)) there.insert({row.file, name_of(row)});
      }
    }
    const bool needs_more = std::ranges::any_of(
        one.needs, [&](const auto& need) { return !other.needs.contains(need.first); });
    for (const MapRow& row : one.native) {
      if (is_plain(one, row) ? !needs_more && there.insert(row.file).second
                             : !is_made_by_linker(row) && !there.contains(name_of(row)))
        note("", "{} {}", is_plain(one, row) ? row.file : name_of(row), verdict);
    }
  }

  /// GNU ld books its own sections to whichever input came first.
  static bool is_made_by_linker(const MapRow& row) {
    return row.file == "linker stubs" ||
           std::ranges::any_of(std::array{".got", ".igot", ".plt", ".iplt", ".rel.", ".rela.",
                                          ".dyn", ".gnu.", ".interp"},
                               [&](const char* start) { return row.section.starts_with(start); });
  }

  void compare_origins() {
    for (auto entry = before_.origins.begin(); entry != before_.origins.end();) {
      const std::string& symbol = entry->first;
      const auto was = std::ranges::subrange(entry, before_.origins.upper_bound(symbol));
      const auto [first, last] = after_.origins.equal_range(symbol);
      entry = was.end();
      // Only global symbols are surely the same in both. A stripped file does not say which.
      const bool is_local =
          knows_bindings_ && !before_.facts.where_shared.contains("the symbol " + symbol);
      if (first == last || is_local || before_.aliased.contains(symbol) ||
          after_.aliased.contains(symbol) ||
          std::ranges::find_first_of(was, std::ranges::subrange(first, last)) != was.end())
        continue;
      note("", "{} came from {}, and comes from {}", symbol, was.front().second, first->second);
    }
  }

  /// Another helper can bring other members and libraries with it.
  void blame_other_needs() {
    const std::string what = differences_.front().what;
    for (const auto& [one, other] : {std::pair(&before_, &after_), std::pair(&after_, &before_)}) {
      for (const auto& [symbol, users] : one->needs) {
        if (other->needs.contains(symbol)) continue;
        for (const std::string& user : users)
          note(user, "{}, as {} {} {}", what, user,
               one == &after_ ? "now needs" : "no longer needs", symbol);
      }
    }
  }

  void compare_native_order() {
    const bool by_profile = before_.facts.is_hosted && (before_.has_profile || after_.has_profile);
    const auto order_of = [&](const Layout& one, const Layout& other) {
      std::map<std::string, const MapRow*> theirs;
      for (const MapRow& row : other.native) theirs.emplace(name_of(row), &row);
      Names names;
      for (const MapRow& row : one.native) {
        const auto same = theirs.find(name_of(row));
        if (same == theirs.end() || is_made_by_linker(row)) continue;
        if (&one == &before_ && place_of(row) != place_of(*same->second))
          note("", "{} moves from {} to {}", name_of(row), row.place, same->second->place);
        theirs.erase(same);
        // The linker takes helpers in the order in which the compiled code names them.
        const bool is_helper = row.file.ends_with(')') && is_plain(one, row);
        if (!is_helper && !(by_profile && family_of(row.section) == ".text"))
          names.push_back(name_of(row));
      }
      return names;
    };
    if (const auto swapped = mismatch(order_of(before_, after_), order_of(after_, before_)))
      note("", "{} now comes before {}", swapped->second, swapped->first);
  }

  void compare_beginnings() {
    if (!before_.at_entry.empty() && std::ranges::none_of(after_.at_entry, [&](const auto& name) {
          return before_.at_entry.contains(name);
        }))
      note("", "the entry is no longer {}", *before_.at_entry.begin());
    if (before_.facts.is_hosted) return;
    // A processor begins at an address, whatever the file calls its entry.
    for (const auto& [output, leader] : before_.native_leaders) {
      const auto now = after_.native_leaders.find(output);
      if ((now == after_.native_leaders.end() || now->second != leader) &&
          std::ranges::any_of(after_.native,
                              [&](const auto& row) { return name_of(row) == leader; }))
        note("", "{} is no longer first in {}", leader, output);
    }
    for (const Symbol& symbol : before_.symbols) {
      if (symbol.begins_image && std::ranges::none_of(after_.symbols, &Symbol::begins_image))
        note(symbol.name, "{} is no longer first in {}", symbol.name, symbol.place);
    }
  }

  void compare_initialisers() {
    const auto differing = mismatch(before_.initialisers, after_.initialisers);
    if (!differing) return;
    const auto& [was, is] = *differing;
    const bool is_extra = after_.initialisers.size() > before_.initialisers.size();
    note(is_extra ? is : was, "the initialisers have {} in place of {}",
         is.empty() ? "nothing" : is, was.empty() ? "nothing" : was);
  }

  /// Null for a symbol that the baseline lacks.
  [[nodiscard]] const std::set<std::string>* places_before(const std::string& symbol) const {
    if (const auto found = places_by_name_.find(symbol); found != places_by_name_.end())
      return &found->second;
    const auto found = places_by_stem_.find(stem_of(symbol));
    return found != places_by_stem_.end() ? &found->second : nullptr;
  }

  void compare_places(const std::set<std::string>& must_stay) {
    Places now;
    for (const Symbol& symbol : after_.symbols) {
      now[stem_of(symbol.name)].insert(symbol.place);
      const auto* was = places_before(symbol.name);
      if (was != nullptr && !was->contains(symbol.place))
        note(symbol.name, "{} moves from {} to {}", symbol.name, *was->begin(), symbol.place);
    }
    for (const Symbol& symbol : before_.symbols) {
      if (must_stay.contains(symbol.name) && !now[stem_of(symbol.name)].contains(symbol.place))
        note(symbol.name, "{} is no longer in {}", symbol.name, symbol.place);
    }
  }

  /// Of the entries of tables, and of what a script lists by name.
  void compare_order(const std::set<std::string>& must_stay) {
    std::set<std::string> stems;
    for (const std::string& name : must_stay) stems.insert(stem_of(name));
    // A namesake that nothing places may go anywhere.
    for (const Symbol& symbol : before_.symbols) {
      if (!must_stay.contains(symbol.name)) stems.erase(stem_of(symbol.name));
    }
    const auto entries_of = [&](const Layout& layout) {
      std::map<std::string, Names> entries;
      for (const Symbol& symbol : layout.symbols) {
        const std::string stem = stem_of(symbol.name);
        if (symbol.is_entry || stems.contains(stem)) entries[symbol.place].push_back(stem);
      }
      return entries;
    };
    auto before = entries_of(before_);
    auto after = entries_of(after_);
    for (const auto& [place, names] : after) before[place];
    for (const auto& [place, names] : before) {
      if (const auto differing = mismatch(names, after[place])) {
        const auto& [was, is] = *differing;
        note(was.empty() ? is : was, "{} has {} in place of {}", place, is.empty() ? "nothing" : is,
             was.empty() ? "nothing" : was);
      }
    }
  }

  void compare_constants() {
    for (const auto& [bytes, places] : before_.constants) {
      const auto shown = [&] {
        std::string text(bytes.substr(0, std::min<size_t>(bytes.find('\0'), 40)));
        std::ranges::replace_if(text, [](unsigned char c) { return std::isprint(c) == 0; }, '?');
        return text;
      };
      if (const auto now = after_.constants.find(bytes); now != after_.constants.end()) {
        if (std::ranges::find_first_of(places, now->second) == places.end()) {
          note("", "the constant \"{}\" moves from {} to {}", shown(), *places.begin(),
               *now->second.begin());
        }
        continue;
      }
      const auto has = [&](const Island& island) {
        return !places.contains(island.place) && holds(island.bytes, bytes);
      };
      const size_t shortest = before_.is_by_gcc ? kShortestUnfolded : kShortestConstant;
      if (bytes.size() < shortest || std::ranges::any_of(before_.islands, has)) continue;
      if (const auto island = std::ranges::find_if(after_.islands, has);
          island != after_.islands.end()) {
        note(island->function, "the constant \"{}\" moves from {} into the code of {}", shown(),
             *places.begin(), island->function);
      }
    }
  }

  /// Entries of a literal pool begin on whole words.
  static bool holds(std::string_view island, std::string_view constant) {
    for (size_t at = 0; at + constant.size() <= island.size(); at += 4) {
      if (island.substr(at).starts_with(constant)) return true;
    }
    return false;
  }

  /// Code in RAM may run while the flash is being erased, and start-up code before RAM is filled.
  void compare_reach() {
    std::set<std::pair<std::string, std::string>> reached;
    for (const Use& use : before_.uses) reached.emplace(use.from, use.to);
    std::set<std::string> noted;
    for (const Use& use : after_.uses) {
      const auto stub = std::ranges::find_if(
          use.functions, [&](const std::string& name) { return places_before(name) == nullptr; });
      if ((stub == use.functions.end() && reached.contains({use.from, use.to})) ||
          !noted.insert(use.function).second)
        continue;
      note(use.function, "{}, in {}, would now need {} in {}", use.function, use.from,
           stub != use.functions.end() ? *stub : "something", use.to);
    }
  }

  const Layout& before_;
  const Layout& after_;
  const bool knows_bindings_ =
      std::ranges::any_of(before_.facts.where_shared,
                          [](const auto& entry) { return entry.first.starts_with("the symbol "); });
  /// Of the baseline's symbols.
  Places places_by_name_;
  Places places_by_stem_;
  std::vector<Difference> differences_;
};

}  // namespace

std::vector<Difference> compare_links(const Layout& baseline, const Layout& result,
                                      const std::set<std::string>& must_stay) {
  return Audit(baseline, result).run(must_stay);
}

}  // namespace optswarm::audit
