#include "compiler/emit/back_end_options.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Object/ELFObjectFile.h>

#include "compiler/emit/codegen.h"
#include "compiler/ir/compat.h"
#include "system/name_set.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

struct Row {
  /// An option of `clang -cc1` with its value joined on, or else the option for any value.
  std::string_view option;
  /// For `llc`, with {} for the value; empty where that is its default.
  std::string_view flag;
  /// The front end does not read it.
  bool alone = true;
};

// From initTargetOptions in clang's BackendUtil, and `llc --help-hidden`. The first match counts.
constexpr Row kRows[] = {
    // NOLINT(*-c-arrays)
    {"-ffunction-sections", "-function-sections"},
    {"-fdata-sections", "-data-sections"},
    {"-femulated-tls", "-emulated-tls"},
    {"-fno-unique-section-names", "-unique-section-names=false"},
    {"-fseparate-named-sections", "-separate-named-sections"},
    {"-funique-basic-block-section-names", "-unique-basic-block-section-names"},
    {"-fbasic-block-sections=all", "-basic-block-sections=all"},
    {"-fbasic-block-address-map", "-basic-block-address-map"},
    {"-fsplit-machine-functions", "-split-machine-functions"},
    {"-fpartition-static-data-sections", "-partition-static-data-sections"},
    {"-fno-zero-initialized-in-bss", "-nozero-initialized-in-bss"},
    {"-fno-use-init-array", "-use-ctors"},
    {"-fstack-size-section", "-stack-size-section"},
    {"-faddrsig", "-addrsig"},
    {"-fforce-dwarf-frame", "-force-dwarf-frame-section"},
    {"-fno-xray-function-index", "-xray-function-index=false"},
    {"-enable-tlsdesc", "-enable-tlsdesc"},
    {"-mtls-size=", "-tls-size={}"},
    {"-falign-loops=", "-align-loops={}"},
    {"-fbinutils-version=", "-binutils-version={}"},
    {"-mrelax-relocations=no", "-x86-relax-relocations=false"},
    {"-mrelax-all", "-mc-relax-all"},
    {"-msse2avx", "-x86-sse2avx"},
    {"-msave-temp-labels", "-save-temp-labels"},
    {"--crel", "-crel"},
    {"--gsframe", "-gsframe"},
    {"-mmapsyms=implicit", "-implicit-mapsyms"},
    {"-meabidefault", ""},
    {"-meabi", "-meabi={}"},
    {"-mthread-modelsingle", "-thread-model=single", false},
    {"-mcmodel=default", ""},
    {"-mcmodel=", "-code-model={}", false},
    {"-mlarge-data-threshold=", "-large-data-threshold={}", false},
    {"-mrelocation-modelstatic", "", false},
    {"-mrelocation-modelpic", "", false},
    {"-mrelocation-model", "-relocation-model={}", false},
    {"-mfloat-abihard", "-float-abi=hard", false},
    {"-mfloat-abi", "-float-abi=soft", false},
    {"-target-abi", "-target-abi={}", false},
    {"-ffp-contract=fast", "-fp-contract=fast", false},
    {"-menable-no-infs", "-enable-no-infs-fp-math", false},
    {"-menable-no-nans", "-enable-no-nans-fp-math", false},
    {"-exception-model=", "-exception-model={}", false},
    {"-debugger-tuning=gdb", ""},
    {"-debugger-tuning=", "-debugger-tune={}", false},
    {"-gstrict-dwarf", "-strict-dwarf", false},
    {"-gdwarf64", "-dwarf64", false},
    {"-O3", "-O3", false},
};

/// What the driver hands on with -mllvm. A recipe may set these in a worker, so none names a file.
const NameSet kHandedOn(
    "-enable-machine-outliner* -machine-outliner-reruns=* -wasm-enable-* -wasm-use-legacy-eh* "
    "-wasm-disable-explicit-locals -enable-emscripten-* -arm-global-merge* -arm-restrict-it "
    "-arm-default-it -arm-implicit-it=* -arm-add-build-attributes -aarch64-enable-global-merge* "
    "-riscv-add-build-attributes -riscv-enable-global-merge* -x86-asm-syntax=* -x86-align-* "
    "-x86-branches-within-32B-boundaries -x86-pad-* -generate-arange-section "
    "-generate-type-units -global-isel* -fast-isel* -trap-unreachable -no-trap-after-noreturn "
    "-align-all-* -hexagon-small-data-threshold=* -machine-sink-split=* -mips-* -mno-ldc1-sdc1 "
    "-amdhsa-code-object-version=* -enable-global-merge* -combiner-global-alias-analysis=*");

/// Options of `clang -cc1` that the IR records or that do not reach the object, and the commonest
/// of the rows above.
const NameSet kUsual(
    "-triple -O* -emit-obj -disable-free -clear-ast-before-backend -disable-llvm-verifier "
    "-discard-value-names -main-file-name -mrelocation-model -pic-level -pic-is-pie "
    "-mframe-pointer=* -fmath-errno -fno-rounding-math -ffp-contract= -mconstructor-aliases "
    "-funwind-tables= -target-cpu -tune-cpu -debugger-tuning= -fdebug-compilation-dir= "
    "-fcoverage-compilation-dir= -resource-dir -internal-* -isysroot -nostdsysteminc "
    "-fdeprecated-macro -ferror-limit -fgnuc-version= -fskip-odr-check-in-gmf -fcxx-exceptions "
    "-fexceptions -fno-rtti -vectorize-* -funroll-loops -faddrsig -fdwarf2-cfi-asm -o -x -w -std= "
    "-ffreestanding -fno-builtin* -fvisibility* -fno-signed-char -fshort-enums -fcommon "
    "-relaxed-aliasing -fwrapv* -pthread -ffunction-sections -fdata-sections -fmessage-length= "
    "-fno-implicit-modules -stack-protector* -debug-info-kind= -dwarf-version= -gkey-instructions");

