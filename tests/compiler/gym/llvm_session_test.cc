#include "compiler/ir/ir_hash.h"
#include "compiler/ir/modules.h"
#include "search/rng.h"
#include "tests/compiler/fixture.h"

namespace optswarm {
namespace {

constexpr int kSteps = 200;

/// The state of a session as its bitcode has it, whatever the session itself remembers.
std::pair<uint64_t, int64_t> hash_and_count(Session& session) {
  Context context;
  const auto module = parse_bitcode(session.observe("bitcode").binary(), context);
  IrHasher hasher;
  uint64_t hash = hasher.hash_globals(*module);
  for (const llvm::Function& function : *module) hash += hasher.hash(function);
  return {hash, module->getInstructionCount()};
}

struct Walk {
  int changes = 0;
  int false_claims = 0;
};

Walk walk_with(const pb::SearchOptions& options) {
  Opened opened(Opened::sample(), options);
  const pb::Catalog& catalog = opened.environment->catalog();
  Session session = opened.runtime.start(opened.environment);
  Rng rng(0, 0);
  Walk walk;
  uint64_t before = hash_and_count(session).first;
  for (int step = 0; step < kSteps; ++step) {
    const int action = rng.below(static_cast<int>(catalog.space()));
    SCOPED_TRACE(catalog.actions(action).name());
    const bool said = session.apply(action);
    const auto [hash, count] = hash_and_count(session);
    const bool changed = std::exchange(before, hash) != hash;
    EXPECT_TRUE(said || !changed);
    EXPECT_EQ(session.observe("instructions").scalar(), count);
    walk.changes += changed ? 1 : 0;
    walk.false_claims += said && !changed ? 1 : 0;
  }
  return walk;
}

TEST(LlvmSession, TellsAClientJustWhichStepsChangeTheProgram) {
  const Walk walk = walk_with({});
  EXPECT_GT(walk.changes, kSteps / 4);
  EXPECT_EQ(walk.false_claims, 0);
}

TEST(LlvmSession, HidesNoChangeFromASearch) {
  const Walk walk = walk_with(Opened::objective("instructions"));
  EXPECT_GT(walk.changes, kSteps / 4);
  EXPECT_LT(walk.false_claims, kSteps / 10);
}

}  // namespace
}  // namespace optswarm
