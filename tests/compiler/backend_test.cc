#include <cstring>

#include "search/chains.h"
#include "search/edits.h"
#include "search/strategies.h"
#include "system/text.h"
#include "tests/compiler/fixture.h"
#include "worker/episodes/episodes.h"

namespace optswarm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Three blocks: entry -> {then, out}, then -> out. The edge entry -> out is critical.
constexpr const char* kTriangle = R"(
declare i32 @g(i32)
define i32 @f(i32 %x) {
entry:
  %c = icmp eq i32 %x, 0
  br i1 %c, label %then, label %out
then:
  %y = add i32 %x, 1
  %z = call i32 @g(i32 %y)
  br label %out
out:
  %r = phi i32 [%z, %then], [5, %entry]
  ret i32 %r
})";

std::vector<int64_t> values_of(const pb::Tensor& tensor) {
  std::vector<int64_t> values(tensor.data().size() / sizeof(int64_t));
  std::memcpy(values.data(), tensor.data().data(), tensor.data().size());
  return values;
}

/// The elements that are not 0, by label.
std::map<std::string, int64_t> counts_of(const std::string& space) {
  Opened opened(Opened::ir(kTriangle));
  const auto spaces = opened.backend->observation_spaces();
  const pb::ObservationSpace& described =
      *std::ranges::find(spaces, space, &pb::ObservationSpace::name);
  const auto values = values_of(opened.runtime.start(opened.environment).observe(space).tensor());
  EXPECT_EQ(std::ssize(values), space == "autophase" ? 56 : described.labels_size());
  std::map<std::string, int64_t> counts;
  for (int i = 0; i < described.labels_size(); ++i) {
    if (values.at(i) != 0) counts[described.labels(i)] = values[i];
  }
  return counts;
}

TEST(Observations, Autophase) {
  const std::map<std::string, int64_t> expected{
      {"TotalFuncs", 1},
      {"TotalBlocks", 3},
      {"TotalInsts", 7},
      {"BlockLow", 3},
      {"NumEdges", 3},
      {"CriticalCount", 1},
      // `then` has one predecessor and one successor, `entry` two successors, `out` two
      // predecessors.
      {"onePred", 1},
      {"onePredOneSuc", 1},
      {"oneSuccessor", 1},
      {"twoSuccessor", 1},
      {"twoPred", 1},
      // The one phi has two arguments.
      {"BBNoPhi", 2},
      {"BB03Phi", 1},
      {"BeginPhi", 1},
      {"NumPHIInst", 1},
      {"ArgsPhi", 2},
      {"BBNumArgsLo", 1},
      // The constants are 0, 1 and 5; only the add is a binary operator.
      {"const32Bit", 3},
      {"numConstZeroes", 1},
      {"numConstOnes", 1},
      {"binaryConstArg", 1},
      {"BranchCount", 2},
      {"NumBrInst", 2},
      {"UncondBranches", 1},
      {"NumAddInst", 1},
      {"NumICmpInst", 1},
      {"NumCallInst", 1},
      {"returnInt", 1},
      {"TotalMemInst", 1},
      {"NumRetInst", 1}};
  EXPECT_EQ(counts_of("autophase"), expected);
}

TEST(Observations, Opcodes) {
  const std::map<std::string, int64_t> expected{{"icmp", 1}, {"br", 2},  {"add", 1},
                                                {"call", 1}, {"phi", 1}, {"ret", 1}};
  EXPECT_EQ(counts_of("opcodes"), expected);
}

TEST(Observations, Graph) {
  Opened opened(Opened::ir(kTriangle));
  const pb::Graph graph = opened.runtime.start(opened.environment).observe("graph").graph();
  const auto tally = [&](const char* array) {
    std::array<int, 3> counts{};
    for (const int64_t kind : values_of(graph.arrays().at(array))) ++counts.at(kind);
    return counts;
  };
  // 7 instructions, the outside and g; x, c, y, z and r; 0, 1 and 5.
  EXPECT_THAT(tally("node_type"), ElementsAre(9, 5, 3));
  // 4 within blocks and 3 between; 4 results and 9 operands; to and from both f and g.
  EXPECT_THAT(tally("edge_flow"), ElementsAre(7, 13, 4));
  EXPECT_THAT(graph.arrays().at("edges").shape(), ElementsAre(24, 2));
}

TEST(Loader, NamesTheFileAndTheCause) {
  const auto load = [](const std::string& text) {
    return [=] { llvm_backend().make()->load(Opened::ir(text)); };
  };
  EXPECT_THAT(load("\n"), fails_with("test.ll: the file is empty"));
  EXPECT_THAT(load("hello"), fails_with("not valid LLVM IR: line 1"));
  EXPECT_THAT(load("BC\xC0\xDE junk"), fails_with("truncated or damaged"));
  EXPECT_THAT(load("define i32 @f() {\n %x = add i32 %x, 1\n ret i32 %x }"),
              fails_with("fails LLVM's verifier"));
  EXPECT_THAT(load("target triple = \"pdp11\""), fails_with("valid architectures: aarch64"));
}

