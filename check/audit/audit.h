// Tells whether a link is still the user's program. It compares two linked files and their maps,
// and knows nothing of how either was made.
//
// Compiled code may differ in any way, as long as each function, variable and constant stays in its
// place, and code reaches no place that it did not reach before. Everything else has to be the
// same, with one exception: library members that hold only plain code and data may come, go and
// move when the compiled code calls other helpers, such as memset.
#pragma once

#include "check/audit/layout.h"

namespace optswarm::audit {

struct Difference {
  /// A sentence for the user.
  std::string what;
  /// A function or variable of the baseline that would mend it if it were left alone; or empty.
  std::string symbol{};
};

/// `must_stay` are the baseline's symbols that may not be inlined or optimised away. If either link
/// has no map, only the files themselves are compared.
std::vector<Difference> compare_links(const Layout& baseline, const Layout& result,
                                      const std::set<std::string>& must_stay = {});

}  // namespace optswarm::audit
