#pragma once

#include <string>
#include <vector>

#include "system/files.h"

namespace optswarm {

/// A binary that cargo has built.
struct CargoBinary {
  fs::path executable;
  fs::path directory;
  /// As rustc ran it, with the linker that the project configures. Each object that rustc made has
  /// its bitcode beside it.
  std::vector<std::string> link_command;
  /// "NAME=value"
  std::vector<std::string> link_environment{};
};

/// Builds one binary as `cargo build FLAGS` would, and keeps its bitcode. `flags` are cargo's, such
/// as --release and --bin NAME. Cargo's progress goes to stderr. Throws a usage Error.
CargoBinary build_with_cargo(const std::string& cargo, const std::vector<std::string>& flags);

/// What to do about a rustc whose LLVM is newer than `llvm_major`: the newest Rust that works.
std::string rust_advice(int llvm_major);

}  // namespace optswarm
