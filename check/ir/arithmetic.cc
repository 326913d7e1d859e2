#include "check/ir/arithmetic.h"

#include <llvm/ADT/APSInt.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include <cmath>

namespace optswarm::check {
namespace {

using llvm::APFloat;
using llvm::APInt;
using llvm::Instruction;

constexpr auto kNearest = APFloat::rmNearestTiesToEven;

APFloat real_of(const Cell& cell, const llvm::Type* type) {
  const llvm::fltSemantics& format = type->getScalarType()->getFltSemantics();
  return {format, integer_of(cell.bits, APFloat::getSizeInBits(format))};
}

/// The bits of a NaN are open.
Cell cell_of(const APFloat& real) {
  return {.bits = bits_of(real.bitcastToAPInt()), .poison = real.isNaN()};
}

/// A result of operands that have to be plain.
Cell after(Cell result, llvm::ArrayRef<Cell> operands) {
  for (const Cell& operand : operands) {
    result.poison |= !operand.is_plain();
    if (result.origin == 0) result.origin = operand.origin;
  }
  return result;
}

bool is_loose(const llvm::Instruction& operation) {
  return llvm::isa<llvm::FPMathOperator>(operation) &&
         (operation.hasAllowReassoc() || operation.hasApproxFunc() ||
          operation.hasAllowReciprocal() || operation.hasNoSignedZeros() || operation.hasNoNaNs() ||
          operation.hasNoInfs());
}

Bits multiplied(const llvm::User& operation, Bits a, Bits b, unsigned width, bool& poison) {
  const auto& flags = llvm::cast<llvm::OverflowingBinaryOperator>(operation);
  Bits product = 0;
  SignedBits signed_product = 0;
  const bool wraps = __builtin_mul_overflow(a, b, &product) || product > mask_of(width);
  const bool overflows =
      __builtin_mul_overflow(signed_of(a, width), signed_of(b, width), &signed_product) ||
      signed_product != signed_of(product, width);
  poison = (flags.hasNoUnsignedWrap() && wraps) || (flags.hasNoSignedWrap() && overflows);
  return product;
}

Bits summed(const llvm::User& operation, bool subtracts, Bits a, Bits b, unsigned width,
            bool& poison) {
  const auto& flags = llvm::cast<llvm::OverflowingBinaryOperator>(operation);
  const Bits sum = (subtracts ? a - b : a + b) & mask_of(width);
  const bool overflows = signed_of((subtracts ? a ^ b : ~(a ^ b)) & (a ^ sum), width) < 0;
  poison = (flags.hasNoUnsignedWrap() && (subtracts ? b > a : sum < a)) ||
           (flags.hasNoSignedWrap() && overflows);
  return sum;
}

Cell shifted(const llvm::User& operation, unsigned opcode, const Cell& value, const Cell& by,
             unsigned width) {
  if (by.bits >= width) return kPoison;
  const auto count = static_cast<unsigned>(by.bits);
  const auto shift = [&](Bits bits) {
    if (opcode == Instruction::Shl) return (bits << count) & mask_of(width);
    return opcode == Instruction::LShr
               ? bits >> count
               : static_cast<Bits>(signed_of(bits, width) >> count) & mask_of(width);
  };
  Cell result{.bits = shift(value.bits),
              .vague = shift(value.vague),
              .poison = value.own || !by.is_plain()};
  if (const auto* flags = llvm::dyn_cast<llvm::OverflowingBinaryOperator>(&operation)) {
    result.poison |=
        flags->hasNoUnsignedWrap() && (value.vague != 0 || result.bits >> count != value.bits);
    result.poison |= flags->hasNoSignedWrap() &&
                     (value.vague != 0 ||
                      signed_of(result.bits, width) >> count != signed_of(value.bits, width));
  } else if (llvm::cast<llvm::PossiblyExactOperator>(operation).isExact()) {
    result.poison |= ((value.bits | value.vague) & mask_of(count)) != 0;
  }
  return result;
}

Cell divided(const llvm::User& operation, unsigned opcode, Bits a, Bits b, unsigned width) {
  if (b == 0) return kPoison;
  const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
  const SignedBits x = signed_of(a, width);
  const SignedBits y = signed_of(b, width);
  const Bits quotient = !is_signed ? a / b : (y == -1 ? -a : static_cast<Bits>(x / y));
  const Bits rest = (a - quotient * b) & mask_of(width);
  if (opcode == Instruction::URem || opcode == Instruction::SRem) return {.bits = rest};
  return {.bits = quotient,
          .poison = llvm::cast<llvm::PossiblyExactOperator>(operation).isExact() && rest != 0};
}

Cell bitwise(const llvm::User& operation, unsigned opcode, const Cell& a, const Cell& b,
             unsigned width) {
  Cell result{.bits = a.bits ^ b.bits, .vague = a.vague | b.vague, .poison = a.own || b.own};
  if (opcode == Instruction::And) {
    result.bits = a.bits & b.bits;
    result.vague &= (a.bits | a.vague) & (b.bits | b.vague);
    // Both versions' own memory has the same alignment.
    if (a.own && !b.own && b.bits < 16) result.poison = false;
    // An address that is rounded down stays one.
    if (a.own && !b.own && (b.bits | 15) == mask_of(width))
      std::tie(result.own, result.poison) = std::pair(true, false);
  } else if (opcode == Instruction::Or) {
    result.bits = a.bits | b.bits;
    result.vague &= (~a.bits | a.vague) & (~b.bits | b.vague);
    const auto* flags = llvm::dyn_cast<llvm::PossiblyDisjointInst>(&operation);
    result.poison |=
        flags != nullptr && flags->isDisjoint() && ((a.bits | a.vague) & (b.bits | b.vague)) != 0;
  }
  return result;
}

using OfOne = double (*)(double);
using OfTwo = double (*)(double, double);

std::optional<double> host_function(llvm::StringRef name, double x, double y) {
  static const llvm::StringMap<OfOne> of_one{
      {"sqrt", ::sqrt},   {"floor", ::floor}, {"ceil", ::ceil},      {"trunc", ::trunc},
      {"round", ::round}, {"rint", ::rint},   {"nearbyint", ::rint}, {"roundeven", ::rint},
      {"sin", ::sin},     {"cos", ::cos},     {"tan", ::tan},        {"asin", ::asin},
      {"acos", ::acos},   {"atan", ::atan},   {"sinh", ::sinh},      {"cosh", ::cosh},
      {"tanh", ::tanh},   {"exp", ::exp},     {"exp2", ::exp2},      {"exp10", ::exp10},
      {"log", ::log},     {"log2", ::log2},   {"log10", ::log10},    {"cbrt", ::cbrt},
      {"log1p", ::log1p}};
  static const llvm::StringMap<OfTwo> of_two{
      {"pow", ::pow},
      {"powi", ::pow},
      {"atan2", ::atan2},
      {"fmod", ::fmod},
      {"fmin", ::fmin},
      {"minnum", ::fmin},
      {"fmax", ::fmax},
      {"maxnum", ::fmax},
      {"ldexp", [](double a, double b) { return ::ldexp(a, static_cast<int>(b)); }}};
  if (const OfOne function = of_one.lookup(name)) return function(x);
  if (const OfTwo function = of_two.lookup(name)) return function(x, y);
  return std::nullopt;
}

APFloat converted(APFloat real, const llvm::fltSemantics& format) {
  bool unused = false;
  real.convert(format, kNearest, &unused);
  return real;
}

}  // namespace

Cell integer_operation(const llvm::User& operation, const Cell& left, const Cell& right,
                       unsigned width) {
  const unsigned opcode = llvm::Operator::getOpcode(&operation);
  Cell result;
  if (Instruction::isShift(opcode)) {
    result = shifted(operation, opcode, left, right, width);
  } else if (Instruction::isBitwiseLogicOp(opcode)) {
    result = bitwise(operation, opcode, left, right, width);
  } else if (opcode == Instruction::Add || opcode == Instruction::Sub) {
    result.bits =
        summed(operation, opcode == Instruction::Sub, left.bits, right.bits, width, result.poison);
    result.own = left.own || right.own;
    result.poison |= (left.vague | right.vague) != 0 ||
                     (opcode == Instruction::Add ? left.own && right.own : right.own && !left.own);
  } else {
    if (opcode == Instruction::Mul) {
      result.bits = multiplied(operation, left.bits, right.bits, width, result.poison);
    } else {
      result = divided(operation, opcode, left.bits, right.bits, width);
    }
    result.poison |= !left.is_plain() || !right.is_plain();
  }
  result.bits &= mask_of(width);
  result.poison |= left.poison || right.poison;
  result.origin = left.origin == 0 || (right.origin != 0 && (result.bits & 1) != 0) ? right.origin
                                                                                    : left.origin;
  return result;
}

Cell integer_comparison(const llvm::CmpInst& comparison, const Cell& left, const Cell& right,
                        unsigned width) {
  const Bits flip = comparison.isSigned() ? Bits{1} << (width - 1) : 0;
  const Bits a = left.bits ^ flip;
  const Bits b = right.bits ^ flip;
  bool holds = comparison.isTrueWhenEqual();
  if (a != b) {
    const auto predicate = comparison.getPredicate();
    holds = comparison.isEquality()
                ? !holds
                : (llvm::ICmpInst::isLT(predicate) || llvm::ICmpInst::isLE(predicate)) == (a < b);
  }
  bool poison = !left.is_defined() || !right.is_defined();
#if LLVM_VERSION_MAJOR >= 20
  poison |= llvm::cast<llvm::ICmpInst>(comparison).hasSameSign() && signed_of(a ^ b, width) < 0;
#endif
  return {.bits = holds ? 1U : 0U,
          .origin = left.origin != 0 ? left.origin : right.origin,
          .poison = poison};
}

Cell float_operation(const Instruction& operation, const Cell& left, const Cell& right) {
  const llvm::Type* type = operation.getOperand(0)->getType();
  APFloat a = real_of(left, type);
  const APFloat b = real_of(right, type);
  Cell result;
  if (const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&operation)) {
    result.bits = llvm::FCmpInst::compare(a, b, comparison->getPredicate()) ? 1 : 0;
  } else {
    const unsigned opcode = operation.getOpcode();
    if (opcode == Instruction::FNeg) a.changeSign();
    if (opcode == Instruction::FAdd) a.add(b, kNearest);
    if (opcode == Instruction::FSub) a.subtract(b, kNearest);
    if (opcode == Instruction::FMul) a.multiply(b, kNearest);
    if (opcode == Instruction::FDiv) a.divide(b, kNearest);
    if (opcode == Instruction::FRem) a.mod(b);
    result = cell_of(a);
  }
  result.poison |= is_loose(operation);
  return after(result, {left, right});
}

