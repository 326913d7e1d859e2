#pragma once

#include <cstddef>
#include <cstdint>

namespace optswarm {

namespace v1 {}
namespace pb = v1;

/// Workers must have it, clients at most it. Raise it when an episode's result would differ.
inline constexpr uint32_t kProtocolVersion = 2;
/// Of recipe.json and of the SQLite store. Data with a higher number is refused.
inline constexpr uint32_t kRecipeVersion = 2;
inline constexpr int kStoreVersion = 1;

/// The largest input file, and the largest bitcode made from one.
inline constexpr size_t kMaxProgramBytes = size_t{64} << 20;
/// The largest message on any socket: a result holds bitcode and an object.
inline constexpr size_t kMaxMessageBytes = size_t{256} << 20;

/// This release, such as "0.1.0".
const char* release();

}  // namespace optswarm
