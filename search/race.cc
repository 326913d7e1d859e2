#include "search/race.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace optswarm {
namespace {

constexpr size_t kLeastLaps = 4;

/// The mean of the middle half: other load makes a few runs much slower.
double middle_of(std::vector<double> values) {
  std::ranges::sort(values);
  const ptrdiff_t outer = (std::ssize(values) + 1) / 4;
  return std::accumulate(values.begin() + outer, values.end() - outer, 0.0) /
         static_cast<double>(std::ssize(values) - 2 * outer);
}

class Race {
 public:
  explicit Race(size_t entrants) : gains_(entrants), running_(entrants), placings_(entrants) {
    std::iota(running_.begin(), running_.end(), 0);
  }

  [[nodiscard]] size_t running() const { return running_.size(); }
  std::vector<pb::Placing> placings() && { return std::move(placings_); }

  void run_lap(const Lap& lap) {
    std::vector<double> logs(gains_.size());
    // The order turns, so that drift favours nobody.
    for (size_t i = 0; i < running_.size(); ++i) {
      const size_t entrant = running_[(i + laps_) % running_.size()];
      const std::optional<double> time = lap(entrant);
      placings_[entrant].set_failed(!time);
      logs[entrant] = std::log(time.value_or(1));
    }
    std::erase_if(running_, [&](size_t entrant) {
      return placings_[entrant].failed() || placings_[0].failed();
    });
    for (const size_t entrant : running_) gains_[entrant].push_back(logs[0] - logs[entrant]);
    ++laps_;
    place();
  }

  /// Returns whether there is still something to decide.
  bool drop_losers() {
    if (laps_ < kLeastLaps) return running_.size() > 1;
    double bar = 0;
    for (const size_t entrant : running_)
      bar = std::max(bar, placings_[entrant].gain() - placings_[entrant].error());
    std::erase_if(running_, [&](size_t entrant) {
      return entrant != 0 &&
             placings_[entrant].gain() + 1.5 * placings_[entrant].error() <= bar - 1e-9;
    });
    const auto is_certain = [&](size_t entrant) { return placings_[entrant].error() == 0; };
    if (running_.size() < 2 || std::ranges::all_of(running_, is_certain)) return false;
    const pb::Placing& last = placings_[running_[1]];
    return running_.size() > 2 || last.gain() < 3 * last.error();
  }

 private:
  void place() {
    // All share one machine, and so one noise.
    std::vector<double> deviations;
    for (size_t entrant = 1; entrant < gains_.size(); ++entrant) {
      if (gains_[entrant].empty()) continue;
      placings_[entrant].set_gain(middle_of(gains_[entrant]));
      for (const double gain : gains_[entrant])
        deviations.push_back(std::abs(gain - placings_[entrant].gain()));
    }
    if (deviations.empty()) return;
    const double noise = 1.5 * middle_of(deviations);
    for (size_t entrant = 1; entrant < gains_.size(); ++entrant) {
      const auto laps = static_cast<double>(gains_[entrant].size());
      placings_[entrant].set_laps(gains_[entrant].size());
      placings_[entrant].set_error(laps > 1 ? noise / std::sqrt(laps - 1) : 1);
    }
  }

  /// For each lap that an entrant ran: the logarithm of the first's time over its own.
  std::vector<std::vector<double>> gains_;
  std::vector<size_t> running_;
  std::vector<pb::Placing> placings_;
  size_t laps_ = 0;
};

}  // namespace

std::vector<pb::Placing> race(size_t entrants, uint32_t runs, const Lap& lap,
                              const std::function<bool()>& stop) {
  Race field(entrants);
  for (size_t done = 0; done < runs && !stop() && field.drop_losers();) {
    done += field.running();
    field.run_lap(lap);
  }
  return std::move(field).placings();
}

}  // namespace optswarm
