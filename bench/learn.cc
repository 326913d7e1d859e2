// Learns function pipelines and the odds of moves, for learn.py.
//
//   learn OBJECTIVE SECONDS INPUT.bc...      prints lines for compiler/choices/learned.txt
//
// The first seed is the one pipeline that does best over all functions. Each later one is that
// which adds most to the best of those before. A move's weight is its gain for its time, when it is
// put into the first seed of a single function.

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <iostream>
#include <numeric>

#include "compiler/llvm_backend.h"
#include "search/edits.h"
#include "search/rng.h"
#include "system/files.h"

namespace optswarm {
namespace {

constexpr int kSeeds = 5;
/// What a step must save, as a share of the total, to be worth its time.
constexpr double kStepPrice = 0.00015;

struct Sample {
  FunctionLab* lab;
  std::string name;
  /// Each program counts the same, whatever its size.
  double weight = 0;
  int64_t best = kInvalidScore;
};

class Learner {
 public:
  Learner(const std::string& objective, const std::vector<std::string>& files)
      : objective_(objective) {
    for (const std::string& file : files) {
      Subject subject;
      pb::Source source;
      source.set_path(file);
      subject.program = backend_->load(source).program();
      subject.options.set_objective(objective);
      subject.options.add_without("learned");
      subject.catalog = catalog_ = backend_->catalog(subject.program, subject.options);
      FunctionLab& lab =
          *environments_.emplace_back(backend_->open(subject, monitor_))->function_lab();
      pb::ModulePlan plan;
      *plan.mutable_head() = catalog_.heads(0).actions();
      *plan.mutable_flags() = presets(catalog_.flags());
      const size_t first = samples_.size();
      double total = 0;
      for (const pb::FunctionPlan& function : lab.select(plan).functions) {
        if (function.instructions() < 12 || function.instructions() > 700) continue;
        samples_.push_back({.lab = &lab, .name = function.name()});
        total += static_cast<double>(score(samples_.back(), catalog_.function_seeds(0).actions()));
      }
      for (size_t i = first; i < samples_.size(); ++i)
        samples_[i].weight = 1 / total / static_cast<double>(files.size());
    }
  }

  void learn(Clock::duration time) {
    Indexes first;
    for (int seed = 0; seed < kSeeds; ++seed) {
      const Indexes found = climb(seed == 0 ? catalog_.function_seeds(0).actions() : first,
                                  seed == 0 ? time * 2 / 5 : time / 10);
      if (seed == 0) first = found;
      const double total = cost(found) - kStepPrice * found.size();
      for (Sample& sample : samples_) sample.best = std::min(sample.best, score(sample, found));
      std::cout << fmt::format("seed {} {:.3f} {}\n", objective_, 1 / total, text_of(found))
                << std::flush;
    }
    weigh_moves(first, time / 5);
  }

 private:
  int64_t score(const Sample& sample, const Indexes& actions) {
    pb::Genome genome;
    *genome.mutable_actions() = actions;
    *genome.mutable_attributes() = presets(catalog_.attributes());
    return sample.lab->measure(sample.name, genome);
  }

  double cost(const Indexes& actions) {
    double total = kStepPrice * actions.size();
    for (const Sample& sample : samples_)
      total += sample.weight * static_cast<double>(std::min(sample.best, score(sample, actions)));
    return total;
  }

  Indexes with_move(Indexes actions, int move) {
    Indexes insert = catalog_.moves(move).actions();
    if (rng_.chance(0.25)) insert.MergeFrom(rng_.pick(catalog_.cleanups()).actions());
    const int place =
        rng_.chance(0.4) ? actions.size() - rng_.below(3) : rng_.below(actions.size() + 1);
    splice(actions, place, rng_.chance(0.15) ? 1 : 0, insert);
    return actions;
  }

  /// It first tries to do without each step, since that makes all later trials cheaper.
  Indexes climb(Indexes best, Clock::duration time) {
    const TimePoint end = Clock::now() + time;
    double least = cost(best);
    for (int drop = best.size() > 30 ? best.size() : 0; Clock::now() < end;) {
      Indexes trial = best;
      if (drop > 0 || rng_.chance(0.25)) {
        splice(trial, drop > 0 ? --drop : rng_.below(best.size()), 1);
      } else {
        trial = with_move(best, rng_.weighted(catalog_.moves()));
      }
      if (const double total = cost(trial); total < least)
        std::tie(least, best) = std::pair(total, trial);
    }
    return best;
  }

  void weigh_moves(const Indexes& seed, Clock::duration time) {
    std::vector<double> gains(catalog_.moves_size());
    std::vector<double> seconds(catalog_.moves_size());
    for (const TimePoint end = Clock::now() + time; Clock::now() < end;) {
      const Sample& sample = rng_.pick(samples_);
      const auto before = static_cast<double>(score(sample, seed));
      for (int move = 0; move < catalog_.moves_size(); ++move) {
        const Indexes trial = with_move(seed, move);
        const TimePoint begin = Clock::now();
        gains[move] +=
            std::clamp(1 - static_cast<double>(score(sample, trial)) / before, 0.0, 0.02);
        seconds[move] += to_seconds(Clock::now() - begin);
      }
    }
    const auto mean = [](const std::vector<double>& all) {
      return std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
    };
    for (int move = 0; move < catalog_.moves_size(); ++move) {
      // Drawn towards the mean, since a few programs cannot show all that a move is good for.
      const double odds =
          (gains[move] / mean(gains) + 0.1) / (seconds[move] / mean(seconds) + 0.5) * 1.4;
      std::cout << fmt::format("move {} {:.2f} {}\n", objective_, std::clamp(odds, 0.1, 5.0),
                               text_of(catalog_.moves(move).actions()));
    }
  }

  [[nodiscard]] std::string text_of(const Indexes& actions) const {
    std::vector<std::string> names;
    for (const uint32_t action : actions)
      names.push_back(catalog_.actions(static_cast<int>(action)).name());
    return fmt::format("{}", fmt::join(names, ","));
  }

  std::string objective_;
  Monitor monitor_;
  std::unique_ptr<Backend> backend_ = llvm_backend().make();
  std::deque<std::unique_ptr<Environment>> environments_;
  pb::Catalog catalog_;
  std::vector<Sample> samples_;
  Rng rng_{0, 0};
};

}  // namespace
}  // namespace optswarm

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const optswarm::Millis time = optswarm::parse_duration(words.at(2));
  optswarm::Learner(words.at(1), {words.begin() + 3, words.end()}).learn(time);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
