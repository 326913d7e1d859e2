#pragma once

#include <gmock/gmock.h>

#include "system/error.h"

namespace optswarm {

/// For a function that should throw an Error with these words in it.
inline auto fails_with(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace optswarm
