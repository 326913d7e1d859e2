// The last stage of the proof: the linked file's bytes are the machine code that was printed.
// check/bytes/proof.h has the argument.
#pragma once

#include <llvm/Pass.h>
#include <llvm/Support/raw_ostream.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm {

/// It knows the last object whose code generator had its pass and its stream.
class ByteProof {
 public:
  ByteProof();

  /// A pass that goes just before the assembly printer `printer`. It changes no byte of the object.
  llvm::Pass* pass_before(llvm::Pass& printer);
  /// The stream to give the code generator in the place of `object`. It lives until the next call.
  llvm::raw_pwrite_stream& watch(llvm::raw_pwrite_stream& object);

  struct Function {
    std::string name;
    /// In the linked file; 0 if it was dropped, or folded into another.
    uint64_t bytes = 0;
    /// Empty if it is proved.
    std::string doubt;
  };
  /// `map` is that of the link which made `linked` from `object`. Neither the module nor the code
  /// generator need exist any more. What cannot be read is a doubt, and never an Error.
  [[nodiscard]] std::vector<Function> check(std::string_view linked, std::string_view map,
                                            std::string_view object) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace optswarm
