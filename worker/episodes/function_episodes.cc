// The episode in which one function climbs.

#include <algorithm>
#include <set>

#include "search/edits.h"
#include "worker/episodes/episodes.h"

namespace optswarm {
namespace {

constexpr int kLongestGenome = 96;
/// What a trial costs that leads to a known state, beside one that has to be compiled.
constexpr double kCheapTrial = 0.12;
constexpr double kNudgeShare = 0.3;

/// Hill climbing on one function's pipeline and attributes.
class Climb {
 public:
  Climb(Episode& episode, const pb::FunctionEpisode& spec)
      : episode_(episode),
        spec_(spec),
        catalog_(episode.judge.catalog()),
        lab_(episode.lab()),
        rng_(episode.rng),
        best_(spec.start()) {}

  void run() {
    episode_.select(episode_.context.incumbent().module(), best_);
    {
      const Monitor::Uncounted uncounted(episode_.judge.monitor());
      trace_ = lab_.run(best_.name(), best_.genome());
    }
    first_hash_ = trace_.hash;
    seen_.insert(key_of(trace_, best_.genome()));
    for (pb::Genome genome : spec_.genomes()) {
      if (genome.attributes().empty()) *genome.mutable_attributes() = best_.genome().attributes();
      if (!episode_.must_stop()) attempt(genome);
    }
    for (const pb::Edit& edit : spec_.edits()) {
      if (!episode_.must_stop()) attempt(edit);
    }
    while (spent_ < spec_.trials() && !episode_.must_stop(attempts_)) mutate();
    if (moved_) vet();
    if (moved_) *episode_.outcome.mutable_best()->add_functions() = best_;
    if (moved_) episode_.outcome.mutable_best()->set_score(best_.score());
  }

 private:
  using Key = std::pair<uint64_t, std::vector<uint32_t>>;

  static Key key_of(const FunctionLab::Trace& trace, const pb::Genome& genome) {
    return {trace.hash, {genome.attributes().begin(), genome.attributes().end()}};
  }

  /// To drop a preset counts as a step, since it may pay in ways that one function does not show.
  [[nodiscard]] int length(const pb::Genome& genome) const {
    int steps = genome.actions_size();
    for (const uint32_t attribute : genome.attributes())
      steps += catalog_.attributes(static_cast<int>(attribute)).preset() ? -1 : 1;
    return steps;
  }

  /// Keeps of the climb what passes the behaviour check.
  void vet() {
    if (trace_.hash == first_hash_) return;
    FunctionLab::Vetted vetted = lab_.vet(best_.name(), best_.genome());
    if (vetted.fault) *episode_.outcome.mutable_crash() = std::move(*vetted.fault);
    if (vetted.genome.actions_size() == best_.genome().actions_size()) return;
    best_.set_score(lab_.measure(best_.name(), vetted.genome));
    *best_.mutable_genome() = std::move(vetted.genome);
    moved_ = best_.score() < spec_.start().score();
    // Or the moves that were taken back would be tried again.
    episode_.outcome.clear_edits();
  }

  /// Returns the gain. A genome that is as good is taken too, unless it is longer, so that the
  /// climb can cross plateaus.
  int64_t attempt(const pb::Genome& genome) {
    ++attempts_;
    spent_ += kCheapTrial;
    if (genome.actions_size() > kLongestGenome ||
        uses_any(genome.actions(), episode_.context.set_aside()))
      return 0;
    FunctionLab::Trace trace = lab_.run(best_.name(), genome);
    const Key key = key_of(trace, genome);
    int64_t score = best_.score();
    int slack = -1;
    if (key != key_of(trace_, best_.genome())) {
      if (!seen_.insert(key).second) return 0;
      spent_ += 1 - kCheapTrial;
      // Code that has grown this much is not worth compiling.
      if (trace.instructions > trace_.instructions + trace_.instructions / 4 + 8) return 0;
      score = lab_.measure(best_.name(), genome);
      slack = genome.actions_size() < kLongestGenome / 2 && catalog_.attributes().empty() ? 2 : 0;
    }

    if (score > best_.score() ||
        (score == best_.score() && length(genome) > length(best_.genome()) + slack))
      return 0;
    const int64_t gain = best_.score() - score;
    best_.set_score(score);
    *best_.mutable_genome() = genome;
    trace_ = std::move(trace);
    moved_ = true;
    return gain;
  }