TEST(Loader, MakesCodeFromO0Searchable) {
  const auto loaded =
      llvm_backend().make()->load(Opened::ir("define void @f() noinline optnone { ret void }"));
  EXPECT_THAT(loaded.notes(), ElementsAre(HasSubstr("-O0")));
  EXPECT_THAT(disassemble(loaded.program().content()), testing::Not(HasSubstr("optnone")));
}

TEST(Build, RefusesAResultThatLosesAnExport) {
  const Opened opened(Opened::ir(kTriangle));
  pb::Recipe recipe;
  recipe.set_pipeline("internalize,globaldce");
  EXPECT_THAT([&] { opened.environment->build(recipe, true); }, fails_with("no longer exports f"));
}

TEST(Build, TakesOnlyFlagsThatASearchWouldSet) {
  const Opened opened(Opened::ir(kTriangle));
  pb::Recipe recipe;
  recipe.add_llc_flags("-info-output-file=x");
  EXPECT_THAT([&] { opened.environment->build(recipe, true); },
              fails_with("not a code-generator flag"));
}

TEST(Prepare, ForbidsACallThatOnlyOptimisingRemoves) {
  const Opened opened(Opened::ir(R"(
declare void @never_defined()
define void @f() {
  br i1 false, label %no, label %out
no:
  call void @never_defined()
  br label %out
out:
  ret void
})"));
  EXPECT_THAT(opened.environment->prepare().catalog().forbidden_imports(),
              ElementsAre("never_defined"));
}

/// Some rounds of `auto`, without a coordinator.
pb::Candidate search(Opened& opened, int rounds) {
  Judge judge(opened.environment, opened.runtime);
  const pb::Prepared prepared = judge.prepare();
  const Brief brief{.options = opened.environment->options(),
                    .catalog = prepared.catalog(),
                    .survey = prepared.survey(),
                    .set_aside = {}};
  const Planner& planner = planner_for(brief.options);
  pb::StrategyState state;
  for (uint64_t episode = 0; rounds > 0; --rounds) {
    const pb::Round round = planner.plan(brief, state);
    TrackBests bests;
    for (int i = 0; i < round.tracks_size(); ++i) {
      pb::Track track = round.tracks(i);
      continue_chain(round, bests, track);
      bests[i] = run_episode(judge, round.context(), track, episode++);
    }
    planner.absorb(brief, state, round, bests);
  }
  return state.incumbent();
}

TEST(Catalog, LearnedOddsBringBackNoMoveThatWasLeftOut) {
  const auto long_moves = [](std::initializer_list<const char*> without) {
    pb::SearchOptions options = Opened::objective("size");
    options.set_scope("function");
    for (const char* part : without) options.add_without(part);
    const Opened opened(Opened::ir(kTriangle), options);
    return std::ranges::count_if(opened.environment->catalog().moves(),
                                 [](const pb::Sequence& move) { return move.actions_size() > 1; });
  };
  EXPECT_EQ(long_moves({}), 1);
  EXPECT_EQ(long_moves({"exits"}), 0);
}

TEST(Recipe, MergesTheCallsThatNeverReturn) {
  Opened opened(Opened::ir(R"(
declare void @die(i32) noreturn
declare void @abort() noreturn
define void @f(i32 %x) {
  switch i32 %x, label %out [i32 1, label %a  i32 5, label %b  i32 9, label %c  i32 12, label %d]
a:
  call void @die(i32 40)
  unreachable
b:
  call void @die(i32 7)
  unreachable
c:
  call void @die(i32 19) noreturn
  unreachable
d:
  call void @abort()
  unreachable
out:
  ret void
})"),
                Opened::objective("instructions"));
  pb::Recipe recipe;
  recipe.set_scope("function");
  recipe.add_functions()->set_name("f");
  recipe.mutable_functions(0)->set_pipeline("mergereturn,simplifycfg<sink-common-insts>");
  const auto calls_of_die = [&] {
    const std::string text = disassemble(opened.environment->build(recipe, false).bitcode());
    return text.size() - replace_all(text, "call void @die", "call void @di").size();
  };
  EXPECT_EQ(calls_of_die(), 3U);
  recipe.add_attributes("-noreturn");
  EXPECT_EQ(calls_of_die(), 1U);
}

class Caches : public testing::TestWithParam<std::tuple<const char*, int>> {};

TEST_P(Caches, ChangeTheSpeedButNeverTheWinner) {
  pb::SearchOptions options = Opened::objective(std::get<0>(GetParam()));
  options.set_strategy("auto");
  options.set_scope("function");
  options.set_seed(std::get<1>(GetParam()));
  Opened with(Opened::sample(), options);
  options.add_without("caches");
  Opened without(Opened::sample(), options);
  const pb::Candidate winner = search(with, 9);
  EXPECT_EQ(winner.DebugString(), search(without, 9).DebugString());
  EXPECT_GT(with.monitor.remembered(), without.monitor.remembered());
  // The sum over functions is what guides the search, so it must be near the truth.
  const int64_t real = with.environment->build(with.environment->recipe(winner), false).score();
  EXPECT_NEAR(static_cast<double>(winner.score()) / static_cast<double>(real), 1, 0.04);
}

INSTANTIATE_TEST_SUITE_P(Seeded, Caches,
                         testing::Combine(testing::Values("size", "instructions"),
                                          testing::Values(1, 2)));

}  // namespace
}  // namespace optswarm
