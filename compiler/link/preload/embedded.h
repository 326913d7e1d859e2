// Libraries for LD_PRELOAD that travel inside the program.
#pragma once

#include <string>

#include "system/files.h"

/// Defines optswarm_PART_begin and optswarm_PART_end, in a file of optswarm_embed_preloads.
#define OPTSWARM_EMBED(part)                                                             \
  __asm__(".pushsection .rodata\noptswarm_" #part "_begin: .incbin \"" OPTSWARM_PRELOADS \
          "/libpreload_" #part ".so\"\noptswarm_" #part "_end:\n.popsection");           \
  extern "C" __attribute__((visibility("hidden"))) const char optswarm_##part##_begin[], \
      optswarm_##part##_end[];

namespace optswarm {

/// It stays in memory, since a scratch folder may forbid code, or have a space in its path.
class EmbeddedLibrary {
 public:
  EmbeddedLibrary(const char* begin, const char* end);

  /// Other processes can open it, as long as this one lives.
  [[nodiscard]] std::string path() const;

 private:
  Fd file_ = memory_file();
};

}  // namespace optswarm
