#pragma once

// Each fuzzer includes this and defines `fuzz`.

#include <google/protobuf/stubs/logging.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string_view>

#include "system/error.h"

namespace optswarm {

void fuzz(std::string_view input);

inline void expect(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << "expected: " << what << '\n';
  std::abort();
}

/// What `parse` returns, or nothing if it refuses in the proper way.
template <class Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Error& error) {
    expect(error.status() == Exit::kUsage && *error.what() != '\0', "a usage error with a cause");
    return std::nullopt;
  }
}

}  // namespace optswarm

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  google::protobuf::SetLogHandler(nullptr);
  optswarm::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
