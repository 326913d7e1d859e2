#include "compiler/link/placement_probe.h"

#include <fmt/format.h>
#include <llvm/ADT/ArrayRef.h>
#include <llvm/BinaryFormat/ELF.h>

#include <algorithm>

#include "check/audit/compiled.h"
#include "compiler/link/link_packing.h"
#include "compiler/link/plain_object.h"
#include "system/text.h"

namespace optswarm {
namespace {

namespace elf = llvm::ELF;
using audit::family_of;

/// Sections of no particular name, which come first and last if a script sorts by name.
constexpr std::string_view kFirst = ".!optswarm";
constexpr std::string_view kLast = ".~optswarm";
/// An object has at most 65,279 sections without the extensions that plain_object.h lacks.
constexpr size_t kMostBlanks = 30'000;

/// The loaded sections of the stock objects, blank.
std::vector<BlankSection> sections_of(const pb::Link& link) {
  constexpr uint64_t kKept = elf::SHF_WRITE | elf::SHF_ALLOC | elf::SHF_EXECINSTR | elf::SHF_TLS;
  std::vector<BlankSection> all{{".text", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR},
                                {".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC}};
  for (const std::string_view bytes : stock_objects(link)) {
    for (const audit::CompiledSection& section : audit::CompiledObject::of(bytes).sections) {
      if (!section.is_loaded || audit::describes_code(section.name)) continue;
      all.push_back({.name = section.name,
                     .type = section.type,
                     .flags = section.flags & kKept,
                     .symbol = section.symbols.empty() ? "" : section.symbols[0].name});
    }
  }
  return all;
}

/// One for each family, with `ending`; and with `named`, one for each section of no family.
std::vector<BlankSection> blanks_like(const std::vector<BlankSection>& sections,
                                      std::string_view ending, bool named) {
  std::set<std::string> names;
  std::vector<BlankSection> blanks;
  for (const BlankSection& section : sections) {
    const std::string_view family = family_of(section.name);
    const std::string name = family.empty() ? section.name : fmt::format("{}{}", family, ending);
    if ((named || !family.empty()) && names.insert(name).second)
      blanks.push_back({.name = name, .type = section.type, .flags = section.flags});
  }
  return blanks;
}

/// Whether a compiler has named the section after just this function or variable.
bool is_own(std::string_view section, const std::string& symbol) {
  const std::string_view family = family_of(section);
  return !family.empty() && (section == fmt::format("{}.{}", family, symbol) ||
                             section == fmt::format("{}..L{}", family, symbol));
}

/// Where one object's blank sections went.
struct Landing {
  bool operator<(const Landing& other) const {
    return std::tie(places, neighbours) < std::tie(other.places, other.neighbours);
  }

  /// By family, or by name.
  std::map<std::string, std::string> places;
  /// By family: how many sections that are not blank come before. Objects that one pattern takes
  /// have theirs side by side.
  std::map<std::string, size_t> neighbours;
};

class Probe {
 public:
  /// `ending` is that of the blanks' names.
  Probe(const pb::Link& link, const Linker& linker, const std::vector<std::string>& names,
        std::string_view ending)
      : landings(names.size()), link_(link), sections_(sections_of(link)) {
    // The name has to be the same for a script, and free among the inputs.
    const bool are_free = link.objects(0).path().empty() && link.linker() == "ld.lld";
    const std::vector<BlankSection> blanks =
        blanks_like(sections_, ending, names.size() > 1 && !link.has_gcc());
    for (const BlankSection& blank : blanks) blank_names_.insert(blank.name);
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string path = are_free ? names[i] : fmt::format("optswarm-probe-{}.o", i);
      add(path, blanks);
      numbers_[are_free ? audit::compiled_name(i) : path] = i;
    }
    if (!ending.empty()) add_own_sections();
    for (const audit::MapRow& row : audit::read_map(linker.map_with(files_))) {
      if (row.file.starts_with(kOwnSections)) {
        read_own_section(row);
      } else {
        read_landing(row);
      }
    }
  }

  /// For each of Link.objects.
  std::vector<Landing> landings;
  /// The sections that do not lie between the first and the last of their family.
  std::set<std::string> out_of_turn;

 private:
  static constexpr std::string_view kOwnSections = "optswarm-sections-";

  void add(const std::string& path, std::vector<BlankSection> blanks) {
    for (BlankSection& blank : blanks) blank.content = ++blanks_;
    pb::WrittenFile& file = files_.emplace_back();
    file.set_path(path);
    file.set_content(object_with(blanks, link_.objects(0).content()));
  }

  void add_own_sections() {
    std::vector<BlankSection> own;
    std::ranges::copy_if(sections_, std::back_inserter(own),
                         [](const BlankSection& one) { return is_own(one.name, one.symbol); });
    for (size_t begin = 0; begin < own.size(); begin += kMostBlanks) {
      std::vector<BlankSection> blanks = blanks_like(sections_, kFirst, /*named=*/false);
      llvm::append_range(blanks, llvm::ArrayRef(own).slice(begin).take_front(kMostBlanks));
      llvm::append_range(blanks, blanks_like(sections_, kLast, /*named=*/false));
      add(fmt::format("{}{}.o", kOwnSections, begin), std::move(blanks));
    }
  }

  void read_own_section(const audit::MapRow& row) {
    const auto family = std::pair(row.file, std::string(family_of(row.section)));
    if (row.section.ends_with(kFirst)) {
      open_.insert(family);
    } else if (row.section.ends_with(kLast)) {
      open_.erase(family);
    } else if (!open_.contains(family)) {
      out_of_turn.insert(row.section);
    }
  }

  void read_landing(const audit::MapRow& row) {
    const auto number = numbers_.find(row.file);
    const bool is_blank = number != numbers_.end() && blank_names_.contains(row.section);
    const std::string family(family_of(row.section));
    if (is_blank)
      landings[number->second].places[family.empty() ? row.section : family] = audit::place_of(row);
    if (is_blank && !family.empty()) {
      landings[number->second].neighbours[family] = others_;
    } else if (!is_blank && row.size != 0 && !row.file.empty()) {
      ++others_;
    }
  }

  const pb::Link& link_;
  std::vector<BlankSection> sections_;
  std::vector<pb::WrittenFile> files_;
  uint64_t blanks_ = 0;
  std::set<std::string> blank_names_;
  /// Of Link.objects, by their names in the map.
  std::map<std::string, size_t> numbers_;
  size_t others_ = 0;
  /// The files and families whose first blank has come, and whose last has not.
  std::set<std::pair<std::string, std::string>> open_;
};

/// The landing of most of the code.
Landing usual_landing(const pb::Link& link, const std::vector<Landing>& landings,
                      const std::set<size_t>& staying) {
  std::map<Landing, size_t> bytes;
  for (int i = 0; i < link.objects_size(); ++i)
    bytes[landings[i]] += staying.contains(i) ? 0 : link.objects(i).content().size();
  return std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; })->first;
}

/// Whether it has constructors or entries of a table, whose order among all objects counts.
bool has_ordered_sections(const pb::CompiledObject& object) {
  return std::ranges::any_of(audit::CompiledObject::of(object.content()).sections,
                             [](const audit::CompiledSection& section) {
                               return section.is_loaded && !section.is_code &&
                                      family_of(section.name).empty() &&
                                      !audit::describes_code(section.name);
                             });
}

std::set<size_t> staying_objects(const pb::Link& link, const std::vector<Landing>& landings,
                                 const Landing& usual, std::set<size_t> staying) {
  bool before_own = false;
  bool before_ordered = false;
  for (int i = link.objects_size() - 1; i >= 0; --i) {
    const bool ordered = has_ordered_sections(link.objects(i));
    // All that is searched comes at the place of the last such object, so it would pass this one.
    const bool stays = staying.contains(i) || usual < landings[i] || landings[i] < usual ||
                       (ordered && before_ordered);
    if (stays) staying.insert(i);
    before_ordered |= stays && ordered && before_own;
    before_own |= !stays;
  }
  return staying;
}

/// Why it has to stay where it is; empty if it need not.
std::string reason_for(const audit::Symbol& symbol, const Landing& usual, const Probe& probe) {
  if (symbol.begins_image) return "the image begins with it";
  const std::string family(family_of(symbol.section));
  // A section that the source names, or that several variables share, goes where it goes anyway.
  if (family.empty() || (!symbol.is_function && !is_own(symbol.section, symbol.name))) return "";
  const auto place = usual.places.find(family);
  if (place == usual.places.end() || place->second != symbol.place)
    return "the link puts it in " + symbol.place;
  return probe.out_of_turn.contains(symbol.section) ? "the link picks it by its name" : "";
}

}  // namespace

