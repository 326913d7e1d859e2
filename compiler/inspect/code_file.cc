#include "compiler/inspect/code_file.h"

#include <llvm/Object/Decompressor.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>
#include <map>

#include "compiler/inspect/disassembler.h"
#include "system/error.h"

namespace optswarm::inspect {
namespace {

namespace elf = llvm::ELF;
using llvm::object::ELFObjectFileBase;

/// The most padding through which one function runs on into the next.
constexpr uint64_t kMostPadding = 14;

template <class T>
T checked(llvm::Expected<T> expected) {
  if (!expected) refuse("it is damaged: {}", toString(expected.takeError()));
  return std::move(*expected);
}

std::unique_ptr<llvm::object::ObjectFile> open(std::string_view content) {
  if (!content.starts_with("\177ELF")) refuse("it is not an ELF file");
  return checked(llvm::object::ObjectFile::createELFObjectFile({content, "file"}));
}

bool is_shared(std::string_view name) {
  return name.starts_with("OUTLINED_") || name.starts_with("__riscv_save_") ||
         name.starts_with("__riscv_restore_");
}

const InstructionSet& instruction_set_of(const ELFObjectFileBase& file) {
  const int word = file.getBytesInAddress();
  if (file.isLittleEndian()) {
    if (file.getEMachine() == elf::EM_ARM) return arm();
    if (file.getEMachine() == elf::EM_RISCV) return riscv(word);
    if (file.getEMachine() == elf::EM_AARCH64 && word == 8) return aarch64();
    if (file.getEMachine() == elf::EM_X86_64 && word == 8) return x86();
  }
  refuse("it is {}, and only little-endian Arm, AArch64, RISC-V and x86-64 can be read",
         file.getFileFormatName().str());
}

}  // namespace

class CodeFile::Reader {
 public:
  struct Code {
    std::vector<Instruction> instructions;
    bool is_understood = true;
  };

  explicit Reader(CodeFile& file) : file_(file), object_(open(file.content_)) {
    const auto& linked = llvm::cast<ELFObjectFileBase>(*object_);
    if (linked.getEType() == elf::ET_REL) refuse("it is an object, and not a linked file");
    file.instruction_set_ = &instruction_set_of(linked);
    file.entry_ = file.code_address(checked(linked.getStartAddress()));
    features_ = llvm::expectedToStdOptional(linked.getFeatures())
                    .value_or(llvm::SubtargetFeatures())
                    .getString();
    file.is_cortex_m_ = features_.find("+mclass") != std::string::npos;
    read_sections();
    read_symbols(linked);
    if (file.functions_.empty()) refuse("it has no symbols; give the file before it is stripped");
  }

  const Code& code_of(const Function& function) {
    const auto [known, fresh] = code_.try_emplace(function.start);
    Code& code = known->second;
    const Section* section = section_at(function.start);
    for (uint64_t address = function.start; fresh && section && address < function.limit;) {
      const auto next_mark = marks_.upper_bound(address);
      const uint64_t stop =
          std::min(function.limit, next_mark != marks_.end() ? next_mark->first : UINT64_MAX);
      // A typed symbol is code, whatever came before it.
      const bool marked = next_mark != marks_.begin() &&
                          (std::prev(next_mark)->first >= function.start || !function.is_typed);
      const char mark = marked ? std::prev(next_mark)->second : (function.is_thumb ? 't' : 'a');
      if (mark == 'd') {
        address = stop;
        continue;
      }
      Instruction one{.address = address};
      const bool decoded =
          disassembler(mark == 't')
              .decode(section->bytes.substr(address - section->address, stop - address), one);
      if (address >= function.end && !(decoded && one.is_padding)) break;
      code.is_understood &= decoded;
      address = one.end();
      code.instructions.push_back(std::move(one));
    }
    return code;
  }

  [[nodiscard]] const Section* section_at(uint64_t address) const {
    const auto found = std::ranges::find_if(file_.sections_, [&](const Section& one) {
      return one.is_loaded && address - one.address < one.bytes.size();
    });
    return found != file_.sections_.end() ? &*found : nullptr;
  }

