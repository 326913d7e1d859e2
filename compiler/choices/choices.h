#pragma once

// The choices of a recipe that are not passes: attributes of functions and of calls.

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace llvm {
class TargetMachine;
}

namespace optswarm {

using CallChoices = google::protobuf::RepeatedPtrField<pb::CallChoice>;

/// Whether function scope may touch it: it has a body and a name that a recipe can hold.
bool is_searchable(const llvm::Function& function);

/// Sets "name" or "name=value", or removes "-name". Leaves alone a function whose author fixed how
/// it is compiled. Throws a usage Error for an attribute that no search would set.
void set_attribute(llvm::Function& function, const std::string& attribute);

/// Among a recipe's own attributes, this asks for hide_noreturn after its module passes.
inline constexpr std::string_view kHideNoreturn = "-noreturn";

/// A function that is not known never to return has to save registers, so its own frame would grow.
enum class Hiding : uint8_t {
  /// Recipes of version 1.
  kOfAll,
  kOfDeclarations,
  /// For links, whose code generator is told again: see kNeverReturns.
  kUntilCodeGeneration,
};

/// LLVM will not merge calls that it knows never to return, such as those of failed assertions. So
/// each function forgets it of the callee that it calls most; `unreachable` still follows the
/// calls.
void hide_noreturn(llvm::Module& module, Hiding hiding);

/// The calls whose inlining is free to choose, by caller and callee.
std::vector<pb::CallEdge> free_calls(llvm::Module& module, llvm::TargetMachine& machine);

/// Has the stock inliner take each free call of `callee` in `caller`.
void force_inlining(llvm::Function& caller, llvm::StringRef callee, llvm::TargetMachine& machine);

/// Marks calls for the stock inliner; later choices overrule earlier ones. Calls that are not free,
/// or no longer there, are passed over.
void mark_calls(llvm::Module& module, const CallChoices& choices, llvm::TargetMachine& machine);

}  // namespace optswarm
