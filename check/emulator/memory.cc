#include "check/emulator/memory.h"

#include <algorithm>
#include <span>

namespace optswarm::emulator {
namespace {

using Ending = Run::Ending;
using Role = World::Role;

/// The caller's part of the stack, where further arguments are.
constexpr uint64_t kCallerBytes = 512;
/// A push stores before the stack pointer moves.
constexpr uint64_t kLargestPush = 128;
/// A constant address below it is a null pointer and an offset.
constexpr uint64_t kLowestDevice = 0x1000;
constexpr size_t kMostEvents = 1024;

/// Some bytes of a word.
Value part_of(const Value& word, int offset, int bytes) {
  const uint64_t mask = low_bits(8 * bytes);
  const int blurred = word.is_address() ? kBlurred : 0;
  return {
      .bits = (word.bits >> (8 * offset)) & mask,
      .unset = (word.unset >> (8 * offset)) & mask,
      .origin = word.origin,
      .other = word.other,
      .shift = static_cast<int8_t>(word.shift - 8 * offset),
      .traits = static_cast<uint8_t>((word.traits & (kDoubtful | kUntouched | kLinear)) | blurred)};
}

void put_part(Value& word, const Value& part, int offset, int bytes) {
  const uint64_t mask = low_bits(8 * bytes) << (8 * offset);
  word.bits = (word.bits & ~mask) | ((part.bits << (8 * offset)) & mask);
  word.unset = (word.unset & ~mask) | ((part.unset << (8 * offset)) & mask);
  word.traits = ((word.traits | part.traits) & kDoubtful) |
                (word.is_address() || part.is_address() ? kBlurred : 0);
  word.area = Area::kNone;
  if (part.origin == 0) return;
  if (word.origin != part.origin) word.other = word.origin;
  word.origin = part.origin;
  word.shift = static_cast<int8_t>(part.shift + 8 * offset);
}

Value moved(Value address, int offset) {
  address.bits += offset;
  return address;
}

}  // namespace

Memory::Memory(const Pairing& pairing, int side, World& world, Run& run)
    : pairing_(pairing),
      image_(pairing.image(side)),
      side_(side),
      world_(world),
      spaces_(world.spaces()),
      run_(run),
      word_bytes_(word_bits(pairing.isa()) / 8),
      blank_{.bits = mix(side) & low_bits(8 * word_bytes_), .unset = low_bits(8 * word_bytes_)},
      frames_(Spaces::kStackBytes / word_bytes_, blank_),
      entry_(spaces_.stack + Spaces::kStackBytes),
      stack_pointer_(entry_),
      lowest_(entry_) {}

Value Memory::begin() {
  std::fill(frames_.begin() + (lowest_ - spaces_.stack) / word_bytes_, frames_.end(), blank_);
  stack_pointer_ = lowest_ = entry_;
  fences_.clear();
  cells_.clear();
  device_reads_.clear();
  written_.clear();
  allocations_.clear();
  released_.clear();
  return address_in(Area::kStack, entry_, Distance::kBase);
}

Value Memory::constant(uint64_t bits) const {
  if (image_.may_be_address(bits)) return address_in(Area::kFile, bits, Distance::kWhole);
  return {.bits = bits};
}

void Memory::move_stack(const Value& pointer) {
  if (pointer.area != Area::kStack || pointer.bits > entry_ + kCallerBytes) {
    run_.ask_repair(pointer, Role::kIndex);
    return run_.end(Ending::kInvalid, "moves the stack pointer out of the stack");
  }
  if (pointer.bits < spaces_.stack + kLargestPush) {
    run_.ask_repair(pointer, Role::kIndex);
    return run_.end(Ending::kTooLong);
  }
  const uint64_t top = std::min(pointer.bits, entry_);
  if (top > stack_pointer_) {
    const uint64_t from = std::max(stack_pointer_, lowest_);
    for (uint64_t at = from; at < top; at += word_bytes_)
      frames_[(at - spaces_.stack) / word_bytes_] = blank_;
    while (!fences_.empty() && fences_.back().address < top) fences_.pop_back();
  }
  stack_pointer_ = top;
}

int Memory::bytes_to_fence(uint64_t address, int most) const {
  uint64_t end = entry_;
  int markers = 0;
  for (const Fence& fence : fences_) {
    if (fence.address < address) continue;
    end = std::min(end, fence.address);
    markers += fence.is_marker ? 1 : 0;
  }
  if (pairing_.kinship() == Kinship::kIr) {
    // Each variable has two, so an even number above means that it is in none, as a va_list is.
    if (markers % 2 == 0) return 0;
    end -= peek_stack(end, 4).bits & 3;
  }
  if (address >= end) return 0;
  return static_cast<int>(std::min<uint64_t>(end - address, most));
}

Value Memory::peek_stack(uint64_t address, int bytes) const {
  if (address < spaces_.stack || address + bytes > entry_) return blank_;
  const Value& word = frames_[(address - spaces_.stack) / word_bytes_];
  const int offset = static_cast<int>(address % word_bytes_);
  if (static_cast<uint64_t>(bytes) == word_bytes_ && offset == 0) return word;
  if (bytes == 1) return part_of(word, offset, 1);
  Value value;
  for (int i = 0; i < bytes; ++i) put_part(value, peek_stack(address + i, 1), i, 1);
  return value;
}

Memory::Place Memory::refuse(const Value& address, const char* why) {
  const bool is_wild_index = address.is_address() || (address.traits & kMayPoint) == 0;
  run_.repair = {address, is_wild_index ? Role::kIndex : Role::kPointer};
  run_.end(Ending::kInvalid, why);
  return {};
}

void Memory::out_of_bounds(const Value& address) {
  if (pairing_.kinship() == Kinship::kLayout) return;
  run_.doubt("it goes beyond the end of an object");
  run_.ask_repair(address, Role::kIndex);
}

std::vector<Memory::Fence>::iterator Memory::first_fence_below(uint64_t address) {
  return std::ranges::upper_bound(fences_, address, std::greater{}, &Fence::address);
}

Memory::Place Memory::in_stack(const Value& address, int bytes) {
  if (address.area != Area::kStack) out_of_bounds(address);
  if (address.bits + kLargestPush < stack_pointer_)
    return refuse(address, "reaches below the stack pointer");
  const bool walked = address.distance >= Distance::kWalked;
  if (pairing_.kinship() != Kinship::kLayout &&
      (walked || (side_ == 0 && pairing_.kinship() == Kinship::kIr))) {
    const uint64_t anchor = walked ? address.anchor_address() : address.bits;
    // Only a fence that is hit, or lies on the way from the anchor, matters.
    const uint64_t least = std::min(anchor, address.bits);
    const auto nearest = first_fence_below(std::max<uint64_t>(anchor, address.bits + bytes));
    for (const auto [fence, is_marker] : std::span(nearest, fences_.end())) {
      if (fence + 4 <= least) break;
      const bool hits = fence < address.bits + bytes && address.bits < fence + 4;
      if (hits ? walked || is_marker
               : (anchor < fence && fence < address.bits) ||
                     (address.bits < fence && fence + 4 <= anchor))
        out_of_bounds(address);
    }
  }
  if (address.bits < entry_) return {Place::Kind::kFrame, address.bits};
  return {Place::Kind::kCells, key_of(Source::kStackArgument, address.bits - entry_)};
}

Memory::Place Memory::in_file(const Value& address, const Object& object, int bytes, bool writes) {
  if (address.area != Area::kFile) {
    out_of_bounds(address);
  } else if (address.distance >= Distance::kWalked) {
    const uint64_t anchor = address.anchor_address();
    if (!object.holds(anchor) || !object.holds(address.bits + bytes - 1)) {
      out_of_bounds(address);
    } else if (object.names.empty() && bytes > 1 && address.origin != 0 && address.bits != anchor) {
      // Nothing gives the size of a switch's table, and one without a default has no check.
      if (std::ranges::none_of(run_.hints,
                               [&](const Hint& hint) {
                                 return hint.sides[0].origin == address.origin ||
                                        hint.sides[1].origin == address.origin;
                               }) &&
          pairing_.kinship() == Kinship::kSource)
        run_.doubt("it may go beyond the end of a table");
    } else if (object.names.empty() && bytes == 1 && address.bits > anchor) {
      // Strings have no symbols, but each ends in a zero.
      const std::string_view content = object.section->content;
      const uint64_t start = anchor - object.section->start;
      if (start < content.size() && content[start] >= ' ' &&
          content.find('\0', start) < address.bits - object.section->start)
        out_of_bounds(address);
    }
  }
  // A function's address may come to stand for an object's, and two builds have other bytes there.
  const bool may_be_stray = address.distance >= Distance::kWalked ||
                            (pairing_.kinship() == Kinship::kIr && run_.last->literal == 0);
  if (object.is_function && may_be_stray && !image_.is_marked_data(address.bits))
    return refuse(address, "reads code as data");
  if (!object.section->writable) {
    if (writes) return refuse(address, "writes to a constant");
    return {Place::Kind::kConstant, address.bits, &object};
  }
  const Match* variable = pairing_.match(side_, object);
  if (variable == nullptr || variable->home == 0)
    return {Place::Kind::kCells, address.bits, &object};
  return {Place::Kind::kCells, variable->home + address.bits - object.start, &object, variable,
          true};
}

Memory::Place Memory::find(const Value& address, int bytes, bool writes) {
  const uint64_t bits = address.bits;
  const bool same_layout = pairing_.kinship() == Kinship::kLayout;
  if (is_full() || run_.events.size() >= kMostEvents) {
    run_.end(Ending::kTooLong);
    return {};
  }
  if (address.unset != 0) return refuse(address, "uses an address that was never set");
  if ((address.traits & kDoubtful) != 0 && !same_layout) run_.doubt("an address is in doubt");
  if (bits - spaces_.stack < Spaces::kStackBytes + kCallerBytes) return in_stack(address, bytes);
  if (spaces_.is_made_up(bits) && address.origin != 0 && !address.is_address() &&
      (address.traits & kDevice) == 0) {
    if (bits % bytes != 0 && !same_layout) run_.doubt("a pointer is not aligned");
    return {.kind = Place::Kind::kCells, .key = bits, .visible = true};
  }
  const uint64_t number = (bits - spaces_.heap) / Spaces::kRegionBytes;
  if (address.area == Area::kHeap && number < allocations_.size()) {
    const Allocation& allocation = allocations_[number];
    if (allocation.freed || bits % Spaces::kRegionBytes + bytes > allocation.size)
      out_of_bounds(address);
    return {.kind = Place::Kind::kCells, .key = bits, .visible = true};
  }
  const bool is_constant =
      !address.is_address() && (address.origin == 0 || (address.traits & kDevice) != 0);
  if (address.area == Area::kFile || (is_constant && bits >= kLowestDevice)) {
    if (const Object* object = image_.at(bits)) return in_file(address, *object, bytes, writes);
  }
  if (address.area == Area::kFile && address.is_address() &&
      (image_.is_spare_ram(bits) || bits - spaces_.threads < Spaces::kRegionBytes)) {
    if (!same_layout && !writes && cells_.find(bits & -word_bytes_) == nullptr)
      run_.doubt("it reads memory that has no symbol");
    return {.kind = Place::Kind::kCells, .key = bits, .visible = same_layout};
  }
  if (is_constant && bits >= kLowestDevice &&
      (-bits & low_bits(8 * word_bytes_)) > kLowestDevice / 16)
    return {Place::Kind::kDevice, bits};
  run_.may_be_early = !writes && address.origin != 0;
  return refuse(address,
                writes ? "writes to where there is nothing" : "reads where there is nothing");
}

Memory::Cell& Memory::cell(uint64_t key, const Match* variable, const Object* object,
                           uint64_t asker, int bytes) {
  bool fresh = false;
  Cell& found = *cells_.find(key, &fresh);
  if (!fresh) return found;
  const int size = static_cast<int>(word_bytes_);
  if (variable != nullptr && world_.input().as_loaded) {
    const Object& own = *variable->objects[side_];
    const uint64_t address = own.start + key - variable->home;
    found.value =
        constant(Image::read(*own.section, address, std::min<uint64_t>(size, own.end - address)));
  } else if (variable == nullptr && object != nullptr) {
    found.value = constant(Image::read(*object->section, key, size));
  } else if (variable != nullptr || spaces_.is_made_up(key) || key >> 60 != 0) {
    found.value = world_.draw(key, asker, bytes);
  } else if (const uint64_t number = (key - spaces_.heap) / Spaces::kRegionBytes;
             number < Spaces::kAllocations) {
    if (number >= allocations_.size() || !allocations_[number].zeroed) found.value = blank_;
  }
  return found;
}

bool Memory::spans_words(const Place& place, const Value& address, int bytes) const {
  if (place.kind != Place::Kind::kFrame && place.kind != Place::Kind::kCells) return false;
  return (place.key & (word_bytes_ - 1)) + bytes > word_bytes_ ||
         (place.object != nullptr && !place.object->holds(address.bits + bytes - 1));
}

Value& Memory::word_at(const Place& place, const Value& address, uint64_t asker, int bytes,
                       bool writes) {
  const uint64_t key = place.key & -word_bytes_;
  if (place.kind == Place::Kind::kFrame) {
    lowest_ = std::min(lowest_, key);
    Value& word = frames_[(key - spaces_.stack) / word_bytes_];
    // A call that was skipped may have set it.
    if (!writes && word.unset != 0 && word.bits == blank_.bits && run_.calls != 0 &&
        pairing_.kinship() == Kinship::kLayout)
      word = world_.draw(key, asker, bytes);
    return word;
  }
  Cell& found = cell(key, place.variable, place.object, asker, bytes);
  if (writes && !std::exchange(found.written, true) && place.visible)
    written_.push_back({key, place.variable});
  // Compilers may assume that two pointers do not meet, by their types or by `restrict`, and that
  // no index takes a pointer from one member of a structure to another.
  if (spaces_.is_made_up(key) && pairing_.kinship() != Kinship::kLayout) {
    const uint32_t through = address.origin << 16 | address.other;
    if (found.through == 0) found.through = through;
    if (found.through != through && found.written) run_.doubt("two pointers meet");
  }
  return found.value;
}

Value Memory::read_device(uint64_t address, int bytes) {
  bool fresh = false;
  const uint32_t turn = (*device_reads_.find(address, &fresh))++;
  run_.events.push_back({Event::Kind::kRead, static_cast<uint8_t>(bytes), address});
  const uint64_t key = key_of(Source::kDevice, address, turn);
  Value value = part_of(world_.draw(key, key_of(Source::kDevice, address), bytes), 0, bytes);
  value.traits = static_cast<uint64_t>(bytes) == word_bytes_ ? kMayPoint : 0;
  return value;
}

Value Memory::load(const Value& address, int bytes, uint64_t asker) {
  if (address.bits - kUnsetAddress < 16 && address.origin == 0 &&
      pairing_.kinship() == Kinship::kIr)
    return part_of(blank_, 0, bytes);
  const Place place = find(address, bytes, false);
  const bool whole = static_cast<uint64_t>(bytes) == word_bytes_;
  if (place.kind == Place::Kind::kNowhere) return {};
  if (place.kind == Place::Kind::kDevice) return read_device(address.bits, bytes);
  Value value;
  if (place.kind == Place::Kind::kConstant) {
    value.bits = Image::read(*place.object->section, address.bits, bytes);
    if (bytes >= 4) value = constant(value.bits);
    value.other = address.origin != 0 ? address.origin : address.other;
  } else if (spans_words(place, address, bytes)) {
    for (int i = 0; i < bytes; ++i) put_part(value, load(moved(address, i), 1, asker), i, 1);
  } else {
    const Value& word = word_at(place, address, asker, bytes, false);
    value = whole ? word : part_of(word, place.key & (word_bytes_ - 1), bytes);
  }
  return value;
}

void Memory::store(const Value& address, const Value& value, int bytes) {
  const Place place = find(address, bytes, true);
  const bool whole = static_cast<uint64_t>(bytes) == word_bytes_;
  if (place.kind == Place::Kind::kNowhere) return;
  if (place.kind == Place::Kind::kDevice) {
    run_.events.push_back({.kind = Event::Kind::kWrite,
                           .bytes = static_cast<uint8_t>(bytes),
                           .what = address.bits,
                           .first = static_cast<uint32_t>(run_.values.size()),
                           .count = 1});
    run_.values.push_back(whole ? value : part_of(value, 0, bytes));
  } else if (spans_words(place, address, bytes)) {
    for (int i = 0; i < bytes; ++i) store(moved(address, i), part_of(value, i, 1), 1);
  } else {
    Value& word = word_at(place, address, 0, bytes, true);
    whole ? void(word = value) : put_part(word, value, place.key & (word_bytes_ - 1), bytes);
    const bool is_marker = side_ == 0 && pairing_.kinship() == Kinship::kIr &&
                           (value.bits & ~3ULL) == kStackFence &&
                           address.distance != Distance::kWalked;
    if (place.kind == Place::Kind::kFrame && is_marker)
      fences_.insert(first_fence_below(address.bits), {address.bits, true});
  }
}

void Memory::note_saved(const Value& address) {
  if (address.area == Area::kStack && address.distance <= Distance::kWhole)
    fences_.insert(first_fence_below(address.bits), {address.bits, false});
}

Value Memory::allocate(uint64_t size, bool zeroed) {
  if (size > Spaces::kRegionBytes || allocations_.size() == Spaces::kAllocations) return {};
  allocations_.push_back({size, zeroed, false});
  return address_in(Area::kHeap, spaces_.heap + (allocations_.size() - 1) * Spaces::kRegionBytes,
                    Distance::kWalked);
}

Value Memory::reallocate(const Value& pointer, uint64_t size) {
  if (pointer.bits == 0) return allocate(size, false);
  if (size > Spaces::kRegionBytes / 2) return {};
  const uint64_t number = (pointer.bits - spaces_.heap) / Spaces::kRegionBytes;
  if (number < allocations_.size()) allocations_[number].size = size;
  return pointer;
}

void Memory::release(const Value& pointer) {
  const uint64_t number = (pointer.bits - spaces_.heap) / Spaces::kRegionBytes;
  if (number < allocations_.size()) allocations_[number].freed = true;
  released_.push_back(pointer.bits / Spaces::kRegionBytes);
}

bool Memory::is_released(uint64_t key) const {
  return std::ranges::count(released_, key / Spaces::kRegionBytes) != 0;
}

}  // namespace optswarm::emulator
