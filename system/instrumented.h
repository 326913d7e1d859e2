#pragma once

namespace optswarm {

/// This build has sanitizers or coverage counters, so its processes should end in good order.
#ifdef OPTSWARM_INSTRUMENTED
inline constexpr bool kInstrumented = true;
#else
inline constexpr bool kInstrumented = false;
#endif

}  // namespace optswarm
