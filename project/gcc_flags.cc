#include "project/gcc_flags.h"

#include <map>

#include "system/name_set.h"

namespace optswarm {
namespace {

// The -f flags of these lists stand for their -fno- forms too.

/// Clang gives them the same meaning.
const NameSet kSame(
    "-fbuiltin -fno-builtin-* -fshort-wchar -fshort-enums -fcommon -fasm "
    "-fpack-struct -fpack-struct=* -fgnu89-inline -fdollars-in-identifiers -fgnu-keywords "
    "-fexceptions -frtti -fthreadsafe-statics -fuse-cxa-atexit -fsized-deallocation -fcheck-new "
    "-faligned-new* -fchar8_t -felide-constructors -faccess-control -foperator-names "
    "-ftemplate-depth=* -fconstexpr-depth=* -fvisibility=* -fvisibility-inlines-hidden -fplt "
    "-fsemantic-interposition -ftls-model=* -fomit-frame-pointer -foptimize-sibling-calls "
    "-fjump-tables -funwind-tables -fasynchronous-unwind-tables -fstack-protector "
    "-fstack-protector-all -fstack-protector-strong -fstack-clash-protection -fcf-protection* "
    "-ftrivial-auto-var-init=* -ffast-math -fmath-errno -ffinite-math-only -fsigned-zeros "
    "-funsafe-math-optimizations -fassociative-math -freciprocal-math -fdelete-null-pointer-checks "
    "-ffixed-r[6-9] -ffixed-r1[01] -ffixed-x[0-9]* -fstrict-flex-arrays=* "
    "-mthumb -marm -mfloat-abi=* -mlittle-endian -mbig-endian -mlong-calls -mno-long-calls "
    "-munaligned-access -mno-unaligned-access -mcmse -mtp=soft -mgeneral-regs-only -mabi=* "
    "-mbranch-protection=* -mcmodel=* -mstrict-align -mno-strict-align -msave-restore "
    "-mno-save-restore -mrelax -mno-relax -msmall-data-limit=* -m32 -m64 -mred-zone -mno-red-zone "
    "-momit-leaf-frame-pointer -mno-omit-leaf-frame-pointer -moutline-atomics -mno-outline-atomics "
    "-mmmx -mno-mmx -msse* -mno-sse* -mssse3 -mavx* -mno-avx* -mfma -mbmi -mbmi2 -mpopcnt -maes "
    "-mpclmul -mlzcnt -mcx16 -mfpmath=sse");

/// They show in GCC's macros, or are among the machine's flags that are read together.
const NameSet kReadElsewhere(
    "-fpic -fPIC -fpie -fPIE -fsigned-char -funsigned-char -f*-prefix-map=* -ffp-contract=* "
    "-ffreestanding -fhosted -mcpu=* -march=* -mlibarch=* -mfpu=*");

/// They choose among translations that mean the same, or only forbid what clang is never allowed.
const NameSet kOptimising(
    "-flto* -ffat-lto-objects -fuse-linker-plugin -fwhole-program -ffunction-sections "
    "-fdata-sections -fstrict-aliasing -fwrapv -fstrict-overflow -fstrict-enums -ffinite-loops "
    "-faggressive-loop-optimizations -fallow-store-data-races -fisolate-erroneous-paths-* "
    "-fbuiltin-* -finline -finline-* -fearly-inlining -fpartial-inlining -findirect-inlining "
    "-fipa-* -ftree-* "
    "-fgcse* -fcse-* -fsched* -fselective-sched* -freorder-* -falign-* -funroll-* -fpeel-loops "
    "-funswitch-loops -fsplit-wide-types -fsplit-loops -fsplit-paths -fmove-loop-* -fivopts "
    "-fira-* -flra-remat -fcaller-saves -fdefer-pop -fpeephole* -fif-conversion* -fcrossjumping "
    "-fthread-jumps -fexpensive-optimizations -fforward-propagate -frename-registers -fweb "
    "-fshrink-wrap* -fsection-anchors -fconserve-stack -fstack-reuse=* -fmerge-constants "
    "-fmerge-all-constants -fdevirtualize* -fguess-branch-probability -fstore-merging -fdce -fdse "
    "-fcode-hoisting -fmodulo-sched* -fprefetch-loop-arrays -fpredictive-commoning -floop-* "
    "-fgraphite* -fvect-cost-model=* -foptimize-strlen -fprintf-return-value -fbit-tests "
    "-funit-at-a-time -ftrapping-math -flifetime-dse* -fenforce-eh-specs -fnothrow-opt "
    "-fstrict-volatile-bitfields -fsigned-bitfields -fexcess-precision=* "
    "-fuse-cxa-get-exception-ptr "
    "-mtune=* -mthumb-interwork -mno-thumb-interwork -msched-prolog -mno-sched-prolog "
    "-mapcs -mapcs-frame -mno-apcs-frame -mslow-flash-data -masm-syntax-unified -mfp16-format=ieee "
    "-mfix-cortex-m3-ldrd -mrestrict-it -misa-spec=* -mbranch-cost=* -mexplicit-relocs "
    "-mno-explicit-relocs -mriscv-attribute -mshorten-memrefs -mno-shorten-memrefs -mdiv -mfdiv "
    "-mplt -malign-data=* -mtls-dialect=gnu");

/// They concern messages, by-products and debug information, or accept more of the language.
const NameSet kReporting(
    "-fdiagnostics-* -fmessage-length=* -fmax-errors=* -fshow-column -ftrack-macro-expansion* "
    "-ftabstop=* -ftemplate-backtrace-limit=* -fanalyzer* -fstack-usage -fcallgraph-info* "
    "-fcyclomatic-complexity -fdump-* -fopt-info* -fverbose-asm -ftime-report* -fident "
    "-frandom-seed=* -fworking-directory -fpch-* -fcanonical-system-headers -fvar-tracking* "
    "-feliminate-unused-debug-* -fdebug-types-section -fdwarf2-cfi-asm -fmerge-debug-strings "
    "-femit-struct-debug-* -fpermissive -fms-extensions -fconcepts* -fcoroutines "
    "-finput-charset=[uU][tT][fF]-8 -fexec-charset=[uU][tT][fF]-8 "
    "-Wa,-a* -Wa,-g* -Wa,--gdwarf* -Wa,--warn -Wa,--no-warn -Wa,-W -Wa,--fatal-warnings "
    "-Wa,--noexecstack -Wa,-mthumb -Wa,--compress-debug-sections* -Wa,--debug-prefix-map*");

/// Clang spells them otherwise. Nothing stands for the negation of one that is harmless.
const std::map<std::string, std::optional<FlagMeaning>> kSpecial{
    {"-fsingle-precision-constant", {{.for_clang = {"-Xclang", "-cl-single-precision-constant"}}}},
    {"-fno-single-precision-constant", FlagMeaning()},
    {"-fno-zero-initialized-in-bss", {{.for_llc = {"-nozero-initialized-in-bss"}}}},
    {"-fzero-initialized-in-bss", FlagMeaning()},
    {"-ftoplevel-reorder", FlagMeaning()},
    {"-fno-non-call-exceptions", FlagMeaning()},
    {"-fno-rounding-math", FlagMeaning()},
    {"-fno-signaling-nans", FlagMeaning()},
    {"-fno-keep-inline-functions", FlagMeaning()},
    {"-fno-unsigned-bitfields", FlagMeaning()},
    {"-fno-signed-bitfields", std::nullopt},
    {"-mpure-code", {{.for_clang = {"-mexecute-only"}}}},
    {"-msoft-float", {{.for_clang = {"-msoft-float"}}}},
    {"-Wa,-mimplicit-it=always", {{.for_llc = {"-arm-implicit-it=always"}}}},
    {"-Wa,-mimplicit-it=thumb", {{.for_llc = {"-arm-implicit-it=thumb"}}}},
};

}  // namespace

std::optional<FlagMeaning> meaning_of(const std::string& flag) {
  if (const auto special = kSpecial.find(flag); special != kSpecial.end()) return special->second;
  const std::string positive = flag.starts_with("-fno-") ? "-f" + flag.substr(5) : flag;
  if (kSame.contains(positive) || kSame.contains(flag)) return FlagMeaning{.for_clang = {flag}};
  if (kReadElsewhere.contains(positive) || kOptimising.contains(positive) ||
      kReporting.contains(positive))
    return FlagMeaning();
  return std::nullopt;
}

}  // namespace optswarm
