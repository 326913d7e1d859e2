#include "system/any_bytes.h"

#include <algorithm>
#include <array>

#include "system/text.h"

namespace optswarm {
namespace {

/// How the characters for the bytes from 0x80 and from 0xC0 begin.
constexpr std::array<std::string_view, 2> kStarts{"\xEF\x9E", "\xEF\x9F"};

}  // namespace

std::string to_utf8(std::string_view bytes) {
  const auto has = [&](std::string_view start) { return bytes.find(start) != std::string::npos; };
  if (valid_utf8(bytes) == bytes && std::ranges::none_of(kStarts, has)) return std::string(bytes);
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += kStarts.at(byte >> 6 & 1);
    text += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
  }
  return text;
}

std::string from_utf8(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const auto* start = std::ranges::find(kStarts, text.substr(0, 2));
    const bool is_byte = start != kStarts.end() && text.size() > 2;
    bytes += is_byte ? static_cast<char>(text[2] | (start - kStarts.begin()) << 6) : text[0];
    text.remove_prefix(is_byte ? 3 : 1);
  }
  return bytes;
}

}  // namespace optswarm
