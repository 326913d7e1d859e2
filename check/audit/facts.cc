#include "check/audit/facts.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Wasm.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/DataExtractor.h>

#include "check/audit/checked.h"

namespace optswarm::audit {
namespace {

namespace elf = llvm::ELF;
namespace object = llvm::object;

template <class Elf>
class ElfReader {
 public:
  ElfReader(const object::ELFObjectFile<Elf>& file, Facts& facts)
      : object_(file), file_(file.getELFFile()), facts_(facts) {}

  void read() {
    const auto& header = file_.getHeader();
    facts_.entry = header.e_entry;
    facts_.fixed["the ELF header"] =
        fmt::format("type {}, machine {}, flags {:#x}", uint16_t{header.e_type},
                    uint16_t{header.e_machine}, uint32_t{header.e_flags});
    read_segments();
    for (const auto& section : checked(file_.sections())) read_section(section);
    read_dynamic_symbols();
    read_bindings();
    if (header.e_machine == elf::EM_ARM) forget_default_entry();
  }

 private:
  void read_segments() {
    for (const auto& segment : checked(file_.program_headers())) {
      const uint32_t type = segment.p_type;
      const uint32_t flags = segment.p_flags;
      facts_.is_hosted |= type == elf::PT_DYNAMIC;
      if (type == elf::PT_LOAD) {
        facts_.at_most[fmt::format("a loaded segment with the flags {}", flags)] = "there";
        facts_.padding += segment.p_align;
      } else if (type == elf::PT_GNU_STACK) {
        facts_.fixed["the stack's program header"] =
            fmt::format("flags {}, size {}", flags, uint64_t{segment.p_memsz});
      } else if (type != elf::PT_NULL && segment.p_memsz != 0) {
        facts_.fixed[fmt::format("a program header of type {:#x}", type)] = "there";
      }
    }
  }

  void read_section(const Elf::Shdr& section) {
    const std::string name = checked(file_.getSectionName(section)).str();
    if ((section.sh_flags & elf::SHF_ALLOC) == 0) return;
    OutputSection& output = facts_.sections[name];
    output = {.address = section.sh_addr,
              .load_address = section.sh_addr,
              .size = section.sh_size,
              .is_code = (section.sh_flags & elf::SHF_EXECINSTR) != 0};
    if (section.sh_type != elf::SHT_NOBITS) {
      output.bytes = llvm::toStringRef(checked(file_.getSectionContents(section)));
      for (const auto& segment : checked(file_.program_headers())) {
        if (segment.p_type == elf::PT_LOAD &&
            section.sh_offset - segment.p_offset < segment.p_filesz)
          output.load_address = segment.p_paddr + (section.sh_offset - segment.p_offset);
      }
    }
    if (output.size != 0) {
      facts_.where_shared["the section " + name] =
          fmt::format("{}{}", (section.sh_flags & elf::SHF_WRITE) != 0 ? "writable" : "read-only",
                      output.is_code ? " code" : "");
    }
    facts_.is_hosted |= name == ".note.ABI-tag";
    if (name == ".interp")
      facts_.fixed["the interpreter"] = output.bytes.substr(0, output.size - 1);
    if (name == ".note.gnu.property")
      facts_.fixed["the GNU properties"] = llvm::toHex(output.bytes);
    if (section.sh_type == elf::SHT_DYNAMIC) read_dynamic(section);
    if (section.sh_type != elf::SHT_GNU_verdef) return;
    for (const object::VerDef& version : checked(file_.getVersionDefinitions(section)))
      facts_.fixed["the version " + version.Name] = "defined";
  }

  void read_dynamic(const Elf::Shdr& section) {
    const llvm::StringRef strings = checked(file_.getLinkAsStrtab(section));
    for (const auto& entry : checked(file_.dynamicEntries())) {
      const int64_t tag = entry.getTag();
      const auto value = [&]() -> std::string& {
        std::string& said = facts_.fixed["DT_" + file_.getDynamicTagAsString(tag)];
        return said += said.empty() ? "" : ", ";
      };
      if (llvm::is_contained<int64_t>({elf::DT_NEEDED, elf::DT_SONAME, elf::DT_RPATH,
                                       elf::DT_RUNPATH, elf::DT_FILTER, elf::DT_AUXILIARY},
                                      tag))
        value() += strings.substr(entry.getVal()).split('\0').first;
      if (tag == elf::DT_FLAGS || tag == elf::DT_FLAGS_1)
        value() += fmt::format("{:#x}", uint64_t{entry.getVal()});
      if (tag == elf::DT_TEXTREL || tag == elf::DT_INIT || tag == elf::DT_FINI) value() += "there";
    }
  }

