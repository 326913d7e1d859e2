#include "compiler/choices/catalog.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "compiler/choices/link_choices.h"
#include "compiler/choices/wasm_steps.h"
#include "compiler/guards/shield.h"
#include "compiler/ir/llvm_options.h"
#include "compiler/passes/nudges.h"
#include "compiler/passes/pass_table.h"
#include "compiler/passes/tables.h"
#include "machine/arch/attributes.h"
#include "machine/rewriting.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/text.h"
#include "worker/session/backend.h"

namespace optswarm {

/// The text of learned.txt.
extern const std::string_view kLearned;

namespace {

using Steps = std::vector<std::string>;

/// The inliner with just enough cleaning for its cost model, so that the rest is left to each
/// function's own pipeline.
constexpr const char* kLightInliner =
    "cgscc(devirt<4>(inline,function-attrs,function(sroa<modify-cfg>,early-cse<memssa>,simplifycfg,"
    "instcombine<no-verify-fixpoint>),function-attrs,coro-split))";
constexpr const char* kCleanups[] = {  // NOLINT(*-c-arrays)
    "instcombine",
    "simplifycfg",
    "instsimplify",
    "early-cse-memssa",
    "simplifycfg-late,instcombine",
    "instcombine,simplifycfg-hoist-sink",
    "gvn-no-pre,instcombine",
    "adce"};
constexpr const char* kTails[] = {  // NOLINT(*-c-arrays)
    "mergefunc",
    "ipsccp,deadargelim,globalopt,adce",
    "argpromotion,sroa,deadargelim",
    "function-attrs,adce,dse",
    "inline,instcombine,simplifycfg",
    "globalopt,instcombine"};

/// A default pipeline, cut at its inliner.
struct Stages {
  Steps before;
  std::string inliner;
  /// Module passes, then function passes, then module passes again.
  Steps after;
  std::string late;
  Steps last;
};

Stages stages_of(PassRunner& runner, std::string_view baseline) {
  Stages stages;
  for (const std::string& step : pipeline_steps(runner.expand(std::string(baseline)))) {
    // Some back ends' passes print a name that does not parse.
    if (runner.objection("module(" + step + ")", PassRunner::Level::kModule)) continue;
    const std::string name = pass_name(step);
    if (stages.inliner.empty()) {
      if (name == "cgscc" && step.find("inline") != std::string::npos) {
        stages.inliner = step;
      } else {
        stages.before.push_back(step);
      }
    } else if (stages.late.empty() && name == "function") {
      stages.late = step;
    } else {
      (stages.late.empty() ? stages.after : stages.last).push_back(step);
    }
  }
  return stages;
}

Steps function_passes(const ActionSpace& space, const Stages& stages) {
  return space.flatten(stages.inliner + "," + stages.late);
}

std::string stock_pipeline(const TargetProfile& profile, const std::string& objective) {
  return std::string(objective_named(objective).is_timed() ? profile.speed_baseline
                                                           : profile.size_baseline);
}

class CatalogMaker {
 public:
  CatalogMaker(PassRunner& runner, const TargetProfile& profile, const pb::SearchOptions& options,
               const pb::Program& program, Promise::Level strictest)
      : runner_(runner),
        profile_(profile),
        options_(options),
        program_(program),
        strictest_(strictest),
        space_(runner, profile) {}

  pb::Catalog make() {
    for (const pb::Action& action : space_.actions()) {
      if (may_search(action.name())) add(action);
    }
    for (const std::string& text : options_.extra_actions()) {
      pb::Action action =
          with_context("--extra-action " + text, [&] { return space_.action_for(text); });
      action.set_extra(true);
      add(action);
    }
    catalog_.set_space(catalog_.actions_size());
    add_baseline();
    add_moves();
    if (!leaves_out("learned")) add_learned();
    if (objective_of(options_).counts_bytes()) {
      std::vector<Knob> flags = profile_.flags;
      if (chooses_by_function()) {
        add_knobs(profile_.link_attributes, *catalog_.mutable_attributes(), "choices");
        std::erase_if(flags, [](const Knob& flag) { return !flag.outlines; });
      }
      add_knobs(profile_.attributes, *catalog_.mutable_attributes(), "attributes");
      add_knobs(flags, *catalog_.mutable_flags(), "flags");
      if (program_.has_link() && !leaves_out("flags")) add_link_knobs();
      if (program_.has_link() && options_.scope() == "function" && !leaves_out("nudges"))
        add_nudges();
    }
    return std::move(catalog_);
  }

 private:
  [[nodiscard]] bool leaves_out(const std::string& part) const {
    return llvm::is_contained(options_.without(), part);
  }

  [[nodiscard]] bool chooses_by_function() const {
    return program_.has_link() && options_.scope() == "function" &&
           !profile_.link_attributes.empty() && !leaves_out("choices");
  }

  [[nodiscard]] bool links_with(std::string_view symbol) const {
    const auto has = [&](llvm::StringRef file) { return file.contains(symbol); };
    return symbol.empty() || llvm::any_of(program_.link().contents(), has) ||
           llvm::any_of(llvm::make_second_range(program_.link().files()), has);
  }

