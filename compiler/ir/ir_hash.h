#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

#include <cstdint>
#include <string>
#include <vector>

namespace optswarm {

/// Hashes functions of one context. llvm::StructuralHash is no cache key: it is blind to flags,
/// alignment, attributes and metadata, all of which passes and the code generator see.
class IrHasher {
 public:
  /// Covers the function and the declarations, constants and metadata that it refers to; not the
  /// names of values, debug locations or the order of use lists (see order_uses).
  uint64_t hash(const llvm::Function& function);

  /// Covers what `hash` leaves out of a module: variables, aliases and declarations.
  uint64_t hash_globals(const llvm::Module& module);

  /// Says whether a function's source was edited. It stays the same when other functions change,
  /// when its lines move, and with or without debug information.
  uint64_t source_digest(const llvm::Function& function);

 private:
  uint64_t finish();
  void add(uint64_t word) { words_.push_back(word); }
  void add_text(llvm::StringRef text);
  void add_type(llvm::Type* type);
  void add_attributes(llvm::AttributeList attributes);
  void add_function(const llvm::Function& function);
  void add_instruction(const llvm::Instruction& instruction);
  void add_particulars(const llvm::Instruction& instruction);
  void add_call(const llvm::CallBase& call);
  void add_value(const llvm::Value* value);
  void add_constant(const llvm::Constant& constant);
  void add_data(const llvm::Constant& constant);
  void add_global(const llvm::GlobalValue& global);
  void add_metadata(const llvm::Metadata* metadata);
  template <class Owner>
  void add_attachments(const Owner& owner);
  /// Adds the number that `thing` got when it was first met, and says whether that was now.
  bool first_meeting(const void* thing);
  template <class Body>
  void add_remembered(const void* thing, const Body& body);

  bool source_only_ = false;
  std::vector<uint64_t> words_;
  llvm::DenseMap<const void*, uint32_t> numbers_;
  std::vector<const llvm::Constant*> initializers_;
  /// Types, attribute lists and plain constants, which live as long as the context.
  llvm::DenseMap<const void*, uint64_t> remembered_;
};

/// FunctionRecipe.digest for a function of the input.
std::string source_digest(IrHasher& hasher, const llvm::Function& function);

}  // namespace optswarm
