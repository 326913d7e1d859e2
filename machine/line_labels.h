// A stub has one line table, and its users have lines of their own. So each place that enters a
// stub carries labels (DW_TAG_label), which give the line of the stub's instructions for that
// place.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace optswarm::machine {

/// What a label's name says. Its file and line are those of its declaration.
struct LineLabel {
  static constexpr std::string_view kPrefix = "optswarm.line.";

  static std::optional<LineLabel> parse(std::string_view name) {
    if (!name.starts_with(kPrefix)) return std::nullopt;
    LineLabel label;
    const auto [dot, error] =
        std::from_chars(name.begin() + kPrefix.size(), name.end(), label.ordinal);
    if (error != std::errc() || dot == name.end()) return std::nullopt;
    label.function.assign(dot + 1, name.end());
    return label;
  }
  [[nodiscard]] std::string name() const {
    return std::string(kPrefix) + std::to_string(ordinal) + "." + function;
  }

  /// It holds from this instruction on, counted from 0. A jump from stub to stub does not count.
  int ordinal = 0;
  /// The function of the source, which may have been inlined.
  std::string function{};
};

}  // namespace optswarm::machine
