#include "check/ir/memory.h"

#include <algorithm>

namespace optswarm::check {
namespace {

/// What undefined memory holds, for the second version, which is not told that it is undefined.
constexpr Byte kUndefinedByte{.value = 0xA5, .vague = 0xFF};

Byte scrambled_byte(uint64_t key, uint64_t offset) {
  return {.identity = (Memory::kAddressMask + 1) + key + offset, .pending = true, .written = true};
}

[[noreturn]] void undefined() { throw Stop{Stop::kUndefined}; }

}  // namespace

Cell Memory::allocate(uint64_t size, uint64_t alignment, bool zeroed) {
  const uint64_t end =
      locals_.empty() ? layout_.sixteenth(10) : locals_.back().base + locals_.back().size;
  const uint64_t base = llvm::alignTo(end + kChunk, std::max(alignment, kChunk));
  // The second version may have merged or moved variables, and gets more room.
  const uint64_t limit = layout_.sixteenth(side_ == 0 ? 11 : 14);
  if (base > limit || size > limit - base) throw Stop{Stop::kOutOfFuel};
  locals_.push_back({.base = base, .size = size, .zeroed = zeroed});
  return {.bits = base, .own = true};
}

Local* Memory::local_at(uint64_t address) {
  if (locals_.empty() || address < locals_[0].base) return nullptr;
  Local& local = std::ranges::upper_bound(locals_, address, {}, &Local::base)[-1];
  return address <= local.base + local.size ? &local : nullptr;
}

void Memory::revive(Local& local) {
  local.alive = true;
  local.scrambled.clear();
  if (!std::exchange(local.used, false)) return;
  for (uint64_t address = local.base; address < local.base + local.size; address += kChunk) {
    if (Chunk* chunk = chunks_.lookup(address / kChunk)) chunk->fill(kUndefinedByte);
  }
}

uint64_t Memory::object_of(uint64_t address) {
  if (const Local* local = local_at(address)) return local->base;
  if (const Global* global = layout_.at(address)) return global->base;
  return ~(address >> layout_.span_bits);
}

bool Memory::is_one_object(uint64_t from, uint64_t to) {
  if (object_of(from) == object_of(to)) return true;
  // Passes drop writes to an object that is about to be freed.
  if (world_.has_freed || !world_.is_shared(from) || !world_.is_shared(to)) return false;
  return world_.has_crossed_spans = true;
}

Guard Memory::bounds_of(uint64_t address, uint16_t term, uint64_t size, uint64_t alignment) {
  const auto within = [&](uint64_t base, uint64_t length) {
    return Guard{term, base, base + length - std::min(size, length), alignment};
  };
  if (const Local* local = local_at(address)) return within(local->base, local->size);
  if (const Global* global = layout_.at(address)) return within(global->base, global->size);
  return within(layout_.sixteenth(6), layout_.sixteenth(8) - layout_.sixteenth(6));
}

uint64_t Memory::extent(uint64_t address, uint64_t otherwise) {
  if (const Local* local = local_at(address))
    return local->alive ? local->base + local->size - address : 0;
  if (const Global* global = layout_.at(address)) return global->base + global->size - address;
  return otherwise;
}

uint64_t Memory::access(const Cell& pointer, uint64_t size, uint64_t alignment, bool writes) {
  if (side_ != 0) return pointer.word();
  // What made it poison has been noted already.
  if (!pointer.is_defined()) undefined();
  last_term_ = pointer.origin;
  if (pointer.origin == 0) {
    check_access(pointer, size, alignment, writes);
    return pointer.word();
  }
  Tape& tape = world_.tape;
  const Guard bounds =
      bounds_of(pointer.word(), tape.term_of(pointer, layout_.pointer_width), size, alignment);
  if (bounds.admits(pointer.word())) {
    tape.hold(bounds);
  } else {
    tape.miss(bounds);
  }
  check_access(pointer, size, alignment, writes);
  return pointer.word();
}

void Memory::check_access(const Cell& pointer, uint64_t size, uint64_t alignment, bool writes) {
  const uint64_t address = pointer.word();
  if ((address & (alignment - 1)) != 0) undefined();
  if (Local* local = local_at(address)) {
    if (!pointer.own || !local->alive || size > local->base + local->size - address) undefined();
    local->used = true;
  } else if (const Global* global = layout_.at(address)) {
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&global->in(0));
    if (variable == nullptr || (writes && variable->isConstant()) ||
        size > global->base + global->size - address)
      undefined();
    if (global->internal && !global->own && !writes && global->varies && !world_.input.from_start)
      assumed.insert(global);
  } else {
    const Span* span = world_.span_at(address);
    const uint64_t null_page = layout_.pointer_width > 16 ? 4096 : 16;
    if (pointer.own || address < null_page || address > kAddressMask ||
        (address + size) >> layout_.span_bits != address >> layout_.span_bits ||
        (address < layout_.sixteenth(8) && address + size >= layout_.sixteenth(8)) ||
        (address >= layout_.sixteenth(8) && object_of(address + size) != object_of(address)) ||
        (span != nullptr && (span->freed || (writes && span->read_only))))
      undefined();
  }
}

