#include "compiler/checks/stack_bound.h"

#include <algorithm>
#include <functional>

#include "compiler/inspect/stack.h"
#include "compiler/link/link_packing.h"
#include "system/error.h"
#include "system/text.h"
#include "worker/session/failed_audit.h"

namespace optswarm {
namespace {

/// A report has room for so many callbacks and tasks. `optswarm stack` lists them all.
constexpr size_t kMostUncalled = 20;
/// Fencing the functions of one chain changes what is inlined into another.
constexpr int kRounds = 4;

}  // namespace

std::vector<pb::EntryStack> stack_report(const pb::Program& program, const pb::Build& build) {
  const auto file = inspect::CodeFile::if_readable(build.linked().content());
  if (!file) return {};
  const std::string content = users_file(program).content();
  const auto stock_file = inspect::CodeFile::if_readable(content);
  std::optional<inspect::Stacks> stock;
  if (stock_file) stock.emplace(*stock_file);
  return inspect::Stacks(*file).entries(stock ? &*stock : nullptr, kMostUncalled);
}

struct StackBound::Stock {
  explicit Stock(const pb::Program& program)
      : content(users_file(program).content()), file(content), stacks(file) {}

  std::string content;
  inspect::CodeFile file;
  inspect::Stacks stacks;
};

StackBound::StackBound() = default;
StackBound::~StackBound() = default;

void StackBound::require_readable(const pb::Program& program) {
  if (!program.has_link()) refuse("--max-stack needs --link or --cargo");
  with_context("--max-stack cannot read the linked file",
               [&] { const inspect::CodeFile file(program.compiler_build().linked().content()); });
}

bool StackBound::accepts(const pb::Program& program, const pb::LinkedFile& file, pb::Recipe& recipe,
                         int round) {
  // The launcher does without the stock link where it has the very object that a search checked.
  if (!recipe.has_max_stack() || !program.compiler_build().has_linked()) return true;
  if (!stock_) {
    require_readable(program);
    stock_ = std::make_unique<Stock>(program);
  }
  const inspect::CodeFile code(file.content());
  const auto excess = inspect::Stacks(code).excess(stock_->stacks, recipe.max_stack());
  if (!excess) return true;
  const int before = recipe.placed_size();
  for (const std::string& function : excess->functions) {
    const std::string name = valid_utf8(function);
    if (std::ranges::count(recipe.placed(), name, &pb::Placed::symbol) != 0) continue;
    pb::Placed& placed = *recipe.add_placed();
    placed.set_symbol(name);
    placed.set_reason("otherwise " + excess->what);
  }
  // Choices for the inliner act before any fence does.
  auto& calls = *recipe.mutable_calls();
  const int choices = calls.size();
  if (recipe.placed_size() == before) {
    calls.erase(std::remove_if(calls.begin(), calls.end(), std::mem_fn(&pb::CallChoice::inlined)),
                calls.end());
  }
  if (round == kRounds || (recipe.placed_size() == before && calls.size() == choices))
    throw FailedAudit("it breaks --max-stack: " + excess->what);
  return false;
}

}  // namespace optswarm
