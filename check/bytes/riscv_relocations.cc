// RISC-V's relocations, after its psABI. The linker shortens code here, and what it chose at each
// place is read from the instruction that it left there.

#include <bit>

#include "check/bytes/riscv.h"

namespace optswarm::bytes::riscv {
namespace {

using Form = Reference::Form;

class Reader {
 public:
  Reader(Walk& walk, std::span<const Relocation> relocations)
      : walk_(walk), left_(relocations), word_(walk.image().file().word) {}

  void run() {
    while (!left_.empty()) {
      const Relocation& one = left_.front();
      left_ = left_.subspan(1);
      may_relax_ = take_next(one, elf::R_RISCV_RELAX) != nullptr;
      follow(one);
    }
  }

  /// The low parts come last, since one may lie before its high part.
  void pair_up(std::span<const Symbol> symbols) {
    for (const Low& low : lows_) {
      const auto found = highs_.find(symbols[low.relocation->symbol].value);
      if (found == highs_.end() || (!found->second.value && !low.base)) {
        walk_.fault(low.relocation->offset, "the high part of an address is missing");
        continue;
      }
      const High& high = found->second;
      Relocation whole = *high.relocation;
      whole.offset = low.relocation->offset;
      whole.addend += low.relocation->addend;
      walk_.refer(whole, high.form, (low.base ? *low.base : *high.value) + low.offset);
    }
    for (const auto& [offset, high] : highs_) {
      if (!high.value || high.form != Form::kAddress) continue;
      const uint64_t here = high.is_relative ? walk_.address_of(offset) : 0;
      Reference& part = walk_.refer(*high.relocation, Form::kAddress, *high.value - here);
      part.mask &= ~low_bits(12);
      part.rounding = kRounding - here;
    }
  }

 private:
  /// An `auipc`, and what it leaves in its register unless it was removed.
  struct High {
    const Relocation* relocation;
    Form form;
    std::optional<uint64_t> value{};
    bool is_relative = true;
  };
  struct Low {
    const Relocation* relocation;
    /// Present if the linker has chosen another base register.
    std::optional<uint64_t> base;
    int64_t offset;
  };

  const Relocation* take_next(const Relocation& one, uint32_t type) {
    if (left_.empty() || left_.front().offset != one.offset || left_.front().type != type)
      return nullptr;
    return std::exchange(left_, left_.subspan(1)).data();
  }

  void branch(const Relocation& one, uint64_t size, uint64_t mask) {
    const auto far = distance(walk_.field(one.offset, size, mask), word_);
    if (!far) return walk_.unknown(one);
    walk_.refer(one, Form::kCall, walk_.address_of(one.offset) + *far);
  }

  void call(const Relocation& one) {
    const uint64_t at = one.offset;
    const uint64_t link = rd(walk_.was(at + 4, 4));
    const uint64_t now = walk_.now(at, 4);
    const uint64_t address = walk_.address_of(at);
    if (!may_relax_ || opcode(now) == kAuipc || opcode(now) == kLui) {
      // GNU ld reaches a weak symbol that nothing defines from x0, or with `lui`.
      const uint64_t high = walk_.field(at, 4, kUpper | (kLui ^ kAuipc));
      const uint64_t low = walk_.field(at + 4, 4, kLoadOffset | kBase);
      if (rs1(low) != rd(high) && rs1(low) != 0) return walk_.unknown(one);
      const uint64_t base = upper(high) + (opcode(high) == kAuipc ? address : 0);
      walk_.refer(one, Form::kCall, (rs1(low) == 0 ? 0 : base) + load_offset(low));
      return;
    }
    walk_.take(at, 8, length(now));
    if ((now & ~kLoadOffset) == (link << 7 | kJalr) && !walk_.image().moves()) {
      walk_.refer(one, Form::kCall, load_offset(now));
    } else if ((opcode(now) == kJal && rd(now) == link) || (is_short_jump(now) && link == 0) ||
               (is_short_call(now, word_) && link == 1)) {
      walk_.refer(one, Form::kCall, address + *distance(now, word_));
    } else {
      walk_.fault(at, "a call has become another instruction");
    }
  }

