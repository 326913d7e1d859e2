// Reads a linked file's debug information. A linker leaves that of each function which it has
// removed at address 0, where many a firmware begins, and LLVM's own look-up takes it for real.
#pragma once

#include <llvm/DebugInfo/DWARF/DWARFContext.h>

#include <map>

#include "compiler/inspect/locate.h"

namespace optswarm::inspect {

class SourceLines {
 public:
  static constexpr auto kFullPath = llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath;

  /// `file` must outlive it.
  explicit SourceLines(const CodeFile& file);

  /// It is false if there is none.
  [[nodiscard]] llvm::DWARFDie function_at(uint64_t address) const;
  /// `address` must be in a function of the file. Without debug information, it has just that name.
  [[nodiscard]] SourcePlace place_at(uint64_t address) const;

 private:
  struct Described {
    uint64_t end;
    llvm::DWARFDie entry;
    /// The one with the table of lines, also where the entry is in a .dwo file.
    llvm::DWARFUnit* unit;
  };

  [[nodiscard]] bool is_in_file(uint64_t start, uint64_t end) const;
  [[nodiscard]] const Described* described_at(uint64_t address) const;
  [[nodiscard]] std::string file_name(llvm::DWARFUnit& unit, uint64_t number) const;
  /// Sets the file and the line, if the unit has them.
  bool find_line(llvm::DWARFUnit& unit, uint64_t address, SourceLine& line) const;

  const CodeFile& file_;
  std::unique_ptr<llvm::object::ObjectFile> object_;
  std::unique_ptr<llvm::DWARFContext> dwarf_;
  /// By the start of each range of a function.
  std::map<uint64_t, Described> functions_;
};

}  // namespace optswarm::inspect