Cell conversion(const Instruction& cast, const Cell& value, unsigned from, unsigned to) {
  const unsigned opcode = cast.getOpcode();
  const llvm::Type* source = cast.getOperand(0)->getType()->getScalarType();
  const llvm::Type* target = cast.getType()->getScalarType();
  const bool negative = llvm::isa<llvm::PossiblyNonNegInst>(cast) && cast.hasNonNeg() &&
                        signed_of(value.bits | value.vague, from) < 0;
  if (source->isFloatingPointTy() && target->isFloatingPointTy())
    return after(cell_of(converted(real_of(value, source), target->getFltSemantics())), value);
  if (source->isFloatingPointTy()) {
    llvm::APSInt whole(to, opcode == Instruction::FPToUI);
    bool unused = false;
    const auto status =
        real_of(value, source).convertToInteger(whole, APFloat::rmTowardZero, &unused);
    return after({.bits = bits_of(whole), .poison = (status & APFloat::opInvalidOp) != 0}, value);
  }
  if (target->isFloatingPointTy()) {
    APFloat real(target->getFltSemantics());
    real.convertFromAPInt(integer_of(value.bits, from), opcode == Instruction::SIToFP, kNearest);
    return after({.bits = cell_of(real).bits, .poison = negative}, value);
  }
  Cell result = value;
  if (opcode == Instruction::SExt) {
    result.bits = signed_of(value.bits, from);
    result.vague = signed_of(value.vague, from);
  }
  result.bits &= mask_of(to);
  result.vague &= mask_of(to);
  result.poison |= negative || (value.own && to < from);
  if (const auto* flags = llvm::dyn_cast<llvm::TruncInst>(&cast)) {
    result.poison |= flags->hasNoUnsignedWrap() && (result.bits != value.bits || value.vague != 0);
    result.poison |=
        flags->hasNoSignedWrap() &&
        (signed_of(result.bits, to) != signed_of(value.bits, from) || value.vague != 0);
  }
  return result;
}

