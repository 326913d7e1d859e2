#pragma once

#include <cstdint>
#include <string>

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// What a search minimises. Code that differs by objective asks these fields, never the name.
struct Objective {
  /// How far a candidate has to be taken to get its score.
  enum class Measure : uint8_t {
    /// By a backend of its own.
    kOther,
    kInstructions,
    kBytes,
    /// Its scores are noisy, so that gains need an interval.
    kTime,
  };

  std::string name;
  /// Of its scores, for people.
  std::string unit;
  Measure measure = Measure::kOther;
  /// The compiler's level that sets its baseline.
  std::string level = "-Oz";
  /// The observation that steers a session: the score, or something cheaper.
  std::string guide = "instructions";
  /// The trials of an episode that appends to a module's pipeline; 0 if the guide is no use for it.
  uint32_t extension_trials = 96;

  [[nodiscard]] bool counts_instructions() const { return measure == Measure::kInstructions; }
  [[nodiscard]] bool counts_bytes() const { return measure == Measure::kBytes; }
  [[nodiscard]] bool is_timed() const { return measure == Measure::kTime; }
};

/// A name without a row of its own, as another backend may have, gets the defaults.
Objective objective_named(const std::string& name);

/// Of anything that names one: options, a source or a recipe.
template <class Message>
Objective objective_of(const Message& message) {
  return objective_named(message.objective());
}

}  // namespace optswarm
