#include "compiler/emit/object_size.h"

#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Object/SymbolSize.h>
#include <llvm/Object/Wasm.h>
#include <llvm/Support/DataExtractor.h>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

namespace object = llvm::object;

template <class T>
T value_or(llvm::Expected<T> expected, T otherwise) {
  return llvm::expectedToStdOptional(std::move(expected)).value_or(otherwise);
}

/// A section's index, and an offset in it.
using Place = std::pair<uint64_t, uint64_t>;

Place place_of(const object::SymbolRef& symbol) {
  const object::section_iterator none = symbol.getObject()->section_end();
  const object::section_iterator section = value_or(symbol.getSection(), none);
  return {section == none ? ~uint64_t{0} : section->getIndex(),
          value_or<uint64_t>(symbol.getValue(), 0)};
}

/// What the relocations of `section` point at, by their offset.
std::map<uint64_t, Place> relocations_of(const object::ObjectFile& file,
                                         const object::SectionRef& section) {
  std::map<uint64_t, Place> targets;
  for (const object::SectionRef& table : file.sections()) {
    const object::section_iterator patched =
        value_or(table.getRelocatedSection(), file.section_end());
    if (patched == file.section_end() || *patched != section) continue;
    for (const object::RelocationRef& relocation : table.relocations()) {
      if (relocation.getSymbol() == file.symbol_end()) continue;
      Place place = place_of(*relocation.getSymbol());
      place.second += value_or<int64_t>(object::ELFRelocationRef(relocation).getAddend(), 0);
      targets.emplace(relocation.getOffset(), place);
    }
  }
  return targets;
}

/// Books each record of .eh_frame to its function, or as overhead.
void book_unwind_entries(const object::ObjectFile& file, const object::SectionRef& section,
                         const std::map<Place, std::string>& names, ObjectSize& size) {
  constexpr uint64_t kStartField = 8;
  constexpr uint64_t kShortestEntry = 20;
  const llvm::StringRef frames = value_or<llvm::StringRef>(section.getContents(), "");
  const llvm::DataExtractor reader(frames, file.isLittleEndian(), 0);
  const std::map<uint64_t, Place> targets = relocations_of(file, section);
  for (uint64_t at = 0; at + kStartField <= frames.size();) {
    uint64_t cursor = at;
    const uint64_t length = uint64_t{reader.getU32(&cursor)} + 4;
    uint64_t own = 0;
    if (reader.getU32(&cursor) != 0) {
      // The last entry is padded to the section's alignment.
      const uint64_t used = llvm::alignTo(frames.substr(at, length).rtrim('\0').size(), 4);
      own = at + length < frames.size() ? length : std::min(length, std::max(used, kShortestEntry));
      const auto target = targets.find(at + kStartField);
      const auto name = target == targets.end() ? names.end() : names.find(target->second);
      if (name != names.end()) size.functions[name->second] += static_cast<int64_t>(own);
    }
    size.overhead += static_cast<int64_t>(length - own);
    at += length;
  }
}

int64_t slack_of(const object::ObjectFile& file, const object::SectionRef& section) {
  // A call of two instructions mostly becomes one, and an index of five bytes one or two.
  constexpr int64_t kShorterCall = 4;
  constexpr int64_t kShorterIndex = 3;
  const llvm::StringRef name = value_or<llvm::StringRef>(section.getName(), "");
  if (name.starts_with(".ARM.exidx")) {
    const llvm::StringRef entry = value_or<llvm::StringRef>(section.getContents(), "");
    return entry.ends_with({"\1\0\0\0", 4}) ? static_cast<int64_t>(entry.size()) : 0;
  }
  if (file.isWasm())
    return section.isText()
               ? kShorterIndex * std::distance(section.relocation_begin(), section.relocation_end())
               : 0;
  if (file.getArch() != llvm::Triple::riscv32 && file.getArch() != llvm::Triple::riscv64) return 0;
  return kShorterCall * llvm::count_if(section.relocations(), [](const object::RelocationRef& one) {
           return one.getType() == llvm::ELF::R_RISCV_CALL_PLT;
         });
}

/// Whether the symbol marks Thumb constants that a `nop` aligns. Ordering functions saves most
/// such.
bool follows_padding(const object::ObjectFile& file, const object::SymbolRef& symbol) {
  if (!value_or<llvm::StringRef>(symbol.getName(), "").starts_with("$d")) return false;
  const object::section_iterator section = value_or(symbol.getSection(), file.section_end());
  return section != file.section_end() && section->isText() &&
         value_or<llvm::StringRef>(section->getContents(), "")
             .take_front(value_or<uint64_t>(symbol.getValue(), 0))
             .ends_with({"\0\xbf", 2});
}

/// The bytes of an object's zero-filled data, which a WebAssembly module need not hold.
int64_t zero_filled(const object::WasmObjectFile& file) {
  int64_t bytes = 0;
  for (const object::WasmSegment& segment : file.dataSegments()) {
    if (segment.Data.Name.starts_with(".bss"))
      bytes += static_cast<int64_t>(segment.Data.Content.size());
  }
  return bytes;
}

ObjectSize measure_ptx(std::string_view text) {
  ObjectSize size;
  std::string function;
  int depth = 0;
  for (const std::string& raw : split(text, '\n')) {
    const std::string_view line = trim(std::string_view(raw).substr(0, raw.find("//")));
    if (depth == 0 && (line.find(".entry ") != line.npos || line.find(".func ") != line.npos)) {
      const std::string_view head = line.substr(0, line.rfind('('));
      function = head.substr(head.rfind(' ') + 1);
    }
    depth += static_cast<int>(line == "{") - static_cast<int>(line == "}");
    if (depth > 0 && line.ends_with(';') && !line.starts_with('.')) {
      ++size.total;
      ++size.functions[function];
    }
  }
  return size;
}

}  // namespace

ObjectSize measure_object(std::string_view bytes, const TargetProfile& profile) {
  if (profile.measure == TargetProfile::Measure::kPtxInstructions) return measure_ptx(bytes);
  auto parsed = object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(bytes, "object"));
  if (!parsed) fail("cannot read the object file: {}", toString(parsed.takeError()));
  const object::ObjectFile& file = **parsed;

  ObjectSize size;
  std::map<Place, std::string> names;
  for (const auto& [symbol, length] : object::computeSymbolSizes(file)) {
    if (file.getArch() == llvm::Triple::arm && follows_padding(file, symbol)) size.slack += 2;
    if (length == 0 || value_or(symbol.getType(), object::SymbolRef::ST_Unknown) !=
                           object::SymbolRef::ST_Function) {
      continue;
    }
    const std::string name = valid_utf8(value_or<llvm::StringRef>(symbol.getName(), ""));
    // An alias has the place of its function.
    if (names.emplace(place_of(symbol), name).second)
      size.functions[name] = static_cast<int64_t>(length);
  }
  if (const auto* wasm = llvm::dyn_cast<object::WasmObjectFile>(&file))
    size.total -= zero_filled(*wasm);
  for (const object::SectionRef& section : file.sections()) {
    size.slack += slack_of(file, section);
    if (!section.isBerkeleyText() && !section.isBerkeleyData()) continue;
    const auto length = static_cast<int64_t>(section.getSize());
    size.total += length;
    const llvm::StringRef name = value_or<llvm::StringRef>(section.getName(), "");
    if (file.isELF() && name == ".eh_frame") book_unwind_entries(file, section, names, size);
    if (name.starts_with(".note") || name.starts_with(".data.DW.ref.")) size.overhead += length;
  }
  return size;
}

}  // namespace optswarm
