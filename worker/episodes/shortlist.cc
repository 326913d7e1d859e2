#include "worker/episodes/shortlist.h"

#include <algorithm>

#include "search/edits.h"
#include "search/slices.h"
#include "system/error.h"
#include "worker/episodes/episodes.h"
#include "worker/episodes/refining.h"

namespace optswarm {
namespace {

constexpr int kTimedFinalists = 3;

/// Gets the lab ready for one function.
using Select = std::function<FunctionLab&(const pb::FunctionPlan&)>;

template <class Task>
std::optional<Millis> time_of(const Task& task) {
  return task.has_time_ms() ? std::optional(Millis(task.time_ms())) : std::nullopt;
}

/// Drops the passes that can go without loss, while its allowance lasts.
class Shortener {
 public:
  /// With a time, the steps do not count.
  Shortener(Judge& judge, uint64_t steps, std::optional<Millis> time)
      : judge_(judge), first_step_(judge.monitor().steps()), steps_(steps) {
    if (time) deadline_ = Clock::now() + *time;
  }

  void shorten(pb::Candidate& candidate, const Select& select) {
    if (candidate.function_scope()) {
      shorten_functions(candidate, select);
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

  void shorten_functions(pb::Candidate& candidate, const Select& select) {
    std::vector<pb::FunctionPlan*> functions;
    for (pb::FunctionPlan& function : *candidate.mutable_functions()) {
      if (!may_go_on()) break;
      if (function.genome().actions().empty()) continue;
      const Monitor::Uncounted uncounted(judge_.monitor());
      const std::vector<bool> changed =
          select(function).run(function.name(), function.genome()).changed;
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
        FunctionLab& lab = select(*function);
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
  uint64_t steps_;
  std::optional<TimePoint> deadline_;
};

/// Shortening and later module passes change the code that a lightly tested pass meets.
void vet_functions(Judge& judge, pb::Candidate& candidate, const Select& select) {
  for (pb::FunctionPlan& function : *candidate.mutable_functions()) {
    Indexes actions = function.genome().actions();
    if (!drop_unvetted(actions, judge.catalog(), judge.environment().options())) continue;
    *function.mutable_genome() = select(function).vet(function.name(), function.genome()).genome;
  }
}

void shorten_whole(Judge& judge, const pb::Shortlist& task, pb::Candidate& candidate) {
  FunctionLab* lab = nullptr;
  const Select select = [&](const pb::FunctionPlan& /*function*/) -> FunctionLab& {
    if (lab == nullptr) (lab = judge.environment().function_lab())->select(candidate.module());
    return *lab;
  };
  // Without a clock: a share of the search, or what takes a program of this size a second or two.
  const double smallness =
      5e4 / static_cast<double>(judge.environment().program().content().size() + 1);
  const uint64_t steps =
      std::max(task.steps() / kStepsPerShortening,
               static_cast<uint64_t>(std::min(150 * smallness * smallness, 2e4)));
  if (!judge.times_runs()) Shortener(judge, steps, time_of(task)).shorten(candidate, select);
  vet_functions(judge, candidate, select);
}

}  // namespace

void shorten_slice(Episode& episode, const pb::ModuleEpisode& spec) {
  const Select select = [&](const pb::FunctionPlan& function) -> FunctionLab& {
    episode.select(spec.plan(), function);
    return episode.lab();
  };
  for (pb::Candidate slice : spec.entrants()) {
    slice.set_function_scope(true);
    Shortener(episode.judge, spec.steps(), time_of(spec)).shorten(slice, select);
    vet_functions(episode.judge, slice, select);
    if (episode.must_stop()) return;
    episode.outcome.mutable_best()->mutable_functions()->MergeFrom(slice.functions());
  }
}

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
    pb::Candidate candidate = task.has_shortened() ? task.shortened() : task.candidates(i);
    try {
      if (!task.has_shortened()) shorten_whole(judge, task, candidate);
      pb::Recipe recipe = refined(judge, candidate);
      if (!task.may_spread()) {
        emit(judge.build_finalist(std::move(recipe), candidate.score()));
        continue;
      }
      pb::Finalist unbuilt;
      *unbuilt.mutable_recipe() = std::move(recipe);
      unbuilt.set_half(pb::Finalist::COMPARISON);
      emit(std::move(unbuilt));
    } catch (const Error&) {
      // The final check will find, and report, what is wrong with it.
      if (judge.times_runs()) emit(plain(candidate));
    }
  }
}

}  // namespace optswarm
