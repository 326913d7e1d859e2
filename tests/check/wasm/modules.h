#pragma once

#include <sstream>

#include "check/wasm/module.h"

namespace optswarm::wasm {

/// From pairs of hexadecimal digits with spaces between them.
inline std::string bytes(const std::string& digits) {
  std::string all;
  std::istringstream in(digits);
  for (int byte = 0; in >> std::hex >> byte;) all += static_cast<char>(byte);
  return all;
}

/// It has a memory, and each of these as a function of three i32 without a result.
inline Module module_of(const std::vector<std::string>& functions) {
  Module module;
  module.sections = {{1, ""}, {3, ""}, {5, bytes("01 00 01")}, {10, ""}};
  module.types = {{Types(3, kI32), ""}};
  for (const std::string& code : functions)
    module.functions.push_back({0, "", bytes(code + " 0b")});
  return module;
}

}  // namespace optswarm::wasm
