#include "check/proof/rows.h"

#include <llvm/ADT/Hashing.h>

namespace optswarm::proof {

uint64_t RowReader::follow(const llvm::MCCFIInstruction& directive) {
  using Directive = llvm::MCCFIInstruction;
  const auto hash = [&](auto... parts) -> uint64_t {
    return llvm::hash_combine(directive.getOperation(), parts...);
  };
  switch (directive.getOperation()) {
    case Directive::OpDefCfa:
      row_.cfa_register = directive.getRegister();
      row_.cfa_offset = directive.getOffset();
      return hash(row_.cfa_register, row_.cfa_offset);
    case Directive::OpDefCfaRegister:
      return hash(row_.cfa_register = directive.getRegister());
    case Directive::OpDefCfaOffset:
      return hash(row_.cfa_offset = directive.getOffset());
    case Directive::OpAdjustCfaOffset:
      row_.cfa_offset += directive.getOffset();
      return hash(directive.getOffset());
    case Directive::OpOffset:
      row_.saved[directive.getRegister()] = {false, directive.getOffset()};
      return hash(directive.getRegister(), directive.getOffset());
    case Directive::OpRegister:
      row_.saved[directive.getRegister()] = {true, directive.getRegister2()};
      return hash(directive.getRegister(), directive.getRegister2());
    case Directive::OpRestore:
    case Directive::OpSameValue:
      row_.saved.erase(directive.getRegister());
      return hash(directive.getRegister());
    case Directive::OpRememberState:
      remembered_.push_back(row_);
      return hash();
    case Directive::OpRestoreState:
      if (remembered_.empty()) return row_.other = hash();
      row_ = remembered_.back();
      remembered_.pop_back();
      return hash();
    case Directive::OpGnuArgsSize:
      return hash(row_.argument_bytes = directive.getOffset());
    case Directive::OpEscape:
      return row_.other = hash(directive.getValues());
    default:
      return row_.other = hash();
  }
}

}  // namespace optswarm::proof
