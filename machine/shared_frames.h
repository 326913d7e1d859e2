// Moves prologues and epilogues into stubs, where the architecture gains by that. On x86-64:
//
//   f: push rbp                 f: call save
//      mov  rbp, rsp               ...
//      push r14                    jmp  restore
//      push rbx
//      ...                      save:              restore:
//      add  rsp, 16                pop  r11           lea rsp, [rbp-16]
//      pop  rbx                    push rbp           pop rbx
//      pop  r14                    mov  rbp, rsp      pop r14
//      pop  rbp                    push r14           pop rbp
//      ret                         push rbx           ret
//                                  push r11
//                                  ret  0
//
// The frame is the same, and r11 is free on entry. The functions' unwind entries get shorter too,
// and stay exact at every instruction.
#pragma once

#include "machine/stubs.h"

namespace optswarm::machine {

inline void share_frames(const Functions& functions, Stubs& stubs) {
  if (!functions.empty()) architecture_of(*functions.front()).share_frames(functions, stubs);
}

}  // namespace optswarm::machine
