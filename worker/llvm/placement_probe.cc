#include "worker/llvm/placement_probe.h"

#include <fmt/format.h>
#include <llvm/BinaryFormat/ELF.h>

#include <algorithm>

#include "system/text.h"
#include "worker/audit/compiled.h"
#include "worker/llvm/link_packing.h"
#include "worker/llvm/plain_object.h"

namespace optswarm {
namespace {

namespace elf = llvm::ELF;
using audit::family_of;

constexpr std::string_view kBlank = ".optswarm-probe";
constexpr uint64_t kBlankBytes = 8;

/// One for each family; and where objects could be told apart, for each section with a name.
std::vector<BlankSection> blanks_for(const pb::Link& link) {
  constexpr uint64_t kKept = elf::SHF_WRITE | elf::SHF_ALLOC | elf::SHF_EXECINSTR | elf::SHF_TLS;
  std::map<std::string, BlankSection> blanks;
  const auto add = [&](std::string_view section, uint32_t type, uint64_t flags) {
    const std::string_view family = family_of(section);
    const std::string name =
        family.empty() ? std::string(section) : fmt::format("{}{}", family, kBlank);
    if (!family.empty() || link.objects_size() > 1)
      blanks.try_emplace(name, BlankSection{name, type, flags & kKept, kBlankBytes});
  };
  add(".text", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR);
  add(".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC);
  for (const std::string_view bytes : stock_objects(link)) {
    for (const audit::CompiledSection& section : audit::CompiledObject::of(bytes).sections) {
      if (section.is_loaded && !audit::describes_code(section.name))
        add(section.name, section.type, section.flags);
    }
  }
  std::vector<BlankSection> list;
  list.reserve(blanks.size());
  for (auto& [name, blank] : blanks) list.push_back(std::move(blank));
  return list;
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

std::vector<Landing> probe(const pb::Link& link, const Linker& linker,
                           const std::vector<std::string>& names) {
  const std::vector<BlankSection> blanks = blanks_for(link);
  const std::string object = object_with(blanks, link.objects(0).content());
  std::vector<pb::WrittenFile> files(names.size());
  std::map<std::string, size_t> numbers;
  for (size_t i = 0; i < names.size(); ++i) {
    // The name has to be the same for a script, and free among the inputs.
    const bool is_free = link.objects(0).path().empty() && link.linker() == "ld.lld";
    files[i].set_path(is_free ? names[i] : fmt::format("optswarm-probe-{}.o", i));
    files[i].set_content(object);
    numbers[is_free ? audit::compiled_name(i) : files[i].path()] = i;
  }
  std::vector<Landing> landings(names.size());
  size_t others = 0;
  for (const audit::MapRow& row : audit::read_map(linker.map_with(files))) {
    const auto number = numbers.find(row.file);
    if (row.section.ends_with(kBlank) && number != numbers.end()) {
      const std::string family(family_of(row.section));
      landings[number->second].places[family] = audit::place_of(row);
      landings[number->second].neighbours[family] = others;
      continue;
    }
    others += row.size != 0 && !row.file.empty() ? 1 : 0;
    if (number != numbers.end() &&
        std::ranges::count(blanks, row.section, &BlankSection::name) != 0)
      landings[number->second].places[row.section] = audit::place_of(row);
  }
  return landings;
}

/// The landing of most of the code.
Landing usual_landing(const pb::Link& link, const std::vector<Landing>& landings) {
  std::map<Landing, size_t> bytes;
  for (int i = 0; i < link.objects_size(); ++i)
    bytes[landings[i]] += link.objects(i).content().size();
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
                                 const Landing& usual) {
  std::set<size_t> staying;
  bool before_own = false;
  bool before_ordered = false;
  for (int i = link.objects_size() - 1; i >= 0; --i) {
    const bool ordered = has_ordered_sections(link.objects(i));
    // All that is searched comes at the place of the last such object, so it would pass this one.
    const bool stays = usual < landings[i] || landings[i] < usual || (ordered && before_ordered);
    if (stays) staying.insert(i);
    before_ordered |= stays && ordered && before_own;
    before_own |= !stays;
  }
  return staying;
}

/// Why it has to stay where it is; empty if it need not.
std::string reason_for(const audit::Symbol& symbol, const Landing& usual) {
  if (symbol.begins_image) return "the image begins with it";
  if (symbol.is_picked) return "the link puts it first in " + symbol.place;
  const std::string family(family_of(symbol.section));
  // A section that the source names, or that several variables share, goes where it goes anyway.
  if (family.empty() || (!symbol.is_function && !symbol.section.ends_with(symbol.name))) return "";
  const auto place = usual.places.find(family);
  return place != usual.places.end() && place->second == symbol.place
             ? ""
             : "the link puts it in " + symbol.place;
}

}  // namespace

Placement learn_placement(const pb::Link& link, const Linker& linker, const audit::Layout& stock,
                          const std::vector<std::string>& names) {
  Placement placement{.placed = decltype(Placement::placed)(names.size()), .staying = {}};
  if (stock.facts.is_wasm) return placement;
  const std::vector<Landing> landings = probe(link, linker, names);
  Landing usual = usual_landing(link, landings);
  if (link.objects(0).path().empty()) placement.staying = staying_objects(link, landings, usual);
  for (const audit::Symbol& symbol : stock.symbols) {
    const std::string reason = reason_for(symbol, usual);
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
