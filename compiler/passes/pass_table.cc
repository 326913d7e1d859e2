#include "compiler/passes/pass_table.h"

#include "compiler/ir/features.h"
#include "system/name_set.h"

namespace optswarm {
namespace {

using enum PassTrust;

constexpr std::string_view kInstruments = "instruments the program";

struct Row {
  Row(PassReview verdict, std::string_view names) : review(verdict), passes(names) {}
  PassReview review;
  /// The first row that matches counts.
  NameSet passes;
};

const std::vector<Row>& rows() {
  static const std::vector<Row> table{
      // These rebuild a function's data or control flow.
      {{"", 0, kLightlyTested}, "reg2mem"},
      {{"", kLoop, kLightlyTested}, "lnicm"},
      {{"", kBranch, kLightlyTested}, "gvn-hoist mergereturn sink"},
      {{"", kVector, kLightlyTested}, "scalarizer"},
      // The second forgets that a narrow index wraps, as slsr does, and the first works alike.
      {{"", 0, kNotSearched}, "nary-reassociate separate-const-offset-from-gep"},
      // LLVM issue 107305.
      {{"", 0, kNotSearched}, "load-store-vectorizer"},
      // They cut code out into new functions, which get or lack attributes blindly.
      {{"", 0, kNotSearched}, "hotcoldsplit partial-inliner"},
      {{"", 0},
       "mergefunc adce aggressive-instcombine always-inline argpromotion bdce "
       "called-value-propagation "
       "consthoist constmerge constraint-elimination correlated-propagation dce deadargelim "
       "early-cse elim-avail-extern function-attrs globaldce globalopt gvn inferattrs "
       "infer-alignment inline instcombine instsimplify ipsccp reassociate "
       "rel-lookup-table-converter rpo-function-attrs sccp simplifycfg slp-vectorizer "
       "strip-dead-prototypes vector-combine"},
      {{"", kLoop},
       "indvars lcssa licm loop-deletion loop-idiom loop-instsimplify loop-load-elim "
       "loop-reduce loop-rotate loop-simplify loop-simplifycfg loop-unroll loop-unroll-full "
       "loop-vectorize simple-loop-unswitch"},
      {{"", kBranch}, "break-crit-edges jump-threading mldst-motion speculative-execution"},
      {{"", kBranch | kCall}, "callsite-splitting"},
      {{"", kAlloca}, "mem2reg sroa"},
      {{"", kStore}, "dse memcpyopt"},
      {{"", kCall}, "tailcallelim"},
      {{"", kSwitch}, "lower-switch"},
      {{"", kFloat}, "float2int"},
      {{"", kRemainder}, "div-rem-pairs"},
      {{"", kAssume}, "alignment-from-assumptions drop-unnecessary-assumes"},
      {{"", kHint}, "lower-constant-intrinsics lower-expect"},
      {{"", kAnnotation}, "move-auto-init"},

      {{"miscompiles: Csmith's seed 132 with --max-funcs 4 hangs after it"}, "newgvn"},
      {{"gives different code from one run to the next"}, "gvn-sink"},
      {{"miscompiles: it forgets that a narrow index wraps (LLVM pull request 204278)"}, "slsr"},
      {{"miscompiles (LLVM issues 74648 and 149969), and has no maintainer"}, "iroutliner"},
      {{"fails on purpose"}, "trigger-*"},
      {{"prints, draws or checks, and changes nothing"},
       "print* dot-* view-* verify* *-eval lint helloworld count-visits instcount kernel-info "
       "func-properties-stats annotation-remarks transform-warning prof-verify check-debugify"},
      {{"only manages analyses"},
       "no-op-* invalidate<all> recompute-globalsaa free-machine-function"},
      {{kInstruments},
       "*san tsan-module sancov-module sanmd-module memprof memprof-module pgo-instr-gen* "
       "ctx-instr-* instrprof instrorderfile insert-gcov-profiling pseudo-probe jmc-instrumenter "
       "bounds-checking kcfi cross-dso-cfi lower-allow-check poison-checking"},
      {{"needs a profile, or an attribute that the code generator acts on"},
       "memprof* pgo-* ctx-* pseudo-probe* sample-profile cg-profile strip-dead-cg-profile "
       "prof-inject assign-guid alloc-token ee-instrument cfguard safe-stack stack-protector chr "
       "loop-sink synthetic-counts-propagation"},
      {{"changes meaning, linkage or the ABI"},
       "internalize extract-blocks lower-atomic lower-invoke lower-emutls lower-ifunc "
       "lower-global-dtors expand-variadics rewrite-symbols metarenamer name-anon-globals "
       "canonicalize-aliases forceattrs embed-bitcode global-merge global-merge-func "
       "declare-runtime-libcalls"},
      {{"changes only names or debug information"},
       "strip strip-*debug* debugify add-discriminators declare-to-assign redundant-dbg-inst-elim "
       "instnamer normalize annotation2metadata"},
      {{"is sound only on a whole linked program"},
       "function-import wholeprogramdevirt lowertypetests simplify-type-tests globalsplit "
       "fatlto-cleanup norecurse-lto-inference noinline-nonprevailing"},
      {{"is a whole pipeline, not a pass"},
       "default thinlto* lto* fatlto-pre-link function-simplification inliner-* "
       "scc-oz-module-inliner module-inline extra-*-passes"},
      {{"belongs to the code generator, which runs it at the right time"},
       "atomic-expand callbr-prepare codegenprepare complex-deinterleaving *-eh-prepare expand-* "
       "indirectbr-expand interleaved-* pre-isel-intrinsic-lowering replace-with-veclib "
       "scalarize-masked-mem-intrin select-optimize typepromotion unreachableblockelim "
       "hardware-loops loop-data-prefetch loop-term-fold canon-freeze tlshoist mergeicmps "
       "partially-inline-libcalls loop-idiom-vectorize"},
      {{"serves another language, runtime or kind of target"},
       "coro-* objc-arc* openmp-opt* hipstdpar-* dxil-* *-gc* gc-lowering place-safepoints *guard* "
       "lower-widenable-condition loop-predication irce lower-matrix-intrinsics structurizecfg "
       "fix-irreducible unify-loop-exits infer-address-spaces flatten-cfg flattencfg"},
      {{"is experimental: no stock pipeline runs it, so it is little tested"},
       "attributor* assume-builder assume-simplify sandbox-vectorizer loop-bound-split "
       "loop-flatten loop-fusion loop-interchange loop-unroll-and-jam loop-versioning* loop-reroll "
       "loop-extract jump-table-to-switch dfa-jump-threading"},
      {{"does nothing to code that is optimised for size, or without a pragma"},
       "libcalls-shrinkwrap loop-distribute inject-tli-mappings"},
  };
  return table;
}

}  // namespace

std::optional<PassReview> review_of(std::string_view pass) {
  const std::string name(pass);
  for (const Row& row : rows()) {
    if (row.passes.contains(name)) return row.review;
  }
  return std::nullopt;
}

bool instruments(std::string_view pass) {
  return review_of(pass).value_or(PassReview{}).reason == kInstruments;
}

bool needs_memory_ssa(std::string_view pass) { return pass == "licm" || pass == "lnicm"; }

bool changes_silently(std::string_view pipeline) {
  return pipeline.find("alignment") != std::string_view::npos;
}

const std::vector<PassVariant>& pass_variants() {
  static const std::vector<PassVariant> variants{
      // Without this parameter it aborts where one round is not enough.
      {"instcombine", "instcombine", "no-verify-fixpoint"},
      {"sroa", "sroa", "modify-cfg"},
      {"sroa", "sroa-preserve-cfg", "preserve-cfg"},
      {"early-cse", "early-cse-memssa", "memssa"},
      {"gvn", "gvn-no-pre", "no-pre;no-load-pre"},
      {"gvn", "gvn-no-load-pre", "no-load-pre"},
      {"gvn", "gvn-no-memdep", "no-pre;no-memdep"},
      {"licm", "licm-no-speculation", "no-allowspeculation"},
      {"loop-rotate", "loop-rotate-no-duplication", "no-header-duplication"},
      {"loop-unroll", "loop-unroll", "O2"},
      {"simple-loop-unswitch", "simple-loop-unswitch-nontrivial", "nontrivial"},
      {"mldst-motion", "mldst-motion-split", "split-footer-bb"},
      {"scalarizer", "scalarizer", "load-store"},
      {"separate-const-offset-from-gep", "lower-gep", "lower-gep"},
      {"simplifycfg", "simplifycfg-hoist", "hoist-common-insts"},
      {"simplifycfg", "simplifycfg-sink", "sink-common-insts"},
      {"simplifycfg", "simplifycfg-hoist-sink",
       "switch-range-to-icmp;hoist-common-insts;sink-common-insts"},
      {"simplifycfg", "simplifycfg-late",
       "forward-switch-cond;switch-range-to-icmp;switch-to-lookup;no-keep-loops;hoist-common-insts;"
       "sink-common-insts"},
      {"simplifycfg", "simplifycfg-no-loops", "no-keep-loops"},
      {"simplifycfg", "simplifycfg-no-speculation", "no-speculate-blocks;bonus-inst-threshold=0"},
      {"simplifycfg", "simplifycfg-gentle", "no-speculate-blocks;no-simplify-cond-branch"},
      {"simplifycfg", "simplifycfg-gentle-sink",
       "no-speculate-blocks;bonus-inst-threshold=0;no-keep-loops;hoist-common-insts;sink-common-"
       "insts"},
      {"simplifycfg", "simplifycfg-bonus-4", "bonus-inst-threshold=4;no-keep-loops"},
      {"simplifycfg", "simplifycfg-bonus-32",
       "bonus-inst-threshold=32;no-keep-loops;hoist-common-insts;sink-common-insts"},
  };
  return variants;
}

}  // namespace optswarm
