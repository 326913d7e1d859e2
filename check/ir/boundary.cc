// Where a run meets a function that both versions have: at its own start, and at the calls that are
// cut. The second version may take fewer arguments there, or what they point at.

#include <llvm/IR/Constants.h>

#include <bit>

#include "check/ir/machine.h"

namespace optswarm::check {
namespace {

using llvm::Attribute;

/// Of one run. Later calls seldom tell more.
constexpr size_t kMostVisits = 16;
/// The numbers in memory that one cut call changes.
constexpr size_t kMostChanges = 12;

bool is_dead_on_return(llvm::AttributeSet attributes) {
  return llvm::any_of(attributes, [](Attribute one) {
    return !one.isStringAttribute() &&
           Attribute::getNameFromAttrKind(one.getKindAsEnum()) == "dead_on_return";
  });
}

bool is_matched(const Cell& expected, const Cell& found) {
  return expected.poison || expected.own || ((expected.bits ^ found.bits) & ~expected.vague) == 0;
}

/// Whether passes seem to know what a call of the second version answers, or what it needs.
bool is_foreseen(const llvm::CallBase& call, bool first_uses_result) {
  // The thunk of a merged function hands on an argument that its callers know to be unused.
  const auto is_left_out = [&](const llvm::Argument& parameter) {
    return !parameter.use_empty() &&
           llvm::isa<llvm::UndefValue>(call.getArgOperand(parameter.getArgNo()));
  };
  // LLVM 19 notes the range of a result on each call, and not on the callee.
  const auto range_in = [](const auto& holder) {
    return holder.getAttributes().getRetAttrs().getAttribute(Attribute::Range);
  };
  const llvm::Function& callee = *call.getCalledFunction();
  return llvm::any_of(callee.args(), is_left_out) ||
         (range_in(call).isValid() && range_in(call) != range_in(callee)) || call.doesNotReturn() ||
         llvm::isa_and_nonnull<llvm::UnreachableInst>(call.getNextNode()) ||
         (first_uses_result && (call.use_empty() || call.getType()->isStructTy()));
}

}  // namespace

Cells Machine::first_arguments(const Counterpart& root) {
  // What passes have learned from its callers.
  const llvm::AttributeList learned =
      root.second->hasLocalLinkage() ? root.second->getAttributes() : llvm::AttributeList();
  const Signature& signature = root.signatures[0];
  // The arguments themselves have the keys of site 0.
  world_.site = 1;
  Cells arguments;
  for (const llvm::Argument& argument : root.first->args()) {
    const unsigned number = argument.getArgNo();
    const llvm::AttributeSet own = root.first->getAttributes().getParamAttrs(number);
    const auto source = std::ranges::find(signature, number, &Source::argument);
    const bool kept = source != signature.end() && !source->offset;
    const bool promoted = source != signature.end() && source->offset;
    const bool ignored = root.ignores(number);
    const llvm::AttributeSet more =
        kept ? learned.getParamAttrs(source - signature.begin()) : llvm::AttributeSet();
    Demand demand;
    add_to(demand, own);
    add_to(demand, more);
    const Shape& shape = code_.shape_of(argument.getType());
    for (const Leaf& leaf : shape) {
      const bool is_pointer = leaf.type->isPointerTy();
      if (ignored &&
          !(is_pointer && (*root.passed)[arguments.size()].bits == World::kFreshPointer)) {
        arguments.push_back((*root.passed)[arguments.size()]);
        continue;
      }
      if (ignored || promoted) demand.nonnull = demand.unshared = true;
      const Cell cell = world_.draw(mix(0, arguments.size()), leaf, demand, &argument);
      arguments.push_back(cell);
      Span* span = demand.unshared && is_pointer ? world_.span_at(cell.word()) : nullptr;
      if (span == nullptr) continue;
      span->temporary = is_dead_on_return(own);
      span->read_only = own.hasAttribute(Attribute::ReadOnly);
      for (auto load = source; promoted && load != signature.end() && load->argument == number;
           ++load) {
        const unsigned place = load - signature.begin();
        const Shape& loaded = code_.shape_of(root.second->getArg(place)->getType());
        Demand of_value;
        add_to(of_value, learned.getParamAttrs(place));
        const Cell value = memory.read(cell.word() + *load->offset, loaded[0], 0, of_value);
        hold_to(learned.getParamAttrs(place), &value, loaded);
      }
      world_.span_at(cell.word())->sealed = ignored || promoted;
    }
    hold_to(more, arguments.end() - shape.size(), shape);
  }
  trace_.passed = for_another_run(*root.first, arguments);
  return trace_.arguments = arguments;
}

std::vector<Cell> Machine::for_another_run(const llvm::Function& function,
                                           llvm::ArrayRef<Cell> arguments) {
  std::vector<Cell> cells;
  for (const llvm::Argument& argument : function.args()) {
    for (const Leaf& leaf : code_.shape_of(argument.getType())) {
      Cell cell = arguments[cells.size()];
      cell.origin = 0;
      if (leaf.type->isPointerTy() &&
          (memory.local_at(cell.word()) != nullptr || world_.span_at(cell.word()) != nullptr))
        cell = {.bits = World::kFreshPointer};
      cells.push_back(cell);
    }
  }
  return cells;
}

Cells Machine::second_arguments(const Counterpart& root) {
  const std::vector<uint32_t>& starts = code_.plan_of(*root.first).arguments;
  Cells arguments;
  for (const llvm::Argument& parameter : root.second->args()) {
    const Source& source = root.signatures[0][parameter.getArgNo()];
    const Cell* given = trace_.arguments.data() + starts[source.argument];
    for (const Leaf& leaf : code_.shape_of(parameter.getType())) {
      arguments.push_back(source.offset ? memory.read(given->word() + *source.offset, leaf)
                                        : Cell{.bits = given++->bits});
    }
  }
  return arguments;
}

void Machine::enter(const Counterpart& root) {
  if (strict_) path_.decisions.push_back({});
  if (layout_.needs_constructors) {
    // The other version may have no call left to match.
    const Cuts none;
    const Cuts* cuts = std::exchange(cuts_, &none);
    for (const llvm::Function* constructor : constructors_of(*layout_.modules[side_])) {
      if (!constructor->isDeclaration() && constructor->arg_empty()) run(*constructor, {}, 0);
      require(!exception_);
    }
    cuts_ = cuts;
  }
  const llvm::Function& function = strict_ ? *root.first : *root.second;
  const Cells result = run(function, strict_ ? first_arguments(root) : second_arguments(root), 0);
  Event event{.verb = exception_ ? "throws" : "returns"};
  const Shape& shape = code_.shape_of(root.second->getReturnType());
  const bool counts = !exception_ && !root.returns_nothing_useful;
  for (size_t i = 0; counts && i < shape.size(); ++i) {
    event.values.push_back({.cell = result[i], .leaf = &shape[i]});
    if (shape[i].type->isPointerTy())
      outside.look_through(event.values.back(), UINT64_MAX, /*deep=*/true);
  }
  if (exception_) outside.look_at_writes(event);
  outside.show(std::move(event));
  trace_.complete = true;
  settle();
}

Arguments Machine::arguments_of(const Call& call, Counterpart& callee) {
  Arguments arguments{.callee = &callee};
  for (unsigned i = 0; i < call.site.arg_size(); ++i) {
    const size_t count = code_.shape_of(call.site.getArgOperand(i)->getType()).size();
    arguments.cells.append(&call.argument(i), &call.argument(i) + count);
    if (i >= callee.uses.size() || callee.uses[i].loaded == 0) continue;
    arguments.loaded.resize(callee.uses.size());
    for (uint64_t byte = 0; byte < callee.uses[i].loaded; ++byte)
      arguments.loaded[i].push_back(memory.peek(call.argument(i).word() + byte));
  }
  return arguments;
}

uint32_t Machine::fitting(const Call& call, const Arguments& expected) {
  const Counterpart& callee = *expected.callee;
  const std::vector<uint32_t>& starts = code_.plan_of(*callee.first).arguments;
  const auto is_loaded = [&](const Source& source, const Cell& found, unsigned size) {
    const std::vector<Byte>& bytes = expected.loaded[source.argument];
    for (unsigned i = 0; i < size; ++i) {
      const unsigned lane = layout_.data.isBigEndian() ? size - 1 - i : i;
      if (!outside.is_matched(bytes[*source.offset + i],
                              {.value = static_cast<uint8_t>(found.bits >> 8 * lane)}))
        return false;
    }
    return true;
  };
  uint32_t possible = 0;
  uint32_t likely = 0;
  for (size_t number = 0; number < callee.signatures.size(); ++number) {
    bool fits = true;
    bool alike = true;
    for (const llvm::Argument& parameter : callee.second->args()) {
      if (parameter.use_empty()) continue;
      const Source& source = callee.signatures[number][parameter.getArgNo()];
      const Shape& shape = code_.shape_of(parameter.getType());
      const Cell* found = &call.argument(parameter.getArgNo());
      if (source.offset) fits &= is_loaded(source, *found, (shape[0].width + 7) / 8);
      for (size_t i = 0; !source.offset && !parameter.hasByValAttr() && i < shape.size(); ++i) {
        const Cell& cell = expected.cells[starts[source.argument] + i];
        fits &= is_matched(cell, found[i]);
        // Any pointer matches one to a variable of its own, but another such is likelier.
        alike &= !cell.own || found[i].own;
      }
    }
    possible |= fits ? 1U << number : 0;
    likely |= fits && alike ? 1U << number : 0;
  }
  return likely != 0 ? likely : possible;
}

void Machine::visit(const Call& call, Counterpart& callee) {
  const auto known = llvm::find_if(trace_.visits, [&](const Visit& one) {
    return one.arguments.callee == &callee && one.events == outside.count();
  });
  if (known == trace_.visits.end()) {
    if (!strict_ || trace_.visits.size() >= kMostVisits) return;
    Visit added{.arguments = arguments_of(call, callee), .events = outside.count()};
    added.passed = for_another_run(*callee.first, added.arguments.cells);
    trace_.visits.push_back(std::move(added));
  } else if (strict_ || known->fitting) {
    known->repeated = true;
  } else {
    known->fitting = fitting(call, known->arguments);
  }
}

void Machine::note_number(uint64_t address, const Leaf& leaf) {
  const std::pair<uint64_t, uint64_t> place{address, (leaf.width + 7) / 8};
  if (leaf.type->isPointerTy() || !world_.is_shared(address) ||
      llvm::is_contained(numbers_used_, place))
    return;
  if (numbers_used_.size() == kMostChanges) numbers_used_.erase(numbers_used_.begin());
  numbers_used_.push_back(place);
}

bool Machine::call_counterpart(const Call& call, Counterpart& callee) {
  if (call.site.getCallingConv() != call.callee->getCallingConv()) return false;
  if (callee.is_unsettled()) visit(call, callee);
  if (strict_) {
    if (!cuts_->has(callee.first, outside.count())) return false;
    cut_first(call, callee);
    return true;
  }
  const Event* expected = outside.expected();
  if (expected != nullptr && expected->cut.callee == &callee) {
    cut_second(call, *expected);
    return true;
  }
  if (callee.can_cut) trace_.entered.insert(callee.second);
  return false;
}

void Machine::cut_first(const Call& call, Counterpart& callee) {
  spend(8);
  const llvm::CallBase& site = call.site;
  const llvm::MemoryEffects effects = site.getMemoryEffects() & callee.second->getMemoryEffects();
  const bool reads_arguments = isRefSet(effects.getModRef(llvm::IRMemLocation::ArgMem));
  const bool reads_all =
      !is_restricted(call) && isRefSet(effects.getModRef(llvm::IRMemLocation::Other));
  Event event{.verb = "calls",
              .subject = callee.first->getName().str(),
              .cut = arguments_of(call, callee),
              .site = context_ + call.step.id,
              .uses_result = !site.use_empty()};
  for (unsigned i = 0; i < site.arg_size(); ++i) {
    const Shape& shape = code_.shape_of(site.getArgOperand(i)->getType());
    const bool copied = site.isByValArgument(i);
    for (size_t lane = 0; lane < shape.size(); ++lane)
      event.values.push_back(
          {.cell = (&call.argument(i))[lane], .leaf = &shape[lane], .by_content = copied});
    const bool is_read = i < callee.uses.size() ? callee.uses[i].reads : callee.second->isVarArg();
    if (!site.getArgOperand(i)->getType()->isPointerTy() || !reads_arguments || !is_read ||
        site.paramHasAttr(i, Attribute::ReadNone) || site.paramHasAttr(i, Attribute::WriteOnly) ||
        site.paramHasAttr(i, Attribute::Initializes))
      continue;
    outside.look_through(
        event.values.back(),
        copied ? layout_.data.getTypeAllocSize(site.getParamByValType(i)).getFixedValue()
               : UINT64_MAX,
        reads_all);
  }
  if (reads_all) {
    outside.look_at_writes(
        event, [&](const Global& variable) { return pairing_.reads(*callee.second, variable); });
  }
  for (unsigned i = 0; i < callee.uses.size(); ++i) {
    // Passes drop the writes that the callee is sure to repeat.
    if (callee.uses[i].filled == 0) continue;
    std::erase_if(event.writes, [&](const auto& write) {
      return write.first - call.argument(i).word() < callee.uses[i].filled;
    });
  }
  if (reads_all && isModSet(effects.getModRef(llvm::IRMemLocation::Other)) &&
      world_.draws.size() >= world_.input.quiet_draws)
    event.changes = std::exchange(numbers_used_, {});
  Event& shown = outside.show(std::move(event));
  if (!call.has(Attribute::WillReturn) || !call.has(Attribute::NoUnwind)) settle();
  if (throws(call, shown, callee.never_returns || call.has(Attribute::NoReturn))) return;
  answer_cut(call, shown, Cells(shown.cut.cells.begin(), shown.cut.cells.end()));
  if (callee.second->getReturnType() == site.getType())
    hold_to(callee.second->getAttributes().getRetAttrs(), call.result(), *call.step.shape);
}

void Machine::cut_second(const Call& call, const Event& expected) {
  spend(8);
  Counterpart& callee = *expected.cut.callee;
  const llvm::CallBase& site = call.site;
  trace_.matches.push_back(
      {.callee = &callee,
       .event = outside.count(),
       .sites = mix(expected.site, context_ + call.step.id),
       .is_foreseen = !callee.never_returns && is_foreseen(site, expected.uses_result)});
  const uint32_t fits = fitting(call, expected.cut);
  const Signature& signature = callee.signatures[fits != 0 ? std::countr_zero(fits) : 0];
  const std::vector<uint32_t>& starts = code_.plan_of(*callee.first).arguments;
  // It is told in the first version's terms.
  Event event{.verb = expected.verb, .subject = expected.subject, .cut = {.callee = &callee}};
  for (const Shown& value : expected.values) event.values.push_back({value.cell, value.leaf});
  size_t extra = 0;
  for (const llvm::Argument& argument : callee.first->args())
    extra += code_.shape_of(argument.getType()).size();
  if (callee.second->isVarArg()) event.values.truncate(extra);
  for (unsigned i = 0; i < site.arg_size(); ++i) {
    const Shape& shape = code_.shape_of(site.getArgOperand(i)->getType());
    for (size_t lane = 0; lane < shape.size(); ++lane) {
      const Cell& cell = (&call.argument(i))[lane];
      if (i >= signature.size()) {
        event.values.push_back({cell, &shape[lane]});
      } else if (!signature[i].offset && !callee.second->getArg(i)->use_empty()) {
        event.values[starts[signature[i].argument] + lane].cell = cell;
      }
    }
  }
  if (fits == 0) {
    outside.part(outside.describe(event) +
                 (expected.cut.loaded.empty() ? "" : ", or loads something else for it"));
  }
  Cells arguments;
  for (const Shown& value : event.values) arguments.push_back(value.cell);
  Event& shown = outside.show(std::move(event));
  if (!throws(call, shown, /*never_returns=*/false)) answer_cut(call, shown, arguments);
}

void Machine::answer_cut(const Call& call, const Event& event, const Cells& arguments) {
  const Counterpart& callee = *event.cut.callee;
  const std::vector<uint32_t>& starts = code_.plan_of(*callee.first).arguments;
  const bool writes =
      !strict_ || isModSet((call.site.getMemoryEffects() & callee.second->getMemoryEffects())
                               .getModRef(llvm::IRMemLocation::ArgMem));
  make_result(call, event.key);
  for (const auto& [address, size] : event.changes)
    memory.scramble(address, size, mix(event.key, address));
  for (const llvm::Argument& argument : callee.first->args()) {
    const unsigned i = argument.getArgNo();
    const Counterpart::Use& use = callee.uses[i];
    // The second version writes what the first did.
    if (argument.getType()->isPointerTy() && writes && use.writes &&
        !(strict_ && call.site.onlyReadsMemory(i)))
      scramble(arguments[starts[i]], mix(event.key, i + 1000), use.filled);
    if (call.step.shape->size() == 1 && (use.returned || argument.hasReturnedAttr()))
      *call.result() = arguments[starts[i]];
  }
}

}  // namespace optswarm::check
