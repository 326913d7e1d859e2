#pragma once

#include <llvm/IR/Module.h>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The module as the multigraph of Cummins et al., "ProGraML" (ICML 2021). Node 0 stands for all
/// outside the module. Arrays:
///   node_type      0 instruction, 1 variable, 2 constant
///   node_text      into the vocabulary: the opcode, or the value's type
///   node_function  the function's number in the module, or -1
///   edges          one row (source, target) for each edge
///   edge_flow      0 control, 1 data, 2 call
///   edge_position  which successor or operand
pb::Graph program_graph(const llvm::Module& module);

}  // namespace optswarm
