#include "compiler/guards/promises.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/Regex.h>

#include <algorithm>
#include <map>

#include "compiler/guards/stock_outliner.h"
#include "system/name_set.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// Facts about a function, and hints, that hold wherever its code goes.
const NameSet kPlainAttributes(
    "allockind allocsize alloc-family alloc-variant-zeroed alwaysinline builtin cold convergent "
    "hot inlinehint memory minsize mustprogress nobuiltin no-builtin* nocallback "
    "nocreateundeforpoison nofree noinline nonlazybind noprofile norecurse noreturn nosync "
    "nounwind null_pointer_is_valid optsize speculatable uwtable vscale_range willreturn "
    "disable_sanitizer_instrumentation nosanitize_* presplitcoroutine coro_* "
    "target-cpu target-features target-abi tune-cpu frame-pointer min-legal-vector-width "
    "prefer-vector-width use-soft-float no-trapping-math no-*-fp-math unsafe-fp-math "
    "approx-func-fp-math less-precise-fpmad denormal-fp-math* reciprocal-estimates no-jump-tables "
    "disable-tail-calls stack-protector-buffer-size probe-stack warn-stack-size "
    "no-inline-line-tables dontcall-* modular-format wasm-export-name wasm-import-* "
    "amdgpu-* nvvm.* uniform-work-group-size");
/// Hardening, and rules for the frame, which a part that is cut out would lose.
const NameSet kWholeAttributes(
    "ssp sspreq sspstrong shadowcallstack safestack speculative_load_hardening nocf_check "
    "fn_ret_thunk_extern branch-target-enforcement branch-protection-pauth-lr sign-return-address* "
    "guarded-control-stack ptrauth-* hw-shadow-stack zero-call-used-regs stack-probe-size "
    "no-stack-arg-probe split-stack stackrealign alignstack no-realign-stack noredzone "
    "noimplicitfloat nooutline nomerge noduplicate optnone returns_twice strictfp backchain");
/// The function is entered or left in a way of its own.
const NameSet kEntryAttributes(
    "naked interrupt* signal save-fp cmse_nonsecure_entry "
    "no_caller_saved_registers no_callee_saved_registers");

/// Without "llvm.". These compute a value, or act the same in any function.
const NameSet kPlainIntrinsics(
    "abs ?max ?min ?cmp ?add.* ?sub.* ?mul.* ?div.fix* ?shl.sat bswap bitreverse ctlz cttz ctpop "
    "fshl fshr fabs copysign sqrt fma fmuladd floor ceil trunc round* rint nearbyint l*rint "
    "l*round minnum maxnum minimum* maximum* pow* exp exp2 exp10 log* sin* cos* tan* asin acos "
    "atan* ldexp frexp modf canonicalize is.fpclass fpto?i.sat convert.*.fp16 arithmetic.fence "
    "mem* lifetime.* dbg.* assume expect* is.constant objectsize prefetch ptrmask "
    "invariant.* launder.* strip.* load.relative threadlocal.address va_* stacksave stackrestore "
    "trap debugtrap ubsantrap eh.typeid.for donothing sideeffect fake.use *annotation "
    "experimental.noalias.scope.decl experimental.constrained.* experimental.vector.* vector.* "
    "masked.* vp.* vscale stepvector get.active.lane.mask type.test public.type.test coro.* "
    "x86.sse* x86.ssse3.* x86.avx* x86.fma* x86.bmi.* x86.aesni.* x86.pclmulqdq* x86.sha* "
    "x86.addcarry.* x86.subborrow.* x86.xgetbv aarch64.neon.* aarch64.crc32* aarch64.crypto.* "
    "arm.neon.* arm.mve.* arm.?sat* arm.q* arm.sm* arm.crc32* arm.hint arm.d?b arm.isb "
    "wasm.* nvvm.* amdgcn.*");
const NameSet kFrameIntrinsics(
    "returnaddress addressofreturnaddress frameaddress sponentry read_register "
    "read_volatile_register write_register eh.dwarf.cfa eh.unwind.init eh.return.* eh.sjlj.* "
    "localescape localrecover");

