#include "check/equivalence/solver.h"

#include <z3++.h>

#include <map>

namespace optswarm::equivalence {
namespace {

using emulator::MicroOp;
using emulator::Op;

constexpr unsigned kBits = 32;
/// In Z3's own steps, which no clock changes. Claims without products take a thousandth of it.
constexpr unsigned kMostSteps = 50'000'000;

/// An operation on earlier terms. kCopy stands for an input: `a` counts those before it, and `b`
/// is its width.
struct Term {
  Op op;
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;

  auto operator<=>(const Term&) const = default;
};

/// A claim without the names of its registers: these pairs of terms are always equal.
struct Formula {
  std::vector<Term> terms;
  std::vector<std::pair<uint32_t, uint32_t>> pairs;

  auto operator<=>(const Formula&) const = default;
};

/// Runs both pieces on unknown values.
class Translation {
 public:
  explicit Translation(const Claim& claim) : isa_(claim.isa) {
    Side before = side_of(claim.before);
    Side after = side_of(claim.after);
    has_same_accesses = before.kinds == after.kinds;
    for (size_t i = 0; has_same_accesses && i < before.seen.size(); ++i)
      require(before.seen[i], after.seen[i]);
    for (int number = 0; number < kNamedRegisters; ++number) {
      if (emulator::bit(claim.live, number) &&
          (before.places.contains(number) || after.places.contains(number)))
        require(read(before, number), read(after, number));
    }
  }

  Formula formula;
  bool has_same_accesses;
  /// For each input, its register; or past those, its access.
  std::vector<int> sources;

 private:
  struct Side {
    std::map<int, uint32_t> places;
    /// Addresses, stored values and the branch's condition.
    std::vector<uint32_t> seen;
    std::vector<std::pair<Op, int>> kinds;
  };

  uint32_t make(const Term& term) {
    const auto found = std::ranges::find(formula.terms, term);
    if (found != formula.terms.end()) return found - formula.terms.begin();
    formula.terms.push_back(term);
    return formula.terms.size() - 1;
  }
  uint32_t constant(uint64_t bits) { return make({Op::kConstant, static_cast<uint32_t>(bits)}); }
  uint32_t input(int source, uint32_t bits) {
    if (std::ranges::count(sources, source) == 0) sources.push_back(source);
    return make({Op::kCopy,
                 static_cast<uint32_t>(std::ranges::find(sources, source) - sources.begin()),
                 bits});
  }
  uint32_t read(const Side& side, int place) {
    if (const auto found = side.places.find(place); found != side.places.end())
      return found->second;
    return input(place, isa_ == Isa::kThumb && emulator::bit(kThumbFlags, place) ? 1 : kBits);
  }
  void require(uint32_t a, uint32_t b) {
    if (a != b) formula.pairs.emplace_back(a, b);
  }

  Side side_of(const Code& code) {
    Side side;
    for (const uint32_t one : code) {
      for (const MicroOp& op : meaning_of(isa_, one)->ops) run(op, side);
    }
    return side;
  }

  void run(const MicroOp& op, Side& side) {
    if (op.op == Op::kConstant) return void(side.places[op.to] = constant(op.constant));
    const uint32_t a = read(side, op.a);
    if (op.op == Op::kCopy || op.op == Op::kUpperAddress) return void(side.places[op.to] = a);
    const auto b = [&] { return op.immediate ? constant(op.constant) : read(side, op.b); };
    if (op.op < Op::kLoad) {
      const Term term{op.op, a, b(), op.op == Op::kSelect ? read(side, op.c) : 0};
      return void(side.places[op.to] = make(term));
    }
    const auto access = static_cast<int>(side.kinds.size());
    side.kinds.emplace_back(op.op, op.bytes);
    side.seen.push_back(op.op == Op::kBranch ? make({Op::kEqual, a, constant(0)}) : a);
    if (op.op == Op::kLoad) side.places[op.to] = input(kNamedRegisters + access, 8 * op.bytes);
    if (op.op == Op::kStore)
      side.seen.push_back(make({Op::kAnd, b(), constant(emulator::low_bits(8 * op.bytes))}));
  }