void Memory::fill(Chunk& chunk, uint64_t base) {
  if (const Local* local = local_at(base)) {
    chunk.fill(local->zeroed ? Byte{} : kUndefinedByte);
    for (const auto& [from, to, key] : local->scrambled) {
      for (uint64_t address = std::max(from, base); address < std::min(to, base + kChunk);
           ++address)
        chunk[address - base] = scrambled_byte(key, address - from);
    }
    return;
  }
  const Global* global = nullptr;
  const std::vector<InitialByte>* image = nullptr;
  for (uint64_t address = base; address < base + kChunk; ++address) {
    if (address == base || layout_.pointer_width <= 16) {
      global = layout_.at(address);
      const auto* variable =
          global != nullptr ? llvm::dyn_cast<llvm::GlobalVariable>(&global->in(side_)) : nullptr;
      const bool generated =
          variable == nullptr ||
          (global->varies && (!world_.input.from_start || global->in(0).isDeclaration()));
      // Where the second version only declares it, the first one's value stands.
      if (!generated && !variable->hasInitializer())
        variable = llvm::cast<llvm::GlobalVariable>(&global->in(0));
      image = !generated && variable->hasInitializer() ? &code_.image_of(*variable) : nullptr;
    }
    Byte& byte = chunk[address - base];
    if (image == nullptr) {
      byte = {.identity = address, .pending = true};
    } else if (address - global->base < image->size()) {
      const InitialByte& initial = (*image)[address - global->base];
      byte = initial.undefined ? kUndefinedByte : Byte{.value = initial.value, .own = initial.own};
    }
  }
}

void Memory::turn_to(uint64_t index) {
  Chunk*& chunk = chunks_[index];
  if (chunk == nullptr) fill(*(chunk = new (storage_.Allocate<Chunk>()) Chunk), index * kChunk);
  last_index_ = index;
  last_ = chunk;
}

inline Byte& Memory::change(uint64_t address) {
  if (side_ == 0 &&
      address - layout_.sixteenth(10) >= layout_.sixteenth(11) - layout_.sixteenth(10))
    recent_.push_back(address);
  return at(address);
}

inline void Memory::note_tag(Byte& byte, uint16_t tag, bool writes) {
  if (side_ == 0 && tag != 0 && byte.tag != 0 && tag != byte.tag &&
      code_.exclude_each_other(tag, byte.tag)) {
    // Two generated pointers have met, and may do better apart.
    const uint64_t apart =
        world_.tape.terms[last_term_].value + (uint64_t{1} << (layout_.span_bits - 4));
    world_.tape.miss({last_term_, apart, apart});
    undefined();
  }
  if (writes || byte.tag == 0) byte.tag = tag;
}

uint8_t Memory::value_of(const Byte& byte) const {
  if (!byte.pending) return byte.value;
  const World::KnownByte known = world_.byte(byte.identity);
  return known.is_set ? known.value : static_cast<uint8_t>(mix(byte.identity, 0));
}

void Memory::draw(Byte& byte, const Leaf& leaf, const Demand& demand, unsigned lane,
                  uint64_t address, std::optional<Cell>& drawn) {
  World::KnownByte& known = world_.byte(byte.identity);
  if (!known.is_set) {
    if (!drawn) {
      if (const Span* span = world_.span_at(byte.identity); span != nullptr && span->sealed) {
        world_.has_read_sealed = true;
        undefined();
      }
      drawn = world_.draw(world_.next_key(), leaf, demand, nullptr, address);
    }
    known = {.value = static_cast<uint8_t>(drawn->bits >> 8 * lane),
             .lane = static_cast<uint8_t>(lane),
             .is_set = true,
             .origin = drawn->origin};
  }
  byte.value = known.value;
  byte.origin = known.origin;
  byte.lane = known.lane;
  byte.pending = false;
}

uint16_t Memory::origin_of(const Cell& cell, uint64_t address, const Leaf& leaf) {
  if (leaf.width > 64) return 0;
  const unsigned size = (leaf.width + 7) / 8;
  const auto byte_at = [&](unsigned lane) -> const Byte& {
    return at(address + (layout_.data.isBigEndian() ? size - 1 - lane : lane));
  };
  Tape& tape = world_.tape;
  uint16_t whole = 0;
  for (unsigned lane = 0, count = 1; lane < size; lane += std::exchange(count, 1)) {
    const Byte& byte = byte_at(lane);
    if (byte.origin == 0 || byte.lane >= 8) continue;
    while (lane + count < size && byte_at(lane + count).origin == byte.origin &&
           byte_at(lane + count).lane == byte.lane + count)
      ++count;
    const Term& source = tape.terms[byte.origin];
    if (count == size && byte.lane == 0 && source.width == leaf.width) return byte.origin;
    whole = tape.add({.op = Term::kSplice,
                      .width = static_cast<uint8_t>(leaf.width),
                      .from = static_cast<uint8_t>(8 * byte.lane),
                      .detail = static_cast<uint8_t>(8 * lane),
                      .inputs = {byte.origin, whole},
                      .given = {source.value, cell.word(), 8 * count},
                      .value = cell.word()});
  }
  return whole;
}

