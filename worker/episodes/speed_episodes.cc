// Episodes of a search for speed. Building and measuring are apart, so that they can be on
// different machines, and a machine can be quiet while it measures.

#include "proto/digest.h"
#include "search/race.h"
#include "system/error.h"
#include "system/text.h"
#include "worker/episodes/episodes.h"

namespace optswarm {
namespace {

/// A race makes a larger executable anew, so that its lease stays within the limit of a message.
constexpr size_t kLargestPart = size_t{8} << 20;

pb::Build build_of(Judge& judge, const pb::Candidate& candidate) {
  Environment& environment = judge.environment();
  return environment.build(environment.recipe(candidate), /*with_object=*/true);
}

void report_fault(Episode& episode, const pb::Candidate& entrant, const std::string& message) {
  pb::Crash& crash = *episode.outcome.mutable_crash();
  crash.set_action("--run");
  crash.set_action_index(-1);
  crash.set_cause("a candidate was dropped: " + first_line(message));
  crash.set_output(message.substr(std::min(message.find('\n'), message.size())));
  crash.set_reproducer(episode.judge.environment().program().content());
  *crash.mutable_recipe() = episode.judge.environment().recipe(entrant);
  crash.set_command("optswarm apply recipe.json input.bc -o candidate.o");
}

}  // namespace

void link_entrant(Episode& episode, const pb::ModuleEpisode& spec) {
  pb::Candidate candidate;
  *candidate.mutable_module() = spec.plan();
  std::string executable;
  try {
    const pb::Build build = build_of(episode.judge, candidate);
    candidate.set_bitcode_digest(digest_of(build.bitcode()));
    executable = episode.judge.environment().executable(build);
  } catch (const Error&) {
    return;  // It breaks a guard, or does not link.
  }
  if (executable != episode.judge.catalog().baseline_executable()) {
    candidate.set_executable(hash_of(executable));
    if (executable.size() <= kLargestPart)
      (*episode.outcome.mutable_parts())[candidate.executable()] = std::move(executable);
  }
  *episode.outcome.mutable_best() = std::move(candidate);
}

void race_entrants(Episode& episode, const pb::ModuleEpisode& spec) {
  Judge& judge = episode.judge;
  Stopwatch& stopwatch = judge.stopwatch();
  std::vector<fs::path> files;
  for (const pb::Candidate& entrant : spec.entrants()) {
    const auto part = episode.parts.find(entrant.executable());
    Stopwatch::Executable program = stopwatch.baseline();
    if (entrant.executable() != 0)
      program.content = part != episode.parts.end()
                            ? part->second
                            : judge.environment().executable(build_of(judge, entrant));
    files.push_back(stopwatch.install(program, files.size() + 1));
  }
  const auto lap = [&](size_t entrant) -> std::optional<double> {
    try {
      return stopwatch.lap(files[entrant]);
    } catch (const Error& error) {
      report_fault(episode, spec.entrants(static_cast<int>(entrant)), valid_utf8(error.what()));
      return std::nullopt;
    }
  };
  for (pb::Placing& placing :
       race(files.size(), spec.trials(), lap, [&] { return episode.must_stop(); }))
    *episode.outcome.add_placings() = std::move(placing);
}

}  // namespace optswarm