  Isa isa_;
};

z3::expr word_of(const z3::expr& truth) {
  return z3::ite(truth, truth.ctx().bv_val(1, kBits), truth.ctx().bv_val(0, kBits));
}

z3::expr on_bits(Op op, const z3::expr& a) {
  z3::context& context = a.ctx();
  z3::expr result = context.bv_val(op == Op::kLeadingZeros ? kBits : 0, kBits);
  for (unsigned place = 0; place < kBits; ++place) {
    const z3::expr one = z3::zext(a.extract(place, place), kBits - 1);
    if (op == Op::kCountOnes) result = result + one;
    if (op == Op::kReverseBits) result = z3::shl(result, 1) | one;
    if (op == Op::kLeadingZeros)
      result = z3::ite(one == 1, context.bv_val(kBits - 1 - place, kBits), result);
  }
  return result;
}

/// As emulator::compute. Z3's shifts do not cut their count either.
z3::expr computed(Op op, const z3::expr& a, const z3::expr& b, const z3::expr& c) {
  constexpr int kTop = kBits - 1;
  switch (op) {
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kAnd:
      return a & b;
    case Op::kOr:
      return a | b;
    case Op::kXor:
      return a ^ b;
    case Op::kShiftLeft:
      return z3::shl(a, b);
    case Op::kShiftRight:
      return z3::lshr(a, b);
    case Op::kShiftRightSigned:
      return z3::ashr(a, b);
    case Op::kExtend:
      return z3::ashr(z3::shl(a, int{kBits} - b), int{kBits} - b);
    case Op::kEqual:
      return word_of(a == b);
    case Op::kLess:
      return word_of(z3::ult(a, b));
    case Op::kLessSigned:
      return word_of(a < b);
    case Op::kSign:
      return z3::lshr(a, kTop);
    case Op::kBit:
      return z3::lshr(a, b) & 1;
    case Op::kAddCarries:
      return word_of(z3::ult(a + b, a));
    case Op::kAddOverflows:
      return z3::lshr(~(a ^ b) & (a ^ (a + b)), kTop);
    case Op::kSubtractOverflows:
      return z3::lshr((a ^ b) & (a ^ (a - b)), kTop);
    case Op::kSelect:
      return z3::ite(c != 0, a, b);
    case Op::kLeadingZeros:
    case Op::kCountOnes:
    case Op::kReverseBits:
      return on_bits(op, a);
    default:
      throw z3::exception("an operation without a meaning");
  }
}

/// Fills in `found` if it is given and there is a difference.
z3::check_result find_difference(const Translation& translation, Input* found) {
  static thread_local z3::context context;
  std::vector<z3::expr> values;
  std::map<int, z3::expr> inputs;
  for (const Term& term : translation.formula.terms) {
    if (term.op == Op::kConstant) {
      values.push_back(context.bv_val(term.a, kBits));
    } else if (term.op == Op::kCopy) {
      const z3::expr unknown =
          context.constant(context.int_symbol(static_cast<int>(term.a)), context.bv_sort(term.b));
      values.push_back(z3::zext(unknown, kBits - term.b));
      inputs.emplace(translation.sources[term.a], values.back());
    } else {
      values.push_back(computed(term.op, values[term.a], values[term.b], values[term.c]));
    }
  }
  z3::expr differs = context.bool_val(false);
  for (const auto& [a, b] : translation.formula.pairs) differs = differs || values[a] != values[b];
  differs = differs.simplify();
  if (differs.is_false()) return z3::unsat;
  // Z3's usual solver takes many times as long over sums with carries.
  z3::solver solver = (z3::tactic(context, "bit-blast") & z3::tactic(context, "sat")).mk_solver();
  solver.set("rlimit", kMostSteps);
  solver.add(differs);
  const z3::check_result result = solver.check();
  if (result != z3::sat || found == nullptr) return result;
  const z3::model model = solver.get_model();
  for (const auto& [source, value] : inputs) {
    (source < kNamedRegisters ? found->registers.at(source)
                              : found->loaded.at(source - kNamedRegisters)) =
        model.eval(value, /*model_completion=*/true).get_numeral_uint();
  }
  return result;
}

}  // namespace

bool holds(const Claim& claim) {
  if (!is_well_formed(claim)) return false;
  const Translation translation(claim);
  if (!translation.has_same_accesses) return false;
  if (translation.formula.pairs.empty()) return true;
  static thread_local std::map<Formula, bool> answers;
  const auto known = answers.find(translation.formula);
  if (known != answers.end()) return known->second;
  return answers[translation.formula] = find_difference(translation, nullptr) == z3::unsat;
}

std::optional<Input> counterexample(const Claim& claim) {
  Input input;
  if (!is_well_formed(claim) || find_difference(Translation(claim), &input) != z3::sat)
    return std::nullopt;
  return input;
}

}  // namespace optswarm::equivalence
