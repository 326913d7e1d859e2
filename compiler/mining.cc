#include "compiler/mining.h"

#include <set>

#include "compiler/ir/modules.h"
#include "machine/arch/attributes.h"
#include "machine/rewriting.h"
#include "proto/digest.h"
#include "rules/book.h"
#include "rules/harvest.h"
#include "rules/miner.h"

namespace optswarm {
namespace {

/// Each level may try so many times what the one before did.
constexpr int kLevelBits = 3;
constexpr uint32_t kHighestLevel = 4;

std::optional<rules::Rule> rule_of(const std::string& line) {
  try {
    return rules::Rule::parse(line);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Takes the windows of the code as the rules so far leave it.
class Harvester final : public machine::Observer {
 public:
  void before(const machine::Scene& /*scene*/) override {}
  void after(const machine::Scene& scene) override {
    if (scene.step == machine::Step::kRewriting) machine::harvest(scene.functions, windows);
  }
  llvm::Pass* pass_before(llvm::Pass& /*printer*/) override { return nullptr; }
  llvm::raw_pwrite_stream& watch(llvm::raw_pwrite_stream& object) override { return object; }

  rules::Harvest windows;
};

}  // namespace

void add_usable_rules(const google::protobuf::RepeatedPtrField<std::string>& lines,
                      pb::Recipe& recipe) {
  const bool is_riscv = recipe.target().starts_with("riscv");
  if (recipe.final_pipeline().find(machine::kRewrite.str()) == std::string::npos) return;
  for (const std::string& line : lines) {
    const std::optional<rules::Rule> rule = rule_of(line);
    if (rule && (rule->example().set->isa != emulator::Isa::kThumb) == is_riscv)
      recipe.add_rules()->set_text(line);
  }
}

pb::Mining harvest_windows(Toolchain& tools, RecipeBuilder& builder, pb::Recipe recipe,
                           const pb::ModuleEpisode& spec) {
  add_usable_rules(spec.mining().rules(), recipe);
  Harvester harvester;
  builder.watch(recipe, harvester);
  tools.monitor.enter("harvesting windows");
  rules::Book offered;
  for (const std::string& line : spec.mining().offered()) {
    if (std::optional<rules::Rule> rule = rule_of(line)) offered.add(std::move(*rule));
  }
  const std::set<uint32_t> known(spec.mining().harvested().begin(),
                                 spec.mining().harvested().end());
  pb::Mining found;
  std::set<const rules::Rule*> used;
  for (const rules::Window* window : harvester.windows.ranked()) {
    if (const auto use = offered.shorten(*window)) {
      if (used.insert(use->rule).second && use->rule->is_proved())
        found.add_rules(use->rule->text());
    } else if (std::cmp_less(found.waiting_size(), spec.trials())) {
      std::string text = window->text();
      const auto hash = static_cast<uint32_t>(hash_of(text));
      if (known.contains(hash)) continue;
      found.add_harvested(hash);
      found.add_waiting()->set_text(std::move(text));
    }
  }
  return found;
}

pb::Mining mine_windows(const pb::Mining& windows, Monitor& monitor) {
  pb::Mining found;
  rules::Book book;
  for (const pb::Window& waiting : windows.waiting()) {
    if (monitor.stop_requested()) break;
    monitor.enter("mining rules");
    const rules::Window window = rules::Window::parse(waiting.text());
    if (book.shorten(window)) continue;
    rules::Find find = rules::mine(
        window, rules::kUsualEffort << (kLevelBits * std::min(waiting.level(), kHighestLevel)));
    if (find.was_cut_short) (*found.add_waiting() = waiting).set_level(waiting.level() + 1);
    if (!find.rule) continue;
    found.add_rules(find.rule->text());
    book.add(std::move(*find.rule));
  }
  return found;
}

}  // namespace optswarm
