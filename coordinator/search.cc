// A search's stages, and the results that move it on; search_tasks.cc hands out its work.
#include "coordinator/search.h"

#include <algorithm>

#include "coordinator/soundness.h"
#include "proto/digest.h"
#include "proto/episode_range.h"
#include "search/objective.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

using Record = pb::SearchRecord;

constexpr uint32_t kCrashesToSetAside = 2;
constexpr int kMostCrashReports = 32;
constexpr int kMostPoints = 512;

/// The check that took a choice back, by the stage that the judge names; nothing for a crash.
std::optional<CheckKind> check_behind(const pb::Crash& crash) {
  if (crash.action() == "the audit") return CheckKind::kAudit;
  if (crash.action() == "the proof") return CheckKind::kProof;
  if (crash.action() == "running the machine code") return CheckKind::kEmulator;
  if (crash.action() == "--check") return CheckKind::kCommand;
  return crash.miscompiled() ? std::optional(CheckKind::kBehaviour) : std::nullopt;
}

}  // namespace

Search::Search(Home home, std::string name, std::string key, pb::SearchRecord record)
    : home_(home),
      is_timed_(objective_of(home.job.spec().options()).is_timed()),
      name_(std::move(name)),
      key_(std::move(key)),
      record_(std::move(record)) {
  if (!record_.survey().empty()) survey_ = home_.blobs.get<pb::Survey>(record_.survey());
  if (const pb::ProgramEntry* listed = entry(); listed != nullptr && listed->has_headroom())
    headroom_ = listed->headroom();
  open_stage();
  waits_ = could_follow();
}

const pb::ProgramEntry* Search::entry() const {
  const auto& programs = home_.job.spec().programs();
  const auto found = std::ranges::find(programs, name_, &pb::ProgramEntry::name);
  return found != programs.end() ? &*found : nullptr;
}

bool Search::fits() const {
  if (survey_.sections().empty()) return true;
  const uint64_t most = home_.job.spec().size_budget();
  if (most != 0 && std::cmp_greater(record_.best(), most)) return false;
  // Where it is not known how much is missing, all that can be saved may be needed.
  if (!headroom_ || *headroom_ >= 0) return survey_.overflow().empty();
  return survey_.baseline() - record_.best() + *headroom_ >= 0;
}

void Search::reopen() {
  const pb::Budget& old = record_.finished_under();
  const bool enough = record_.has_finished_under() && old.time_ms() >= budget().time_ms() &&
                      std::max(old.episodes(), record_.episodes()) >= budget().episodes();
  const bool finished = record_.stage() == Record::DONE && enough;
  const bool other_checks = !record_.survey().empty() && record_.checks() != checks();
  if (finished && !other_checks) return;
  if (record_.stage() == Record::FAILED) record_.set_elapsed_ms(0);
  record_.clear_error();
  if (!finished) {
    record_.clear_finished_under();
    record_.set_elapsed_ms(record_.elapsed_ms() + home_.job.spec().spent_ms());
  }
  enter(record_.survey().empty() || other_checks ? Record::PREPARING : Record::SEARCHING);
  if (is_searching()) close_round_if_done();
}

std::string Search::checks() const {
  return digest_of(fmt::format("{} {}", kProtocolVersion, home_.job.spec().options().check()));
}

bool Search::is_open() const {
  if (record_.stage() == Record::PREPARING) return !home_.job.cancelled();
  return record_.stage() != Record::DONE && record_.stage() != Record::FAILED;
}

Brief Search::brief() {
  if (!catalog_) catalog_ = home_.blobs.get<pb::Catalog>(record_.catalog());
  Brief brief{.options = home_.job.spec().options(),
              .catalog = *catalog_,
              .survey = survey_,
              .set_aside = {}};
  for (const auto& [action, crashes] : record_.crash_counts()) {
    if (crashes >= kCrashesToSetAside) brief.set_aside.push_back(action);
  }
  std::ranges::sort(brief.set_aside);
  return brief;
}

void Search::enter(Record::Stage stage) {
  record_.set_stage(stage);
  if (const auto* round = in<OpenRound>())
    record_.set_chain_us(record_.chain_us() + round->chains().longest_us());
  log::trace("{}: {} at {} ms", name_, Record::Stage_Name(stage), record_.elapsed_ms());
  dirty = true;
  open_stage();
}

