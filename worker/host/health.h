#pragma once

#include <functional>
#include <string>

#include "system/trouble.h"
#include "system/units.h"

namespace optswarm {

/// Whether a worker's machine is fit for work. It has no clock, and sees the disk only by `look`.
class Health {
 public:
  /// A disk that was too small for one program may do for the next, so it is tried again after
  /// this.
  static constexpr Millis kLongestRest = 1min;

  /// A `watchful` one also finds a full disk that no work has met yet.
  Health(std::function<Room()> look, bool watchful) : look_(std::move(look)), watchful_(watchful) {}

  /// Work has met this trouble.
  void note(const std::string& trouble);

  /// Lets time pass in which no work runs, and so none changes what is free.
  void rest(Millis elapsed);

  /// Empty while all is well.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  static constexpr Millis kLookEvery = 500ms;

  [[nodiscard]] bool is_mended(const Room& room) const;

  std::function<Room()> look_;
  bool watchful_;
  std::string trouble_;
  /// What was free when the trouble was last seen, and the time since.
  Room room_;
  Millis rested_{};
  Millis since_look_ = kLookEvery;
};

}  // namespace optswarm
