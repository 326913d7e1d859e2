// The windows of a program, ranked by the bytes at stake.
#pragma once

#include <map>

#include "rules/rule.h"

namespace optswarm::rules {

class Harvest {
 public:
  void add(const Window& window);

  /// A window ranks by its own count and by that of its shape, since a rule for it may serve all of
  /// that shape.
  [[nodiscard]] std::vector<const Window*> ranked() const;

 private:
  struct Entry {
    Window window;
    int times = 0;
  };
  /// By their text.
  std::map<std::string, Entry> entries_;
};

}  // namespace optswarm::rules
