// Searches that start from the memory, and links that share their work.

#include <gmock/gmock.h>

#include "coordinator/program_memory.h"
#include "tests/coordinator/simulation.h"

namespace optswarm {
namespace {

using testing::HasSubstr;

constexpr WorkerId kWorker = 1;

struct Remembering : Simulation {
  Remembering() {
    rules.memory = std::make_shared<Memory>();
    restart();
    join(kWorker);
  }

  [[nodiscard]] pb::JobSpec job_of(const std::vector<std::string>& names, uint64_t episodes) {
    pb::JobSpec job =
        spec("job" + std::to_string(++jobs), episodes, std::ssize(names), "auto", "function");
    for (int i = 0; i < std::ssize(names); ++i) job.mutable_programs(i)->set_name(names[i]);
    return job;
  }

  pb::ProgramStatus search(const std::string& name, uint64_t episodes,
                           std::optional<uint64_t> snapshot = Memory::kLatest) {
    pb::JobSpec job = job_of({name}, episodes);
    if (snapshot) job.set_snapshot(*snapshot);
    submit(job);
    work(kWorker);
    return status(job.id()).programs(0);
  }

  /// A lease takes a tenth of a second. Returns the programs of those with episodes, in order.
  std::vector<std::string> run_by_clock(const pb::JobSpec& job) {
    std::vector<std::string> names;
    pb::ToCoordinator beat;
    beat.mutable_heartbeat();
    for (submit(job); status(job.id()).state() == "running"; scheduler->tick(100ms)) {
      scheduler->on_message(kWorker, beat);
      const std::optional<pb::Lease> lease = lease_to(kWorker);
      if (!lease) continue;
      if (lease->has_episodes()) names.push_back(lease->name());
      hand_in(kWorker, answer_to(*lease));
    }
    return names;
  }

  /// Adds the toy program as a search with these choices would have.
  void plant(const pb::ModulePlan& plan, int64_t preset_score, const std::string& compiler) {
    pb::Prepared program = toy_program();
    name_toy_sources("app", *program.mutable_survey());
    const pb::SearchOptions options = job_of({"app"}, 1).options();
    const Brief brief{.options = options,
                      .catalog = program.catalog(),
                      .survey = program.survey(),
                      .set_aside = {}};
    pb::FunctionScopeState scope;
    scope.set_preset_score(preset_score);
    ProgramMemory(*rules.memory, Memory::kLatest, brief, compiler)
        .add_result("app", toy_survey({}, plan), scope, /*checked=*/1);
  }