  /// Stock `opt` must reproduce a result of module scope, and it cannot spare single functions.
  [[nodiscard]] bool may_move_code() const {
    return options_.scope() == "function" || strictest_ == Promise::kNone;
  }

  [[nodiscard]] bool may_search(const std::string& pass) const {
    if (options_.objective().empty()) return true;  // A client's session.
    const PassTrust trust = review_of(pass_name(pass)).value_or(PassReview{}).trust;
    // Only at function scope can the behaviour check tell which code a pass has changed.
    const bool vetted =
        options_.scope() == "function" || options_.trust_untested() || options_.no_compare();
    return (trust == PassTrust::kStock || (trust == PassTrust::kLightlyTested && vetted)) &&
           (may_move_code() || !moves_code(pass));
  }

  /// Whether the user's own flags leave this attribute or flag open.
  [[nodiscard]] bool may_choose(const Knob& knob) const {
    // Its guard changes the module, and `opt` has to reproduce a result of module scope.
    if (knob.text == kPromoteAllConstants && options_.scope() != "function") return false;
    if (knob.text == kTinyModel && !program_.has_link()) return false;
    if (knob.kind == Knob::Kind::kOption && is_fixed("-" + std::string(knob.subject), program_))
      return false;
    return !is_fixed(knob.text, program_) && (!knob.outlines || may_move_code());
  }

  uint32_t add(const pb::Action& action) {
    const auto [entry, fresh] = index_.try_emplace(action.pipeline(), catalog_.actions_size());
    if (fresh) *catalog_.add_actions() = action;
    return index_.try_emplace(action.name(), entry->second).first->second;
  }

  /// Steps are the names of actions, or passes.
  pb::Sequence sequence(const Steps& steps, float weight = 1) {
    pb::Sequence made;
    made.set_weight(weight);
    for (const std::string& step : steps) {
      const auto known = index_.find(step);
      made.add_actions(known != index_.end() ? known->second : add(space_.action_for(step)));
    }
    return made;
  }

  /// Adds a sequence unless this LLVM or this target lacks one of its passes.
  void offer(const std::string& text, float weight,
             google::protobuf::RepeatedPtrField<pb::Sequence>& list) {
    const Steps steps = pipeline_steps(text);
    for (const std::string& step : steps) {
      if (index_.contains(step)) continue;
      if (!space_.admits(step) || !may_search(step) ||
          runner_.objection(step, PassRunner::Level::kFunction))
        return;
    }
    const pb::Sequence made = sequence(steps, weight);
    const auto same = std::ranges::find_if(list, [&](const pb::Sequence& other) {
      return std::ranges::equal(other.actions(), made.actions());
    });
    *(same != list.end() ? &*same : list.Add()) = made;
  }

  void add_baseline() {
    const std::string stock = stock_pipeline(profile_, options_.objective());
    *catalog_.mutable_baseline() =
        sequence({baseline_pipeline(profile_, program_, options_.objective())});
    const Stages stages = stages_of(runner_, stock);
    const auto joined = [](std::initializer_list<Steps> parts) {
      Steps all;
      for (const Steps& part : parts) all.insert(all.end(), part.begin(), part.end());
      return all;
    };
    *catalog_.mutable_baseline_steps() = sequence(joined(
        {stages.before, {stages.inliner}, stages.after, space_.flatten(stages.late), stages.last}));
    // The first seeds go with the heads of the same index.
    *catalog_.add_heads() = sequence(joined({stages.before, {kLightInliner}, stages.after}));
    *catalog_.add_function_seeds() = sequence(function_passes(space_, stages));
    *catalog_.add_heads() = catalog_.baseline();
    catalog_.add_function_seeds();
    // The first tail is the one to start with.
    Steps last = stages.last;
    std::erase_if(last,
                  [](const std::string& step) { return step == "verify" || step.ends_with(')'); });
    // It comes first, since the steps after it remove what only a dropped field led to.
    if (program_.has_link() && !leaves_out("tables"))
      last.insert(last.begin(), kShrinkTables.str());
    for (const Knob& step : profile_.link_steps) {
      if (program_.has_link() && !leaves_out(std::string(step.part)) &&
          (!step.outlines || !forbids_outlining(program_)))
        last.emplace_back(step.text);
    }
    if (leaves_out("builtins"))
      std::ranges::replace(last, machine::kRewrite.str(), machine::kRewriteUnaided.str());
    *catalog_.add_tails() = sequence(last);
  }

  void add_moves() {
    for (uint32_t index = 0; index < catalog_.space(); ++index) {
      const pb::Action& action = catalog_.actions(static_cast<int>(index));
      pb::Sequence move;
      move.add_actions(index);
      move.set_weight(action.extra() ? 8 : 1);
      if (!action.function_pipeline().empty()) *catalog_.add_moves() = move;
      if (action.function_pipeline().empty() && action.extra()) *catalog_.add_tails() = move;
    }
    for (const char* text : kCleanups) offer(text, 1, *catalog_.mutable_cleanups());
    for (const char* text : kTails) offer(text, 1, *catalog_.mutable_tails());
    if (merges_exits(options_)) offer("mergereturn,simplifycfg-late", 6, *catalog_.mutable_moves());
  }

