// Failures that are the machine's, and say nothing about the program at hand.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace optswarm {

/// This machine cannot do the work, for instance because its disk is full; another one may. It is
/// no Error, so that nothing takes it for a candidate that does not build.
class Trouble : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// For a tool that failed while it wrote scratch files, and printed `complaint`. Throws Trouble if
/// the cause is a full disk.
void suspect_disk(std::string_view complaint);

}  // namespace optswarm
