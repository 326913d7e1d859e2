#pragma once

#include <map>
#include <string>
#include <string_view>

namespace optswarm {

/// By text.
using ShortNames = std::map<std::string, std::string>;

/// Gives each text a few letters and digits of its own: its initials, and a part of its hash where
/// that is needed. A text that is added with fewer `uses` than the others changes none of theirs.
/// With a `stem`, that takes the place of the initials.
ShortNames short_names(const std::map<std::string, int>& uses, std::string_view stem = "");

}  // namespace optswarm