void Search::open_stage() {
  stage_ = Stage();
  std::string identity = fmt::format("{} {}", static_cast<int>(record_.stage()),
                                     is_searching() ? record_.first() : record_.episodes());
  if (record_.stage() == Record::PREPARING) {
    stage_.state.emplace<Preparation>();
    if (is_open()) stage_.tasks.add(Preparation::kBaseline);
  } else if (is_searching()) {
    stage_.state.emplace<OpenRound>(record_, budget().episodes(), stage_.tasks);
    spare_mines_.open(record_.round());
    identity += canonical_bytes(record_.round());
  } else if (record_.stage() == Record::SHORTLISTING) {
    const pb::StrategyState state = state_with_open_round();
    note_best(home_.planner.estimate(state));
    pb::Shortlist shortlist;
    for (pb::Candidate& candidate : home_.planner.proposals(state))
      *shortlist.add_candidates() = std::move(candidate);
    shortlist.set_steps(record_.steps());
    stage_.state.emplace<Closing>(std::move(shortlist), stage_.tasks);
  } else if (record_.stage() == Record::DECIDING) {
    stage_.state.emplace<Deciding>();
    stage_.tasks.add(0);
  }
  for (const pb::Finalist& finalist : record_.finalists()) identity += canonical_bytes(finalist);
  stage_.id = hash_of(identity);
}

void Search::on_result(const pb::LeaseResult& result) {
  record_.set_busy_us(record_.busy_us() + result.busy_us());
  if (result.work().stage() == kSpareStage) return on_spare_result(result);
  if (result.work().stage() != stage_.id || !is_open()) return;
  auto* preparation = in<Preparation>();
  if (preparation != nullptr && result.work().task() != Preparation::kBaseline) {
    preparation->keep_head_start(result, stage_.tasks);
    if (stage_.tasks.is_done()) end_preparation(std::move(*preparation));
    return;
  }
  check_sound(result,
              record_.catalog().empty() ? pb::Catalog::default_instance() : brief().catalog);
  if (!result.error().empty()) {
    give_up(result.error());
  } else if (is_searching()) {
    build_times_.note_load(result, slots_);
    for (pb::Outcome outcome : result.outcomes()) {
      // One that crashed has no time of its own.
      if (outcome.busy_us() == 0) outcome.set_busy_us(result.busy_us() / result.outcomes_size());
      count(std::move(outcome));
    }
    close_round_if_done();
  } else if (!result.handed_back()) {
    end_task(result);
  }
}

void Search::end_task(const pb::LeaseResult& result) {
  if (!stage_.tasks.is_due(result.work().task())) return;
  if (auto* closing = in<Closing>()) {
    Brief known = brief();
    known.slots = slots_;
    closing->finish(result, known, stage_.tasks);
    if (!stage_.tasks.is_done()) return;
    record_.set_chain_us(record_.chain_us() + closing->longest_us());
    shortened_ = closing->shortened();
    take_finalists(closing->finalists());
    return;
  }
  record_.set_chain_us(record_.chain_us() + result.busy_us());
  if (in<Deciding>() != nullptr) {
    finish(result.verdict());
  } else if (result.has_prepared()) {
    in<Preparation>()->keep_baseline(result, stage_.tasks);
    if (stage_.tasks.is_done()) end_preparation(std::move(*in<Preparation>()));
  }
}

void Search::end_preparation(Preparation done) {
  begin(done.baseline().prepared());
  // They are of the presets, which a start from the memory has replaced.
  if (survey_.has_preset_score()) return;
  for (const pb::LeaseResult& result : done.take_head_starts()) {
    check_sound(result, brief().catalog);
    const uint64_t beside_us = std::min(result.busy_us(), done.baseline().busy_us());
    for (pb::Outcome outcome : result.outcomes()) {
      if (!outcome.unfinished()) continue;
      build_times_.note_seed_work(outcome.episode(), beside_us);
      outcome.set_busy_us(result.busy_us() - beside_us);
      count(std::move(outcome));
    }
  }
}

