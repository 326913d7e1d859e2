#pragma once

#include "system/error.h"

namespace optswarm {

/// A build links, but the file is not the program that the stock link makes.
struct FailedAudit : Error {
  explicit FailedAudit(const std::string& why) : Error(Exit::kFailed, why) {}
};

}  // namespace optswarm
