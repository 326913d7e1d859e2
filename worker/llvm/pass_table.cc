#include "worker/llvm/pass_table.h"

#include <fnmatch.h>

#include "system/text.h"
#include "worker/llvm/features.h"

namespace optswarm {
namespace {

struct Row {
  PassReview review;
  /// Names or shell patterns, between spaces. The first row that matches counts.
  std::string_view passes;
};

const std::vector<Row>& rows() {
  static const std::vector<Row> table{
      {{"", 0},
       "adce aggressive-instcombine always-inline argpromotion bdce called-value-propagation "
       "consthoist constmerge constraint-elimination correlated-propagation dce deadargelim "
       "early-cse elim-avail-extern function-attrs globaldce globalopt gvn hotcoldsplit inferattrs "
       "infer-alignment inline instcombine instsimplify ipsccp load-store-vectorizer "
       "mergefunc nary-reassociate partial-inliner reassociate reg2mem rel-lookup-table-converter "
       "rpo-function-attrs sccp separate-const-offset-from-gep simplifycfg slp-vectorizer slsr "
       "strip-dead-prototypes vector-combine"},
      {{"", kLoop},
       "indvars lcssa licm lnicm loop-deletion loop-idiom loop-instsimplify loop-load-elim "
       "loop-reduce loop-rotate loop-simplify loop-simplifycfg loop-unroll loop-unroll-full "
       "loop-vectorize simple-loop-unswitch"},
      {{"", kBranch},
       "break-crit-edges gvn-hoist jump-threading mergereturn mldst-motion sink "
       "speculative-execution"},
      {{"", kBranch | kCall}, "callsite-splitting"},
      {{"", kAlloca}, "mem2reg sroa"},
      {{"", kStore}, "dse memcpyopt"},
      {{"", kCall}, "tailcallelim"},
      {{"", kSwitch}, "lower-switch"},
      {{"", kFloat}, "float2int"},
      {{"", kRemainder}, "div-rem-pairs"},
      {{"", kAssume}, "alignment-from-assumptions drop-unnecessary-assumes"},
      {{"", kHint}, "lower-constant-intrinsics lower-expect"},
      {{"", kVector}, "scalarizer"},
      {{"", kAnnotation}, "move-auto-init"},

      {{"miscompiles: Csmith's seed 132 with --max-funcs 4 hangs after it"}, "newgvn"},
      {{"gives different code from one run to the next"}, "gvn-sink"},
      {{"takes as long as all other passes together, so `auto` tries it only at a pipeline's end"},
       "iroutliner"},
      {{"fails on purpose"}, "trigger-*"},
      {{"prints, draws or checks, and changes nothing"},
       "print* dot-* view-* verify* *-eval lint helloworld count-visits instcount kernel-info "
       "func-properties-stats annotation-remarks transform-warning prof-verify check-debugify"},
      {{"only manages analyses"},
       "no-op-* invalidate<all> recompute-globalsaa free-machine-function"},
      {{"instruments the program, or needs a profile"},
       "*san tsan-module sancov-module sanmd-module memprof* pgo-* ctx-* instrprof instrorderfile "
       "insert-gcov-profiling pseudo-probe* sample-profile cg-profile strip-dead-cg-profile "
       "prof-inject assign-guid alloc-token jmc-instrumenter ee-instrument bounds-checking cfguard "
       "kcfi cross-dso-cfi safe-stack stack-protector lower-allow-check poison-checking chr "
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
  static const auto patterns = [] {
    std::vector<std::pair<std::string, PassReview>> all;
    for (const Row& row : rows()) {
      for (const std::string& pattern : split(row.passes, ' '))
        all.emplace_back(pattern, row.review);
    }
    return all;
  }();
  const std::string name(pass);
  for (const auto& [pattern, review] : patterns) {
    if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return review;
  }
  return std::nullopt;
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
