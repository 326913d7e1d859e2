// Numbers and lists as WebAssembly writes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "system/error.h"

namespace optswarm::wasm {

/// Takes things off the front of some bytes. Throws Error where they end too soon.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail("the module is cut short");
    const std::string_view front = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return front;
  }

  uint8_t byte() { return static_cast<uint8_t>(take(1)[0]); }

  /// LEB128. It also skips a signed number.
  uint64_t number() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t next = byte();
      value |= uint64_t{next & 0x7fU} << shift;
      if (next < 0x80) return value;
    }
    fail("the module has a number that is too long");
  }

  /// Bytes that follow their count.
  std::string_view counted() { return take(number()); }

 private:
  std::string_view rest_;
};

/// `list[index]`, for an index that comes from a module.
template <class List>
const auto& entry(const List& list, uint64_t index) {
  if (index >= list.size()) fail("the module has an index that is out of range");
  return list[index];
}

inline std::string number(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

inline std::string counted(std::string_view bytes) { return number(bytes.size()).append(bytes); }

}  // namespace optswarm::wasm
