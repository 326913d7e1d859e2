#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>

namespace optswarm::log {

enum class Level : uint8_t { kTrace, kDebug, kInfo, kWarning, kError };
enum class Format : uint8_t { kPlain, kTimestamped, kJson };

/// Messages go to stderr, from `least` up.
void configure(Level least, Format format);

[[nodiscard]] bool enabled(Level level);
void write(Level level, std::string_view message);

template <Level level>
struct Writer {
  template <class... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) const {
    if (enabled(level)) write(level, fmt::format(format, std::forward<Args>(args)...));
  }
};

inline constexpr Writer<Level::kTrace> trace;
inline constexpr Writer<Level::kDebug> debug;
inline constexpr Writer<Level::kInfo> info;
inline constexpr Writer<Level::kWarning> warning;
inline constexpr Writer<Level::kError> error;

}  // namespace optswarm::log
