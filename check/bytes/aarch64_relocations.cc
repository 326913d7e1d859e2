// AArch64's relocations, after "ELF for the Arm 64-bit Architecture". The linker may rewrite a few
// instructions together, and what it chose is read from those that it left.

#include "check/bytes/aarch64.h"

namespace optswarm::bytes::aarch64 {
namespace {

using Form = Reference::Form;

/// movz with a shift of 16, and movk with none.
constexpr uint64_t kMoveHigh = 0xD2A00000;
constexpr uint64_t kKeepLow = 0xF2800000;

/// It ends a walk through jumps that loop.
constexpr int kMostSkipped = 8;

class Reader {
 public:
  Reader(Walk& walk, std::span<const Relocation> relocations) : walk_(walk), left_(relocations) {}

  void run() {
    while (!left_.empty()) {
      const Relocation& one = left_.front();
      left_ = left_.subspan(1);
      follow(one);
    }
    for (const auto& [key, halves] : slots_) pair_up(std::get<Form>(key), halves);
  }

 private:
  /// The pages and the offsets that a part gives for one slot.
  struct Halves {
    std::vector<std::pair<const Relocation*, uint64_t>> pages;
    std::vector<std::pair<const Relocation*, uint64_t>> offsets;
  };

  /// Which page feeds which offset is not known, so each has to fit the first of the others.
  void pair_up(Form form, const Halves& halves) {
    for (const auto& [these, others] :
         {std::pair(&halves.pages, &halves.offsets), std::pair(&halves.offsets, &halves.pages)}) {
      for (const auto& [one, value] : *these) {
        if (others->empty()) {
          walk_.fault(one->offset, "half of an address is missing");
        } else {
          walk_.refer(*one, form, value + others->front().second);
        }
      }
    }
  }

  [[nodiscard]] uint64_t was(uint64_t at) const { return walk_.was(at, 4); }
  [[nodiscard]] uint64_t now(uint64_t at) const { return walk_.now(at, 4); }

  /// Takes an instruction that the linker has replaced, and returns it.
  uint64_t replaced(uint64_t at, uint64_t shape, uint64_t constant = 0) {
    walk_.take(at, 4, 4);
    if ((now(at) & ~constant) != shape) walk_.fault(at, "it has become another instruction");
    return now(at);
  }

  /// Whether the instructions after `one` have these relocations, for the same target.
  [[nodiscard]] bool goes_on_with(const Relocation& one,
                                  std::initializer_list<uint32_t> types) const {
    size_t index = 0;
    return left_.size() >= types.size() && std::ranges::all_of(types, [&](uint32_t type) {
             const Relocation& next = left_[index];
             index += 1;
             return next.type == type && next.offset == one.offset + 4 * index &&
                    next.symbol == one.symbol && next.addend == one.addend;
           });
  }

  void near(const Relocation& one, uint64_t mask, Form form) {
    const auto to = destination(walk_.field(one.offset, 4, mask), walk_.address_of(one.offset));
    if (!to) return walk_.unknown(one);
    walk_.refer(one, form, *to);
  }

  /// The relocation of the jump that a local target begins with, or null.
  [[nodiscard]] const Relocation* jump_at(const Relocation& target) const {
    const Symbol& symbol = walk_.object().symbols[target.symbol];
    const std::vector<Relocation>& all = walk_.object().sections[symbol.section].relocations;
    const uint64_t start = symbol.value + target.addend;
    const auto found = std::ranges::lower_bound(all, start, {}, &Relocation::offset);
    return symbol.binding == elf::STB_LOCAL && found != all.end() && found->offset == start &&
                   found->type == elf::R_AARCH64_JUMP26
               ? &*found
               : nullptr;
  }

  void call(Relocation one) {
    const uint64_t address = walk_.address_of(one.offset);
    // GNU ld leaves out a call of a weak symbol that nothing defines.
    if (now(one.offset) == kNop) {
      replaced(one.offset, kNop);
      walk_.refer(one, Form::kCall, address + 4);
      return;
    }
    // With -O2, lld lets a call skip a function that begins with a jump, and may fold that away.
    const auto to = destination(now(one.offset), address);
    const auto hop = to ? kAArch64.hop(walk_.image(), *to) : std::nullopt;
    for (int hops = 0; hops < kMostSkipped && (!hop || hop->is_indirect); ++hops) {
      const Relocation* jump = jump_at(one);
      if (jump == nullptr) break;
      one.symbol = jump->symbol;
      one.addend = jump->addend;
    }
    near(one, kJump, Form::kCall);
  }

