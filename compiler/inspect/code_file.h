// A linked ELF file as functions and instructions. This header needs none of LLVM's.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/inspect/instruction.h"

namespace optswarm::inspect {

struct Function {
  /// A global one is preferred to a weak one, and that to a local one.
  std::string name;
  uint64_t start = 0;
  /// No two functions overlap. Padding may follow up to `limit`.
  uint64_t end = 0;
  uint64_t limit = 0;
  /// Its symbol is a function's, and not just a label.
  bool is_typed = false;
  /// It is a piece of other functions: a stub, or a library's prologue or epilogue.
  bool is_shared = false;
  bool is_thumb = false;
  std::vector<std::string> aliases{};
};

struct Section {
  std::string name;
  uint64_t address = 0;
  bool is_loaded = false;
  bool is_code = false;
  /// As the file stores it.
  std::string_view bytes{};
  /// Where its header is in the file.
  uint64_t header = 0;
};

/// Not thread-safe: it decodes a function when it is first asked for.
class CodeFile {
 public:
  /// `content` must outlive it. Throws a usage Error unless that is a little-endian linked file
  /// with symbols, for Arm, AArch64, RISC-V or x86-64.
  explicit CodeFile(std::string_view content);
  ~CodeFile();
  /// Null where the constructor would throw.
  static std::unique_ptr<CodeFile> if_readable(std::string_view content);

  [[nodiscard]] std::string_view content() const { return content_; }
  [[nodiscard]] const InstructionSet& instruction_set() const { return *instruction_set_; }
  /// By address.
  [[nodiscard]] const std::vector<Function>& functions() const { return functions_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] uint64_t entry() const { return entry_; }
  [[nodiscard]] bool is_cortex_m() const { return is_cortex_m_; }

  /// Cuts a value to the width of an address, and takes Thumb's bit off.
  [[nodiscard]] uint64_t code_address(uint64_t value) const;
  /// These give null or nothing if there is none.
  [[nodiscard]] const Function* function_at(uint64_t address) const;
  [[nodiscard]] const Instruction* instruction_at(uint64_t address) const;
  [[nodiscard]] std::optional<uint64_t> word_at(uint64_t address) const;
  /// By address, without the data among them. What LLVM cannot decode seems to do nothing.
  [[nodiscard]] const std::vector<Instruction>& instructions(const Function& function) const;
  /// Whether there is none of that.
  [[nodiscard]] bool is_understood(const Function& function) const;

  /// Uncompressed. Throws Error.
  [[nodiscard]] std::string unpacked(const Section& section) const;
  [[nodiscard]] std::string register_name(int number) const;

 private:
  class Reader;

  std::string_view content_;
  const InstructionSet* instruction_set_ = nullptr;
  std::vector<Function> functions_;
  std::vector<Section> sections_;
  uint64_t entry_ = 0;
  bool is_cortex_m_ = false;
  std::unique_ptr<Reader> reader_;
};

/// The names of the functions that an object defines; none if it cannot be read.
std::set<std::string> functions_of(std::string_view object);

/// The little-endian number at `offset`. Bytes beyond the end count as zero.
uint64_t number_at(std::string_view bytes, uint64_t offset, int size);

}  // namespace optswarm::inspect
