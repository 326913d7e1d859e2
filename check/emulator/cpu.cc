#include "check/emulator/cpu.h"

#include <algorithm>

#include "check/emulator/riscv.h"
#include "check/emulator/thumb_core.h"

namespace optswarm::emulator {
namespace {

using Ending = Run::Ending;
using Flow = Instruction::Flow;

constexpr Registers kThumbFlags = Registers{0xf} << thumb::kN;
/// The reach of the constant that completes the upper part of an address.
constexpr uint64_t kLowerPart = 0x800;
/// Semihosting's numbers for writing one character, and for leaving.
constexpr uint64_t kWriteCharacter = 3;
constexpr uint64_t kExit = 0x18;

Value return_address(uint64_t bits) { return address_in(Area::kFile, bits, Distance::kWhole); }

}  // namespace

Cpu::Cpu(Pairing& pairing, int side, World& world)
    : pairing_(pairing),
      code_(pairing.code(side)),
      abi_(abi_of(pairing.isa())),
      side_(side),
      width_(word_bits(pairing.isa())),
      world_(world),
      memory_(pairing, side, world, run_),
      arithmetic_(pairing, side, world, run_) {}

int Cpu::register_for(const Signature* signature, size_t argument) const {
  const bool is_moved = side_ == 1 && signature != nullptr && argument < signature->moved.size();
  return is_moved ? signature->moved[argument] : abi_.arguments[argument];
}

void Cpu::begin(const Subject& subject) {
  Run fresh;
  const auto reuse = [&](auto member) { (fresh.*member = std::move(run_.*member)).clear(); };
  reuse(&Run::events);
  reuse(&Run::values);
  reuse(&Run::sites);
  reuse(&Run::hints);
  reuse(&Run::habits);
  run_ = std::move(fresh);
  subject_ = &subject;
  ++runs_;
  unsaved_ = abi_.preserved | Registers{1} << abi_.link;
  unread_ = written_words_ = 0;
  const bool is_thumb = pairing_.isa() == Isa::kThumb;
  for (int number = 0; number < kRegisters; ++number) {
    const uint64_t mask = is_thumb && bit(kThumbFlags, number) ? 1 : low_bits(width_);
    file_[number] = {.bits = mix(number) & mask, .unset = mask};
  }
  const uint64_t function = subject.versions[0]->start;
  const auto give = [&](int number, int usual, const Word* type) {
    file_[number] = world_.draw(key_of(Source::kRegister, 0, usual),
                                key_of(Source::kRegister, function, usual), width_ / 8, type);
  };
  const Signature* signature = subject.signature;
  for (size_t i = 0; i < abi_.arguments.size(); ++i) {
    const bool known = signature != nullptr && i < signature->parameters.size();
    give(register_for(signature, i), abi_.arguments[i],
         known ? &signature->parameters[i] : nullptr);
  }
  for (Registers rest = subject.more_arguments; rest != 0; rest &= rest - 1)
    give(std::countr_zero(rest), std::countr_zero(rest), nullptr);
  file_[abi_.stack_pointer] = memory_.begin();
  file_[abi_.link] = return_address(world_.spaces().exit | (is_thumb ? 1 : 0));
  if (!is_thumb) {
    if (const uint64_t pointer = code_.image().global_pointer(); pointer != 0)
      file_[riscv::kGp] = address_in(Area::kFile, pointer, Distance::kBase);
    file_[riscv::kTp] = address_in(Area::kFile, world_.spaces().threads, Distance::kWhole);
  }
  for (int number = 0; number < kRegisters; ++number) on_entry_[number] = file_[number].bits;
}

void Cpu::finish() {
  if (file_[abi_.stack_pointer].bits != on_entry_[abi_.stack_pointer])
    return run_.end(Ending::kInvalid, "returns with another stack pointer");
  for (Registers rest = abi_.preserved; rest != 0; rest &= rest - 1) {
    const int number = std::countr_zero(rest);
    if (file_[number].bits != on_entry_[number]) run_.spoiled |= Registers{1} << number;
  }
  run_.end(Ending::kReturned);
}

bool Cpu::decide(const Site& site, const Value& condition) {
  const Kinship kinship = pairing_.kinship();
  // Where the first version has no use for what is unset, one of its kin has no right to any.
  if (condition.unset != 0 && (side_ == 0 || kinship == Kinship::kSource))
    run_.doubt("it branches on what was never set");
  if ((condition.traits & kDoubtful) != 0 && kinship != Kinship::kLayout &&
      pairing_.library(side_, *site.owner) != Library::kOnText)
    run_.doubt((condition.traits & kBlurred) != 0 ? "it branches on an address"
                                                  : "it branches on an undefined result");
  return condition.bits != 0;
}

void Cpu::act_on_system(const MicroOp& op) {
  const auto action = static_cast<SystemAction>(op.constant & 0xff);
  const Value operand = file_[op.a];
  Event event{.kind = Event::Kind::kSystem,
              .bytes = static_cast<uint8_t>(width_ / 8),
              .what = op.constant,
              .first = static_cast<uint32_t>(run_.values.size()),
              .count = 1};
  run_.values.push_back(operand);
  const bool asks_debugger = action == SystemAction::kBreakpoint && operand.origin == 0;
  if (asks_debugger && operand.bits == kWriteCharacter) {
    run_.values.back() = memory_.load(file_[abi_.arguments[1]], 1, 0);
  } else if (action == SystemAction::kBreakpoint) {
    // A plain breakpoint takes nothing.
    event.count = 0;
  }
  if (world_.full()) return run_.end(Ending::kTooLong);
  const uint64_t asker = key_of(Source::kResult, op.constant);
  file_[op.to] = world_.draw(key_of(Source::kResult, op.constant, run_.events.size()), asker, 4);
  file_[op.to].traits = 0;
  run_.events.push_back(event);
  if (asks_debugger && operand.bits == kExit) run_.end(Ending::kTrapped);
}

bool Cpu::execute(const Site& site) {
  bool jumped = false;
  Value constant;
  for (const MicroOp& op : site.ops) {
    const Value& a = file_[op.a];
    constant.bits = op.constant;
    const Value& b = op.immediate ? constant : file_[op.b];
    switch (op.op) {
      case Op::kConstant:
        file_[op.to] = {.bits = op.constant};
        break;
      case Op::kCopy:
        file_[op.to] = a;
        break;
      case Op::kAddress:
        if (a.origin == 0 && a.unset == 0) {
          file_[op.to] = site.literal != 0 ? address_in(Area::kFile, a.bits, Distance::kWhole)
                                           : memory_.constant(a.bits);
        } else {
          file_[op.to] = a;
        }
        break;
      case Op::kUpperAddress:
        file_[op.to] = op.constant != 0 || code_.image().may_be_address(a.bits, kLowerPart)
                           ? address_in(Area::kFile, a.bits, Distance::kBase)
                           : a;
        break;
      case Op::kLink:
        file_[op.to] = return_address(a.bits);
        break;
      case Op::kLoad:
        file_[op.to] = memory_.load(a, op.bytes, site.address << 1 | side_);
        break;
      case Op::kStore:
        memory_.store(a, b, op.bytes);
        if (!op.immediate && op.b < kRegisters && bit(unsaved_, op.b)) {
          memory_.note_saved(a);
          unsaved_ &= ~(Registers{1} << op.b);
        }
        if (const uint64_t offset = a.bits - file_[abi_.stack_pointer].bits; offset < 64)
          written_words_ |= 1U << offset / (width_ / 8);
        break;
      case Op::kJump:
        next_ = a;
        jumped = true;
        break;
      case Op::kBranch:
        jumped = decide(site, a);
        arithmetic_.note_branch(site, jumped);
        next_ = {.bits = op.constant};
        break;
      case Op::kRequire: {
        const bool holds = decide(site, a);
        arithmetic_.note_branch(site, holds);
        if (!holds) return false;
        break;
      }
      case Op::kSystem:
        act_on_system(op);
        break;
      case Op::kTrap:
        run_.end(Ending::kTrapped);
        break;
      default:
        if (op.to == op.a || op.to == op.b || op.to == op.c) {
          arithmetic_.apply(op, Value(a), Value(b), Value(file_[op.c]), file_[op.to]);
        } else {
          arithmetic_.apply(op, a, b, file_[op.c], file_[op.to]);
        }
    }
  }
  if (bit(site.writes, abi_.stack_pointer)) {
    Value& pointer = file_[abi_.stack_pointer];
    memory_.move_stack(pointer);
    pointer = address_in(Area::kStack, pointer.bits, Distance::kBase);
  }
  return jumped || (site.conditional && site.flow != Flow::kJump);
}

Site* Cpu::go_on(Site& from, bool jumped) {
  Flow flow = jumped ? from.flow : Flow::kNext;
  const uint64_t after = from.address + from.size;
  if (flow == Flow::kNext) next_ = {.bits = after};
  const bool is_computed = flow != Flow::kNext && from.target == 0;
  if (is_computed && flow == Flow::kJump) {
    arithmetic_.note_comparison(next_, next_);
    arithmetic_.note_branch(from, true);
  }
  for (Site** known = &from.successors[jumped ? 1 : 0]; run_.ending == Ending::kNone;
       known = nullptr) {
    const uint64_t address = next_.bits & ~1ULL;
    if (next_.is_doubtful()) decide(from, next_);
    if (address == world_.spaces().exit) {
      finish();
      break;
    }
    if (is_computed && flow != Flow::kReturn && world_.spaces().is_made_up(address)) {
      skip_call(address, nullptr);
    } else {
      const uint8_t it_state = flow == Flow::kNext ? from.next_it_state : 0;
      Site* site = known != nullptr ? *known : nullptr;
      if (site == nullptr || site->address != address) site = code_.at(address, it_state);
      if (known != nullptr) *known = site;
      const bool at_start = site != nullptr && address == site->owner->start;
      const bool within = site != nullptr && site->owner == from.owner && flow == Flow::kJump;
      bool valid = site != nullptr && next_.unset == 0;
      if (flow == Flow::kReturn) {
        // After a call that cannot return, the next function may follow.
        valid &= (!at_start || site->owner->is_shared) && next_.area == Area::kFile;
      } else if (is_computed) {
        valid &= within || (at_start && (next_.area == Area::kFile || next_.origin == 0));
      }
      if (!valid) {
        const bool is_pointer = (next_.traits & kMayPoint) != 0;
        run_.repair = {next_, is_pointer ? World::Role::kPointer : World::Role::kIndex};
        run_.end(Ending::kInvalid, "jumps to where it may not");
        break;
      }
      if (!at_start || within || site->owner->is_shared) return site;
      if (!enter(*site->owner)) {
        unsaved_ = abi_.preserved | Registers{1} << abi_.link;
        return site;
      }
    }
    next_ = file_[abi_.link];
    flow = Flow::kReturn;
    unread_ = written_words_ = 0;
  }
  return nullptr;
}

const Run& Cpu::run(const Subject& subject, uint32_t most_steps, const Run* leader) {
  begin(subject);
  leader_ = leader;
  const Registers flags = pairing_.isa() == Isa::kThumb ? kThumbFlags : 0;
  // Nothing after a doubt can be compared, but all up to the last call before it can.
  const bool ends_at_doubt = side_ == 0 && pairing_.kinship() == Kinship::kIr;
  Site* site = code_.at(subject.versions[side_]->start, 0);
  if (site == nullptr) run_.end(Ending::kInvalid, "has no code");
  while (site != nullptr && run_.ending == Ending::kNone) {
    run_.last = site;
    if (site->run != runs_) {
      site->run = runs_;
      site->counts = {};
      run_.sites.push_back(site);
    }
    if (site->flow == Flow::kLacking) {
      const bool is_whole =
          std::ranges::count(code_.body(*site->owner).sites, site->address, &Site::address) != 0;
      is_whole ? run_.end(Ending::kLacking)
               : run_.end(Ending::kInvalid, "jumps into an instruction");
    }
    if (++run_.steps > most_steps) run_.end(Ending::kTooLong);
    if (ends_at_doubt && run_.doubted != nullptr) run_.end(Ending::kInvalid, run_.doubted);
    if (run_.ending != Ending::kNone) break;
    const bool jumped = execute(*site);
    ++site->counts[jumped ? 1 : 0];
    const Registers written = site->writes & ~flags;
    unsaved_ &= ~written;
    unread_ &= ~(site->reads | written);
    if ((written & (written - 1)) == 0 && !site->acts) unread_ |= written;
    if (site->conditional || (site->reads & flags) != 0) unread_ = 0;
    if (jumped && site->flow == Flow::kReturn && !site->owner->is_shared)
      unread_ = unsaved_ = written_words_ = 0;
    Site* next = site->successors[0];
    const bool is_plain = !jumped && next != nullptr && next->owner == site->owner;
    site = is_plain ? next : go_on(*site, jumped);
  }
  return run_;
}

}  // namespace optswarm::emulator
