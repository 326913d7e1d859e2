// See hook.h. It needs nothing but the C library, so any process can load it.

#include "launcher/hook.h"

#include <alloca.h>
#include <fnmatch.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace optswarm {
namespace {

/// A cache in front of a compiler is wrapped with it, or a hit would leave no bitcode.
constexpr std::array kWrapped{"cc",           "c++",
                              "gcc",          "g++",
                              "*-gcc",        "*-g++",
                              "gcc-[0-9]*",   "g++-[0-9]*",
                              "*-gcc-[0-9]*", "*-g++-[0-9]*",
                              "clang",        "clang++",
                              "clang-[0-9]*", "clang++-[0-9]*",
                              "ld",           "ld.*",
                              "*-ld",         "*-ld.*",
                              "ccache",       "sccache"};

bool is_wrapped(const char* program) {
  const char* slash = strrchr(program, '/');
  for (const char* pattern : kWrapped) {
    if (fnmatch(pattern, slash != nullptr ? slash + 1 : program, 0) == 0) return true;
  }
  return false;
}

/// The C library hands a library's constructors the program's arguments.
__attribute__((constructor)) void step_in(int count, char** arguments) {
  const char* words = getenv(kHookVariable);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number.
  char* program = reinterpret_cast<char*>(getauxval(AT_EXECFN));
  // For a script, the first argument is its interpreter, and the compiler that it runs is wrapped.
  if (words == nullptr || count == 0 || !is_wrapped(program) || !is_wrapped(arguments[0])) return;
  char* rest = strdup(words);
  auto** argv = static_cast<char**>(alloca((strlen(rest) + count + 1) * sizeof(char*)));
  size_t size = 0;
  for (char* end = nullptr; (end = strchr(rest, kHookSeparator)) != nullptr; rest = end + 1) {
    *end = '\0';
    argv[size++] = rest;
  }
  argv[size++] = program;
  for (int i = 1; i <= count; ++i) argv[size++] = arguments[i];
  unsetenv(kHookVariable);
  execv(argv[0], argv);
  perror(argv[0]);
  _exit(1);
}

}  // namespace
}  // namespace optswarm