std::string name_of(llvm::Attribute attribute) {
  return (attribute.isStringAttribute()
              ? attribute.getKindAsString()
              : llvm::Attribute::getNameFromAttrKind(attribute.getKindAsEnum()))
      .str();
}

std::string target_of(const llvm::Function& function) {
  return (function.getFnAttribute("target-cpu").getValueAsString() +
          function.getFnAttribute("target-features").getValueAsString())
      .str();
}

/// Equal for two functions between which code may move.
std::string rules_of(const llvm::Function& function) {
  std::string rules = target_of(function);
  for (const llvm::Attribute attribute : function.getAttributes().getFnAttrs()) {
    if (kWholeAttributes.contains(name_of(attribute))) rules += attribute.getAsString();
  }
  return rules;
}

bool is_plain_convention(llvm::CallingConv::ID convention) {
  namespace cc = llvm::CallingConv;
  return llvm::is_contained<unsigned>({cc::C, cc::Fast, cc::Cold, cc::ARM_AAPCS, cc::ARM_AAPCS_VFP,
                                       cc::PTX_Kernel, cc::PTX_Device, cc::AMDGPU_KERNEL},
                                      convention);
}

/// Whether assembly names the stack, frame or link register of any target.
bool names_frame(const llvm::InlineAsm& assembly) {
  static const llvm::Regex registers(
      "(^|[^a-z0-9_])([re]?[sb]p|[mp]sp|fp|lr|ra|s0|r7|r1[134]|x[128]|x29|x30|push[a-z]*|pop[lqf]*|"
      "__stack_pointer)([^a-z0-9_]|$)",
      llvm::Regex::IgnoreCase);
  return registers.match(assembly.getAsmString()) ||
         registers.match(assembly.getConstraintString());
}

std::string intrinsic_name(llvm::Intrinsic::ID intrinsic) {
  return llvm::Intrinsic::getBaseName(intrinsic).drop_front(sizeof "llvm").str();
}

bool reads_its_frame(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    return call != nullptr && (call->getIntrinsicID() == llvm::Intrinsic::returnaddress ||
                               call->getIntrinsicID() == llvm::Intrinsic::frameaddress);
  });
}

/// Whether `function` holds its own address, other than to call itself.
bool uses_own_address(const llvm::Function& function) {
  llvm::SmallVector<const llvm::Use*> uses(llvm::make_pointer_range(function.uses()));
  while (!uses.empty()) {
    const llvm::Use& use = *uses.pop_back_val();
    const llvm::User* user = use.getUser();
    if (const auto* instruction = llvm::dyn_cast<llvm::Instruction>(user)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(instruction);
      if (instruction->getFunction() == &function && (call == nullptr || !call->isCallee(&use)))
        return true;
    } else if (!llvm::isa<llvm::GlobalObject>(user)) {
      llvm::append_range(uses, llvm::make_pointer_range(user->uses()));
    }
  }
  return false;
}

/// Keeps the strictest of the promises that it is told.
struct Strictest {
  void operator()(Promise::Level level, const llvm::Twine& reason) {
    if (level > promise.level) promise = {.level = level, .reason = valid_utf8(reason.str())};
  }
  Promise promise;
};

void note_signature(const llvm::Function& function, Strictest& note) {
  for (const llvm::Attribute attribute : function.getAttributes().getFnAttrs()) {
    const std::string name = name_of(attribute);
    if (name == kFenced) {
      const llvm::StringRef why = attribute.getValueAsString();
      note(Promise::kExact, why.empty() ? "it is fenced off" : why);
    } else if (kEntryAttributes.contains(name)) {
      note(Promise::kKept, "it has the attribute " + name);
    } else if (kWholeAttributes.contains(name)) {
      note(Promise::kWhole, "it has the attribute " + name);
    } else if (!kPlainAttributes.contains(name) && !name.starts_with("optswarm-")) {
      note(Promise::kExact, "its attribute " + name + " has not been reviewed");
    }
  }
  // Clang itself puts static constructors there.
  if (function.hasSection() && function.getSection() != ".text.startup")
    note(Promise::kKept, "it is in the section " + function.getSection());
  if (!is_plain_convention(function.getCallingConv()))
    note(Promise::kKept, "it has a calling convention of its own");
  if (function.hasPrefixData() || function.hasPrologueData() || function.hasGC())
    note(Promise::kExact, "it has data or a collector attached");
  if (function.hasMetadata(llvm::LLVMContext::MD_kcfi_type) ||
      function.hasMetadata(llvm::LLVMContext::MD_func_sanitize))
    note(Promise::kWhole, "calls to it are checked");
  if (uses_own_address(function)) note(Promise::kWhole, "it uses its own address");
}

