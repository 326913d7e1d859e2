#include "compiler/gcc/comparison.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/Support/ThreadPool.h>

#include "compiler/gcc/assembly.h"
#include "compiler/gcc/dialect.h"
#include "compiler/gcc/likeness.h"
#include "compiler/gcc/type_layouts.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/modules.h"
#include "compiler/link/shipping.h"
#include "compiler/passes/pass_runner.h"
#include "proto/digest.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm::gcc {
namespace {

constexpr Millis kPatience = 30min;

/// GCC's machine code for the unit, with its types.
std::string compile_again(const pb::GccUnit& unit, const fs::path& output) {
  const fs::path directory = unit.directory();
  for (const pb::Stamp& file : unit.files()) {
    std::error_code unused;
    if (!fs::exists(directory / file.path(), unused) ||
        digest_of(read_file(directory / file.path(), SIZE_MAX)) != file.stamp())
      fail("{} has changed since it was compiled; build again", file.path());
  }
  Command command{.argv = {unit.command().begin(), unit.command().end()}, .directory = directory};
  llvm::append_range(command.argv,
                     std::vector<std::string>{"-g2", "-fno-lto", "-fno-var-tracking", "-w", "-c",
                                              unit.source(), "-o", output});
  require_success(run(command, kPatience), command.argv[0]);
  return read_file(output, kMaxLinkBytes);
}

void compare(pb::GccUnit& unit, std::string_view object, std::string_view described) {
  const auto require = [](const std::optional<std::string>& doubt) {
    if (doubt) fail("{}", *doubt);
  };
  Context context;
  auto module = parse_bitcode(unit.bitcode(), context);
  require(differing_layout(described, *module));
  require(doubtful_assembly(*module));
  require(open_meaning(*module));
  if (!unit.wants_debug_information()) llvm::StripDebugInfo(*module);
  const ObjectSymbols gccs = ObjectSymbols::of(object);
  follow_object(*module, gccs);
  const auto machine = make_machine(triple_of(*module), llvm::CodeGenOptLevel::None);
  // What clang runs on each unit for -flto.
  PassRunner(*machine).run("lto-pre-link<Oz>", *module);
  unit.set_bitcode(bitcode_of(*module));

  llvm::StripDebugInfo(*module);
  Monitor monitor;
  unit.set_clang_object(CodeGenerator(monitor).compile(*module, llc_flags_of(unit, *module)));
  require(differing_symbol(gccs, ObjectSymbols::of(unit.clang_object())));
}

}  // namespace

bool is_slim(std::string_view object) {
  return object.find(".gnu.lto_") != std::string_view::npos &&
         ObjectSymbols::of(object).find("__gnu_lto_slim") != nullptr;
}

CodeGenerator::Flags llc_flags_of(const pb::GccUnit& unit, const llvm::Module& module) {
  CodeGenerator::Flags flags{"-function-sections", "-data-sections"};
  llvm::append_range(flags, unit.llc_flags());
  const auto any = llvm::find_if_not(module, std::mem_fn(&llvm::Function::isDeclaration));
  if (any != module.end() && !triple_of(module).isX86())
    flags.push_back(("-mcpu=" + any->getFnAttribute("target-cpu").getValueAsString()).str());
  return flags;
}

void compare_units(const std::vector<UnitAndObject>& units) {
  initialize_llvm();
  const TempFolder scratch;
  llvm::DefaultThreadPool pool;
  struct Twin {
    std::string object;
    std::string failure;
  };
  std::vector<std::shared_future<Twin>> twins(units.size());
  for (size_t i = 0; i < units.size(); ++i) {
    const pb::GccUnit& unit = units[i].stored->unit;
    if (unit.is_compared() ||
        (!is_slim(units[i].object) && (!unit.doubt().empty() || describes_types(units[i].object))))
      continue;
    twins[i] = pool.async([&unit, output = scratch / fmt::format("{}.o", i)]() -> Twin {
      try {
        return {.object = compile_again(unit, output), .failure = ""};
      } catch (const std::exception& error) {
        return {.object = "", .failure = valid_utf8(error.what())};
      }
    });
  }
  for (size_t i = 0; i < units.size(); ++i) {
    pb::GccUnit& unit = units[i].stored->unit;
    if (unit.is_compared()) continue;
    const Twin twin = twins[i].valid() ? twins[i].get() : Twin();
    const std::string_view described = twins[i].valid() ? twin.object : units[i].object;
    const bool needs_twin = is_slim(units[i].object);
    if (!twin.failure.empty()) {
      if (needs_twin) refuse("{}: {}", unit.source(), twin.failure);
      // It is not saved, since the cause may pass.
      unit.set_doubt(twin.failure);
      continue;
    }
    if (needs_twin) unit.set_gcc_object(twin.object);
    try {
      if (unit.doubt().empty()) compare(unit, needs_twin ? described : units[i].object, described);
    } catch (const Error& error) {
      unit.set_doubt(valid_utf8(first_line(error.what())));
    }
    unit.set_is_compared(true);
    units[i].stored->save();
  }
}

}  // namespace optswarm::gcc
