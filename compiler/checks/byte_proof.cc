#include "compiler/checks/byte_proof.h"

namespace optswarm {

llvm::Pass* ByteProof::pass_before(llvm::Pass& /*printer*/) { return nullptr; }

llvm::raw_pwrite_stream& ByteProof::watch(llvm::raw_pwrite_stream& object) { return object; }

std::vector<ByteProof::Function> ByteProof::check(std::string_view /*linked*/,
                                                  std::string_view /*map*/,
                                                  std::string_view /*object*/) const {
  return {};
}

}  // namespace optswarm
