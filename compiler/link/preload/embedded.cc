#include "compiler/link/preload/embedded.h"

#include "system/error.h"

namespace optswarm {

EmbeddedLibrary::EmbeddedLibrary(const char* begin, const char* end) {
  if (!write_all(file_.get(), {begin, end})) fail("cannot write to memory: {}", errno_text());
}

std::string EmbeddedLibrary::path() const {
  return fmt::format("/proc/{}/fd/{}", fs::read_symlink("/proc/self").string(), file_.get());
}

}  // namespace optswarm
