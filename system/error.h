#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace optswarm {

/// Exit statuses; docs/commands.md says what each means.
enum class Exit : uint8_t { kOk = 0, kFailed = 1, kUsage = 2, kPartial = 3, kLeaked = 4 };

/// A failure with a message for the user. It must never be thrown through LLVM's or CAF's frames.
class Error : public std::runtime_error {
 public:
  Error(Exit status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] Exit status() const { return status_; }

 private:
  Exit status_;
};

/// Something went wrong.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Exit::kFailed, fmt::format(format, std::forward<Args>(args)...));
}

/// The user's input or usage is wrong.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Exit::kUsage, fmt::format(format, std::forward<Args>(args)...));
}

/// The system's words for an errno value.
inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

/// Runs `body`, and puts "`subject`: " before the message of an Error that it throws.
template <class Body>
auto with_context(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("{}: {}", subject, error.what()));
  }
}

}  // namespace optswarm
