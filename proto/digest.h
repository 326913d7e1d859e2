#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/versions.h"

namespace optswarm {

/// XXH3-128 of `bytes`, as 32 hex digits.
std::string digest_of(std::string_view bytes);

/// XXH3-64 of `bytes`.
uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);

/// The bytes of `message` with its maps in order, so that equal messages have equal digests.
std::string canonical_bytes(const google::protobuf::MessageLite& message);

}  // namespace optswarm