const Row* row_for(const ClangOption& option) {
  const auto* row = llvm::find_if(kRows, [&](const Row& one) {
    return one.option == option.name + option.value() || one.option == option.name;
  });
  return row != std::end(kRows) ? row : nullptr;
}

/// The fewest of `features` that give the CPU what all of them do. `llc` adds them to each
/// function's own, so none may contradict what a function says.
Words needed_features(Words features, const std::string& cpu, const llvm::Module& module) {
  const llvm::Triple triple = triple_of(module);
  const auto machine = make_machine(triple, llvm::CodeGenOptLevel::None);
  const auto bits = [&](const Words& some) {
    const std::unique_ptr<llvm::MCSubtargetInfo> info(machine->getTarget().createMCSubtargetInfo(
        triple_argument(triple), cpu, llvm::join(some, ",")));
    return info->getFeatureBits();
  };
  const llvm::FeatureBitset all = bits(features);
  Words added = features;
  std::erase_if(added, [](const std::string& feature) { return feature.starts_with('-'); });
  if (bits(added) == all) features = added;
  for (size_t i = features.size(); i-- > 0;) {
    Words fewer = features;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    if (bits(fewer) == all) features = fewer;
  }
  llvm::StringSet<> lists;
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration())
      lists.insert(function.getFnAttribute("target-features").getValueAsString());
  }
  for (const llvm::StringRef list : lists.keys()) {
    const Words own = split(list.str(), ',');
    std::erase_if(features, [&](const std::string& feature) {
      return llvm::is_contained(own, (feature[0] == '+' ? "-" : "+") + feature.substr(1));
    });
  }
  return features;
}

std::string outline_of(std::string_view bytes) {
  namespace object = llvm::object;
  auto parsed =
      llvm::expectedToStdOptional(object::ObjectFile::createObjectFile({bytes, "object"}));
  if (!parsed) return std::string(bytes);
  std::string outline;
  if (const auto* elf = llvm::dyn_cast<object::ELFObjectFileBase>(parsed->get()))
    outline =
        fmt::format("{} {}\n", elf->getPlatformFlags(), bytes.substr(0, llvm::ELF::EI_NIDENT));
  for (const object::SectionRef& section : (*parsed)->sections()) {
    const std::string name = llvm::expectedToStdOptional(section.getName()).value_or("").str();
    outline += name + "\n";
    if (name.find("debug") != std::string::npos || name.ends_with("tab") || name == "linking")
      continue;
    outline += fmt::format("{} {} ", section.getSize(), section.getAlignment().value());
    for (const object::RelocationRef& relocation : section.relocations())
      outline += fmt::format("{}@{} ", relocation.getType(), relocation.getOffset());
    if (section.isBerkeleyText() || section.isBerkeleyData() || name.ends_with("attributes"))
      outline += llvm::expectedToStdOptional(section.getContents()).value_or("");
  }
  return outline;
}

}  // namespace

Words llc_flags_for(const std::vector<ClangOption>& options, const llvm::Module& module) {
  const llvm::Triple triple = triple_of(module);
  Words flags;
  Words features;
  std::string cpu;
  for (const ClangOption& option : options) {
    if (option.name == "-target-cpu") cpu = option.value();
    if (option.name == "-target-feature") features.push_back(option.value());
    std::string flag;
    if (const Row* row = row_for(option)) flag = replace_all(row->flag, "{}", option.value());
    if (option.name == "-mllvm")
      flag = option.value().substr(option.value().starts_with("--") ? 1 : 0);
    const bool known = flag == "-O3" || flag.starts_with("-binutils-version=") ||
                       (is_implied_flag(flag) && llvm_has_flag(flag)) || is_offered_flag(flag);
    if (known && !llvm::is_contained(flags, flag)) flags.push_back(flag);
  }
  // Elsewhere the header, the build attributes and the file's own assembly follow these, not what
  // the functions say.
  if (!triple.isX86() && !triple.isWasm()) {
    if (!cpu.empty() && cpu != "generic") flags.push_back("-mcpu=" + cpu);
    features = needed_features(features, cpu, module);
    if (!features.empty()) flags.push_back("-mattr=" + llvm::join(features, ","));
  }
  return flags;
}

bool are_usual(const std::vector<ClangOption>& options, const llvm::Triple& triple) {
  return (triple.isX86() || triple.isWasm()) &&
         llvm::all_of(options, [](const ClangOption& option) {
           return option.name.empty() || option.is_for_source || kUsual.contains(option.name);
         });
}

bool is_for_back_end(const ClangOption& option) {
  const Row* row = row_for(option);
  return row != nullptr ? row->alone
                        : option.name == "-mllvm" && kHandedOn.contains(option.value());
}

bool is_implied_flag(const std::string& flag) {
  return kHandedOn.contains(flag) || flag.starts_with("-mcpu=") || flag.starts_with("-mattr=") ||
         llvm::any_of(kRows, [&](const Row& row) {
           const size_t value = row.flag.find("{}");
           return value == std::string_view::npos ? !flag.empty() && flag == row.flag
                                                  : flag.starts_with(row.flag.substr(0, value));
         });
}

bool are_alike(std::string_view first, std::string_view second) {
  return first == second || outline_of(first) == outline_of(second);
}

}  // namespace optswarm
