#include "worker/sandbox/trail_page.h"

#include <sys/mman.h>
#include <unistd.h>

#include "system/error.h"

namespace optswarm {

TrailPage::TrailPage(int fd) {
  const bool fresh = lseek(fd, 0, SEEK_END) == 0;
  void* page = ftruncate(fd, sizeof(Trail)) == 0
                   ? mmap(nullptr, sizeof(Trail), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                   : MAP_FAILED;
  if (page == MAP_FAILED) fail("cannot share memory with a sandbox: {}", errno_text());
  trail_ = fresh ? new (page) Trail : static_cast<Trail*>(page);
}

TrailPage::~TrailPage() { munmap(trail_, sizeof(Trail)); }

}  // namespace optswarm
