// LLVM's intrinsics that every target has.

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/TargetParser/Triple.h>

#include "check/ir/arithmetic.h"
#include "check/ir/machine.h"

namespace optswarm::check {

namespace id = llvm::Intrinsic;

bool Machine::call_on_lanes(const Call& call, llvm::StringRef name) {
  const Shape& shape = *call.step.shape;
  if (call.site.arg_empty() || call.step.given->empty() || shape.empty()) return false;
  const size_t lanes = call.step.given->size();
  const Leaf& given = (*call.step.given)[0];
  if (shape.size() != lanes && !llvm::isa<llvm::WithOverflowInst>(call.site)) return false;
  for (size_t lane = 0; lane < lanes; ++lane) {
    llvm::SmallVector<Cell, 3> operands;
    for (unsigned i = 0; i < call.site.arg_size(); ++i) {
      const llvm::Type* type = call.site.getArgOperand(i)->getType();
      if (!type->isIntOrIntVectorTy() && !type->isFPOrFPVectorTy()) return false;
      operands.push_back((&call.argument(i))[type->isVectorTy() ? lane : 0]);
    }
    Cell overflow;
    const auto result =
        given.type->isFloatingPointTy()
            ? float_function(name, call.site, operands)
            : integer_intrinsic(call.site.getIntrinsicID(), operands, given.width, overflow);
    if (!result) return false;
    call.result()[lane] = *result;
    call.result()[lane].bits &= mask_of(shape[0].width);
    if (shape.size() > lanes) call.result()[lanes + lane] = overflow;
  }
  return true;
}

bool Machine::reduce(const Call& call) {
  const unsigned width = (*call.step.shape)[0].width;
  Cell total = call.argument(0);
  for (size_t lane = 1; lane < call.step.given->size(); ++lane) {
    const Cell& next = (&call.argument(0))[lane];
    const bool less = signed_of(next.bits, width) < signed_of(total.bits, width);
    total.poison |= !next.is_plain() || !total.is_plain();
    switch (call.site.getIntrinsicID()) {
      case id::vector_reduce_add:
        total.bits += next.bits;
        break;
      case id::vector_reduce_mul:
        total.bits *= next.bits;
        break;
      case id::vector_reduce_and:
        total.bits &= next.bits;
        break;
      case id::vector_reduce_or:
        total.bits |= next.bits;
        break;
      case id::vector_reduce_xor:
        total.bits ^= next.bits;
        break;
      case id::vector_reduce_umin:
        total.bits = std::min(total.bits, next.bits);
        break;
      case id::vector_reduce_umax:
        total.bits = std::max(total.bits, next.bits);
        break;
      case id::vector_reduce_smin:
        total.bits = less ? next.bits : total.bits;
        break;
      case id::vector_reduce_smax:
        total.bits = less ? total.bits : next.bits;
        break;
      default:
        return false;
    }
    total.bits &= mask_of(width);
  }
  *call.result() = total;
  return true;
}

bool Machine::call_intrinsic(const Call& call) {
  const id::ID intrinsic = call.callee->getIntrinsicID();
  switch (intrinsic) {
    case id::lifetime_start:
    case id::lifetime_end:
      // Only the first version is held to lifetimes.
      if (Local* local =
              strict_ ? memory.local_at(call.argument(call.site.arg_size() - 1).word()) : nullptr) {
        spend(local->used ? local->size / 64 : 0);
        if (intrinsic == id::lifetime_start) memory.revive(*local);
        local->alive = intrinsic == id::lifetime_start;
      }
      return true;
    case id::assume:
      require(call.argument(0).is_plain() && call.argument(0).bits != 0);
      for (const llvm::CallBase::BundleOpInfo& bundle : call.site.bundle_op_infos()) {
        if (bundle.Tag->getKey() == "nonnull") require(call.argument(bundle.Begin).bits != 0);
        if (bundle.Tag->getKey() == "align")
          require(call.argument(bundle.Begin).bits %
                      std::max<Bits>(call.argument(bundle.Begin + 1).bits, 1) ==
                  0);
      }
      return true;
    case id::experimental_noalias_scope_decl:
    case id::donothing:
    case id::sideeffect:
    case id::prefetch:
    case id::invariant_end:
    case id::var_annotation:
    case id::stackrestore:
    case id::vaend:
      return true;
    case id::expect:
    case id::expect_with_probability:
    case id::threadlocal_address:
    case id::launder_invariant_group:
    case id::strip_invariant_group:
    case id::ptr_annotation:
    case id::annotation:
    case id::arithmetic_fence:
      std::copy_n(&call.argument(0), call.step.shape->size(), call.result());
      return true;
    // Each version may have its own answer.
    case id::is_constant:
    case id::objectsize:
    case id::stacksave:
    case id::invariant_start:
    case id::frameaddress:
    case id::returnaddress:
      *call.result() = {.vague = mask_of((*call.step.shape)[0].width)};
      return true;
    case id::type_test:
    case id::public_type_test:
      *call.result() = {.bits = 1};
      return true;
    case id::eh_typeid_for:
      *call.result() = {.bits = call.argument(0).bits & INT32_MAX};
      return true;
    case id::ptrmask:
      *call.result() = call.argument(0);
      call.result()->bits &= call.argument(1).bits;
      return call.step.shape->size() == 1;
    case id::load_relative: {
      const Leaf& offset = code_.shape_of(llvm::Type::getInt32Ty(call.site.getContext()))[0];
      Cell entry = call.argument(0);
      entry.bits += call.argument(1).bits;
      entry.bits =
          call.argument(0).bits +
          signed_of(memory.read(memory.access(entry, 4, 4, /*writes=*/false), offset).bits, 32);
      const Global* global = layout_.at(entry.word());
      entry.own = global != nullptr && global->own;
      *call.result() = entry;
      return true;
    }
    // The list gets generated content, which depends on the arguments.
    case id::vastart:
      scramble(call.argument(0), mix(call.frame.extra_arguments, 997), layout_.pointer_width / 8);
      return true;
    case id::vacopy: {
      const uint64_t size =
          llvm::Triple(layout_.modules[0]->getTargetTriple()).isX86() && layout_.pointer_width == 64
              ? 24
              : (llvm::Triple(layout_.modules[0]->getTargetTriple()).isAArch64()
                     ? 32
                     : layout_.pointer_width / 8);
      memory.copy(memory.access(call.argument(0), size, 1, /*writes=*/true),
                  memory.access(call.argument(1), size, 1, /*writes=*/false), size);
      return true;
    }
    case id::memcpy:
    case id::memcpy_inline:
      return call_on_memory(call, "memcpy");
    case id::memmove:
      return call_on_memory(call, "memmove");
    case id::memset:
    case id::memset_inline:
      return call_on_memory(call, "memset");
    default:
      break;
  }
  const llvm::StringRef name = id::getBaseName(intrinsic).drop_front(sizeof "llvm");
  return name.starts_with("vector.reduce.") ? call.site.arg_size() == 1 && reduce(call)
                                            : call_on_lanes(call, name);
}

}  // namespace optswarm::check
