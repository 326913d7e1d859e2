// Knobs: the switches of the code generator that a search may set.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace optswarm {

struct Knob {
  enum class Kind : uint8_t {
    /// One of LLVM's function attributes.
    kAttribute,
    /// One of `llc`'s flags, for the whole module.
    kFlag,
    // `llc` has no way to make the other choices, so only links have them.
    /// For one function: leaves out an optional pass, sets one of `llc`'s options, or adds a target
    /// feature that keeps the ABI and the instruction set.
    kSkip,
    kOption,
    kFeature,
    /// One of our passes on machine code, or a touch.
    kOwnPass,
  };

  Kind kind;
  /// As a recipe spells it, and the pass, option or feature that it is about.
  std::string text;
  std::string_view subject;
  /// Knobs of one group exclude each other. Empty for a group of its own.
  std::string_view group{};
  bool preset = false;
  /// It moves code between functions, so only a whole build shows its effect.
  bool outlines = false;
  /// It is worth a try where a function's frame has grown too large.
  bool changes_frames = false;
  /// It is offered only to a link whose libraries have this symbol.
  std::string_view needs{};
  /// The Features without which it does nothing to a function.
  uint32_t features = 0;
  /// What `--without` also knows it by.
  std::string_view part{};

  [[nodiscard]] Knob in_group(std::string_view name) const { return with(&Knob::group, name); }
  [[nodiscard]] Knob set_at_first(bool is = true) const { return with(&Knob::preset, is); }
  [[nodiscard]] Knob outlining() const { return with(&Knob::outlines, true); }
  [[nodiscard]] Knob changing_frames() const { return with(&Knob::changes_frames, true); }
  [[nodiscard]] Knob needing(uint32_t all) const { return with(&Knob::features, all); }

  template <class Field>
  [[nodiscard]] Knob with(Field Knob::* field, Field value) const {
    Knob changed = *this;
    changed.*field = value;
    return changed;
  }
};

/// One for each kind. The texts must outlive the knob.
namespace knobs {
Knob attribute(std::string_view text);
Knob flag(std::string_view text);
Knob skip(std::string_view pass);
Knob option(std::string_view setting);
Knob feature(std::string_view name, std::string_view needed_symbol);
Knob own_pass(std::string_view name, std::string_view part);
}  // namespace knobs

}  // namespace optswarm