  /// Lines are "seed|move OBJECTIVE WEIGHT STEPS".
  void add_learned() {
    const int moves = catalog_.moves_size();
    for (const std::string& line : split(kLearned, '\n')) {
      std::string kind;
      std::string objective;
      float weight = 0;
      std::string steps;
      std::istringstream(line) >> kind >> objective >> weight >> steps;
      if (objective != options_.objective()) continue;
      if (kind == "move") offer(steps, weight, *catalog_.mutable_moves());
      if (kind == "seed") offer(steps, weight, *catalog_.mutable_function_seeds());
    }
    // Only the odds of moves are learned, so one that was left out stays out.
    catalog_.mutable_moves()->DeleteSubrange(moves, catalog_.moves_size() - moves);
    // The best learned seed takes the place of the baseline's own passes. Every function starts
    // from it unchecked, so it does without its lightly tested passes.
    auto& all = *catalog_.mutable_function_seeds();
    if (all.size() <= catalog_.heads_size()) return;
    pb::Sequence first;
    for (const uint32_t action : all[catalog_.heads_size()].actions()) {
      if (!catalog_.actions(static_cast<int>(action)).lightly_tested()) first.add_actions(action);
    }
    *all.Add() = first;
    all.SwapElements(0, all.size() - 1);
  }

  void add_knobs(const std::vector<Knob>& knobs, google::protobuf::RepeatedPtrField<pb::Knob>& list,
                 const std::string& part) {
    for (const Knob& knob : knobs) {
      const std::string& text = knob.text;
      if (leaves_out(part) || leaves_out(std::string(knob.part)) || !may_choose(knob) ||
          !links_with(knob.needs) || (knob.kind == Knob::Kind::kFlag && !llvm_has_flag(text)))
        continue;
      pb::Knob& added = *list.Add();
      added.set_text(text);
      added.set_group(knob.group.empty() ? text : std::string(knob.group));
      added.set_preset(knob.preset);
      added.set_whole_module(knob.outlines);
      added.set_changes_frames(knob.changes_frames);
    }
  }

  void add_nudges() {
    for (unsigned number = 0; number < kNudges; ++number) {
      pb::Action action;
      action.set_name(nudge_name(number));
      action.set_function_pipeline(action.name());
      action.set_pipeline("function(" + action.name() + ")");
      catalog_.add_nudges(add(action));
    }
  }

  void add_link_knobs() {
    for (pb::Knob& knob : wasm_knobs(program_.link(), options_))
      *catalog_.add_flags() = std::move(knob);
    // wasm-opt shortens all that the linker could.
    if (users_wasm_opt(program_.link(), options_.shipping())) return;
    for (const std::string& choice : link_choices(program_.link())) {
      pb::Knob& knob = *catalog_.add_flags();
      knob.set_text(choice);
      knob.set_group(choice);
      knob.set_preset(true);
      knob.set_whole_module(true);
    }
  }

  PassRunner& runner_;
  const TargetProfile& profile_;
  const pb::SearchOptions& options_;
  const pb::Program& program_;
  Promise::Level strictest_;
  ActionSpace space_;
  pb::Catalog catalog_;
  /// By name and by pipeline.
  std::map<std::string, uint32_t> index_;
};

}  // namespace

pb::Catalog make_catalog(PassRunner& runner, const TargetProfile& profile,
                         const pb::SearchOptions& options, const pb::Program& program,
                         Promise::Level strictest) {
  return CatalogMaker(runner, profile, options, program, strictest).make();
}

std::string baseline_pipeline(const TargetProfile& profile, const pb::Program& program,
                              const std::string& objective) {
  return program.has_link() ? program.link().pipeline() : stock_pipeline(profile, objective);
}

bool is_fixed(const std::string& knob, const pb::Program& program) {
  const auto option = [](const std::string& text) { return text.substr(0, text.find('=')); };
  const Knob* known = find_knob(knob);
  if (known != nullptr && known->outlines && forbids_outlining(program)) return true;
  const auto same = [&](const std::string& own) { return option(own) == option(knob); };
  return llvm::any_of(program.llc_flags(), same) || llvm::any_of(program.fixed_attributes(), same);
}

bool forbids_outlining(const pb::Program& program) {
  return llvm::is_contained(program.llc_flags(), "-enable-machine-outliner=never");
}

bool merges_exits(const pb::SearchOptions& options) {
  return !llvm::is_contained(options.without(), "exits");
}

std::vector<std::string> baseline_function_steps(PassRunner& runner, const TargetProfile& profile) {
  const ActionSpace space(runner, profile);
  Steps steps = function_passes(space, stages_of(runner, profile.size_baseline));
  for (std::string& step : steps) step = space.action_for(step).function_pipeline();
  return steps;
}

}  // namespace optswarm