void Search::begin(const pb::Prepared& prepared) {
  check_sound(prepared);
  const std::string earlier_verdict = record_.verdict();
  // Plans that were made before a guard kept some functions do not fit what is left.
  const bool plans_fit = survey_.kept_size() == prepared.survey().kept_size();
  record_.set_checks(checks());
  survey_ = prepared.survey();
  catalog_ = prepared.catalog();
  record_.set_catalog(home_.blobs.put(prepared.catalog()));
  const bool is_new = earlier_verdict.empty() || !plans_fit;
  if (is_new && !recall_program()) record_.clear_state();
  record_.set_survey(home_.blobs.put(survey_));
  record_.set_verdict(home_.blobs.put(prepared.baseline()));
  record_.set_verdict_score(survey_.baseline());
  if (is_new) record_.set_best(survey_.baseline() + 1);
  note_best(survey_.baseline());
  log::debug("{}: the baseline is {}, built in {} ms", name_, survey_.baseline(),
             survey_.build_ms());
  if (is_new) {
    record_.clear_finished_under();
    next_round();
    waits_ = could_follow();
  } else {
    check_again(home_.blobs.get<pb::Verdict>(earlier_verdict));
  }
}

void Search::check_again(const pb::Verdict& earlier) {
  record_.clear_finalists();
  if (!record_.has_finished_under()) {
    enter(Record::SEARCHING);
    close_round_if_done();
    return;
  }
  pb::Finalist& finalist = *record_.add_finalists();
  *finalist.mutable_recipe() = earlier.recipe();
  finalist.set_score(earlier.build().score());
  enter(Record::DECIDING);
}

void Search::next_round() {
  Brief known = brief();
  if (budget().episodes() == 0 && slots_ > 0 && record_.state().incumbent().function_scope()) {
    add_means(known);
    record_.set_inexact(true);
  }
  for (const uint32_t action : known.set_aside) {
    const std::string& name = known.catalog.actions(static_cast<int>(action)).name();
    if (std::ranges::count(record_.set_aside(), name) == 0) record_.add_set_aside(name);
  }
  record_.set_first(record_.first() + episode_count(record_.round().tracks()));
  spare_mines_.open({});
  // Or a planner would take the last windows for done.
  if (record_.state().mining().waiting().empty() && record_.state().mining().is_exhausted())
    spare_mines_.abandon_all(*record_.mutable_state());
  *record_.mutable_round() = home_.planner.plan(known, *record_.mutable_state());
  parts_.keep_for(record_.round(), record_.state().incumbent());
  record_.clear_done();
  record_.clear_bests();
  log::trace("{}: round {} of {} episodes from {} at {} ms", name_, record_.state().rounds(),
             episode_count(record_.round().tracks()), record_.best(), record_.elapsed_ms());
  enter(Record::SEARCHING);
  if (in<OpenRound>()->chains().left() == 0) conclude();
}

void Search::count(pb::Outcome outcome) {
  uint64_t place = outcome.episode() - record_.first();
  auto* round = in<OpenRound>();
  if (round == nullptr || outcome.episode() < record_.first() || !stage_.tasks.is_due(place))
    return;
  if (record_.state().function_scope().phase() == pb::FunctionScopeState::SEEDS)
    build_times_.note_seed_work(SlicedSurveys::place_of(place), outcome.busy_us(),
                                SlicedSurveys::is_slice(place));
  if (OpenRound::is_partial(place, outcome)) {
    parts_.take(outcome);
    std::optional<pb::Outcome> whole = round->gather(place, std::move(outcome), stage_.tasks);
    if (!whole) return;
    outcome = std::move(*whole);
    place = outcome.episode() - record_.first();
    if (!stage_.tasks.is_due(place)) return;
  }
  if (outcome.cut()) {
    // Half an episode counts only where the clock, not a seed, decides.
    if (!stage_.stopping || budget().episodes() != 0) return;
    record_.set_inexact(true);
  }
  round->finish(record_, place, build_times_.wall_us(outcome.busy_us()), stage_.tasks);
  const pb::Track& done = *round->track_at(record_, place);
  note_time(place, done, outcome);
  if (done.has_function() && outcome.best().functions_size() == 1)
    spares_.note(outcome.best().functions(0));
  tally(outcome);

  const uint32_t track = round->chains().track_of(place);
  const auto rank = [](const pb::Outcome& o) {
    return std::tuple(!o.has_best(), o.best().score(), o.episode());
  };
  const auto held = record_.bests().find(track);
  if (held != record_.bests().end() && rank(held->second) < rank(outcome)) return;
  if (outcome.best().built()) {
    note_best(outcome.best().score());
  } else if (done.has_module() && outcome.best().function_scope()) {
    const int64_t change = outcome.best().score() - record_.state().incumbent().score();
    stage_.has_gained |= home_.planner.estimate(record_.state()) + change < survey_.baseline();
  }
  outcome.clear_crash();
  (*record_.mutable_bests())[track] = std::move(outcome);
}

