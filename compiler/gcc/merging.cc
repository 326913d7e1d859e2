#include "compiler/gcc/merging.h"

#include <llvm/ADT/SetOperations.h>
#include <llvm/IR/Constants.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/IPO/FunctionImport.h>
#include <llvm/Transforms/IPO/Internalize.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/gcc/assembly.h"
#include "compiler/gcc/boundaries.h"
#include "compiler/gcc/comparison.h"
#include "compiler/gcc/helpers.h"
#include "compiler/gcc/undefined.h"
#include "compiler/guards/placement.h"
#include "compiler/ir/compat.h"
#include "system/any_bytes.h"
#include "system/error.h"
#include "system/name_set.h"

namespace optswarm::gcc {
namespace {

/// All that has to be the same throughout a module.
std::string setting_of(const Unit& unit, const llvm::Module& module) {
  std::string setting = triple_of(module).str();
  for (const std::string& flag : unit.known().llc_flags()) setting += " " + flag;
  for (const char* name : {"min_enum_size", "wchar_size", "PIC Level", "Code Model"}) {
    const auto* value =
        llvm::mdconst::extract_or_null<llvm::ConstantInt>(module.getModuleFlag(name));
    setting += fmt::format(" {}", value != nullptr ? value->getZExtValue() : 0);
  }
  return setting;
}

class Merger {
 public:
  Merger(const std::vector<Unit>& units, const Surroundings& around, Context& context)
      : around_(around),
        exported_(around.mentioned),
        merged_(std::make_unique<llvm::Module>("ld-temp.o", context.llvm())),
        linker_(*merged_) {
    llvm::StringSet<> defined;
    for (const Unit& unit : units) {
      if (!unit.stays()) searched_.insert(from_utf8(unit.object.name()));
      for (const ObjectSymbol& symbol : unit.gccs.symbols) {
        if (symbol.is_local) continue;
        if (unit.stays()) exported_.insert(symbol.name);
        if (!unit.stays()) (symbol.is_defined ? defined : between_units_).insert(symbol.name);
      }
    }
    llvm::set_intersect(between_units_, defined);
    // These have only one sensible meaning, whoever defines them.
    static const NameSet plain("mem* str* __* bcmp bzero *abs");
    own_library_ = around.wrapped;
    for (const Unit& unit : units) {
      for (const ObjectSymbol& symbol : unit.gccs.symbols) {
        if (symbol.is_function && !symbol.is_local && !symbol.is_in_group &&
            !plain.contains(symbol.name))
          own_library_.insert(symbol.name);
      }
    }
  }

  void add(const Unit& unit, std::unique_ptr<llvm::Module> module,
           const std::vector<pb::Placed>& placed) {
    drop_overruled(*module);
    // Units at -fPIC and -fPIE merge into code for -fPIC, which suits both.
    module->setModuleFlag(llvm::Module::Min, "PIE Level",
                          static_cast<uint32_t>(module->getPIELevel()));
    hold_only_what_is_linked(unit, *module);
    note_placed(*module, placed);
    hold_all_placed(*module);
    for (const pb::Placed& entry : placed) {
      // The script may have put a constant where something else writes it.
      if (auto* variable = module->getNamedGlobal(entry.symbol()))
        variable->setExternallyInitialized(true);
    }
    hold_what_assembly_names(*module);
    for (llvm::GlobalVariable& variable : module->globals()) {
      // Or it would go where no unit uses it, though the rest of the link may count on this copy.
      const ObjectSymbol* own = unit.gccs.find(variable.getName());
      if (variable.hasLinkOnceODRLinkage() && own != nullptr && own->is_defined)
        variable.setLinkage(llvm::GlobalValue::WeakODRLinkage);
    }
    forget_builtins(*module, own_library_);
    freeze_what_callees_set(*module);
    add_barriers(*module, between_units_);
    keep_calls_apart(*module, between_units_);
    if (!around_.is_hosted)
      llvm::append_range(at_start_, called_at_start(*module, around_.at_entry));
    link_in(std::move(module));
  }

  std::unique_ptr<llvm::Module> finish(const llvm::StringSet<>& missing) {
    if (auto helpers = helpers_for(*merged_, missing)) link_in(std::move(helpers));
    avoid_helpers(*merged_, [&](llvm::StringRef name) { return around_.origins.contains(name); });
    loosen_script_symbols(*merged_, around_.defined);
    define_as_processor(*merged_);
    for (const std::string& name : at_start_) {
      llvm::Function* function = merged_->getFunction(name);
      if (function != nullptr && !function->isDeclaration() &&
          !function->hasFnAttribute(llvm::Attribute::AlwaysInline))
        function->addFnAttr(llvm::Attribute::NoInline);
    }
    const llvm::TargetLibraryInfoImpl library(triple_of(*merged_));
    llvm::internalizeModule(*merged_, [&](const llvm::GlobalValue& global) {
      // GCC's file has no copy of it from these units, so nothing else needs ours.
      if (llvm::isa<llvm::Function>(global) && global.hasLinkOnceLinkage()) return false;
      // Passes and the code generator may bring in calls of those.
      llvm::LibFunc unused{};
      const bool is_helper =
          llvm::isa<llvm::Function>(global) &&
          (global.getName().starts_with("__") || library.getLibFunc(global.getName(), unused));
      return is_helper || exported_.contains(global.getName());
    });
    return std::move(merged_);
  }