  /// If the next instruction set the same register, this one would be dead. So where none that
  /// does stands in its place, it was removed.
  void lui(const Relocation& one, Form form) {
    const uint64_t at = one.offset;
    const uint64_t was = walk_.was(at, 4);
    const uint64_t now = walk_.now(at, 4);
    const bool is_short = rd(now) == rd(was) && rd(now) != 2 &&
                          ((now & 0xE003) == 0x6001 || (now & 0xF07F) == 0x4001);  // c.lui; c.li 0
    const bool stays = !may_relax_ || (now & ~kUpper) == (was & ~kUpper);
    uint64_t value = 0;
    if (stays) {
      value = upper(walk_.field(at, 4, kUpper));
    } else {
      walk_.take(at, 4, is_short ? 2 : 0);
      value = sign_extended(bits(now, 12, 12) << 17 | bits(now, 6, 2) << 12, 18);
    }
    Reference& part = walk_.refer(one, form, value);
    part.mask &= ~low_bits(12);
    part.rounding = kRounding;
    part.is_removed = !stays && !is_short;
  }

  void auipc(const Relocation& one, Form form) {
    const uint64_t at = one.offset;
    High high{.relocation = &one, .form = form};
    const uint64_t other = (walk_.now(at, 4) ^ walk_.was(at, 4)) & ~kUpper;
    high.is_relative = other == 0;
    if (high.is_relative || (other == (kLui ^ kAuipc) && !walk_.image().moves())) {
      high.value = upper(walk_.now(at, 4)) + (high.is_relative ? walk_.address_of(at) : 0);
    } else if (!may_relax_) {
      walk_.unknown(one);
    }
    walk_.take(at, 4, high.value || !may_relax_ ? 4 : 0);
    highs_.emplace(at, high);
  }

  Low low_part(const Relocation& one, bool stores, Form form) {
    const uint64_t now = walk_.field(one.offset, 4, kBase | (stores ? kStoreOffset : kLoadOffset));
    Low low{&one, std::nullopt, stores ? store_offset(now) : load_offset(now)};
    if (rs1(now) == rs1(walk_.was(one.offset, 4))) return low;
    if (rs1(now) == (form == Form::kThreadOffset ? kTp : 0)) {
      low.base = 0;
    } else if (const auto gp = walk_.image().definition("__global_pointer$");
               gp && rs1(now) == kGp && form == Form::kAddress) {
      low.base = gp->address;
    } else {
      walk_.fault(one.offset, "an address has an unknown base");
    }
    return low;
  }

  void absolute_low(const Relocation& one, bool stores, Form form) {
    const Low low = low_part(one, stores, form);
    Reference& part = walk_.refer(one, form, low.base.value_or(0) + low.offset);
    if (!low.base) part.mask = low_bits(12);
  }

  /// It goes with the `lui` before it, or else the offset would lack the thread pointer.
  void add_thread_pointer(const Relocation& one) {
    if (!may_relax_ || walk_.now(one.offset, 4) == walk_.was(one.offset, 4)) return;
    walk_.take(one.offset, 4, 0);
    walk_.refer(one, Form::kThreadOffset, 0).is_removed = true;
  }

  void align(const Relocation& one) {
    const auto most = static_cast<uint64_t>(one.addend);
    const uint64_t kept = -walk_.address_of(one.offset) & (std::bit_ceil(most % INT32_MAX + 2) - 1);
    if (kept > most || !is_padding(part_of(walk_.linked_from(one.offset), 0, kept)))
      walk_.fault(one.offset, "its padding is not made of no-ops");
    walk_.take(one.offset, most, std::min(kept, most));
  }

  /// A width of zero stands for a ULEB128 number.
  void difference(const Relocation& one, uint32_t subtraction, uint64_t width, bool adds) {
    const Relocation* origin = take_next(one, subtraction);
    if (origin == nullptr) return walk_.unknown(one);
    uint64_t value = 0;
    if (width == 0) {
      uint64_t size = 0;
      uint64_t linked_size = 0;
      take_uleb(walk_.object_from(one.offset), size);
      value = take_uleb(walk_.linked_from(one.offset), linked_size);
      if (size != linked_size) walk_.unknown(one);
      walk_.take(one.offset, size, size);
    } else {
      const uint64_t size = (width + 7) / 8;
      value = walk_.field(one.offset, size, low_bits(width)) & low_bits(width);
      if (adds) value = sign_extended(value - walk_.was(one.offset, size), width);
    }
    Reference& reference = walk_.refer(one, Form::kDistance, value + origin->addend);
    reference.origin = origin->symbol;
    if (adds && width < 32) reference.mask = low_bits(width);
  }