void Search::tally(pb::Outcome& outcome) {
  parts_.take(outcome);
  dirty = true;
  record_.set_episodes(record_.episodes() + 1);
  record_.set_steps(record_.steps() + outcome.steps());
  record_.set_remembered_steps(record_.remembered_steps() + outcome.remembered());
  ++home_.stats.episodes;
  home_.stats.rules_found += outcome.mining().rules_size();
  home_.stats.steps += outcome.steps();
  home_.stats.remembered_steps += outcome.remembered();
  if (outcome.has_crash()) note_crash(outcome.crash());
}

void Search::note_crash(pb::Crash crash) {
  record_.set_crashes(record_.crashes() + 1);
  ++home_.stats.crashes;
  if (crash.miscompiled()) ++home_.stats.miscompiles;
  if (const auto check = check_behind(crash)) ++home_.stats.taken_back[*check];
  if (crash.action_index() >= 0 && crash.action_index() < brief().catalog.actions_size()) {
    (*record_.mutable_crash_counts())[crash.action_index()] +=
        crash.exhausted() ? kCrashesToSetAside : 1;
  }
  for (pb::Crash& known : *record_.mutable_crash_reports()) {
    if (known.action() != crash.action() || known.cause() != crash.cause()) continue;
    known.set_count(known.count() + 1);
    return;
  }
  if (record_.crash_reports_size() >= kMostCrashReports) return;
  crash.set_count(1);
  crash.set_reproducer(home_.blobs.put(crash));
  crash.clear_recipe();
  crash.clear_object();
  *record_.add_crash_reports() = std::move(crash);
}

void Search::note_best(int64_t score) {
  if (score >= record_.best()) return;
  record_.set_best(score);
  auto& points = *record_.mutable_history();
  if (points.size() >= kMostPoints) {
    for (int i = 1; i < points.size() - 1; ++i) points.DeleteSubrange(i, 1);
  }
  pb::Point& point = *points.Add();
  point.set_ms(record_.elapsed_ms());
  point.set_score(score);
}

void Search::close_round_if_done() {
  const auto* round = in<OpenRound>();
  if (round == nullptr || round->chains().left() != 0) return;
  const uint64_t size = round->chains().size();
  // A round that the budget ends stays open, so that a larger budget goes on as if it had not.
  if (size == 0 || size < episode_count(record_.round().tracks()) || stage_.stopping) {
    conclude();
    return;
  }
  absorb_round(*record_.mutable_state(), std::move(*record_.mutable_bests()));
  spares_.forget_joined();
  note_best(home_.planner.estimate(record_.state()));
  trade();
  next_round();
}

pb::StrategyState Search::state_with_open_round() {
  pb::StrategyState state = record_.state();
  absorb_round(state, record_.bests());
  return state;
}

void Search::advance(Millis elapsed, Millis reserve) {
  if (!is_open()) return;
  if (!record_.has_finished_under() && !stranded_for_)
    record_.set_elapsed_ms(record_.elapsed_ms() + elapsed.count());
  if (stage_.stopping) stage_.stopping_for += elapsed;
  margin_ = std::max(0ms, reserve - closing_time());
  // A link's first result is worth all of the time by which a budget may be missed.
  if (!survey_.sections().empty() && record_.episodes() == 0)
    reserve -= std::min(reserve, tolerance_of(Millis(budget().time_ms())));
  const bool out_of_time =
      budget().time_ms() != 0 && record_.elapsed_ms() + reserve.count() >= budget().time_ms();
  stage_.stopping |= is_searching() && (out_of_time || home_.job.cancelled());
}

bool Search::has_waited_enough() const {
  return stage_.stopping_for > std::clamp<Millis>(Millis(survey_.build_ms()), 300ms, 1600ms);
}

void Search::conclude() {
  spare_mines_.abandon_all(*record_.mutable_state());
  record_.clear_finalists();
  enter(Record::SHORTLISTING);
  if (!in<Closing>()->has_candidates()) settle();
}

