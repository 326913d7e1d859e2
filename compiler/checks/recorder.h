// Writes down what the assembly printer is given, and where the assembler puts it.
#pragma once

#include <memory>

#include "check/bytes/listing.h"
#include "compiler/checks/encodings.h"

namespace llvm {
class AsmPrinter;
class MachineFunction;
class Pass;
}  // namespace llvm

namespace optswarm {

/// Plain data, which outlives the module.
struct Record {
  std::string triple;
  bytes::Listing listing;
  /// For each of the listing's functions.
  std::vector<Operations> operations;
};

class Recorder {
 public:
  explicit Recorder(llvm::Pass& printer);
  ~Recorder();

  /// Comes just before the function is printed. It gives each instruction a temporary label, which
  /// leaves no trace in the object.
  void add(llvm::MachineFunction& function);
  /// Comes once the assembler has its layout, and while it still exists.
  Record finish();

 private:
  struct Draft;
  class Reader;
  class Resolver;

  llvm::AsmPrinter& printer_;
  std::vector<Draft> drafts_;
};

}  // namespace optswarm
