#include "compiler/gcc/running.h"

#include "check/emulator/compare.h"
#include "compiler/checks/signatures.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/machines.h"
#include "compiler/ir/modules.h"
#include "system/text.h"

namespace optswarm::gcc {
namespace {

/// A compiler may give any other function its own convention, or fit it to its callers.
std::map<std::string, Unit*> functions_with_usual_calls(std::vector<Unit>& units,
                                                        emulator::Signatures& signatures) {
  std::map<std::string, Unit*> functions;
  for (Unit* unit : searched(units)) {
    Context context;
    const auto module = parse_bitcode(unit->known().bitcode(), context);
    const emulator::Signatures own =
        signatures_of(*module, *make_machine(triple_of(*module), llvm::CodeGenOptLevel::None));
    for (const llvm::Function& function : *module) {
      if (function.isDeclarationForLinker() ||
          (function.hasLocalLinkage() && !function.hasAddressTaken()))
        continue;
      const std::string name = valid_utf8(function.getName());
      if (functions.try_emplace(name, unit).second) signatures[name] = own.at(name);
    }
  }
  return functions;
}

/// The unit, and all whose functions it needs by way of others.
std::set<const Unit*> reached_from(const Unit& start, const std::map<std::string, Unit*>& owners) {
  std::set reached{&start};
  for (std::vector open{&start}; !open.empty();) {
    const Unit* unit = open.back();
    open.pop_back();
    for (const ObjectSymbol& symbol : unit->gccs.symbols) {
      const auto owner = symbol.is_defined ? owners.end() : owners.find(symbol.name);
      if (owner != owners.end() && reached.insert(owner->second).second)
        open.push_back(owner->second);
    }
  }
  return reached;
}

}  // namespace

bool keep_differing_units(std::vector<Unit>& units, const std::string& gccs,
                          const std::string& clangs, std::vector<std::string>& functions) {
  emulator::Signatures signatures;
  const std::map<std::string, Unit*> owners = functions_with_usual_calls(units, signatures);
  emulator::CompareOptions options{.signatures = &signatures, .by_two_compilers = true};
  for (const auto& [name, unit] : owners) {
    if (functions.empty() || llvm::is_contained(functions, name)) options.functions.push_back(name);
  }
  if (options.functions.empty()) return false;
  const pb::Comparison comparison =
      emulator::compare_images(emulator::Image(gccs), emulator::Image(clangs), options);
  std::vector<const pb::FunctionComparison*> differing;
  functions.clear();
  for (const pb::FunctionComparison& function : comparison.functions()) {
    if (function.verdict() != "differs") continue;
    differing.push_back(&function);
    functions.push_back(function.name());
  }
  // A difference shows in the callers too, so those wait for the next turn.
  std::map<const Unit*, std::set<const Unit*>> reach;
  for (const std::string& name : functions)
    reach[owners.at(name)] = reached_from(*owners.at(name), owners);
  std::erase_if(differing, [&](const pb::FunctionComparison* function) {
    const Unit* unit = owners.at(function->name());
    return llvm::any_of(reach, [&](const auto& other) {
      return reach.at(unit).contains(other.first) && !other.second.contains(unit);
    });
  });
  for (const pb::FunctionComparison* function : differing) {
    owners.at(function->name())
        ->keep(fmt::format("its function {} behaves otherwise under clang: with {}, GCC's {}, and "
                           "clang's {}",
                           function->name(), function->input(), function->first(),
                           function->second()));
  }
  return !differing.empty();
}

}  // namespace optswarm::gcc
