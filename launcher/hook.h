// How `optswarm build` talks to the library that each process of a build loads.
#pragma once

namespace optswarm {

/// This variable of the environment has the launcher's words, each ended by kHookSeparator. A
/// compiler or linker that finds it starts anew behind those words, and without the variable.
inline constexpr const char* kHookVariable = "OPTSWARM_HOOK";
inline constexpr char kHookSeparator = '\x1f';

}  // namespace optswarm
