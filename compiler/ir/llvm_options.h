// LLVM's global options, which are set only while they are needed: some reach IR passes too.
#pragma once

#include <string>
#include <vector>

namespace llvm::cl {
class Option;
}

namespace optswarm {

/// Whether the linked LLVM has this flag.
bool llvm_has_flag(const std::string& flag);

class ScopedFlags {
 public:
  ScopedFlags() = default;
  ScopedFlags(const ScopedFlags&) = delete;
  ScopedFlags& operator=(const ScopedFlags&) = delete;
  ~ScopedFlags() { reset(); }

  /// Returns false if LLVM does not take it.
  bool set(const std::string& flag);
  void reset();

 private:
  std::vector<llvm::cl::Option*> set_;
};

}  // namespace optswarm
