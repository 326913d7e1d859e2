#include "worker/search/shortlist.h"

#include <algorithm>

#include "search/edits.h"
#include "system/error.h"

namespace optswarm {
namespace {

constexpr int kTimedFinalists = 3;

/// Drops the passes that can go without loss, while its allowance lasts.
class Shortener {
 public:
  Shortener(Judge& judge, const pb::Shortlist& task)
      : judge_(judge), first_step_(judge.monitor().steps()) {
    // Without a clock: 2% of the search, or what takes a program of this size a second or two.
    const double smallness =
        5e4 / static_cast<double>(judge.environment().program().content().size() + 1);
    steps_ = std::max(task.steps() / 50,
                      static_cast<uint64_t>(std::min(150 * smallness * smallness, 2e4)));
    if (task.has_time_ms()) deadline_ = Clock::now() + Millis(task.time_ms());
  }

  void shorten(pb::Candidate& candidate) {
    if (candidate.function_scope()) {
      shorten_functions(candidate);
    } else if (candidate.built()) {
      shorten_module(candidate);
    }
  }

 private:
  [[nodiscard]] bool may_go_on() const {
    if (judge_.monitor().stop_requested()) return false;
    return deadline_ ? Clock::now() < *deadline_ : judge_.monitor().steps() - first_step_ < steps_;
  }

  /// Tries to drop long stretches first, then single steps until none can go.
  template <class Accept>
  void drop_steps(Indexes& steps, int stretch, const Accept& accept) {
    for (bool dropped = false; stretch > 0;
         stretch = stretch == 1 && std::exchange(dropped, false) ? 1 : stretch / 2) {
      for (int end = steps.size(); end > 0 && may_go_on(); end -= stretch) {
        Indexes shorter = steps;
        splice(shorter, end - stretch, std::min(stretch, end));
        if (!accept(shorter)) continue;
        steps = shorter;
        dropped |= stretch == 1;
      }
    }
  }

  void shorten_module(pb::Candidate& candidate) {
    if (may_go_on()) judge_.score(candidate);
    for (Indexes* list : {candidate.mutable_module()->mutable_head(),
                          candidate.mutable_module()->mutable_flags()}) {
      drop_steps(*list, std::max(1, list->size() / 8), [&](const Indexes& shorter) {
        Indexes before = std::exchange(*list, shorter);
        pb::Candidate trial = candidate;
        *list = std::move(before);
        judge_.score(trial);
        if (trial.score() > candidate.score()) return false;
        candidate.set_score(trial.score());
        return true;
      });
    }
  }

  void shorten_functions(pb::Candidate& candidate) {
    if (!may_go_on()) return;
    FunctionLab& lab = *judge_.environment().function_lab();
    lab.select(candidate.module());
    std::vector<pb::FunctionPlan*> functions;
    for (pb::FunctionPlan& function : *candidate.mutable_functions()) {
      if (!may_go_on()) break;
      const Monitor::Uncounted uncounted(judge_.monitor());
      const std::vector<bool> changed = lab.run(function.name(), function.genome()).changed;
      for (int step = function.genome().actions_size() - 1; step >= 0; --step) {
        if (!changed[step]) splice(*function.mutable_genome()->mutable_actions(), step, 1);
      }
      functions.push_back(&function);
    }
    std::ranges::stable_sort(functions, {}, &pb::FunctionPlan::instructions);
    for (pb::FunctionPlan* function : functions) {
      drop_steps(*function->mutable_genome()->mutable_actions(), 1, [&](const Indexes& shorter) {
        pb::Genome genome = function->genome();
        *genome.mutable_actions() = shorter;
        lab.run(function->name(), genome);
        const int64_t score = lab.measure(function->name(), genome);
        if (score > function->score()) return false;
        function->set_score(score);
        return true;
      });
    }
  }

  Judge& judge_;
  uint64_t first_step_;
  uint64_t steps_ = 0;
  std::optional<TimePoint> deadline_;
};

/// Shortening and later module passes change the code that a lightly tested pass meets.
void vet_functions(Judge& judge, pb::Candidate& candidate) {
  for (pb::FunctionPlan& function : *candidate.mutable_functions()) {
    Indexes actions = function.genome().actions();
    if (!drop_unvetted(actions, judge.catalog(), judge.environment().options())) continue;
    FunctionLab& lab = *judge.environment().function_lab();
    lab.select(candidate.module());
    *function.mutable_genome() = lab.vet(function.name(), function.genome()).genome;
  }
}

}  // namespace

void make_shortlist(Judge& judge, const pb::Shortlist& task,
                    const std::function<void(pb::Finalist)>& emit) {
  // The plain forms come first, so that they are there if shortening crashes.
  const auto plain = [&](pb::Candidate candidate) {
    for (pb::FunctionPlan& function : *candidate.mutable_functions())
      drop_unvetted(*function.mutable_genome()->mutable_actions(), judge.catalog(),
                    judge.environment().options());
    pb::Finalist finalist;
    *finalist.mutable_recipe() = judge.environment().recipe(candidate);
    finalist.set_score(candidate.score());
    finalist.set_bitcode_digest(candidate.bitcode_digest());
    return finalist;
  };
  const bool raced = !task.candidates().empty() && task.candidates(0).executable() != 0;
  if (!judge.times_runs() || raced) {
    for (const pb::Candidate& candidate : task.candidates()) emit(plain(candidate));
  }
  if (raced) return;
  const int to_build = std::min(task.candidates_size(), judge.times_runs() ? kTimedFinalists : 1);
  for (int i = 0; i < to_build; ++i) {
    pb::Candidate candidate = task.candidates(i);
    try {
      if (!judge.times_runs()) Shortener(judge, task).shorten(candidate);
      vet_functions(judge, candidate);
      emit(judge.build_finalist(candidate));
    } catch (const Error&) {
      // The final check will find, and report, what is wrong with it.
      if (judge.times_runs()) emit(plain(candidate));
    }
  }
}

}  // namespace optswarm
