#include "coordinator/open_round.h"

#include <algorithm>

#include "search/shares.h"

namespace optswarm {
namespace {

/// The most work in one lease, unless one episode has more.
constexpr double kLeaseWork = 20'000;

bool is_done(const pb::SearchRecord& record, uint64_t place) {
  return (static_cast<uint8_t>(record.done()[place / 8]) >> (place % 8) & 1U) != 0;
}

}  // namespace

OpenRound::OpenRound(pb::SearchRecord& record, uint64_t limit, TaskQueue& tasks) {
  const uint64_t end = episode_count(record.round().tracks());
  record.mutable_done()->resize((end + 7) / 8);
  chains_ = Chains(record.round().tracks(),
                   limit == 0 ? end : std::min(end, limit - std::min(limit, record.first())));
  for (const uint64_t place : chains_.starts()) tasks.add(place);
  for (uint64_t place = 0; place < chains_.size(); ++place) {
    if (!is_done(record, place)) continue;
    const auto best = record.bests().find(chains_.track_of(place));
    finish(record, place, best != record.bests().end() ? best->second.busy_us() : 0, tasks);
  }
}

const pb::Track* OpenRound::track_at(const pb::SearchRecord& record, uint64_t task) const {
  return task < chains_.size() ? &record.round().tracks(static_cast<int>(chains_.track_of(task)))
                               : nullptr;
}

uint64_t OpenRound::next(const TaskQueue& tasks) {
  const uint64_t slice = tasks.next(SlicedSurveys::kFirst);
  return slice != TaskQueue::kNone ? slice : tasks.next();
}

bool OpenRound::next_is_slow(const pb::SearchRecord& record, const TaskQueue& tasks) const {
  const pb::Track* track = track_at(record, next(tasks));
  return track != nullptr && track->has_module() &&
         track->module().kind() != pb::ModuleEpisode::MINE &&
         whole_work(record.state().incumbent()) > kLeaseWork;
}

Range OpenRound::take(const pb::SearchRecord& record, uint64_t most, const Losses& losses,
                      TaskQueue& tasks) const {
  Range range{.begin = next(tasks), .end = next(tasks) + 1};
  tasks.take(range.begin);
  const pb::Track* first = track_at(record, range.begin);
  // A task that was on a lost worker goes alone, so that the guilty one stands out.
  if (first == nullptr || losses.contains(range.begin)) return range;
  // Steps of one kind differ much in time, so those on a large program go alone.
  const double whole = first->has_function() ? 0 : whole_work(record.state().incumbent());
  const auto work_of = [&](const pb::Track& track) {
    return track.has_function()
               ? std::max(track.function().trials(), 1U) * trial_work(track.function().start())
               : whole;
  };
  double work = work_of(*first);
  while (range.end - range.begin < most && tasks.is_ready(range.end) &&
         !losses.contains(range.end)) {
    const pb::Track& track = *track_at(record, range.end);
    work += work_of(track);
    if (work > kLeaseWork || track.module().kind() != first->module().kind()) break;
    tasks.take(range.end++);
  }
  return range;
}

pb::Episodes OpenRound::describe(const pb::SearchRecord& record, Range range,
                                 bool may_spread) const {
  pb::Episodes episodes;
  episodes.set_first(record.first() + range.begin);
  if (SlicedSurveys::is_slice(range.begin)) {
    *episodes.add_tracks() = surveys_.track_of(range.begin);
    return episodes;
  }
  *episodes.mutable_tracks() = slice(record.round().tracks(), range.begin, range.end);
  for (pb::Track& track : *episodes.mutable_tracks()) {
    continue_chain(record.round(), record.bests(), track);
    if (track.module().kind() == pb::ModuleEpisode::SURVEY)
      track.mutable_module()->set_may_spread(may_spread);
  }
  if (episodes.tracks(0).module().kind() == pb::ModuleEpisode::MINE) return episodes;
  *episodes.mutable_context() = episodes.tracks(0).has_function()
                                    ? context_for_functions(record.round())
                                    : record.round().context();
  return episodes;
}

pb::RoundContext OpenRound::context_for_functions(const pb::Round& round) {
  pb::RoundContext context;
  *context.mutable_incumbent()->mutable_module() = round.context().incumbent().module();
  *context.mutable_set_aside() = round.context().set_aside();
  return context;
}

bool OpenRound::is_partial(uint64_t task, const pb::Outcome& outcome) {
  return SlicedSurveys::is_slice(task) || outcome.unfinished();
}

std::optional<pb::Outcome> OpenRound::gather(uint64_t task, pb::Outcome outcome, TaskQueue& tasks) {
  if (SlicedSurveys::is_slice(task)) return surveys_.finish(task, outcome, tasks);
  if (tasks.hold(task)) surveys_.open(task, std::move(outcome), tasks);
  return std::nullopt;
}

void OpenRound::finish(pb::SearchRecord& record, uint64_t place, uint64_t busy_us,
                       TaskQueue& tasks) {
  char& byte = (*record.mutable_done())[place / 8];
  byte = static_cast<char>(static_cast<uint8_t>(byte) | 1U << (place % 8));
  tasks.finish(place);
  if (const auto successor = chains_.finish(place, busy_us)) tasks.add(*successor);
}

}  // namespace optswarm