Placement learn_placement(const pb::Link& link, const Linker& linker, const audit::Layout& stock,
                          const std::vector<std::string>& names, const std::set<size_t>& staying) {
  Placement placement{.placed = decltype(Placement::placed)(names.size()), .staying = staying};
  if (stock.facts.is_wasm) return placement;
  std::optional<Probe> probe(std::in_place, link, linker, names, kFirst);
  Landing usual = usual_landing(link, probe->landings, staying);
  placement.has_only_plain_names =
      link.has_gcc() && std::ranges::any_of(stock.symbols, [&](const audit::Symbol& symbol) {
        const auto place = usual.places.find(symbol.section);
        return place != usual.places.end() && place->second == symbol.section + ".*" &&
               symbol.place != place->second;
      });
  if (placement.has_only_plain_names)
    usual = usual_landing(link, probe.emplace(link, linker, names, "").landings, staying);
  if (link.objects(0).path().empty())
    placement.staying = staying_objects(link, probe->landings, usual, staying);
  for (const audit::Symbol& symbol : stock.symbols) {
    const std::string reason = reason_for(symbol, usual, *probe);
    if (reason.empty() || placement.staying.contains(symbol.object)) continue;
    pb::Placed& placed = placement.placed[symbol.object].emplace_back();
    placed.set_symbol(valid_utf8(symbol.name));
    placed.set_section(valid_utf8(symbol.section));
    placed.set_reason(valid_utf8(reason));
  }
  placement.has_constants_apart =
      usual.places[".rodata"] != usual.places[".text"] ||
      std::ranges::any_of(stock.merged_places,
                          [&](const std::string& place) { return place != usual.places[".text"]; });
  return placement;
}

}  // namespace optswarm
