#pragma once

#include "client/inputs.h"

namespace optswarm {

/// What a run has loaded, in its folder, so that the next need not compile what has not changed.
/// It can be deleted at any time.
class LoadCache {
 public:
  explicit LoadCache(const fs::path& out) : folder_(out / "loaded") {}

  /// Sets `input.loaded`, if its flags are the same and so is each file that the compiler read or
  /// looked for. Thread-safe.
  bool recall(Input& input) const;
  /// Does nothing for an input that was recalled, or whose files are not known.
  void keep(const Input& input) const;

 private:
  fs::path folder_;
};

}  // namespace optswarm