  void attempt(const pb::Edit& edit) {
    const int64_t gain = attempt(edited(best_.genome(), edit, catalog_));
    if (gain <= 0) return;
    *episode_.outcome.add_edits() = edit;
    if (!edit.insert().empty() && gain < kPenalty / 2) {
      episode_.judge.monitor().count_gain(catalog_.actions(static_cast<int>(edit.insert(0))).name(),
                                          gain);
    }
  }

  /// Late places are likelier: less runs after them, and less undoes them.
  int place() {
    const int length = best_.genome().actions_size();
    return rng_.chance(0.4) ? length - rng_.below(std::min(length + 1, 3)) : rng_.below(length + 1);
  }

  /// A step that does something, mostly.
  int busy_step() {
    int step = 0;
    for (int tries = 0; tries < 3 && !trace_.changed.empty(); ++tries) {
      step = rng_.below(std::ssize(trace_.changed));
      if (trace_.changed[step]) break;
    }
    return step;
  }

  void insert_move(bool replace) {
    const auto& moves = catalog_.moves();
    if (moves.empty()) return;
    const int move = rng_.weighted(moves);
    pb::Edit edit;
    edit.set_position(replace ? busy_step() : place());
    edit.set_erase(replace ? 1 : 0);
    *edit.mutable_insert() = moves[move].actions();
    if (rng_.chance(0.2)) edit.mutable_insert()->MergeFrom(moves[rng_.weighted(moves)].actions());
    if (!catalog_.cleanups().empty() && rng_.chance(0.3))
      edit.mutable_insert()->MergeFrom(rng_.pick(catalog_.cleanups()).actions());
    attempt(edit);
  }

  void shift() {
    pb::Genome genome = best_.genome();
    if (genome.actions().empty()) return;
    const int step = busy_step();
    const Indexes moved = only(genome.actions(step));
    splice(*genome.mutable_actions(), step, 1);
    splice(*genome.mutable_actions(), place(), 0, moved);
    attempt(genome);
  }

  void mutate() {
    spent_ += kCheapTrial / 4;
    pb::Edit edit;
    if (!catalog_.nudges().empty() && rng_.chance(kNudgeShare)) {
      edit.set_position(best_.genome().actions_size());
      edit.add_insert(rng_.pick(catalog_.nudges()));
      return attempt(edit);
    }
    const double roll = rng_.unit();
    if (roll < 0.06 && !catalog_.attributes().empty()) {
      edit.add_toggle_attributes(rng_.below(catalog_.attributes_size()));
      attempt(edit);
    } else if (roll < 0.22) {
      edit.set_position(busy_step());
      edit.set_erase(rng_.chance(0.7) ? 1 : 2 + rng_.below(3));
      attempt(edit);
    } else if (roll < 0.28) {
      shift();
    } else {
      insert_move(/*replace=*/roll > 0.9);
    }
  }

  Episode& episode_;
  const pb::FunctionEpisode& spec_;
  const pb::Catalog& catalog_;
  FunctionLab& lab_;
  Rng& rng_;
  pb::FunctionPlan best_;
  FunctionLab::Trace trace_;
  uint64_t first_hash_ = 0;
  std::set<Key> seen_;
  double spent_ = 0;
  uint64_t attempts_ = 0;
  bool moved_ = false;
};

}  // namespace

void climb_function(Episode& episode, const pb::FunctionEpisode& spec) {
  Climb(episode, spec).run();
}

}  // namespace optswarm