void note_call(const llvm::CallBase& call, Strictest& note) {
  if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call.getCalledOperand())) {
    if (names_frame(*assembly)) note(Promise::kKept, "its assembly may use its frame");
    note(Promise::kWhole, "it has assembly");
  } else if (const llvm::Intrinsic::ID intrinsic = call.getIntrinsicID()) {
    const std::string name = intrinsic_name(intrinsic);
    if (kFrameIntrinsics.contains(name)) {
      note(Promise::kKept, "it reads its own frame, registers or return address");
    } else if (!kPlainIntrinsics.contains(name)) {
      note(Promise::kExact, "llvm." + name + " has not been reviewed");
    }
  } else if (call.hasFnAttr("cmse_nonsecure_call")) {
    note(Promise::kKept, "it calls non-secure code");
  } else if (call.hasOperandBundles() || call.hasFnAttr(llvm::Attribute::ReturnsTwice) ||
             call.isMustTailCall() || call.cannotMerge() ||
             !is_plain_convention(call.getCallingConv())) {
    note(Promise::kWhole, "it makes a call that depends on its place");
  }
}

}  // namespace

Promises::Promises(const llvm::Module& module) : module_(module) {
  std::map<std::string, int> counts;
  int most = 0;
  for (const llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const std::string target = target_of(function);
    // Of two that are as common, the one with fewer features.
    if (const int count = ++counts[target];
        count > most || (count == most && target.size() < usual_target_.size())) {
      most = count;
      usual_target_ = target;
    }
    if (!reads_its_frame(function)) continue;
    for (const llvm::User* user : function.users()) {
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(user))
        watched_.insert(call->getFunction());
    }
  }
  hardened_ = llvm::any_of(
      std::array{"cf-protection-branch", "cf-protection-return", "function_return_thunk_extern",
                 "indirect_branch_cs_prefix", "kcfi", "cfguard"},
      [&](const char* flag) { return module.getModuleFlag(flag) != nullptr; });
}

Promise Promises::of(const llvm::Function& function) const {
  if (function.isDeclaration()) return {};
  Strictest note;
  note_signature(function, note);
  const std::string target = target_of(function);
  if (target != usual_target_) note(Promise::kWhole, "it has target features of its own");
  const auto has = [&](const char* start) { return llvm::StringRef(target).contains(start); };
  if (hardened_ || llvm::any_of(std::array{"+retpoline", "+harden-sls", "+lvi-", "+seses"}, has))
    note(Promise::kWhole, "it is hardened");
  if (watched_.contains(&function)) note(Promise::kWhole, "a callee reads where it was called");
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) note_call(*call, note);
    if (llvm::isa<llvm::FuncletPadInst, llvm::IndirectBrInst>(instruction))
      note(Promise::kWhole, "its blocks are known by their address");
  }
  return note.promise;
}

Promise::Level Promises::strictest() const {
  Promise::Level level =
      unfit_for_stock_outliner(module_).empty() ? Promise::kNone : Promise::kWhole;
  for (const llvm::Function& function : module_) level = std::max(level, of(function).level);
  return level;
}

bool Promises::allow_inlining_choice(const llvm::Function& caller, const llvm::Function& callee) {
  // The stock inliner refuses these, since the caller's frame would grow without bound.
  const bool grows = llvm::any_of(llvm::instructions(callee), [](const llvm::Instruction& one) {
    const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&one);
    return slot != nullptr && !slot->isStaticAlloca();
  });
  return !grows && rules_of(caller) == rules_of(callee);
}

}  // namespace optswarm