  int jobs = 0;
};

pb::ModulePlan inlining(const std::string& callee) {
  pb::ModulePlan plan;
  plan.add_calls()->set_callee(callee);
  plan.mutable_calls(0)->set_inlined(true);
  return plan;
}

TEST(SearchMemory, HasAllOfTheGainBackInOneEpisode) {
  Remembering sim;
  const int64_t best = sim.search("app", 200).best();
  ASSERT_LT(best, sim.search("app", 1, 0).best());
  for (const char* name : {"app", "edited"}) {
    const pb::ProgramStatus again = sim.search(name, 1);
    EXPECT_EQ(again.best(), best);
    EXPECT_EQ(again.memory().program(), "app");
    EXPECT_EQ(again.memory().exact(), kToyFunctions);
  }
  EXPECT_EQ(sim.scheduler->stats().memory.programs_found, 2);
}

TEST(SearchMemory, GivesAnotherProgramOnlyItsFunctions) {
  Remembering sim;
  const int64_t presets = Remembering().search("other", 1).best();
  sim.search("app", 200);
  const pb::ProgramStatus other = sim.search("other", 1 + kToyFunctions);
  EXPECT_EQ(other.memory().program(), "");
  EXPECT_LT(other.best(), presets - 50);
  // Inlining changed the code of "f0", so only its source matches.
  EXPECT_EQ(other.memory().exact(), kToyFunctions - 1);
  EXPECT_EQ(other.memory().near(), 1);
}

TEST(SearchMemory, GivesOneWinnerForASnapshot) {
  Remembering sim;
  const pb::ProgramStatus cold = sim.search("app", 30);
  const pb::ProgramStatus warm = sim.search("app", 30);
  EXPECT_NE(sim.search("app", 30).verdict(), warm.verdict());
  EXPECT_EQ(sim.search("app", 30, warm.memory().snapshot()).verdict(), warm.verdict());
  EXPECT_EQ(sim.search("app", 30, std::nullopt).verdict(), cold.verdict());
}

TEST(SearchMemory, SaysIfASnapshotIsMissingOrNoLongerWhole) {
  Remembering sim;
  sim.search("app", 1);
  pb::JobSpec job = sim.job_of({"app"}, 1);
  job.set_snapshot(9);
  EXPECT_THAT(sim.submit(job).error(), HasSubstr("no snapshot 9; its latest is 1"));
  sim.rules.memory->clear();
  job.set_snapshot(1);
  EXPECT_THAT(sim.submit(job).jobs(0).notes(0), HasSubstr("the winner may differ"));
}

TEST(SearchMemory, FallsBackOnThePresetsFromChoicesThatLose) {
  Remembering sim;
  const int64_t presets = Remembering().search("app", 1).best();
  sim.plant(inlining("f3"), presets, sim.rules.compiler);
  const pb::ProgramStatus result = sim.search("app", 2);
  EXPECT_EQ(result.memory().program(), "app");
  EXPECT_EQ(result.best(), presets);
}

TEST(SearchMemory, StartsFromWhatAnotherCompilerFound) {
  Remembering sim;
  const int64_t presets = Remembering().search("app", 1).best();
  sim.plant(inlining("f1"), presets, "LLVM 0");
  const pb::ProgramStatus result = sim.search("app", 2);
  EXPECT_EQ(result.best(), presets - 500);
  EXPECT_EQ(result.memory().exact(), 0);
}

TEST(LastingIds, BringBackOnlyWhatTheCatalogOffersThere) {
  const pb::SearchOptions options;
  const auto catalog_of = [](const std::vector<std::string>& texts) {
    pb::Catalog catalog;
    for (const std::string& text : texts) {
      pb::Action& action = *catalog.add_actions();
      action.set_pipeline(text);
      if (text != "module") action.set_function_pipeline(text);
      action.set_lightly_tested(text == "light");
      catalog.add_attributes()->set_text(text);
    }
    return catalog;
  };
  const pb::Catalog before = catalog_of({"gone", "kept", "module", "light"});
  const pb::Catalog after = catalog_of({"light", "module", "new", "kept"});
  const pb::Survey survey = toy_program().survey();
  const Brief old_brief{.options = options, .catalog = before, .survey = survey, .set_aside = {}};
  const Brief new_brief{.options = options, .catalog = after, .survey = survey, .set_aside = {}};
  pb::ModulePlan plan = inlining("f1");
  plan.add_calls()->set_callee("guarded");
  pb::Genome genome;
  for (uint32_t index = 0; index < 4; ++index) {
    plan.add_head(index);
    genome.add_actions(index);
    genome.add_attributes(index);
  }
  plan = LastingIds(new_brief).to_indexes(LastingIds(old_brief).to_ids(plan));
  genome = LastingIds(new_brief).to_indexes(LastingIds(old_brief).to_ids(genome));
  EXPECT_THAT(plan.head(), testing::ElementsAre(3, 1));
  EXPECT_EQ(plan.calls_size(), 1);
  EXPECT_THAT(genome.actions(), testing::ElementsAre(3, 0));
  EXPECT_EQ(genome.attributes_size(), 1) << "they are of one group";
}

TEST(Followers, WaitForALinkThatIsAlikeAndStartFromIt) {
  Remembering sim;
  pb::JobSpec job = sim.job_of({"link", "link-edited", "link-other"}, 0);
  job.mutable_budget()->set_time_ms(20'000);
  const std::vector<std::string> order = sim.run_by_clock(job);
  const auto first = [&](const char* name) {
    return std::ranges::find(order, name) - order.begin();
  };
  EXPECT_LT(first("link-other"), 10);
  EXPECT_GT(first("link-edited"), std::ssize(order) / 2);
  const pb::JobStatus result = sim.status(job.id());
  EXPECT_EQ(result.programs(1).memory().program(), "link");
  EXPECT_EQ(result.programs(1).status(), "improved");
  EXPECT_EQ(result.programs(2).memory().program(), "");
}

TEST(Followers, AreLedByOneThatDoesNotFit) {
  Remembering sim;
  pb::JobSpec job = sim.job_of({"link", "link-edited"}, 0);
  job.mutable_programs(1)->set_headroom(-900'000);
  EXPECT_EQ(sim.run_by_clock(job).at(0), "link-edited");
  EXPECT_EQ(sim.status(job.id()).programs(0).memory().program(), "link-edited");
}

TEST(Boards, ThatDoNotFitGetMostOfTheWorkUntilTheyDo) {
  const auto share_of_first = [](int64_t headroom) {
    Remembering sim;
    pb::JobSpec job = sim.job_of({"link", "link-other"}, 0);
    job.mutable_budget()->set_time_ms(20'000);
    job.mutable_programs(0)->set_headroom(headroom);
    const std::vector<std::string> order = sim.run_by_clock(job);
    EXPECT_EQ(sim.status(job.id()).programs(1).status(), "improved");
    return 100 * std::ranges::count(order, "link") / std::ssize(order);
  };
  EXPECT_GT(share_of_first(-900'000), 75);
  EXPECT_LT(share_of_first(-1'000), 60);
}

TEST(Scheduler, WantsSlotsForItsQueue) {
  Simulation sim;
  EXPECT_EQ(sim.scheduler->stats().wanted_slots, 0);
  sim.submit("job", 1, /*programs=*/100);
  EXPECT_EQ(sim.scheduler->stats().wanted_slots, 10);
  sim.join(kWorker);
  sim.work(kWorker);
  EXPECT_EQ(sim.scheduler->stats().wanted_slots, 0);
}

}  // namespace
}  // namespace optswarm
