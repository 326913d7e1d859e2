// Debian's WASI library has no setjmp. The scripts raise no error, so nothing ever jumps.
#pragma once

typedef int jmp_buf[1];
int setjmp(jmp_buf buffer);
_Noreturn void longjmp(jmp_buf buffer, int value);

__attribute__((weak, noinline)) int setjmp(jmp_buf buffer) { return 0; }
__attribute__((weak, noinline)) void longjmp(jmp_buf buffer, int value) { __builtin_trap(); }