  Disassembler& disassembler(bool thumb) {
    std::unique_ptr<Disassembler>& one = disassemblers_.at(thumb ? 1 : 0);
    if (one) return *one;
    std::string triple = llvm::Triple::getArchTypeName(object_->getArch()).str();
    std::string features = object_->getArch() == llvm::Triple::aarch64 ? "+all" : features_;
    // A file's attributes may be those of its first object alone.
    if (file_.instruction_set_ == &arm()) {
      const bool small = file_.is_cortex_m_ && thumb;
      triple = small ? "thumbv8.1m.main" : (thumb ? "thumbv8a" : "armv8a");
      features = small ? "+mve.fp,+fp64,+fp-armv8d16,+pacbti" : "+neon,+fp-armv8,+crypto,+crc";
    }
    one = std::make_unique<Disassembler>(triple, features, *file_.instruction_set_);
    return *one;
  }

 private:
  void read_sections() {
    for (const llvm::object::ELFSectionRef section : object_->sections()) {
      const bool is_stored = section.getType() != elf::SHT_NOBITS;
      file_.sections_.push_back(
          {.name = checked(section.getName()).str(),
           .address = section.getAddress(),
           .is_loaded = (section.getFlags() & elf::SHF_ALLOC) != 0,
           .is_code = (section.getFlags() & elf::SHF_EXECINSTR) != 0,
           .bytes = is_stored ? std::string_view(checked(section.getContents())) : "",
           .header =
               section.getRawDataRefImpl().p - reinterpret_cast<uintptr_t>(file_.content_.data())});
    }
  }

  void read_symbols(const ELFObjectFileBase& linked) {
    std::vector<std::pair<int, Function>> ranked;
    std::set<uint64_t> variables;
    for (const llvm::object::ELFSymbolRef symbol : linked.symbols()) {
      const std::string name = checked(symbol.getName()).str();
      const uint64_t value = checked(symbol.getValue());
      const auto place = checked(symbol.getSection());
      const uint8_t type = symbol.getELFType();
      if (place == linked.section_end() || name.empty() || name.starts_with(".L")) continue;
      const Section& section = file_.sections_.at(place->getIndex());
      const uint64_t start = type == elf::STT_OBJECT ? value : file_.code_address(value);
      if (!section.is_loaded || start - section.address >= section.bytes.size()) continue;
      if (name.starts_with('$') && name.size() > 1 && type == elf::STT_NOTYPE) {
        // Of two at one place, the data is empty.
        if (name[1] != 'd' || !marks_.contains(value)) marks_[value] = name[1];
      } else if (type == elf::STT_OBJECT) {
        variables.insert(start);
      } else if (type == elf::STT_FUNC || (type == elf::STT_NOTYPE && section.is_code)) {
        const bool is_thumb = (checked(symbol.getFlags()) & llvm::object::SymbolRef::SF_Thumb) != 0;
        const int binding = symbol.getBinding() == elf::STB_LOCAL ? 3 : symbol.getBinding();
        ranked.emplace_back(binding + (type == elf::STT_FUNC ? 0 : 4),
                            Function{.name = name,
                                     .start = start,
                                     .end = start + symbol.getSize(),
                                     .limit = section.address + section.bytes.size(),
                                     .is_typed = type == elf::STT_FUNC,
                                     .is_shared = is_shared(name),
                                     .is_thumb = is_thumb || file_.is_cortex_m_});
      }
    }
    std::ranges::sort(ranked, {}, [](const auto& one) {
      return std::tie(one.second.start, one.first, one.second.name);
    });
    std::vector<Function>& functions = file_.functions_;
    for (auto& [rank, function] : ranked) {
      Function* last = functions.empty() ? nullptr : &functions.back();
      if (last != nullptr && last->start == function.start) {
        last->end = std::max(last->end, function.end);
        last->aliases.push_back(function.name);
      } else if (function.is_typed || last == nullptr || function.start >= last->end) {
        functions.push_back(std::move(function));
      }
    }
    for (size_t i = 0; i < functions.size(); ++i) {
      Function& function = functions[i];
      if (i + 1 < functions.size())
        function.limit = std::min(function.limit, functions[i + 1].start);
      if (function.end == function.start) {
        const auto variable = variables.upper_bound(function.start);
        function.end = variable != variables.end() ? *variable : function.limit;
      }
      function.end = std::min(function.end, function.limit);
      if (function.limit - function.end > kMostPadding) function.limit = function.end;
    }
  }