  void read_dynamic_symbols() {
    const std::vector<object::VersionEntry> versions = checked(object_.readDynsymVersions());
    std::set<std::string> needed_versions;
    for (const auto& section : checked(file_.sections())) {
      if (section.sh_type != elf::SHT_GNU_verneed) continue;
      for (const object::VerNeed& library : checked(file_.getVersionDependencies(section))) {
        for (const object::VernAux& version : library.AuxV) needed_versions.insert(version.Name);
      }
    }
    size_t index = 0;
    for (const object::ELFSymbolRef symbol : object_.getDynamicSymbolIterators()) {
      const object::VersionEntry version =
          index < versions.size() ? versions[index] : object::VersionEntry{};
      ++index;
      if (symbol.getBinding() == elf::STB_LOCAL) continue;
      const std::string name = checked(symbol.getName()).str();
      const std::string at = version.Name.empty() ? "" : (version.IsVerDef ? "@@" : "@");
      const char* binding = symbol.getBinding() == elf::STB_WEAK ? "weak" : "global";
      const bool imported = (checked(symbol.getFlags()) & object::SymbolRef::SF_Undefined) != 0;
      if (imported) {
        facts_.where_shared["the import " + name] = binding + at + version.Name;
        continue;
      }
      // A program's copy of a library's variable has that library's version, and may come or go.
      if (!version.Name.empty() && needed_versions.contains(version.Name)) continue;
      facts_.fixed[fmt::format("the export {}{}{}", name, at, version.Name)] = fmt::format(
          "{} {}, visibility {}{}", binding, symbol.getELFTypeName().str(), symbol.getOther() & 3,
          symbol.getELFType() == elf::STT_OBJECT ? fmt::format(", {} bytes", symbol.getSize())
                                                 : "");
    }
  }

  /// Where nothing names an entry, linkers take the start of the code. No processor begins there in
  /// a Thumb function, whose address would be odd.
  void forget_default_entry() {
    for (const object::ELFSymbolRef symbol : object_.symbols()) {
      const auto& raw = *checked(object_.getSymbol(symbol.getRawDataRefImpl()));
      if (raw.getType() == elf::STT_FUNC && facts_.entry % 2 == 0 &&
          raw.st_value == facts_.entry + 1)
        facts_.entry = UINT64_MAX;
    }
  }

  void read_bindings() {
    for (const object::ELFSymbolRef symbol : object_.symbols()) {
      // The linker has made the hidden ones local.
      if (symbol.getBinding() == elf::STB_LOCAL && (symbol.getOther() & 3) != elf::STV_HIDDEN)
        continue;
      const bool undefined = (checked(symbol.getFlags()) & object::SymbolRef::SF_Undefined) != 0;
      facts_.where_shared["the symbol " + checked(symbol.getName()).str()] =
          undefined ? "undefined" : "defined";
      if (!undefined && symbol.getBinding() != elf::STB_LOCAL) {
        facts_.where_shared["the definition of " + checked(symbol.getName()).str()] =
            symbol.getBinding() == elf::STB_WEAK ? "weak" : "strong";
      }
    }
  }

  const object::ELFObjectFile<Elf>& object_;
  const object::ELFFile<Elf>& file_;
  Facts& facts_;
};

/// By hand, since LLVM's own reader aborts on features that it does not know, which wasm-opt may
/// use.
void read_wasm(llvm::StringRef file, Facts& facts) {
  namespace wasm = llvm::wasm;
  llvm::DataExtractor data(file, /*IsLittleEndian=*/true, 4);
  llvm::DataExtractor::Cursor at(8);
  const auto name = [&] { return data.getBytes(at, data.getULEB128(at)).str(); };
  const auto skip_limits = [&] {
    const bool has_most = (data.getULEB128(at) & 1) != 0;
    for (int i = 0; i < (has_most ? 2 : 1); ++i) data.getULEB128(at);
  };
  while (at && !data.eof(at)) {
    const uint8_t kind = data.getU8(at);
    const uint64_t size = data.getULEB128(at);
    const uint64_t end = at.tell() + size;
    const bool lists = kind == wasm::WASM_SEC_IMPORT || kind == wasm::WASM_SEC_EXPORT;
    if (kind == wasm::WASM_SEC_START) facts.fixed["the start function"] = "there";
    for (uint64_t left = lists ? data.getULEB128(at) : 0; left > 0 && at; --left) {
      std::string entry = name();
      if (kind == wasm::WASM_SEC_IMPORT) entry += "." + name();
      const uint8_t what = data.getU8(at);
      if (kind == wasm::WASM_SEC_EXPORT) {
        facts.fixed["the export " + entry] = fmt::format("of kind {}", what);
        data.getULEB128(at);
        continue;
      }
      facts.at_most["the import " + entry] = fmt::format("of kind {}", what);
      if (what != wasm::WASM_EXTERNAL_MEMORY) data.getULEB128(at);
      if (what == wasm::WASM_EXTERNAL_GLOBAL || what == wasm::WASM_EXTERNAL_TAG)
        data.getULEB128(at);
      if (what == wasm::WASM_EXTERNAL_TABLE || what == wasm::WASM_EXTERNAL_MEMORY) skip_limits();
    }
    at.seek(end);
  }
  if (llvm::Error damage = at.takeError()) fail("the audit: {}", toString(std::move(damage)));
}

}  // namespace

Facts Facts::of(std::string_view file) {
  Facts facts;
  facts.is_wasm = file.starts_with(std::string_view("\0asm", 4));
  if (facts.is_wasm) {
    read_wasm(file, facts);
    return facts;
  }
  facts.is_raw = !file.starts_with(elf::ElfMagic);
  if (facts.is_raw) return facts;
  const auto parsed = checked(object::ObjectFile::createELFObjectFile({file, "the linked file"}));
  with_elf_type(*parsed, [&](const auto& typed) { ElfReader(typed, facts).read(); });
  return facts;
}

}  // namespace optswarm::audit
