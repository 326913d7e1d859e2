#include "search/speed_model.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace optswarm {
namespace {

constexpr int kSweeps = 24;

/// Near enough to a normal deviate, and the same with every C library.
double deviate(Rng& rng) {
  double sum = -6;
  for (int i = 0; i < 12; ++i) sum += rng.unit();
  return sum;
}

/// Unsets a choice, or sets it in place of the others of its group.
Indexes toggled(const Indexes& chosen, uint32_t choice, const SpeedChoices& choices) {
  Indexes result;
  if (std::ranges::count(chosen, choice) == 0) result.Add(choice);
  for (const uint32_t other : chosen) {
    if (choices[static_cast<int>(other)].group() != choices[static_cast<int>(choice)].group())
      result.Add(other);
  }
  std::sort(result.begin(), result.end());
  return result;
}

/// Gibbs sampling: each gain in turn is drawn anew, given the others.
std::vector<double> fit(const SpeedChoices& choices, const Lessons& lessons,
                        const std::function<double()>& chance) {
  struct Use {
    int lesson;
    double sign;
  };
  std::vector<double> gains(choices.size());
  std::vector<std::vector<Use>> uses(choices.size());
  /// What the gains leave unexplained of each lesson.
  std::vector<double> rests;
  for (int i = 0; i < lessons.size(); ++i) {
    rests.push_back(lessons[i].gain());
    for (const uint32_t choice : lessons[i].added())
      uses[choice].push_back({.lesson = i, .sign = 1});
    for (const uint32_t choice : lessons[i].removed())
      uses[choice].push_back({.lesson = i, .sign = -1});
  }
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (int choice = 0; choice < choices.size(); ++choice) {
      double weight = 1 / (choices[choice].spread() * choices[choice].spread());
      double sum = choices[choice].hope() * weight;
      for (const auto& [lesson, sign] : uses[choice]) {
        const double trust = 1 / (lessons[lesson].error() * lessons[lesson].error());
        weight += trust;
        sum += trust * (sign * rests[lesson] + gains[choice]);
      }
      const double drawn = sum / weight + chance() / std::sqrt(weight);
      for (const auto& [lesson, sign] : uses[choice])
        rests[lesson] -= sign * (drawn - gains[choice]);
      gains[choice] = drawn;
    }
  }
  return gains;
}

}  // namespace

pb::SpeedState::Lesson lesson_of(const Indexes& from, const Indexes& to, double gain,
                                 double error) {
  pb::SpeedState::Lesson lesson;
  for (const uint32_t choice : to) {
    if (!std::ranges::binary_search(from, choice)) lesson.add_added(choice);
  }
  for (const uint32_t choice : from) {
    if (!std::ranges::binary_search(to, choice)) lesson.add_removed(choice);
  }
  lesson.set_gain(gain);
  lesson.set_error(error);
  return lesson;
}

std::vector<double> guess_gains(const SpeedChoices& choices, const Lessons& lessons, Rng& rng) {
  return fit(choices, lessons, [&] { return deviate(rng); });
}

std::vector<double> likely_gains(const SpeedChoices& choices, const Lessons& lessons) {
  // With no chance in it, Gibbs sampling is Gauss-Seidel, and comes to the mean.
  return fit(choices, lessons, [] { return 0.0; });
}

double worth_of(const Indexes& chosen, const std::vector<double>& gains) {
  double sum = 0;
  for (const uint32_t choice : chosen) sum += gains[choice];
  return sum;
}

Indexes with_best_changes(Indexes chosen, const SpeedChoices& choices,
                          const std::vector<double>& gains, int count) {
  for (; count > 0; --count) {
    Indexes best = chosen;
    for (int choice = 0; choice < choices.size(); ++choice) {
      Indexes other = toggled(chosen, choice, choices);
      if (worth_of(other, gains) > worth_of(best, gains)) best = std::move(other);
    }
    chosen = std::move(best);
  }
  return chosen;
}

}  // namespace optswarm
