#include "worker/episodes/decision.h"

#include <deque>

#include "proto/digest.h"
#include "proto/machine_checks.h"
#include "search/objective.h"
#include "system/units.h"

namespace optswarm {
namespace {

/// The choices that are taken back one by one, before earlier candidates get their turn.
constexpr int kMostRepairs = 6;

/// Says so if a finalist has no gain left because the proof took functions back.
void note_loss_to_proof(const pb::Verdict& verdict,
                        google::protobuf::RepeatedPtrField<pb::Crash>& rejected) {
  if (verdict.build().proof().taken_back().empty()) return;
  const pb::Doubt& doubt = verdict.build().proof().taken_back(0);
  pb::Crash& crash = *rejected.Add();
  crash.set_action("the proof");
  crash.set_action_index(-1);
  crash.set_function(doubt.function());
  crash.set_cause("a candidate was dropped: it has no gain left, since " + describe(doubt));
  crash.set_output(doubt.listing());
  *crash.mutable_recipe() = verdict.recipe();
}

}  // namespace

pb::Verdict choose_winner(const pb::Lease& lease, const Verify& verify) {
  pb::Verdict winner;
  const pb::Decide& task = lease.decide();
  if (!task.finalists().empty() && task.finalists(0).half() != pb::Finalist::HALF_UNSPECIFIED)
    return verify(task.finalists(0));
  const bool timed = objective_of(lease.options()).is_timed();
  google::protobuf::RepeatedPtrField<pb::Crash> rejected;
  const TimePoint deadline = Clock::now() + Millis(lease.time_left_ms());
  std::deque<pb::Finalist> finalists(task.finalists().begin(), task.finalists().end());
  for (int repairs = 0; !finalists.empty();) {
    pb::Finalist finalist = std::move(finalists.front());
    finalists.pop_front();
    if (finalist.score() >= task.bar()) {
      note_loss_to_proof(finalist.verdict(), rejected);
      continue;
    }
    pb::Verdict verdict = finalist.has_verdict() ? finalist.verdict() : verify(finalist);
    finalist.clear_verdict();
    if (finalist.bitcode_digest().empty() && verdict.rejected().empty() && verdict.has_recipe()) {
      if (!timed && verdict.build().score() >= task.bar()) {
        note_loss_to_proof(verdict, rejected);
        continue;
      }
      finalist.set_score(timed ? finalist.score() : verdict.build().score());
      finalist.set_bitcode_digest(digest_of(verdict.build().bitcode()));
      verdict = verify(finalist);
    }
    if (verdict.rejected().empty()) {
      // Also if it is no faster: a second try would double the chance of a false gain.
      winner = std::move(verdict);
      break;
    }
    rejected.MergeFrom(verdict.rejected());
    if (verdict.rejected(0).exhausted() && lease.has_time_left_ms() && Clock::now() > deadline)
      break;
    if (!verdict.has_recipe() || ++repairs > kMostRepairs) continue;
    *finalist.mutable_recipe() = verdict.recipe();
    finalist.clear_bitcode_digest();
    finalists.push_front(std::move(finalist));
  }
  winner.mutable_rejected()->Swap(&rejected);
  return winner;
}

}  // namespace optswarm
