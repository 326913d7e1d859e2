#pragma once

#include <string>
#include <vector>

#include "system/error.h"

namespace optswarm {

/// A result that is valid, but not within what its baseline holds it to.
struct BrokenPromise : Error {
  explicit BrokenPromise(const std::string& why, std::vector<std::string> at_fault = {})
      : Error(Exit::kFailed, why), functions(std::move(at_fault)) {}
  /// All whose use of the stack is at fault; none if the cause is another.
  std::vector<std::string> functions;
};

}  // namespace optswarm
