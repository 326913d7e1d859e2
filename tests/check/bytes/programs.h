// Programs for the proof of bytes. They are linked, and never run.
#pragma once

namespace optswarm::bytes {

/// Branches, a switch, literals, strings, twins to fold, a function to drop, and one far away.
inline constexpr const char* kPlainProgram = R"(
  #define OWN __attribute__((noinline))
  void say(const char*), far(int), absent(void) __attribute__((weak));
  volatile int ticks;
  int table[600], small;
  static OWN int twin_a(int a) { ticks = a; return ticks * 7; }
  static OWN int twin_b(int a) { ticks = a; return ticks * 7; }
  OWN int dropped(int a) { return a + ticks; }
  OWN double scale(double a) { return a * 1.234567; }
  OWN int choose(int a) {
    switch (a) {
      case 0: say("zero"); break;
      case 1: ticks = 0x12345678; break;
      case 2: far(a); return 5;
      case 3: small += a; return twin_a(ticks);
      case 4: say("not zero"); return 9;
      case 5: table[ticks] = a; break;
      case 6: while (ticks < a) ticks += twin_b(a);
    }
    return ticks;
  }
  __attribute__((section(".text.pair"))) static OWN int second(int a) { return ticks ^ a; }
  __attribute__((section(".text.pair"))) OWN int first(int a) { return second(a * a + 1); }
  int (*volatile hook)(int) = twin_b;
  double (*volatile real)(double) = scale;
  int start(void) {
    if (absent) absent();
    return choose(ticks) + hook(1) + first(ticks) + (real != 0);
  })";

/// Two of its call-site tables are the same, so they may be folded.
inline constexpr const char* kThrowingProgram = R"(
  extern "C" {
  void say(const char*), far(int);
  struct Guard { ~Guard() { far(1); } };
  __attribute__((noinline)) int guarded(int a) {
    say("before");
    Guard guard;
    say("guarded");
    try { far(a); } catch (int caught) { return caught; }
    return 0;
  }
  __attribute__((noinline)) void alike(int a) { Guard guard; far(a + 1); }
  __attribute__((noinline)) void other_alike(int a) { Guard guard; far(a + 2); }
  int start() { alike(1); other_alike(2); return guarded(3) + 1; }
  })";

inline constexpr const char* kThreadProgram = R"(
  extern __thread int other;
  __thread int own = 3;
  static __thread int hidden[2], more;
  __attribute__((tls_model("initial-exec"))) __thread int initial;
  int* leak(int a) { return a ? hidden : &more; }
  int start(void) { return ++other + ++own + ++hidden[1] + ++more + ++initial; })";

inline constexpr const char* kMarkingProgram = R"(
  extern char mark[], __start_list[], __stop_list[];
  __attribute__((section("list"))) const int entry = 1;
  const void* volatile kept = &entry;
  const void* start(int a) { return a ? mark : a == (int)kept ? __start_list : __stop_list; })";

/// It puts one section out of a branch's reach.
inline constexpr const char* kFarScript = R"(
  MEMORY { FLASH : ORIGIN = 0x1000, LENGTH = 64K  RAM : ORIGIN = 0x20000000, LENGTH = 64K }
  SECTIONS {
    .text : { *(.text*) } >FLASH
    .rodata : { *(.rodata* .ARM.extab*) } >FLASH
    .ARM.exidx : { *(.ARM.exidx*) } >FLASH
    .far : { *(.far) } >RAM
    .tdata : { *(.tdata*) } >RAM
    .tbss : { *(.tbss*) } >RAM
    .data : { *(.data*) } >RAM
    .bss : { *(.bss*) } >RAM })";

/// What the programs need, as an object that is not ours.
inline constexpr const char* kLibrary = R"(
  #define EMPTY(name) void name(void) {}
  void say(const char* text) { *(const char* volatile*)4096 = text; }
  __attribute__((section(".far"))) void far(int a) { *(volatile int*)8192 = a; }
  __thread int other;
  const int _ZTIi = 1;
  EMPTY(__gxx_personality_v0) EMPTY(__cxa_begin_catch) EMPTY(__cxa_end_catch) EMPTY(_Unwind_Resume)
  EMPTY(__cxa_end_cleanup) EMPTY(_ZSt9terminatev) EMPTY(__aeabi_unwind_cpp_pr0)
  EMPTY(__aeabi_unwind_cpp_pr1) EMPTY(__aeabi_dmul) EMPTY(__muldf3) EMPTY(__tls_get_addr)
  EMPTY(__aeabi_read_tp))";

}  // namespace optswarm::bytes
