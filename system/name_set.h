#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "system/text.h"

namespace optswarm {

/// Names and shell patterns, written with spaces between them.
class NameSet {
 public:
  explicit NameSet(std::string_view list) {
    for (std::string& word : split(list, ' ')) {
      if (word.find_first_of("*?[") == std::string::npos) {
        names_.insert(std::move(word));
      } else {
        patterns_.push_back(std::move(word));
      }
    }
  }

  [[nodiscard]] bool contains(const std::string& name) const {
    return names_.contains(name) || std::ranges::any_of(patterns_, [&](const std::string& pattern) {
             return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
           });
  }

 private:
  std::set<std::string> names_;
  std::vector<std::string> patterns_;
};

}  // namespace optswarm
