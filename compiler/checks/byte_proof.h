// The last stage of the proof: the linked file's bytes are the machine code that was printed.
#pragma once

#include <llvm/Pass.h>
#include <llvm/Support/raw_ostream.h>

#include <string>
#include <string_view>
#include <vector>

namespace optswarm {

class ByteProof {
 public:
  /// A pass that goes just before the assembly printer `printer`. It changes no byte of the object.
  llvm::Pass* pass_before(llvm::Pass& printer);
  /// The stream to give the code generator in the place of `object`.
  llvm::raw_pwrite_stream& watch(llvm::raw_pwrite_stream& object);

  struct Function {
    std::string name;
    /// In the linked file; 0 if it was dropped, or folded into another.
    uint64_t bytes = 0;
    /// Empty if it is proved.
    std::string doubt;
  };
  /// `map` is that of the link which made `linked` from `object`.
  [[nodiscard]] std::vector<Function> check(std::string_view linked, std::string_view map,
                                            std::string_view object) const;
};

}  // namespace optswarm