  void follow(const Relocation& one) {
    const uint64_t at = one.offset;
    switch (one.type) {
      case elf::R_RISCV_32:
      case elf::R_RISCV_64:
        if ((one.type == elf::R_RISCV_64) == (word_ == 8)) return walk_.pointer(one);
        if (word_ == 4) return walk_.unknown(one);
        walk_.refer(one, Form::kAddress, walk_.field(at, 4)).mask = UINT32_MAX;
        return;
      case elf::R_RISCV_32_PCREL:
      case elf::R_RISCV_PLT32:
        walk_.refer(one, Form::kAddress, walk_.relative_field(at, 4));
        return;
      case elf::R_RISCV_GOT32_PCREL:
        walk_.refer_to_slot(one, Form::kAddressSlot, walk_.relative_field(at, 4));
        return;
      case elf::R_RISCV_BRANCH:
        return branch(one, 4, kStoreOffset);
      case elf::R_RISCV_JAL:
        return branch(one, 4, kUpper);
      case elf::R_RISCV_RVC_BRANCH:
        return branch(one, 2, 0x1C7C);
      case elf::R_RISCV_RVC_JUMP:
        return branch(one, 2, 0x1FFC);
      case elf::R_RISCV_CALL:
      case elf::R_RISCV_CALL_PLT:
        return call(one);
      case elf::R_RISCV_HI20:
        return lui(one, Form::kAddress);
      case elf::R_RISCV_LO12_I:
      case elf::R_RISCV_LO12_S:
        return absolute_low(one, one.type == elf::R_RISCV_LO12_S, Form::kAddress);
      case elf::R_RISCV_TPREL_HI20:
        return lui(one, Form::kThreadOffset);
      case elf::R_RISCV_TPREL_ADD:
        return add_thread_pointer(one);
      case elf::R_RISCV_TPREL_LO12_I:
      case elf::R_RISCV_TPREL_LO12_S:
        return absolute_low(one, one.type == elf::R_RISCV_TPREL_LO12_S, Form::kThreadOffset);
      case elf::R_RISCV_PCREL_HI20:
        return auipc(one, Form::kAddress);
      case elf::R_RISCV_GOT_HI20:
        return auipc(one, Form::kAddressSlot);
      case elf::R_RISCV_TLS_GOT_HI20:
        return auipc(one, Form::kThreadOffsetSlot);
      case elf::R_RISCV_TLS_GD_HI20:
        return auipc(one, Form::kVariableSlots);
      case elf::R_RISCV_PCREL_LO12_I:
      case elf::R_RISCV_PCREL_LO12_S:
        return lows_.push_back(
            low_part(one, one.type == elf::R_RISCV_PCREL_LO12_S, Form::kAddress));
      case elf::R_RISCV_ALIGN:
        return align(one);
      case elf::R_RISCV_ADD8:
      case elf::R_RISCV_ADD16:
      case elf::R_RISCV_ADD32:
      case elf::R_RISCV_ADD64:
        return difference(one, one.type - elf::R_RISCV_ADD8 + elf::R_RISCV_SUB8,
                          8U << (one.type - elf::R_RISCV_ADD8), /*adds=*/true);
      case elf::R_RISCV_SET6:
        return difference(one, elf::R_RISCV_SUB6, 6, /*adds=*/false);
      case elf::R_RISCV_SET8:
      case elf::R_RISCV_SET16:
      case elf::R_RISCV_SET32:
        return difference(one, one.type - elf::R_RISCV_SET8 + elf::R_RISCV_SUB8,
                          8U << (one.type - elf::R_RISCV_SET8), /*adds=*/false);
      case elf::R_RISCV_SET_ULEB128:
        return difference(one, elf::R_RISCV_SUB_ULEB128, 0, /*adds=*/false);
      case elf::R_RISCV_RELAX:
        return;
      default:
        return walk_.unknown(one);
    }
  }

  Walk& walk_;
  std::span<const Relocation> left_;
  uint32_t word_;
  /// Whether the object lets the linker shorten the instruction at hand.
  bool may_relax_ = false;
  std::map<uint64_t, High> highs_;
  std::vector<Low> lows_;
};

}  // namespace

void follow(Walk& walk, std::span<const Relocation> relocations) {
  Reader reader(walk, relocations);
  reader.run();
  reader.pair_up(walk.object().symbols);
}

}  // namespace optswarm::bytes::riscv