Cell Memory::read(uint64_t address, const Leaf& leaf, uint16_t tag, const Demand& demand) {
  const unsigned size = (leaf.width + 7) / 8;
  const bool reversed = layout_.data.isBigEndian();
  std::optional<Cell> drawn;
  Cell cell;
  unsigned own = 0;
  unsigned in_place = 0;
  for (unsigned i = 0; i < size; ++i) {
    Byte& byte = at(address + i);
    const unsigned lane = reversed ? size - 1 - i : i;
    const unsigned shift = 8 * lane;
    if (byte.pending && side_ == 0) draw(byte, leaf, demand, lane, address, drawn);
    note_tag(byte, tag, /*writes=*/false);
    cell.bits |= Bits{byte.pending ? value_of(byte) : byte.value} << shift;
    if (byte.vague != 0) cell.vague |= Bits{byte.vague} << shift;
    cell.poison |= byte.poison;
    own += byte.own ? 1 : 0;
    if (cell.origin == 0) cell.origin = byte.origin;
    in_place += byte.origin == cell.origin && byte.lane == lane ? 1 : 0;
  }
  cell.own = own != 0;
  // A part of an address is nothing to go by, nor are bits that no store of this width leaves.
  cell.poison |= (own != 0 && (own != size || size < 4) && leaf.width != layout_.pointer_width) ||
                 cell.bits > mask_of(leaf.width);
  cell.bits &= mask_of(leaf.width);
  if (side_ == 0 && cell.origin != 0 &&
      (in_place != size || world_.tape.terms[cell.origin].width != leaf.width))
    cell.origin = origin_of(cell, address, leaf);
  return cell;
}

void Memory::write(uint64_t address, const Cell& cell, unsigned width, uint16_t tag) {
  const unsigned size = (width + 7) / 8;
  const bool reversed = layout_.data.isBigEndian();
  for (unsigned i = 0; i < size; ++i) {
    Byte& byte = change(address + i);
    note_tag(byte, tag, /*writes=*/true);
    const unsigned shift = 8 * (reversed ? size - 1 - i : i);
    byte = {.origin = cell.origin,
            .tag = tag,
            .value = static_cast<uint8_t>(cell.bits >> shift),
            .vague = static_cast<uint8_t>(cell.vague >> shift),
            .poison = cell.poison,
            .own = cell.own,
            .written = true};
    byte.lane = shift / 8;
  }
}

void Memory::copy(uint64_t to, uint64_t from, uint64_t size) {
  for (uint64_t done = 0; done < size; ++done) {
    const uint64_t i = to > from ? size - 1 - done : done;
    Byte byte = at(from + i);
    byte.tag = 0;
    byte.written = true;
    change(to + i) = byte;
  }
}

void Memory::scramble(uint64_t address, uint64_t size, uint64_t key) {
  Local* local = size > 0 ? local_at(address) : nullptr;
  if (local != nullptr) {
    local->used = true;
    llvm::erase_if(local->scrambled, [&](const auto& earlier) {
      return earlier[0] >= address && earlier[1] <= address + size;
    });
    local->scrambled.push_back({address, address + size, key});
  }
  for (uint64_t i = 0; i < size;) {
    const uint64_t end = std::min(size, i + kChunk - (address + i) % kChunk);
    // The rest of a large variable is filled when it is first touched.
    if (local != nullptr && is_untouched(address + i)) i = end;
    for (; i < end; ++i) change(address + i) = scrambled_byte(key, i);
  }
}

bool Memory::is_visible(uint64_t address, bool at_end) {
  if (const Global* global = layout_.at(address))
    return !global->own && !global->unread && (at_end || !global->in(0).hasLocalLinkage());
  if (address >= layout_.sixteenth(10) && address < layout_.sixteenth(14)) return false;
  const Span* span = world_.span_at(address);
  return span == nullptr || (!span->freed && !span->temporary && (at_end || !span->unshared));
}

std::vector<uint64_t> Memory::all_writes() const {
  std::vector<uint64_t> addresses;
  for (const auto& [index, chunk] : chunks_) {
    if (index * kChunk >= layout_.sixteenth(10) && index * kChunk < layout_.sixteenth(14)) continue;
    for (uint64_t i = 0; i < kChunk; ++i) {
      if ((*chunk)[i].written) addresses.push_back(index * kChunk + i);
    }
  }
  std::ranges::sort(addresses);
  return addresses;
}

}  // namespace optswarm::check