  /// For an erratum of the Cortex-A53, GNU ld may make an `adr` of an `adrp`.
  uint64_t page(const Relocation& one) {
    const uint64_t address = walk_.address_of(one.offset);
    const uint64_t code = walk_.field(one.offset, 4, kDistance | (kAdr ^ kAdrp));
    if ((code & kAdrp) == kAdrp) return page_of(code, address);
    if ((address + distance_in(code)) % 4096 != 0) walk_.unknown(one);
    return address + distance_in(code);
  }

  /// `scale` is the logarithm of the size that the instruction loads or stores.
  uint64_t offset(const Relocation& one, int scale) {
    const uint64_t value = offset_in(walk_.field(one.offset, 4, kOffset)) << scale;
    if (value > low_bits(12)) walk_.unknown(one);
    return value;
  }

  /// That of an `add`, which may shift it.
  uint64_t summand(const Relocation& one) {
    return offset(one, 0) << (12 * bits(now(one.offset), 22, 22));
  }

  void part(const Relocation& one, Form form, uint64_t value, uint64_t mask) {
    walk_.refer(one, form, value).mask = mask;
  }

  /// Two instructions that set one register to an address may have become `nop` and `adr`, and if
  /// they loaded it, `adrp` and `add`. Returns whether they have.
  bool relaxed(const Relocation& one, uint32_t second) {
    const uint64_t at = one.offset;
    const uint64_t target = rd(was(at));
    if (!goes_on_with(one, {second}) || rd(was(at + 4)) != target || rn(was(at + 4)) != target ||
        ((now(at + 4) ^ was(at + 4)) & ~kOffset) == 0)
      return false;
    left_ = left_.subspan(1);
    if (now(at) == kNop) {
      replaced(at, kNop);
      const uint64_t code = replaced(at + 4, with(kAdr, target), kDistance);
      walk_.refer(one, Form::kAddress, walk_.address_of(at + 4) + distance_in(code));
    } else {
      const uint64_t high = page(one);
      const uint64_t low = offset_in(replaced(at + 4, with(kAdd, target, target), kOffset));
      walk_.refer(one, Form::kAddress, high + low);
    }
    return true;
  }

  void slot_page(const Relocation& one, Form form) {
    slots_[{one.symbol, one.addend, form}].pages.emplace_back(&one, page(one));
  }
  void slot_offset(const Relocation& one, Form form) {
    slots_[{one.symbol, one.addend, form}].offsets.emplace_back(&one, offset(one, 3));
  }

  /// In an executable, each half of the load of a thread-local variable's offset may become a half
  /// of that offset.
  void thread_slot(const Relocation& one, bool is_page) {
    const uint64_t at = one.offset;
    const uint64_t shape = with(is_page ? kMoveHigh : kKeepLow, rd(was(at)));
    if ((now(at) & ~kHalf) != shape)
      return is_page ? slot_page(one, Form::kThreadOffsetSlot)
                     : slot_offset(one, Form::kThreadOffsetSlot);
    // The second half adds to its own register, and no longer reads the first's.
    if (!is_page && rn(was(at)) != rd(was(at))) walk_.unknown(one);
    const uint64_t half = bits(replaced(at, shape, kHalf), 20, 5);
    part(one, Form::kThreadOffset, is_page ? half << 16 : half,
         is_page ? ~low_bits(16) : low_bits(16));
  }

  /// adrp x0; ldr x1, [x0]; add x0, x0; blr x1. In an executable, the first two may load the offset
  /// or hold it, and the others are then left out.
  void descriptor(const Relocation& one) {
    if (!goes_on_with(one, {elf::R_AARCH64_TLSDESC_LD64_LO12, elf::R_AARCH64_TLSDESC_ADD_LO12,
                            elf::R_AARCH64_TLSDESC_CALL}))
      return walk_.unknown(one);
    const std::span<const Relocation> rest = std::exchange(left_, left_.subspan(3));
    const uint64_t at = one.offset;
    if (now(at + 12) != kNop) {
      const uint64_t high = page(one);
      walk_.refer(one, Form::kDescriptorSlots, high + offset(rest[0], 3));
      walk_.refer(one, Form::kDescriptorSlots, high + offset(rest[1], 0));
      return;
    }
    if ((now(at) & ~kHalf) == kMoveHigh) {
      const uint64_t high = bits(replaced(at, kMoveHigh, kHalf), 20, 5);
      const uint64_t low = bits(replaced(at + 4, kKeepLow, kHalf), 20, 5);
      walk_.refer(one, Form::kThreadOffset, high << 16 | low);
    } else {
      const uint64_t high = page(one);
      const uint64_t low = 8 * offset_in(replaced(at + 4, kLoad, kOffset));
      walk_.refer(one, Form::kThreadOffsetSlot, high + low);
    }
    replaced(at + 8, kNop);
    replaced(at + 12, kNop);
  }