  CodeFile& file_;
  std::unique_ptr<llvm::object::ObjectFile> object_;
  std::string features_;
  /// The letter of each mapping symbol: from there on, there is data or code of some kind.
  std::map<uint64_t, char> marks_;
  std::array<std::unique_ptr<Disassembler>, 2> disassemblers_;
  std::map<uint64_t, Code> code_;
};

CodeFile::CodeFile(std::string_view content) : content_(content) {
  reader_ = std::make_unique<Reader>(*this);
}

CodeFile::~CodeFile() = default;

std::unique_ptr<CodeFile> CodeFile::if_readable(std::string_view content) {
  try {
    return std::make_unique<CodeFile>(content);
  } catch (const Error&) {
    return nullptr;
  }
}

uint64_t CodeFile::code_address(uint64_t value) const {
  if (instruction_set_->word == 4) value = static_cast<uint32_t>(value);
  return instruction_set_ == &arm() ? value & ~uint64_t{1} : value;
}

const Function* CodeFile::function_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  return after != functions_.begin() && address < after[-1].limit ? &after[-1] : nullptr;
}

const Instruction* CodeFile::instruction_at(uint64_t address) const {
  const Function* function = function_at(address);
  if (function == nullptr) return nullptr;
  const std::vector<Instruction>& all = instructions(*function);
  const auto found = std::ranges::lower_bound(all, address, {}, &Instruction::address);
  return found != all.end() && found->address == address ? &*found : nullptr;
}

std::optional<uint64_t> CodeFile::word_at(uint64_t address) const {
  const Section* section = reader_->section_at(address);
  if (section == nullptr) return std::nullopt;
  return number_at(section->bytes, address - section->address, instruction_set_->word);
}

const std::vector<Instruction>& CodeFile::instructions(const Function& function) const {
  return reader_->code_of(function).instructions;
}

bool CodeFile::is_understood(const Function& function) const {
  return reader_->code_of(function).is_understood;
}

std::string CodeFile::unpacked(const Section& section) const {
  if ((number_at(content_, section.header + 8, 4) & elf::SHF_COMPRESSED) == 0)
    return std::string(section.bytes);
  auto packed = checked(llvm::object::Decompressor::create(
      section.name, section.bytes, /*IsLE=*/true, instruction_set_->word == 8));
  std::string bytes;
  if (llvm::Error error = packed.resizeAndDecompress(bytes))
    fail("cannot unpack {}: {}", section.name, toString(std::move(error)));
  return bytes;
}

std::string CodeFile::register_name(int number) const {
  return reader_->disassembler(functions_.front().is_thumb).register_name(number);
}

std::set<std::string> functions_of(std::string_view object) {
  std::set<std::string> names;
  try {
    const auto file = open(object);
    for (const llvm::object::ELFSymbolRef symbol : llvm::cast<ELFObjectFileBase>(*file).symbols()) {
      if (symbol.getELFType() == elf::STT_FUNC && symbol.getSize() > 0)
        names.insert(checked(symbol.getName()).str());
    }
  } catch (const Error&) {
    return {};
  }
  return names;
}

uint64_t number_at(std::string_view bytes, uint64_t offset, int size) {
  uint64_t number = 0;
  for (int i = 0; i < size && offset < bytes.size(); ++i, ++offset)
    number |= uint64_t{static_cast<uint8_t>(bytes[offset])} << (8 * i);
  return number;
}

}  // namespace optswarm::inspect
