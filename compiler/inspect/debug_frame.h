// Writes a debugger's rules for unwinding anew, from the linked code.
//
// LLVM's rules describe each function as its code generator left it. Since then, prologues and
// epilogues have gone into stubs, blocks have moved, and some stubs return through another
// register. And on Thumb it never describes an epilogue. These rules are right at each instruction,
// and say which registers are lost, so that a debugger shows no stale value in an outer frame.
#pragma once

#include <string>
#include <string_view>

namespace optswarm::inspect {

/// `linked` with another .debug_frame, for the functions of `object` and the shared code that they
/// use. Nothing that is loaded changes, nor does .eh_frame. A function whose frame cannot be
/// followed keeps its rules, and a file without that section comes back as it is.
std::string with_exact_unwinding(std::string linked, std::string_view object);

}  // namespace optswarm::inspect
