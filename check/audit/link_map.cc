#include "check/audit/link_map.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

namespace optswarm::audit {
namespace {

using llvm::StringRef;

/// Takes a hexadecimal number, and the spaces before it, off the front.
bool take_number(StringRef& text, uint64_t& number) {
  StringRef rest = text.ltrim(' ');
  rest.consume_front("0x");
  if (rest.consumeInteger(16, number) || !(rest.empty() || rest.starts_with(" "))) return false;
  text = rest;
  return true;
}

class Rows {
 public:
  void begin_output(StringRef name) {
    place_ = output_ = name.str();
    rule_.clear();
  }

  void begin_rule(StringRef rule) { rule_ = rule.str(); }

  void assign(StringRef statement) {
    // Padding sets nothing apart.
    if (!statement.starts_with(". = ALIGN")) place_ = output_ + " after " + statement.str();
  }

  void add(StringRef file, StringRef section, uint64_t address, uint64_t size) {
    rows_.push_back({file.str(), section.str(), output_, place_, address, size, {}, rule_});
  }

  void add_symbol(StringRef name, uint64_t address) {
    if (!rows_.empty()) rows_.back().symbols.push_back({name.str(), address});
  }

  std::vector<MapRow> take() { return std::move(rows_); }

 private:
  std::string output_;
  std::string place_;
  std::string rule_;
  std::vector<MapRow> rows_;
};

/// Each line has numbers, and then an output section, an input or a symbol, by its indentation.
std::vector<MapRow> read_lld(llvm::ArrayRef<StringRef> lines, bool is_wasm) {
  constexpr size_t kStep = 8;
  Rows rows;
  for (StringRef line : lines) {
    uint64_t address = 0;
    uint64_t size = 0;
    uint64_t unused = 0;
    // WebAssembly's code has no address.
    if (is_wasm && line.ltrim(' ').starts_with("-")) {
      line = line.split('-').second;
    } else if (!take_number(line, address)) {
      continue;
    }
    if (!take_number(line, unused) || !take_number(line, size) ||
        (!is_wasm && !take_number(line, unused)))
      continue;
    const StringRef text = line.ltrim(' ');
    const size_t depth = (line.size() - text.size()) / kStep;
    const size_t colon = text.rfind(":(");
    if (depth == 0) {
      if (!text.contains(" = ")) rows.begin_output(text);
    } else if (depth > 1) {
      rows.add_symbol(text, address);
    } else if (colon != StringRef::npos && text.ends_with(")")) {
      const StringRef file = text.take_front(colon);
      rows.add(file == "<internal>" ? "" : file, text.drop_back().substr(colon + 2), address, size);
    } else if (text.contains('=')) {
      rows.assign(text);
    }
  }
  return rows.take();
}

/// A name begins in the first column for an output section and in the second for an input. Its
/// numbers follow, on the next line if it is long. Symbols and assignments have only an address.
std::vector<MapRow> read_gnu(llvm::ArrayRef<StringRef> lines) {
  Rows rows;
  bool begun = false;
  StringRef waiting;
  bool in_output = false;
  for (StringRef line : lines) {
    begun |= line == "Linker script and memory map" || line == "Memory map";
    if (!begun) continue;
    StringRef section = std::exchange(waiting, "");
    if (!line.starts_with(" ")) {
      in_output = !line.empty();
      if (in_output) rows.begin_output(line.split(' ').first);
      continue;
    }
    if (!line.starts_with("  ")) {
      const size_t numbers = line.find(" 0x");
      section = line.take_front(numbers).trim();
      line = line.substr(numbers);
      if (line.empty() && !section.contains('(')) waiting = section;
      if (line.empty() && section.contains('(')) rows.begin_rule(section);
    }
    uint64_t address = 0;
    uint64_t size = 0;
    if (!in_output || !take_number(line, address)) continue;
    if (line.ltrim(' ').starts_with("0x") && take_number(line, size)) {
      if (!section.empty() && section != "*fill*" && !section.ends_with(" fill"))
        rows.add(line.drop_front(line.empty() ? 0 : 1), section, address, size);
    } else if (line.contains(" = ")) {
      rows.assign(line.trim());
    } else if (!line.contains('(')) {
      rows.add_symbol(line.trim(), address);
    }
  }
  return rows.take();
}

}  // namespace

std::vector<MapRow> read_map(std::string_view text) {
  llvm::SmallVector<StringRef> lines;
  StringRef(text).split(lines, '\n');
  const StringRef head = lines.front().ltrim(' ');
  return head.starts_with("VMA") || head.starts_with("Addr")
             ? read_lld(lines, /*is_wasm=*/head.starts_with("Addr"))
             : read_gnu(lines);
}

}  // namespace optswarm::audit
