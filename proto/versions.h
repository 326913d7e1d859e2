#pragma once

#include <cstddef>
#include <cstdint>

namespace optswarm {

namespace v1 {}
namespace pb = v1;

/// Workers must have it, clients at most it. Raise it when an episode's result would differ.
inline constexpr uint32_t kProtocolVersion = 5;
/// Of recipe.json and of the SQLite store. Data with a higher number is refused.
inline constexpr uint32_t kRecipeVersion = 5;
inline constexpr int kStoreVersion = 1;
/// Of our own passes. Raise it when a recipe would give an unchanged program other bytes.
inline constexpr uint32_t kPassesVersion = 1;

/// The largest input file, and the largest bitcode made from one.
inline constexpr size_t kMaxProgramBytes = size_t{64} << 20;
/// The most that the files of a link may have, and so may its output.
inline constexpr size_t kMaxLinkBytes = size_t{160} << 20;
/// The largest message on any socket: a link holds its files, its output and its bitcode.
inline constexpr size_t kMaxMessageBytes = size_t{512} << 20;

/// This release, such as "0.1.0".
const char* release();

}  // namespace optswarm
