#include "check/audit/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <optional>

#include "check/audit/compiled.h"
#include "system/error.h"

namespace optswarm::audit {
namespace {

constexpr std::string_view kCompiled = "<compiled ";

std::optional<size_t> object_of(const MapRow& row) {
  if (!row.file.starts_with(kCompiled)) return std::nullopt;
  return std::stoul(row.file.substr(kCompiled.size()));
}

/// For data. A compiler names a section after its kind, and perhaps after its variable.
bool is_named_by_source(const CompiledSection& section) {
  const std::string_view family = family_of(section.name);
  if (section.is_code || section.is_merged || family == section.name) return false;
  const std::string stem = stem_of(section.name);
  return family.empty() || (!stem.ends_with("_MergedGlobals") &&
                            std::ranges::none_of(section.symbols, [&](const auto& symbol) {
                              return stem.ends_with(stem_of(symbol.name));
                            }));
}

/// A raw image does not describe its sections, so its map has to.
void add_sections(const std::vector<MapRow>& rows, Facts& facts) {
  for (const MapRow& row : rows) {
    if (row.section.starts_with(".debug") || row.section.ends_with(".attributes") ||
        row.section.ends_with("tab") || row.section == ".comment")
      continue;
    OutputSection& output =
        facts.sections.try_emplace(row.output, OutputSection{.address = row.address}).first->second;
    output.size += row.size;
    output.is_code |= family_of(row.section) == ".text";
  }
}

class Reader {
 public:
  Reader(Layout& layout, std::string_view map, const std::vector<std::string_view>& objects)
      : layout_(layout), rows_(read_map(map)) {
    for (const std::string_view bytes : objects) {
      Object& object = objects_.emplace_back(Object{.code = CompiledObject::of(bytes)});
      object.places.resize(object.code.sections.size());
      for (size_t i = 0; i < object.code.sections.size(); ++i)
        object.unseen[object.code.sections[i].name].push_back(i);
    }
    if (layout.facts.is_raw) add_sections(rows_, layout.facts);
    std::erase_if(rows_, [&](const MapRow& row) {
      return !layout.facts.is_wasm && !layout.facts.sections.contains(row.output);
    });
    if (rows_.empty()) fail("the linker's map cannot be read");
  }

  void read() {
    for (const MapRow& row : rows_) read_row(row);
    for (size_t index = 0; index < objects_.size(); ++index) find_the_unlisted(index);
    for (const Symbol& symbol : layout_.symbols) places_.emplace(symbol.name, symbol.place);
    std::vector<std::string> constructors;
    for (const Object& object : objects_) {
      for (size_t i = 0; i < object.places.size(); ++i) {
        if (!object.places[i].empty()) read_contents(object, i);
      }
      for (const std::string& symbol : object.code.undefined) layout_.needs[symbol];
      std::ranges::copy(object.code.constructors, std::back_inserter(constructors));
      layout_.has_profile |= std::ranges::count(object.code.sections, ".llvm.call-graph-profile",
                                                &CompiledSection::name) != 0;
    }
    for (const Symbol& symbol : layout_.symbols) layout_.needs.erase(symbol.name);
    std::ranges::stable_sort(constructors, {},
                             [](const std::string& one) { return one.substr(0, one.find(' ')); });
    std::ranges::move(constructors, std::back_inserter(layout_.initialisers));
  }

 private:
  struct Object {
    CompiledObject code;
    /// Of each section; empty if it is not in the file.
    std::vector<std::string> places{};
    /// By name, the sections that the map has not listed so far.
    std::map<std::string, std::deque<size_t>> unseen{};
  };

  void read_row(const MapRow& row) {
    const std::optional<size_t> object = object_of(row);
    read_symbols(row, object ? "the compiled code" : row.file);
    if (row.size == 0 || describes_code(row.section)) return;
    const bool leads = begun_.insert(row.output).second;
    if (object) {
      read_compiled(row, *object, leads);
    } else if (!row.file.empty()) {
      layout_.native.push_back(row);
      const std::string name = fmt::format("{} of {}", row.section, row.file);
      if (lists_initialisers(row.section)) layout_.initialisers.push_back(name);
      if (leads && !layout_.facts.is_wasm && layout_.facts.sections.at(row.output).is_code)
        layout_.native_leaders[row.output] = name;
    }
  }

  void read_symbols(const MapRow& row, const std::string& origin) {
    const MapSymbol* before = nullptr;
    for (const MapSymbol& symbol : row.symbols) {
      if (symbol.name.starts_with('$') || symbol.name.starts_with(".L") || origin.empty()) continue;
      layout_.origins.emplace(symbol.name, origin);
      places_.emplace(symbol.name, place_of(row));
      // The lowest bit tells Thumb's code.
      if (!layout_.facts.is_wasm && (symbol.address | 1) == (layout_.facts.entry | 1))
        layout_.at_entry.insert(symbol.name);
      if (before != nullptr && before->address == symbol.address)
        layout_.aliased.insert({before->name, symbol.name});
      before = &symbol;
    }
  }

  /// Of several sections with one name, the linker may have dropped any.
  static std::optional<size_t> section_for(const MapRow& row, Object& object) {
    std::deque<size_t>& unseen = object.unseen[row.section];
    auto found = std::ranges::find_if(unseen, [&](size_t index) {
      return std::ranges::any_of(object.code.sections[index].symbols, [&](const auto& own) {
        return std::ranges::count(row.symbols, own.name, &MapSymbol::name) != 0;
      });
    });
    if (found == unseen.end()) found = unseen.begin();
    if (found == unseen.end()) return std::nullopt;
    const size_t index = *found;
    unseen.erase(found);
    return index;
  }