void Search::settle() { finish({}); }

void Search::take_finalists(std::vector<pb::Finalist> finalists) {
  std::optional<pb::Verdict> known;
  for (pb::Finalist& finalist : finalists) {
    if (finalist.has_verdict()) known = std::move(*finalist.mutable_verdict());
    finalist.clear_verdict();
    *record_.add_finalists() = std::move(finalist);
  }
  enter(Record::DECIDING);
  in<Deciding>()->known_verdict = std::move(known);
}

void Search::finish(const pb::Verdict& verdict) {
  for (const pb::Crash& crash : verdict.rejected()) note_crash(crash);
  // An earlier winner has failed the new checks, so the other candidates get their turn.
  if (record_.has_finished_under() && !verdict.has_recipe() && !verdict.rejected().empty()) {
    record_.clear_finished_under();
    conclude();
    return;
  }
  if (verdict.has_recipe()) {
    pb::Verdict kept = verdict;
    kept.clear_rejected();
    record_.set_verdict(home_.blobs.put(kept));
    if (objective_of(home_.job.spec().options()).counts_bytes())
      home_.stats.bytes_saved +=
          std::max<int64_t>(0, record_.verdict_score() - verdict.build().score());
    record_.set_verdict_score(verdict.build().score());
    record_.set_provisional(home_.job.cancelled());
    home_.stats.taken_back[CheckKind::kProof] += verdict.build().proof().taken_back_size();
    home_.stats.taken_back[CheckKind::kAudit] += verdict.build().placed_size();
  }
  remember(verdict);
  shortened_.reset();
  record_.clear_finalists();
  if (record_.round().tracks().empty()) {  // The strategy has nothing more to try, at any budget.
    record_.mutable_finished_under()->set_time_ms(UINT64_MAX);
    record_.mutable_finished_under()->set_episodes(UINT64_MAX);
  } else if (!record_.has_finished_under()) {
    *record_.mutable_finished_under() = budget();
  }
  if (home_.job.cancelled()) record_.clear_finished_under();
  catalog_.reset();
  parts_ = {};
  spares_ = {};
  enter(Record::DONE);
}

void Search::give_up(const std::string& error) {
  record_.set_error(error);
  record_.clear_finalists();
  enter(Record::FAILED);
}

double Search::share() const {
  return static_cast<double>(record_.busy_us()) /
         (is_timed_ ? 1 : static_cast<double>(survey_.baseline() + 200));
}

void Search::describe(pb::ProgramStatus& status, bool details) const {
  const bool done = record_.stage() == Record::DONE;
  status.set_baseline(survey_.baseline());
  status.set_best(done ? record_.verdict_score() : record_.best());
  status.set_error(record_.error());
  if (done) {
    status.set_status(status.best() < status.baseline() ? "improved" : "no_gain");
    const bool searched =
        record_.state().rounds() > 1 || std::ranges::any_of(record_.bests(), [](const auto& one) {
          return !one.second.cut() || one.second.has_best();
        });
    // A first round costs some builds, and so does a first gain.
    if (!searched && budget().time_ms() != 0 && !record_.round().tracks().empty() &&
        status.best() >= status.baseline())
      status.set_needs_ms(record_.elapsed_ms() + closing_time().count() + 8 * survey_.build_ms());
  } else if (!is_open()) {
    status.set_status("failed");
    if (status.error().empty())
      status.set_error("it was interrupted before its baseline was built");
  } else if (record_.stage() == Record::PREPARING) {
    status.set_status("queued");
  } else {
    status.set_status(is_searching() ? "searching" : "checking");
  }
  if (record_.has_memory()) *status.mutable_memory() = record_.memory();
  status.set_episodes(record_.episodes());
  status.set_steps(record_.steps());
  status.set_remembered_steps(record_.remembered_steps());
  status.set_crashes(record_.crashes());
  status.set_elapsed_ms(record_.elapsed_ms());
  status.set_work_ms(record_.busy_us() / 1000);
  status.set_chain_ms(record_.chain_us() / 1000);
  if (!details) return;
  status.set_verdict(record_.verdict());
  status.set_survey(record_.survey());
  *status.mutable_crash_reports() = record_.crash_reports();
  *status.mutable_set_aside() = record_.set_aside();
  *status.mutable_history() = record_.history();
}

}  // namespace optswarm
