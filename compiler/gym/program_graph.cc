#include "compiler/gym/program_graph.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "compiler/gym/observations.h"
#include "system/text.h"

namespace optswarm {
namespace {

enum NodeType : uint8_t { kInstruction, kVariable, kConstant };
enum Flow : uint8_t { kControl, kData, kCall };

class GraphMaker {
 public:
  pb::Graph make(const llvm::Module& module) {
    const int64_t outside = add_node(kInstruction, "[external]", -1);
    int64_t number = 0;
    for (const llvm::Function& function : module) add_nodes(function, number++);
    for (const llvm::Function& function : module) {
      if (!function.isDeclaration() && !function.hasLocalLinkage()) add_call(outside, function);
      for (const llvm::Instruction& instruction : llvm::instructions(function))
        add_edges(instruction);
    }
    auto& arrays = *graph_.mutable_arrays();
    arrays["node_type"] = tensor_of(types_);
    arrays["node_text"] = tensor_of(texts_);
    arrays["node_function"] = tensor_of(functions_);
    arrays["edges"] = tensor_of(edges_, 2);
    arrays["edge_flow"] = tensor_of(flows_);
    arrays["edge_position"] = tensor_of(positions_);
    return std::move(graph_);
  }

 private:
  struct Ends {
    int64_t entry = 0;
    std::vector<int64_t> exits;
  };

  int64_t add_node(NodeType type, const std::string& text, int64_t function) {
    const auto [word, fresh] = words_.try_emplace(text, graph_.vocabulary_size());
    if (fresh) graph_.add_vocabulary(valid_utf8(text));
    types_.push_back(type);
    texts_.push_back(word->second);
    functions_.push_back(function);
    return static_cast<int64_t>(types_.size()) - 1;
  }

  int64_t add_value(NodeType type, const llvm::Value& value, int64_t function) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    value.getType()->print(stream, false, /*NoDetails=*/true);
    return values_[&value] = add_node(type, text, function);
  }

  void add_edge(Flow flow, int64_t source, int64_t target, int64_t position = 0) {
    edges_.insert(edges_.end(), {source, target});
    flows_.push_back(flow);
    positions_.push_back(position);
  }

  void add_nodes(const llvm::Function& function, int64_t number) {
    Ends& ends = ends_[&function];
    if (function.isDeclaration()) {
      ends.entry = add_node(kInstruction, "[undefined function]", number);
      ends.exits.push_back(ends.entry);
      return;
    }
    for (const llvm::Argument& argument : function.args()) add_value(kVariable, argument, number);
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const int64_t node = instructions_[&instruction] =
          add_node(kInstruction, instruction.getOpcodeName(), number);
      if (!instruction.getType()->isVoidTy())
        add_edge(kData, node, add_value(kVariable, instruction, number));
      if (llvm::isa<llvm::ReturnInst, llvm::ResumeInst>(instruction)) ends.exits.push_back(node);
    }
    ends.entry = instructions_[&function.front().front()];
  }

  void add_call(int64_t site, const llvm::Function& callee) {
    const Ends& ends = ends_[&callee];
    add_edge(kCall, site, ends.entry);
    for (const int64_t exit : ends.exits) add_edge(kCall, exit, site);
  }

  void add_edges(const llvm::Instruction& instruction) {
    const int64_t node = instructions_[&instruction];
    if (!instruction.isTerminator()) {
      add_edge(kControl, node, instructions_[instruction.getNextNode()]);
    } else {
      for (unsigned i = 0; i < instruction.getNumSuccessors(); ++i) {
        add_edge(kControl, node, instructions_[&instruction.getSuccessor(i)->front()], i);
      }
    }
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee != nullptr) add_call(node, *callee);
    for (const llvm::Use& use : instruction.operands()) {
      if (callee != nullptr && call->isCallee(&use)) continue;
      if (llvm::isa<llvm::Constant>(use) && !values_.contains(use)) add_value(kConstant, *use, -1);
      if (const auto value = values_.find(use); value != values_.end())
        add_edge(kData, value->second, node, use.getOperandNo());
    }
  }

  pb::Graph graph_;
  llvm::StringMap<int64_t> words_;
  llvm::DenseMap<const llvm::Instruction*, int64_t> instructions_;
  llvm::DenseMap<const llvm::Value*, int64_t> values_;
  llvm::DenseMap<const llvm::Function*, Ends> ends_;
  std::vector<int64_t> types_, texts_, functions_, edges_, flows_, positions_;
};

}  // namespace

pb::Graph program_graph(const llvm::Module& module) { return GraphMaker().make(module); }

}  // namespace optswarm
