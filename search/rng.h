#pragma once

#include <cstddef>
#include <cstdint>

namespace optswarm {

/// SplitMix64. The standard library's distributions differ between implementations, and a seed must
/// give the same search everywhere.
class Rng {
 public:
  Rng(uint64_t seed, uint64_t stream) : state_(seed) {
    state_ = next() ^ (stream * 0xD1342543DE82EF95);
  }

  uint64_t next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  /// In [0, count), or 0 if that is empty.
  int below(int64_t count) {
    return count <= 0 ? 0 : static_cast<int>(next() % static_cast<uint64_t>(count));
  }
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return unit() < probability; }

  /// `items` must not be empty.
  template <class Items>
  const auto& pick(const Items& items) {
    return *(items.begin() + below(static_cast<int64_t>(items.size())));
  }

  /// The index of an item, with a chance in proportion to its weight().
  template <class Items>
  int weighted(const Items& items) {
    double total = 0;
    for (const auto& item : items) total += item.weight();
    double left = unit() * total;
    int index = 0;
    while (index + 1 < static_cast<int>(items.size()) && (left -= items[index].weight()) >= 0)
      ++index;
    return index;
  }

 private:
  uint64_t state_;
};

}  // namespace optswarm
