#include "system/trouble.h"

#include "system/error.h"
#include "system/text.h"

namespace optswarm {

void suspect_disk(std::string_view complaint) {
  for (const int code : {ENOSPC, EDQUOT}) {
    if (complaint.find(errno_text(code)) != std::string_view::npos)
      throw Trouble(valid_utf8(first_line(complaint)));
  }
}

}  // namespace optswarm
