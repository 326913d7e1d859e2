#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "coordinator/blobs.h"
#include "coordinator/closing.h"
#include "coordinator/closing_time.h"
#include "coordinator/deciding.h"
#include "coordinator/open_round.h"
#include "coordinator/parts.h"
#include "coordinator/preparation.h"
#include "proto/planner.h"
#include "search/spare_chains.h"
#include "search/spare_mines.h"
#include "system/units.h"
#include "telemetry/coordinator_metrics.h"

namespace optswarm {

class Memory;
class ProgramMemory;

/// One program's way from its baseline through rounds of episodes to a checked result. It counts
/// each episode once, however often and in whatever order its outcome arrives.
class Search {
 public:
  /// What a search shares with the others. All of it outlives the search.
  struct Home {
    const pb::JobRecord& job;
    const Planner& planner;
    Blobs& blobs;
    ClusterStats& stats;
    /// Null if there is none.
    Memory* memory = nullptr;
  };

  /// A task is given up after this many workers were lost while they held it.
  static constexpr int kMostLosses = 6;

  /// How often a worker got into trouble over the current stage, and its last complaint.
  struct Setback {
    int count = 0;
    std::string complaint;
  };
  static constexpr int kMostSetbacks = 3;

  Search(Home home, std::string name, std::string key, pb::SearchRecord record);

  /// Goes on with a failed or interrupted search, or with a finished one whose budget has grown.
  void reopen();

  /// Tasks that are ready and leased to nobody.
  [[nodiscard]] uint64_t queued() const {
    return stage_.stopping || waits() ? 0 : stage_.tasks.ready();
  }
  /// Tells it how many slots it could have to itself.
  void offer(uint64_t slots);
  /// Whether the next task was on several workers when they were lost.
  [[nodiscard]] bool next_is_suspect() const;
  /// Whether it is a step of function scope on the whole of a large program.
  [[nodiscard]] bool next_is_slow() const;
  /// Takes up to `most` of the queued tasks into `lease`. `shortening` is for a shortlist.
  /// With `may_spread`, other slots could help with a survey.
  Range take(uint64_t most, bool may_spread, std::optional<Millis> shortening, pb::Lease& lease);
  /// Whether it has work for a slot that would be idle: see SpareChains and SpareMines. Such a
  /// lease is of kSpareStage, and is wanted for as long as the search is searching.
  [[nodiscard]] bool has_spare_work() const;
  Range take_spare(pb::Lease& lease);
  static constexpr uint64_t kSpareStage = 1;
  /// Queues again those of a lease's tasks that are not done.
  void give_back(uint64_t stage, Range range);
  /// Notes that a worker was lost while it held these tasks.
  void blame(uint64_t stage, Range range);

  /// Notes that a worker got into trouble over one of its tasks.
  void note_setback(uint64_t worker, const std::string& complaint);
  [[nodiscard]] const std::map<uint64_t, Setback>& setbacks() const { return stage_.setbacks; }
  /// Whether that has happened so often that the worker should get no more of this stage.
  [[nodiscard]] bool shuns(uint64_t worker) const;
  /// Lets time pass in which `obstacle`, unless it is empty, keeps every worker from it. Its budget
  /// then stands still, and after `patience` it gives up.
  void wait_out(const std::string& obstacle, Millis elapsed, Millis patience);

  /// Drops a result of any stage but the current one and kSpareStage.
  void on_result(const pb::LeaseResult& result);

  /// Lets time pass. With less than `reserve` of a time budget left, or if the job is cancelled, it
  /// stops: its leases should be recalled, and then `conclude` called.
  void advance(Millis elapsed, Millis reserve);
  [[nodiscard]] bool is_stopping() const { return stage_.stopping; }
  [[nodiscard]] bool has_waited_enough() const;
  void conclude();
  /// Ends with the result that it has, for want of a worker to check a better one.
  void settle();
  void give_up(const std::string& error);

  /// A link that could start from another's work hands out no task, until it is told to lead, or to
  /// follow: to start from what the memory has by then. See Followers.
  [[nodiscard]] bool waits() const { return waits_ && is_searching(); }
  void lead() { waits_ = false; }
  void follow();
  /// Adds its best so far to the memory.
  void publish();
  [[nodiscard]] double likeness_to(const Search& other) const;
  /// False while its best is too large for its memory region, or for JobSpec.size_budget.
  [[nodiscard]] bool fits() const;

