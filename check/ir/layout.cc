#include "check/ir/layout.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>

#include <algorithm>

namespace optswarm::check {
namespace {

using llvm::dyn_cast;
using llvm::GlobalVariable;

/// For an array that is declared without a size.
constexpr uint64_t kUnknownSize = 1024;

uint64_t size_of(const llvm::GlobalObject& object) {
  if (!llvm::isa<GlobalVariable>(object)) return 1;
  llvm::Type* type = object.getValueType();
  const uint64_t size =
      type->isSized()
          ? object.getParent()->getDataLayout().getTypeAllocSize(type).getKnownMinValue()
          : 0;
  return size == 0 && object.isDeclaration() ? kUnknownSize : size;
}

void spell(const llvm::Constant& constant, std::string& text) {
  text += std::to_string(constant.getValueID()) + "(";
  if (const auto* data = dyn_cast<llvm::ConstantDataSequential>(&constant))
    text += data->getRawDataValues();
  if (const auto* integer = dyn_cast<llvm::ConstantInt>(&constant))
    text += toString(integer->getValue(), 16, false);
  if (const auto* real = dyn_cast<llvm::ConstantFP>(&constant))
    text += toString(real->getValue().bitcastToAPInt(), 16, false);
  for (const llvm::Value* part : constant.operand_values())
    spell(*llvm::cast<llvm::Constant>(part), text);
  text += ")";
}

/// Empty unless it is a local constant without pointers.
std::string content_of(const llvm::GlobalObject& object) {
  const auto* variable = dyn_cast<GlobalVariable>(&object);
  if (variable == nullptr || !variable->isConstant() || !variable->hasLocalLinkage() ||
      variable->getInitializer()->needsRelocation())
    return "";
  std::string text = std::to_string(size_of(object)) + " ";
  spell(*variable->getInitializer(), text);
  return text;
}

bool have_one_shape(const llvm::GlobalObject& first, const llvm::GlobalObject& second) {
  if (first.getValueID() != second.getValueID()) return false;
  // globalopt makes a flag of a variable that has two values, and keeps its name.
  return !llvm::isa<GlobalVariable>(first) || !first.hasLocalLinkage() ||
         (size_of(first) == size_of(second) && (!first.getValueType()->isSingleValueType() ||
                                                first.getValueType() == second.getValueType()));
}

bool is_stored(const llvm::GlobalObject& object) {
  return llvm::any_of(object.users(), [&](const llvm::User* user) {
    const auto* store = dyn_cast<llvm::StoreInst>(user);
    return store != nullptr && store->getValueOperand() == &object;
  });
}

bool is_only_written(const llvm::Value& pointer) {
  return llvm::all_of(pointer.users(), [&](const llvm::User* user) {
    if (const auto* store = dyn_cast<llvm::StoreInst>(user))
      return store->getValueOperand() != &pointer && !store->isVolatile();
    const auto* call = dyn_cast<llvm::IntrinsicInst>(user);
    return (llvm::isa<llvm::GEPOperator>(user) ||
            (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::threadlocal_address)) &&
           is_only_written(*user);
  });
}

const llvm::GlobalObject* counterpart(const llvm::GlobalObject& object, const llvm::Module& other) {
  const auto* found =
      object.hasName()
          ? llvm::dyn_cast_or_null<llvm::GlobalObject>(other.getNamedValue(object.getName()))
          : nullptr;
  return found != nullptr && have_one_shape(object, *found) ? found : nullptr;
}

}  // namespace

Layout::Layout(const llvm::Module& first, const llvm::Module& second, bool lone)
    : modules{&first, &second},
      data(first.getDataLayout()),
      pointer_width(data.getPointerSizeInBits()),
      span_bits(pointer_width > 32 ? 32 : (pointer_width > 16 ? 18 : 7)),
      needs_constructors(constructors_of(first).size() != constructors_of(second).size()),
      lone_(lone),
      sixteenth_(uint64_t{1} << (std::min(pointer_width, 48U) - 4)),
      skew_(pointer_width > 16 ? 0x137 * (sixteenth_ >> 8) : 0),
      next_(sixteenth(8)) {
  for (const llvm::GlobalObject& object : first.global_objects()) place_first(object);
  for (const llvm::GlobalObject& object : second.global_objects()) place_second(object);
}

size_t Layout::add(const llvm::GlobalObject& object, int side) {
  const uint64_t gap = pointer_width > 16 ? 64 : 2;
  Global& global = globals_.emplace_back();
  global.base =
      llvm::alignTo(next_, std::max<uint64_t>(gap, object.getPointerAlignment(data).value()));
  global.size = size_of(object);
  global.objects[side] = &object;
  next_ = global.base + global.size + gap;
  return places_[&object] = globals_.size() - 1;
}

void Layout::place_first(const llvm::GlobalObject& object) {
  const llvm::GlobalObject* other = counterpart(object, *modules[1]);
  // It takes its room in any case, so that no address depends on the second version.
  const size_t place = add(object, 0);
  if (const std::string content = content_of(object); !content.empty()) {
    const auto [entry, fresh] = by_content_.try_emplace(content, place);
    const bool nameless = object.hasAtLeastLocalUnnamedAddr() ||
                          (!lone_ && (other == nullptr || other->hasAtLeastLocalUnnamedAddr()));
    if (nameless) {
      places_[&object] = entry->second;
      return;
    }
  }
  Global& global = globals_[place];
  global.objects[1] = other;
  if (other != nullptr) places_[other] = place;
  const auto* variable = dyn_cast<GlobalVariable>(&object);
  const bool may_merge = other != nullptr && !object.isDeclaration() &&
                         other->hasGlobalUnnamedAddr() && variable == nullptr;
  global.own = !object.hasName() ||
               (!lone_ && (may_merge || (other == nullptr && !object.isDeclarationForLinker())));
  global.internal = !lone_ && object.hasLocalLinkage();
  global.escapes = other != nullptr && is_stored(object) && is_stored(*other);
  global.unread = global.internal && other != nullptr && is_only_written(*other);
  const auto is_open = [](const llvm::GlobalObject* one) {
    const auto* open = llvm::dyn_cast_or_null<GlobalVariable>(one);
    return open == nullptr || !open->isConstant() || !open->hasInitializer();
  };
  global.varies = variable != nullptr && !global.own && is_open(variable) && is_open(other) &&
                  (!needs_constructors || variable->isDeclaration());
}

void Layout::place_second(const llvm::GlobalObject& object) {
  if (places_.contains(&object)) return;
  const auto same = by_content_.find(content_of(object));
  if (same != by_content_.end()) {
    places_[&object] = same->second;
  } else {
    globals_[add(object, 1)].own = !object.isDeclaration();
  }
}

Cell Layout::address_of(const llvm::GlobalValue& global) const {
  const llvm::GlobalObject* object = llvm::isa<llvm::GlobalIFunc>(global)
                                         ? llvm::cast<llvm::GlobalObject>(&global)
                                         : global.getAliaseeObject();
  if (object == nullptr || next_ > sixteenth(10)) unsupported("globals that do not fit its memory");
  const Global& place = globals_[places_.lookup(object)];
  return {.bits = place.base, .own = place.own};
}

const Global* Layout::at(uint64_t address) const {
  if (address >= next_ || globals_.empty() || address < globals_[0].base) return nullptr;
  const Global& global = std::ranges::upper_bound(globals_, address, {}, &Global::base)[-1];
  return address <= global.base + global.size ? &global : nullptr;
}

std::vector<const llvm::Function*> constructors_of(const llvm::Module& module) {
  const GlobalVariable* list = module.getNamedGlobal("llvm.global_ctors");
  std::multimap<uint64_t, const llvm::Function*> by_priority;
  for (unsigned i = 0;
       list != nullptr && list->hasInitializer() && i < list->getInitializer()->getNumOperands();
       ++i) {
    const llvm::Constant* entry = list->getInitializer()->getAggregateElement(i);
    if (const auto* function = dyn_cast<llvm::Function>(entry->getAggregateElement(1)))
      by_priority.emplace(entry->getAggregateElement(0U)->getUniqueInteger().getZExtValue(),
                          function);
  }
  const auto functions = llvm::make_second_range(by_priority);
  return {functions.begin(), functions.end()};
}

}  // namespace optswarm::check