std::optional<Cell> integer_intrinsic(llvm::Intrinsic::ID intrinsic, llvm::ArrayRef<Cell> operands,
                                      unsigned width, Cell& overflow) {
  namespace id = llvm::Intrinsic;
  const APInt a = integer_of(operands[0].bits, width);
  const APInt b = integer_of(operands[operands.size() > 1 ? 1 : 0].bits, width);
  const unsigned turn = static_cast<unsigned>(operands.back().bits % width);
  bool over = false;
  APInt result;
  switch (intrinsic) {
    case id::abs:
      result = a.abs();
      break;
    case id::smin:
      result = llvm::APIntOps::smin(a, b);
      break;
    case id::smax:
      result = llvm::APIntOps::smax(a, b);
      break;
    case id::umin:
      result = llvm::APIntOps::umin(a, b);
      break;
    case id::umax:
      result = llvm::APIntOps::umax(a, b);
      break;
    case id::ctpop:
      result = APInt(kWidest, a.popcount());
      break;
    case id::ctlz:
      result = APInt(kWidest, a.countl_zero());
      break;
    case id::cttz:
      result = APInt(kWidest, a.countr_zero());
      break;
    case id::bswap:
      result = a.byteSwap();
      break;
    case id::bitreverse:
      result = a.reverseBits();
      break;
    case id::fshl:
      result = a.concat(b).shl(turn).extractBits(width, width);
      break;
    case id::fshr:
      result = a.concat(b).lshr(turn).trunc(width);
      break;
    case id::sadd_sat:
      result = a.sadd_sat(b);
      break;
    case id::uadd_sat:
      result = a.uadd_sat(b);
      break;
    case id::ssub_sat:
      result = a.ssub_sat(b);
      break;
    case id::usub_sat:
      result = a.usub_sat(b);
      break;
    case id::sadd_with_overflow:
      result = a.sadd_ov(b, over);
      break;
    case id::uadd_with_overflow:
      result = a.uadd_ov(b, over);
      break;
    case id::ssub_with_overflow:
      result = a.ssub_ov(b, over);
      break;
    case id::usub_with_overflow:
      result = a.usub_ov(b, over);
      break;
    case id::smul_with_overflow:
      result = a.smul_ov(b, over);
      break;
    case id::umul_with_overflow:
      result = a.umul_ov(b, over);
      break;
    case id::scmp:
      result = APInt(kWidest, a.sgt(b) ? 1 : 0) - (a.slt(b) ? 1 : 0);
      break;
    case id::ucmp:
      result = APInt(kWidest, a.ugt(b) ? 1 : 0) - (a.ult(b) ? 1 : 0);
      break;
    default:
      return std::nullopt;
  }
  // Their second operand makes poison of one edge value.
  const bool edge = intrinsic == id::abs
                        ? a.isMinSignedValue()
                        : (intrinsic == id::ctlz || intrinsic == id::cttz) && a.isZero();
  overflow = after({.bits = over ? 1U : 0U}, operands);
  return after({.bits = bits_of(result), .poison = edge && !b.isZero()}, operands);
}