 private:
  void link_in(std::unique_ptr<llvm::Module> module) {
    if (linker_.linkInModule(std::move(module))) throw_reported_errors(merged_->getContext());
  }

  /// Our object need not come where the unit did, so it leaves out what lost to another input.
  void drop_overruled(llvm::Module& module) const {
    for (llvm::GlobalValue& global : llvm::make_early_inc_range(module.global_values())) {
      const auto origin = around_.origins.find(global.getName());
      if (global.hasLocalLinkage() || global.isDeclarationForLinker() ||
          origin == around_.origins.end() || searched_.contains(origin->second) ||
          llvm::any_of(global.users(), llvm::IsaPred<llvm::GlobalAlias>))
        continue;
      if (!llvm::convertToDeclaration(global)) global.eraseFromParent();
    }
  }

  /// Several units' sections of one name become one, which the linker keeps or drops as a whole.
  void hold_only_what_is_linked(const Unit& unit, llvm::Module& module) {
    const std::string file = from_utf8(unit.object.name());
    llvm::removeFromUsedLists(module, [&](llvm::Constant* held) {
      const ObjectSymbol* symbol = unit.gccs.find_like(held->getName());
      const bool is_dropped =
          symbol != nullptr && !around_.linked_sections.contains({file, symbol->section});
      if (symbol != nullptr && !is_dropped && !symbol->is_local) exported_.insert(symbol->name);
      return is_dropped;
    });
  }

  void hold_what_assembly_names(llvm::Module& module) {
    std::vector<llvm::GlobalValue*> held;
    for (const std::string& word : words_in_assembly(module)) {
      exported_.insert(word);
      llvm::GlobalValue* global = module.getNamedValue(word);
      if (global != nullptr && !global->isDeclarationForLinker()) held.push_back(global);
    }
    if (!held.empty()) llvm::appendToCompilerUsed(module, held);
  }

  const Surroundings& around_;
  llvm::StringSet<> exported_;
  /// The units, by their names in the map; and what one of them defines and another needs.
  llvm::StringSet<> searched_;
  llvm::StringSet<> between_units_;
  /// Functions that may not be what the C library has under their name.
  llvm::StringSet<> own_library_;
  std::vector<std::string> at_start_;
  std::unique_ptr<llvm::Module> merged_;
  llvm::Linker linker_;
};

}  // namespace

void keep_clashing_units(std::vector<Unit>& units, const Surroundings& around) {
  struct Names {
    std::string setting;
    /// Those that may not be renamed: of labels, and of static symbols that assembly spells.
    std::set<std::string> fixed;
    std::set<std::string> all;
  };
  std::map<const Unit*, Names> names;
  std::map<std::string, size_t> bytes;
  std::map<std::string, int> owners;
  for (const Unit* unit : searched(units)) {
    Context context;
    const auto module = parse_bitcode(unit->known().bitcode(), context);
    Names& own = names[unit];
    own.all = own.fixed = defined_in_assembly(*module);
    const std::set<std::string> words = words_in_assembly(*module);
    for (const std::string& word : words) {
      if (const llvm::GlobalValue* global = module->getNamedValue(word);
          global != nullptr && global->hasLocalLinkage())
        own.fixed.insert(word);
    }
    for (const llvm::GlobalValue& global : module->global_values()) {
      if (global.hasLocalLinkage() || !own.fixed.contains(global.getName().str()))
        own.all.insert(global.getName().str());
    }
    for (const std::string& name : own.all) ++owners[name];
    own.setting = setting_of(*unit, *module);
    bytes[own.setting] += unit->gccs.stored_bytes;
  }
  const auto usual =
      std::ranges::max_element(bytes, {}, [](const auto& one) { return one.second; });
  for (Unit* unit : searched(units)) {
    if (names[unit].setting != usual->first)
      unit->keep("it is compiled for another target or ABI than most of the code");
    for (const std::string& name : names[unit].fixed) {
      if (owners[name] > 1)
        unit->keep("its assembly names " + name + ", which another unit has too");
    }
    for (const ObjectSymbol& symbol : unit->gccs.symbols) {
      if (symbol.is_defined && !symbol.is_local && around.wrapped.contains(symbol.name))
        unit->keep("the link wraps its function " + symbol.name);
      if (symbol.is_defined && !symbol.is_local && around.assigned.contains(symbol.name))
        unit->keep("the link gives its symbol " + symbol.name + " another value");
    }
  }
}

llvm::StringSet<> missing_symbols(const std::vector<Unit>& units, const Surroundings& around) {
  llvm::StringSet<> missing;
  for (const Unit& unit : units) {
    for (const ObjectSymbol& symbol : unit.clangs.symbols) {
      if (!unit.stays() && !symbol.is_defined && !around.defined.contains(symbol.name))
        missing.insert(symbol.name);
    }
  }
  return missing;
}

std::unique_ptr<llvm::Module> merge_units(const std::vector<Unit>& units,
                                          const Surroundings& around,
                                          const std::vector<std::vector<pb::Placed>>& placed,
                                          Context& context,
                                          const std::function<void(llvm::Module&)>& fence) {
  Merger merger(units, around, context);
  auto own = placed.begin();
  for (const Unit& unit : units) {
    if (unit.stays()) continue;
    auto module = parse_bitcode(unit.known().bitcode(), context);
    fence(*module);
    merger.add(unit, std::move(module), *own++);
  }
  return merger.finish(missing_symbols(units, around));
}

}  // namespace optswarm::gcc
