#include "compiler/gcc/surroundings.h"

#include <llvm/ADT/StringExtras.h>

#include "check/audit/layout.h"

namespace optswarm::gcc {
namespace {

void add_words(llvm::StringRef text, llvm::StringSet<>& words) {
  const auto is_letter = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '$'; };
  while (!(text = text.drop_until(is_letter)).empty()) {
    const llvm::StringRef word = text.take_while(is_letter);
    words.insert(word);
    text = text.drop_front(word.size());
  }
}

void add_arguments(const pb::Link& link, Surroundings& around) {
  llvm::StringRef before;
  for (const llvm::StringRef word : link.arguments()) {
    llvm::StringRef value = word.ltrim('-');
    if (before == "wrap" || value.consume_front("wrap=")) {
      around.wrapped.insert(value);
      around.mentioned.insert(("__wrap_" + value).str());
    }
    before = word.starts_with("-") ? value : "";
    // The name of an object is no symbol, though a function is often named like its file.
    if (word.starts_with("-") || !word.contains('.')) add_words(word, around.mentioned);
    if (word.starts_with("-u") || word.starts_with("-e")) around.mentioned.insert(word.substr(2));
  }
}

/// A map repeats each as "NAME = VALUE", after its address. With PROVIDE there is a bracket before.
void add_assignments(llvm::StringRef map, llvm::StringSet<>& assigned) {
  for (size_t at = 0; (at = map.find(" = ", at + 1)) != llvm::StringRef::npos;)
    assigned.insert(map.take_front(at).rsplit(' ').second);
}

}  // namespace

Surroundings Surroundings::of(const pb::Link& link, const std::vector<Unit>& units,
                              const pb::LinkedFile& stock) {
  Surroundings around;
  std::set<std::string_view> of_units;
  for (const Unit& unit : units) of_units.insert(unit.object.content());
  for (const std::string& file : link.contents()) {
    if (file.find('\0') == std::string::npos) add_words(file, around.mentioned);
    for (const Member& member : members_of(file)) {
      const bool is_unit = of_units.contains(member.content);
      for (const ObjectSymbol& symbol : ObjectSymbols::of(member.content).symbols) {
        if (!symbol.is_local && !is_unit) around.mentioned.insert(symbol.name);
        if (!symbol.is_local && symbol.is_defined) around.defined.insert(symbol.name);
      }
    }
  }
  add_arguments(link, around);
  add_assignments(stock.map(), around.assigned);
  for (const std::string& name : dynamic_symbols(stock.content())) around.mentioned.insert(name);
  for (const audit::MapRow& row : audit::read_map(stock.map())) {
    if (row.output == "/DISCARD/") continue;
    around.linked_sections.emplace(row.file, row.section);
    for (const audit::MapSymbol& symbol : row.symbols) around.origins[symbol.name] = row.file;
  }
  const audit::Layout layout = audit::Layout::of(stock.content(), stock.map(), {});
  around.is_hosted = layout.facts.is_hosted;
  around.at_entry = layout.at_entry;
  around.at_entry.insert("_start");
  for (const std::string& name : around.at_entry) around.mentioned.insert(name);
  return around;
}

}  // namespace optswarm::gcc