  /// Whether it needs workers.
  [[nodiscard]] bool is_open() const;
  [[nodiscard]] bool is_searching() const { return record_.stage() == pb::SearchRecord::SEARCHING; }
  /// Names the current stage and round.
  [[nodiscard]] uint64_t stage() const { return stage_.id; }
  /// How long one of its tasks takes, if that is known, and how long its last stages will.
  [[nodiscard]] std::optional<Clock::duration> task_time() const;
  [[nodiscard]] Millis closing_time() const;
  /// And how long a first round from the memory will.
  [[nodiscard]] Millis opening_time() const;
  /// By its estimate, which counts the open round's surveys too.
  [[nodiscard]] bool has_gained() const {
    return stage_.has_gained || record_.best() < survey_.baseline();
  }
  /// The work that it has had, for its size. The least is next.
  [[nodiscard]] double share() const;

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const pb::SearchRecord& record() const { return record_; }
  void describe(pb::ProgramStatus& status, bool details) const;

  /// Whether the record has changed since it was saved.
  bool dirty = true;

 private:
  /// All that lasts only as long as one stage or round. None of it is stored.
  struct Stage {
    uint64_t id = 0;
    TaskQueue tasks{};
    /// What its kind of stage keeps; nothing once the search has ended.
    std::variant<std::monostate, Preparation, OpenRound, Closing, Deciding> state{};
    Losses losses{};
    std::map<uint64_t, Setback> setbacks{};
    bool has_gained = false;
    bool stopping = false;
    Millis stopping_for{};
  };

  /// Null in another kind of stage.
  template <class Kind>
  [[nodiscard]] Kind* in() {
    return std::get_if<Kind>(&stage_.state);
  }
  template <class Kind>
  [[nodiscard]] const Kind* in() const {
    return std::get_if<Kind>(&stage_.state);
  }

  [[nodiscard]] const pb::Budget& budget() const { return home_.job.spec().budget(); }
  [[nodiscard]] uint64_t next() const {
    return is_searching() ? OpenRound::next(stage_.tasks) : stage_.tasks.next();
  }
  /// Writes what all of its leases have.
  void head(pb::Lease& lease) const;
  void describe_task(uint64_t task, std::optional<Millis> shortening, pb::Lease& lease);
  void note_time(uint64_t place, const pb::Track& track, const pb::Outcome& outcome);
  Brief brief();
  void enter(pb::SearchRecord::Stage stage);
  void open_stage();
  /// Takes a result outside the rounds.
  void end_task(const pb::LeaseResult& result);
  /// Goes on to the first round, with the surveys that ran beside the baseline.
  void end_preparation(Preparation done);
  void begin(const pb::Prepared& prepared);
  /// Names what a result has to pass.
  [[nodiscard]] std::string checks() const;
  /// Goes on after its baseline has passed other checks than before.
  void check_again(const pb::Verdict& earlier);
  void next_round();
  /// Tells a planner by the clock what it has.
  void add_means(Brief& known) const;
  void count(pb::Outcome outcome);
  /// Adds an episode to the totals, and takes its parts and its crash.
  void tally(pb::Outcome& outcome);
  void on_spare_result(const pb::LeaseResult& result);
  /// Has the planner take in the open round, with the spare episodes that ended during it.
  void absorb_round(pb::StrategyState& state, TrackBests bests);
  void note_crash(pb::Crash crash);
  void note_best(int64_t score);
  void close_round_if_done();
  pb::StrategyState state_with_open_round();
  void take_finalists(std::vector<pb::Finalist> finalists);
  void finish(const pb::Verdict& verdict);
  /// Null if the job no longer lists it.
  [[nodiscard]] const pb::ProgramEntry* entry() const;

  [[nodiscard]] bool has_memory() const;
  /// Whether it sees what others add while it runs, and not only its snapshot.
  [[nodiscard]] bool trades() const;
  [[nodiscard]] bool could_follow() const;
  [[nodiscard]] bool expects_to_recall() const;
  [[nodiscard]] ProgramMemory memory(const Brief& known) const;
  /// Puts a start from the memory into the survey and a new state, if there is one.
  bool recall_program();
  /// Between two rounds: takes what the memory has for its functions, and adds its own.
  void trade();
  void remember(const pb::Verdict& verdict);

  Home home_;
  bool is_timed_;
  std::string name_;
  std::string key_;
  pb::SearchRecord record_;
  pb::Survey survey_;
  std::optional<pb::Catalog> catalog_;

  Stage stage_;
  uint64_t slots_ = 0;
  PartCache parts_;
  /// How long no worker has been fit for it, if none is.
  std::optional<Millis> stranded_for_;
  /// What an episode lately took, by its ModuleEpisode.Kind; a function's come first.
  std::array<double, pb::ModuleEpisode::Kind_ARRAYSIZE> episode_us_{};
  BuildTimes build_times_;
  /// How much earlier it has to stop than its own last steps need.
  Millis margin_{};
  SpareChains spares_;
  SpareMines spare_mines_;
  uint64_t next_spare_ = 0;
  /// See ProgramEntry.headroom.
  std::optional<int64_t> headroom_;
  bool waits_ = false;
  uint64_t traded_at_ms_ = 0;
  /// Its first proposal, once that has been shortened in slices.
  std::optional<pb::Candidate> shortened_;
};

}  // namespace optswarm