  void follow(const Relocation& one) {
    const uint64_t at = one.offset;
    const auto low = [&](int scale) {
      part(one, Form::kAddress, offset(one, scale), low_bits(12));
    };
    const auto low_summand = [&](Form form) { part(one, form, summand(one), low_bits(12)); };
    switch (one.type) {
      case elf::R_AARCH64_ABS64:
        return walk_.pointer(one);
      case elf::R_AARCH64_ABS32:
        return part(one, Form::kAddress, walk_.field(at, 4), UINT32_MAX);
      case elf::R_AARCH64_PREL32:
      case elf::R_AARCH64_PLT32:
      case elf::R_AARCH64_PREL64:
        walk_.refer(one, Form::kAddress,
                    walk_.relative_field(at, one.type == elf::R_AARCH64_PREL64 ? 8 : 4));
        return;
      case elf::R_AARCH64_GOTPCREL32:
        walk_.refer_to_slot(one, Form::kAddressSlot, walk_.relative_field(at, 4));
        return;
      case elf::R_AARCH64_CALL26:
      case elf::R_AARCH64_JUMP26:
        return call(one);
      case elf::R_AARCH64_CONDBR19:
      case elf::R_AARCH64_LD_PREL_LO19:
        return near(one, kBranch, Form::kAddress);
      case elf::R_AARCH64_TSTBR14:
        return near(one, kBitTest, Form::kAddress);
      case elf::R_AARCH64_ADR_PREL_LO21:
        return near(one, kDistance, Form::kAddress);
      case elf::R_AARCH64_GOT_LD_PREL19:
        return near(one, kBranch, Form::kAddressSlot);
      case elf::R_AARCH64_ADR_PREL_PG_HI21:
        if (!relaxed(one, elf::R_AARCH64_ADD_ABS_LO12_NC))
          part(one, Form::kAddress, page(one), ~low_bits(12));
        return;
      case elf::R_AARCH64_ADD_ABS_LO12_NC:
        return low_summand(Form::kAddress);
      case elf::R_AARCH64_LDST8_ABS_LO12_NC:
        return low(0);
      case elf::R_AARCH64_LDST16_ABS_LO12_NC:
        return low(1);
      case elf::R_AARCH64_LDST32_ABS_LO12_NC:
        return low(2);
      case elf::R_AARCH64_LDST64_ABS_LO12_NC:
        return low(3);
      case elf::R_AARCH64_LDST128_ABS_LO12_NC:
        return low(4);
      case elf::R_AARCH64_ADR_GOT_PAGE:
        if (!relaxed(one, elf::R_AARCH64_LD64_GOT_LO12_NC)) slot_page(one, Form::kAddressSlot);
        return;
      case elf::R_AARCH64_LD64_GOT_LO12_NC:
        return slot_offset(one, Form::kAddressSlot);
      case elf::R_AARCH64_TLSLE_ADD_TPREL_HI12:
        return part(one, Form::kThreadOffset, summand(one), ~low_bits(12));
      case elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC:
        return low_summand(Form::kThreadOffset);
      case elf::R_AARCH64_TLSLE_ADD_TPREL_LO12:
        return part(one, Form::kThreadOffset, summand(one), UINT64_MAX);
      case elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21:
        return thread_slot(one, /*is_page=*/true);
      case elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC:
        return thread_slot(one, /*is_page=*/false);
      case elf::R_AARCH64_TLSDESC_ADR_PAGE21:
        return descriptor(one);
      default:
        return walk_.unknown(one);
    }
  }

  Walk& walk_;
  std::span<const Relocation> left_;
  std::map<std::tuple<uint32_t, int64_t, Form>, Halves> slots_;
};

}  // namespace

void follow(Walk& walk, std::span<const Relocation> relocations) {
  Reader(walk, relocations).run();
}

}  // namespace optswarm::bytes::aarch64