std::optional<Cell> float_function(llvm::StringRef name, const llvm::CallBase& call,
                                   llvm::ArrayRef<Cell> operands) {
  const llvm::Type* type = call.getArgOperand(0)->getType()->getScalarType();
  APFloat a = real_of(operands[0], type);
  if (name == "is.fpclass")
    return after({.bits = (a.classify() & operands[1].bits) != 0 ? 1U : 0U}, operands);
  if (call.getType()->getScalarType() != type) return std::nullopt;
  const llvm::Type* second =
      call.getArgOperand(operands.size() > 1 ? 1 : 0)->getType()->getScalarType();
  const Cell& other = operands[operands.size() > 1 ? 1 : 0];
  if (second != type && !second->isIntegerTy()) return std::nullopt;
  const APFloat b =
      second == type
          ? real_of(other, type)
          : APFloat(static_cast<double>(signed_of(other.bits, second->getIntegerBitWidth())));
  bool open = is_loose(call);
  if (name == "fabs") {
    a.clearSign();
  } else if (name == "copysign" && second == type) {
    a.copySign(b);
  } else if ((name == "fma" || name == "fmuladd") && operands.size() == 3) {
    const APFloat apart = a * b + real_of(operands[2], type);
    a.fusedMultiplyAdd(b, real_of(operands[2], type), kNearest);
    // Either is right, so only where they agree does the result count.
    open |= name == "fmuladd" && !a.bitwiseIsEqual(apart);
  } else {
    const auto as_double = [](const APFloat& real) {
      return converted(real, APFloat::IEEEdouble()).convertToDouble();
    };
    const auto value = host_function(name, as_double(a), as_double(b));
    if (!value) return std::nullopt;
    open |=
        type->getPrimitiveSizeInBits() > 64 ||
        (operands.size() > 1 && ((a.isZero() && b.isZero()) || a.isSignaling() || b.isSignaling()));
    a = converted(APFloat(*value), type->getFltSemantics());
  }
  Cell result = cell_of(a);
  result.poison |= open;
  return after(result, operands);
}

}  // namespace optswarm::check
