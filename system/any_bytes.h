// A file's name may have any bytes, while JSON and Protobuf's strings hold only UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace optswarm {

/// Leaves ordinary text as it is. In any other, each byte past ASCII becomes a character of
/// Unicode's area for private use: U+F780 for 0x80, and so on.
std::string to_utf8(std::string_view bytes);

std::string from_utf8(std::string_view text);

}  // namespace optswarm