  void read_compiled(const MapRow& row, size_t number, bool leads) {
    Object& object = objects_.at(number);
    const std::optional<size_t> index = section_for(row, object);
    if (!index) return;
    const size_t first = layout_.symbols.size();
    place(number, *index, place_of(row));
    const CompiledSection& section = object.code.sections[*index];
    if (leads && first < layout_.symbols.size() && begins_image(row.output)) {
      Symbol& leader = layout_.symbols[first];
      leader.begins_image =
          layout_.facts.is_raw ? leader.is_function : layout_.at_entry.contains(leader.name);
    }
    if (!lists_initialisers(section.name)) return;
    for (const CompiledSection::Reference& reference : section.references) {
      const auto* function =
          reference.section >= 0
              ? object.code.sections[reference.section].symbol_at(reference.target)
              : nullptr;
      layout_.initialisers.push_back(stem_of(
          reference.symbol.empty() && function != nullptr ? function->name : reference.symbol));
    }
  }

  [[nodiscard]] bool begins_image(const std::string& output) const {
    const uint64_t start = layout_.facts.sections.at(output).load_address;
    if (layout_.facts.is_raw) return output == rows_.front().output;
    return !layout_.facts.is_hosted &&
           std::ranges::none_of(layout_.facts.sections, [&](const auto& entry) {
             return !entry.second.bytes.empty() && entry.second.load_address < start;
           });
  }

  void place(size_t number, size_t index, const std::string& where) {
    Object& object = objects_[number];
    object.places[index] = where;
    const CompiledSection& section = object.code.sections[index];
    const bool is_table = is_named_by_source(section);
    for (const CompiledSection::Symbol& symbol : section.symbols) {
      layout_.symbols.push_back({.name = symbol.name,
                                 .section = section.name,
                                 .place = where,
                                 .object = number,
                                 .is_function = symbol.is_function,
                                 .is_entry = is_table});
    }
  }

  /// A map does not list a section that the linker has folded into another, or whose entries it has
  /// merged. The first kind is found by its symbols, and the second by its bytes.
  void find_the_unlisted(size_t number) {
    Object& object = objects_[number];
    for (size_t index = 0; index < object.places.size(); ++index) {
      const CompiledSection& section = object.code.sections[index];
      if (!section.is_loaded || describes_code(section.name) || !object.places[index].empty())
        continue;
      std::string where = section.is_merged ? place_of_merged(section) : "";
      if (!section.symbols.empty() && layout_.aliased.contains(section.symbols[0].name))
        where = places_.find(section.symbols[0].name)->second;
      if (!where.empty()) place(number, index, where);
    }
  }

  [[nodiscard]] std::string place_of_merged(const CompiledSection& section) const {
    std::vector<std::string_view> constants = section.constants;
    std::ranges::stable_sort(constants, std::greater{}, &std::string_view::size);
    for (const std::string_view constant : constants) {
      for (const MapRow& row : rows_) {
        if (!row.file.empty() || (family_of(row.section).empty() && row.section != section.name &&
                                  !row.section.starts_with("** merge")))
          continue;
        const OutputSection& output = layout_.facts.sections.at(row.output);
        const size_t offset = std::min<size_t>(row.address - output.address, output.bytes.size());
        if (layout_.facts.is_raw
                ? row.section == section.name
                : output.bytes.substr(offset, row.size).find(constant) != std::string_view::npos)
          return place_of(row);
      }
    }
    return "";
  }

  void read_contents(const Object& object, size_t index) {
    const CompiledSection& section = object.code.sections[index];
    const std::string& from = object.places[index];
    const auto owner = [&](uint64_t offset) {
      const CompiledSection::Symbol* symbol = section.symbol_at(offset);
      return symbol != nullptr ? symbol->name : "";
    };
    for (const std::string_view constant : section.constants)
      layout_.constants[constant].insert(from);
    if (section.is_merged) layout_.merged_places.insert(from);
    for (const auto& [offset, bytes] : section.islands)
      layout_.islands.push_back({owner(offset), from, bytes});
    for (const CompiledSection::Reference& reference : section.references) {
      if (reference.section < 0) layout_.needs[reference.symbol].insert(owner(reference.offset));
      if (!section.is_code) continue;
      Use use{.function = owner(reference.offset), .from = from, .to = ""};
      if (reference.section >= 0) {
        use.to = object.places[reference.section];
      } else if (const auto found = places_.find(reference.symbol); found != places_.end()) {
        use.to = found->second;
      }
      if (use.to.empty() || use.to == from) continue;
      if (reference.section >= 0) {
        for (const auto& symbol : object.code.sections[reference.section].symbols) {
          if (symbol.is_function && (reference.symbol.empty() || reference.symbol == symbol.name))
            use.functions.push_back(symbol.name);
        }
      }
      layout_.uses.push_back(std::move(use));
    }
  }

  Layout& layout_;
  std::vector<MapRow> rows_;
  std::vector<Object> objects_;
  /// Of symbols.
  std::multimap<std::string, std::string> places_;
  std::set<std::string> begun_;
};

}  // namespace

std::string compiled_name(size_t index) { return fmt::format("{}{}>", kCompiled, index); }

std::string place_of(const MapRow& row) {
  const std::string_view family = family_of(row.section);
  const bool is_orphan = row.place == row.section && !family.empty() && row.section != family;
  return is_orphan ? fmt::format("{}.*", family) : row.place;
}

Layout Layout::of(std::string_view file, std::string_view map,
                  const std::vector<std::string_view>& objects) {
  Layout layout;
  layout.facts = Facts::of(file);
  layout.has_map = !map.empty();
  if (layout.has_map) Reader(layout, map, objects).read();
  return layout;
}

}  // namespace optswarm::audit
