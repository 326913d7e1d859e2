// Calls, whether the module has the callee or not, and exceptions.

#include <llvm/IR/Constants.h>
#include <llvm/IR/InlineAsm.h>

#include "check/ir/machine.h"
#include "proto/digest.h"

namespace optswarm::check {
namespace {

using llvm::Attribute;

/// The most that a call writes through one pointer.
constexpr uint64_t kLongestScramble = 32'768;
/// The type of an exception that no handler names.
constexpr uint64_t kOtherType = 2;

}  // namespace

void add_to(Demand& demand, llvm::AttributeSet attributes) {
  demand.nonnull |= attributes.hasAttribute(Attribute::NonNull) ||
                    attributes.hasAttribute(Attribute::Dereferenceable) ||
                    attributes.hasAttribute(Attribute::ByVal) ||
                    attributes.hasAttribute(Attribute::StructRet);
  demand.unshared |= attributes.hasAttribute(Attribute::NoAlias) ||
                     attributes.hasAttribute(Attribute::ByVal) ||
                     attributes.hasAttribute(Attribute::StructRet);
  if (!attributes.hasAttribute(Attribute::Range)) return;
  const llvm::ConstantRange& range = attributes.getAttribute(Attribute::Range).getRange();
  demand.range = demand.range ? demand.range->intersectWith(range) : range;
}

bool Machine::Call::has(Attribute::AttrKind kind) const {
  return site.hasFnAttr(kind) || (callee != nullptr && callee->hasFnAttribute(kind)) ||
         (twin != nullptr && twin->hasFnAttribute(kind));
}

bool Machine::Call::has(unsigned argument, Attribute::AttrKind kind) const {
  return site.paramHasAttr(argument, kind) ||
         (callee != nullptr && callee->hasParamAttribute(argument, kind)) ||
         (twin != nullptr && twin->hasParamAttribute(argument, kind));
}

Cell Machine::generated(uint64_t key, const Leaf& leaf, const Demand& demand,
                        const llvm::Value* source, uint64_t address) {
  return strict_ ? world_.draw(key, leaf, demand, source, address) : world_.recall(key, leaf);
}

void Machine::settle() {
  if (!strict_) return;
  trace_.certain = trace_.events.size();
  trace_.certain_visits = trace_.visits.size();
  path_.certain_blocks = path_.blocks.size();
  path_.certain_decisions = path_.decisions.size();
}

void Machine::hold_to(llvm::AttributeSet attributes, const Cell* cells, const Shape& shape) const {
  if (!strict_ || !attributes.hasAttributes()) return;
  Demand demand;
  add_to(demand, attributes);
  const uint64_t alignment = attributes.getAlignment().valueOrOne().value();
  for (size_t i = 0; i < shape.size(); ++i) {
    const Cell& cell = cells[i];
    require(cell.is_defined() || !attributes.hasAttribute(Attribute::NoUndef));
    if (!cell.is_defined()) continue;
    if (cell.bits == 0 && demand.nonnull)
      tape_.miss({tape_.term_of(cell, shape[i].width), World::kFreshPointer, World::kFreshPointer});
    require((cell.bits != 0 || !demand.nonnull) &&
            (cell.word() % alignment == 0 || attributes.hasAttribute(Attribute::ByVal)));
    require(!demand.range || demand.range->contains(integer_of(cell.bits, shape[i].width)));
    if (!attributes.hasAttribute(Attribute::NoFPClass)) continue;
    const llvm::APFloat real(shape[i].type->getFltSemantics(),
                             integer_of(cell.bits, shape[i].width));
    require((real.classify() & attributes.getNoFPClass()) == 0);
  }
}

void Machine::call(Frame& frame, const Step& step) {
  const auto& site = llvm::cast<llvm::CallBase>(*step.instruction);
  Call call{.site = site, .step = step, .frame = frame, .callee = site.getCalledFunction()};
  world_.site = context_ + step.id;
  if (call.callee != nullptr && call.callee->isIntrinsic()) {
    if (call_intrinsic(call))
      return hold_to(site.getAttributes().getRetAttrs(), call.result(), *step.shape);
    // Passes rewrite those that only compute, so their answers cannot be made up.
    if (!site.mayHaveSideEffects() || site.onlyAccessesArgMemory())
      unsupported(call.callee->getName().str());
    return call_outside(call);
  }
  if (!site.isInlineAsm()) {
    const Cell& target = *frame.operand(step, step.operands.size() - 1);
    const Global* global = layout_.at(target.word());
    if (global != nullptr && global->base == target.word()) {
      call.callee = llvm::dyn_cast<llvm::Function>(&global->in(side_));
      call.twin = llvm::dyn_cast<llvm::Function>(&global->in(1 - side_));
    }
    require(target.is_defined() &&
            (call.callee != nullptr || (!target.own && global == nullptr && target.bits >= 4096)));
  }
  for (unsigned i = 0; strict_ && i < site.arg_size(); ++i) {
    const Shape& shape = code_.shape_of(site.getArgOperand(i)->getType());
    hold_to(site.getAttributes().getParamAttrs(i), &call.argument(i), shape);
    if (call.callee != nullptr && call.callee->getFunctionType() == site.getFunctionType())
      hold_to(call.callee->getAttributes().getParamAttrs(i), &call.argument(i), shape);
  }
  const llvm::Function* body = call.callee;
  // A body that was only lent for inlining stays the first version's.
  if (body != nullptr && body->isDeclaration() && call.twin != nullptr &&
      call.twin->hasAvailableExternallyLinkage())
    body = call.twin;
  if (body != nullptr && !body->isDeclaration()) {
    Counterpart* pair = site.getCalledFunction() == body ? pairing_.of(body) : nullptr;
    if (pair == nullptr || !call_counterpart(call, *pair)) call_inside(call, *body);
  } else if (body == nullptr || step.unmodelled || !call_library(call)) {
    call_outside(call);
  }
  if (exception_) return require(!site.doesNotThrow());
  require(!site.doesNotReturn());
  hold_to(site.getAttributes().getRetAttrs(), call.result(), *step.shape);
}

uint64_t Machine::digest_of_arguments(const Call& call, unsigned first) const {
  uint64_t digest = 0;
  for (unsigned i = first; i < call.site.arg_size(); ++i) {
    const Shape& shape = code_.shape_of(call.site.getArgOperand(i)->getType());
    for (size_t lane = 0; lane < shape.size(); ++lane) {
      const Cell& cell = (&call.argument(i))[lane];
      require(cell.is_defined());
      // Addresses of its own differ between the versions, and a pass may move what they point to.
      if (shape[lane].type->isPointerTy() &&
          (cell.bits == 0 || world_.span_at(cell.word()) == nullptr))
        continue;
      require(!cell.own);
      digest = mix(digest, cell.word() ^ static_cast<uint64_t>(cell.bits >> 64));
    }
  }
  return digest;
}

void Machine::call_inside(const Call& call, const llvm::Function& body) {
  const llvm::CallBase& site = call.site;
  bool fits =
      body.getCallingConv() == site.getCallingConv() &&
      code_.shape_of(body.getReturnType()).size() == call.step.shape->size() &&
      (body.isVarArg() ? site.arg_size() >= body.arg_size() : site.arg_size() == body.arg_size());
  llvm::SmallVector<Cell, 8> arguments;
  for (unsigned i = 0; fits && i < body.arg_size(); ++i) {
    const size_t count = code_.shape_of(site.getArgOperand(i)->getType()).size();
    fits = count == code_.shape_of(body.getArg(i)->getType()).size();
    arguments.append(&call.argument(i), &call.argument(i) + count);
    for (unsigned j = 0; strict_ && body.getArg(i)->hasNoAliasAttr() && j < body.arg_size(); ++j) {
      if (j == i || !body.getArg(j)->getType()->isPointerTy() ||
          (body.getArg(i)->onlyReadsMemory() && body.getArg(j)->onlyReadsMemory()))
        continue;
      require(call.argument(i).bits != call.argument(j).bits);
    }
  }
  if (!fits) throw Stop{Stop::kUndefined};
  require(body.getFunctionType() == site.getFunctionType());
  const unsigned foreign = strict_ && cuts_->is_called(&body) ? 1 : 0;
  const uint64_t context = std::exchange(context_, mix(context_, call.step.id));
  const unsigned restricted =
      strict_ && llvm::any_of(body.args(),
                              [&](const llvm::Argument& one) {
                                return site.paramHasAttr(one.getArgNo(), Attribute::NoAlias) &&
                                       world_.is_shared(call.argument(one.getArgNo()).word());
                              })
          ? 1
          : 0;
  foreign_ += foreign;
  restricted_ += restricted;
  const Cells result = run(body, arguments, digest_of_arguments(call, body.arg_size()));
  foreign_ -= foreign;
  restricted_ -= restricted;
  context_ = context;
  std::ranges::copy(result, call.result());
}

bool Machine::is_restricted(const Call& call) const {
  return restricted_ > 0 || call.site.hasMetadata(llvm::LLVMContext::MD_noalias);
}

void Machine::scramble(const Cell& pointer, uint64_t key, uint64_t at_least) {
  if (strict_ && pointer.is_defined()) {
    const bool local = memory.local_at(pointer.word()) != nullptr;
    const uint64_t size =
        local ? std::max(at_least, std::min(memory.extent(pointer.word(), 0), kLongestScramble))
              : at_least;
    if (size > 0) memory.access(pointer, size, 1, /*writes=*/true);
    world_.extents[key] = size;
  }
  spend(world_.extents.lookup(key) / 64);
  memory.scramble(pointer.word(), world_.extents.lookup(key), key);
}

void Machine::answer(const Call& call, uint64_t key, llvm::ModRefInfo on_arguments) {
  const llvm::CallBase& site = call.site;
  for (unsigned i = 0; i < site.arg_size(); ++i) {
    if (!site.getArgOperand(i)->getType()->isPointerTy()) continue;
    uint64_t filled = 0;
    if (call.has(i, Attribute::StructRet) && site.getParamStructRetType(i) != nullptr)
      filled = layout_.data.getTypeAllocSize(site.getParamStructRetType(i));
    for (const Attribute one : {site.getParamAttr(i, Attribute::Initializes),
                                call.callee != nullptr ? call.callee->getAttributes().getParamAttr(
                                                             i, Attribute::Initializes)
                                                       : Attribute()}) {
      if (one.isValid())
        filled = std::max(filled, one.getInitializes().back().getUpper().getZExtValue());
    }
    const bool writes = isModSet(on_arguments) && !call.has(i, Attribute::ReadOnly) &&
                        !call.has(i, Attribute::ReadNone) && !call.has(i, Attribute::ByVal);
    // The second version writes what the first did, whatever its own attributes say.
    if (writes || !strict_) scramble(call.argument(i), mix(key, i + 1000), filled);
  }
  make_result(call, key);
  for (unsigned i = 0; i < site.arg_size(); ++i) {
    if (call.has(i, Attribute::Returned)) *call.result() = call.argument(i);
  }
}

void Machine::make_result(const Call& call, uint64_t key) {
  if (call.step.shape->empty()) return;
  Demand demand;
  add_to(demand, call.site.getAttributes().getRetAttrs());
  for (const llvm::Function* declaration : {call.callee, call.twin}) {
    if (declaration != nullptr && declaration->getReturnType() == call.site.getType())
      add_to(demand, declaration->getAttributes().getRetAttrs());
  }
  for (size_t i = 0; i < call.step.shape->size(); ++i) {
    call.result()[i] = generated(mix(key, i), (*call.step.shape)[i], demand, &call.site);
    if (Span* span = strict_ && demand.unshared ? world_.span_at(call.result()[i].word()) : nullptr)
      span->temporary = true;
  }
}

void Machine::call_outside(const Call& call) {
  const llvm::CallBase& site = call.site;
  spend(8);
  llvm::MemoryEffects effects = site.getMemoryEffects();
  for (const llvm::Function* declaration : {call.callee, call.twin}) {
    if (declaration != nullptr) effects &= declaration->getMemoryEffects();
  }
  const llvm::ModRefInfo on_arguments = effects.getModRef(llvm::IRMemLocation::ArgMem);
  const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(site.getCalledOperand());
  Event event{.verb = "calls",
              .subject = call.callee != nullptr
                             ? call.callee->getName().str()
                             : (assembly != nullptr ? "assembly" : "through a pointer")};
  uint64_t key =
      hash_of(assembly != nullptr ? std::string(assembly->getAsmString()) : event.subject);
  if (call.callee == nullptr && assembly == nullptr) {
    event.values.push_back({.cell = *call.frame.operand(call.step, call.step.operands.size() - 1),
                            .leaf = code_.shape_of(site.getCalledOperand()->getType()).data()});
    key = event.values[0].cell.word();
  }
  // Passes may drop, merge or move a call that changes nothing, or only the caller's variables.
  const bool returns = call.has(Attribute::WillReturn) && call.has(Attribute::NoUnwind);
  bool silent = !call.has(Attribute::NoReturn) && call.has(Attribute::NoUnwind) &&
                effects.onlyReadsMemory() && (assembly == nullptr || !assembly->hasSideEffects());
  silent |= returns && effects.onlyAccessesArgPointees();
  if (silent) return answer(call, mix(key, digest_of_arguments(call, 0)), on_arguments);
  const bool reads_all = isRefSet(effects.getModRef(llvm::IRMemLocation::Other));
  for (unsigned i = 0; i < site.arg_size(); ++i) {
    const Shape& shape = code_.shape_of(site.getArgOperand(i)->getType());
    for (size_t lane = 0; lane < shape.size(); ++lane)
      event.values.push_back({.cell = (&call.argument(i))[lane],
                              .leaf = &shape[lane],
                              .by_content = site.isByValArgument(i)});
    if (site.getArgOperand(i)->getType()->isPointerTy() && isRefSet(on_arguments) &&
        !call.has(i, Attribute::ReadNone) && !call.has(i, Attribute::WriteOnly) &&
        !call.has(i, Attribute::StructRet) && !call.has(i, Attribute::Initializes)) {
      outside.look_through(
          event.values.back(),
          site.isByValArgument(i)
              ? layout_.data.getTypeAllocSize(site.getParamByValType(i)).getFixedValue()
              : UINT64_MAX,
          reads_all);
    }
  }
  if (reads_all && isRefSet(on_arguments) && !is_restricted(call)) outside.look_at_writes(event);
  Event& shown = outside.show(std::move(event));
  if (!returns) settle();
  if (!throws(call, shown, call.has(Attribute::NoReturn))) answer(call, shown.key, on_arguments);
}

bool Machine::throws(const Call& call, Event& shown, bool never_returns) {
  if (strict_) {
    shown.key = world_.next_key();
    shown.thrown = choose_exception(call, shown.key, never_returns);
  }
  if (!shown.thrown) {
    if (strict_ && never_returns) throw Stop{Stop::kEnded};
    return false;
  }
  const Leaf& pointer = code_.shape_of(llvm::PointerType::getUnqual(call.site.getContext()))[0];
  exception_ = {.pointer = generated(mix(shown.key, 999), pointer,
                                     {.nonnull = true, .unshared = true}, nullptr),
                .type = *shown.thrown};
  exception_types_[exception_->pointer.word() / 2] = exception_->type;
  return true;
}

std::optional<uint64_t> Machine::choose_exception(const Call& call, uint64_t key,
                                                  bool never_returns) {
  if (pads_.empty() || call.has(Attribute::NoUnwind)) return std::nullopt;
  llvm::SmallVector<uint64_t> types{kOtherType};
  for (const llvm::LandingPadInst* pad : pads_) {
    for (const llvm::Value* clause : pad->operand_values()) {
      if (const auto* type = llvm::dyn_cast<llvm::GlobalValue>(clause))
        types.push_back(layout_.address_of(*type).word());
    }
  }
  const uint64_t choice = world_.choose(mix(key, 998), types.size() + 1, &call.site);
  if (choice == 0 && !never_returns) return std::nullopt;
  return types[choice % types.size()];
}

std::optional<uint64_t> Machine::selector_at(const llvm::LandingPadInst& pad) {
  constexpr uint64_t kMask = INT32_MAX;
  const auto names = [&](const llvm::Value* type) {
    const auto* global = llvm::dyn_cast<llvm::GlobalValue>(type);
    return global == nullptr || layout_.address_of(*global).word() == exception_->type;
  };
  for (unsigned i = 0; i < pad.getNumClauses(); ++i) {
    const llvm::Constant* clause = pad.getClause(i);
    if (pad.isCatch(i) && names(clause))
      return clause->isNullValue() ? 1 : exception_->type & kMask;
    if (pad.isFilter(i) && llvm::none_of(clause->operand_values(), names)) return UINT32_MAX;
  }
  return pad.isCleanup() ? std::optional<uint64_t>(0) : std::nullopt;
}

}  // namespace optswarm::check
