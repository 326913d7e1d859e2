#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace optswarm {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Millis = std::chrono::milliseconds;
using namespace std::chrono_literals;  // NOLINT(*-using-namespace,*-global-names-in-headers)

inline uint64_t to_ms(Clock::duration duration) {
  return static_cast<uint64_t>(std::chrono::duration_cast<Millis>(duration).count());
}
inline double to_seconds(Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// "500ms", "1.5s", "5m", "2h", "7d" or "1h30m"; a bare number is seconds. Throws a usage Error
/// unless it is between a millisecond and ten years.
Millis parse_duration(std::string_view text);

/// "512M", "4GiB" and the like, in powers of 1024. Throws a usage Error.
uint64_t parse_bytes(std::string_view text);

}  // namespace optswarm
