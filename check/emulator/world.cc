#include "check/emulator/world.h"

#include <array>

namespace optswarm::emulator {
namespace {

uint64_t some_byte(uint64_t chance) {
  constexpr std::array<uint8_t, 8> kEdges{0x7f, 0x80, 0xff, ' ', '0', 'a', '%', '\n'};
  const uint64_t rest = chance >> 3;
  switch (chance % 8) {
    case 0:
    case 1:
      return 0;
    case 2:
      return 1;
    case 3:
      return rest % 16;
    case 4:
      return kEdges[rest % kEdges.size()];
    case 5:
      return ' ' + rest % 95;
    default:
      return rest & 0xff;
  }
}

uint64_t some_number(uint64_t chance, int width) {
  const uint64_t rest = chance >> 4;
  switch (chance % 16) {
    case 0:
    case 1:
      return 0;
    case 2:
    case 3:
      return 1;
    case 4:
    case 5:
    case 6:
    case 7:
      return 2 + rest % 7;
    case 8:
    case 9:
      return rest % 64;
    case 10:
      return rest % 1024;
    case 11:
      return -1 - rest % 4;
    case 12:
      return (uint64_t{1} << (rest % width)) - (rest >> 8) % 2;
    case 13:
      // A float of a modest size, or the upper half of such a double.
      return 0x3f000000 + rest % 0x02000000;
    default:
      return mix(rest);
  }
}

uint64_t fitted(uint64_t value, const Word& type) {
  if (type.values != 0)
    value = type.least + ((value - type.least) & low_bits(type.bits)) % type.values;
  if (type.extension == Word::Extension::kZeros) return value & low_bits(type.bits);
  return type.extension == Word::Extension::kSign ? signed_of(value, type.bits) : value;
}

}  // namespace

void World::begin(Input& input) {
  input_ = &input;
  index_.clear();
  bool fresh = false;
  for (size_t i = 0; i < input.slots.size(); ++i) *index_.find(input.slots[i].key, &fresh) = i + 1;
  used_.assign(input.slots.size(), 0);
}

Value World::draw(uint64_t key, uint64_t asker, int bytes, const Word* type) {
  const bool points = type != nullptr && type->kind == Word::Kind::kPointer;
  bool fresh = false;
  Origin& origin = *index_.find(key, &fresh);
  if (fresh) {
    const Role role = points ? Role::kPointer : role_of(asker);
    const uint64_t value = make_up(*input_, role, bytes, mix(input_->seed, key));
    input_->slots.push_back({key, value, asker});
    used_.push_back(0);
    origin = input_->slots.size();
  }
  used_[origin - 1] = 1;
  uint64_t& value = input_->slots[origin - 1].value;
  if (points && value != 0 && !spaces_.is_made_up(value)) value = new_pointer(*input_);
  if (type != nullptr) value = fitted(value, *type);
  value &= low_bits(width_);
  return {.bits = value, .origin = origin, .traits = kUntouched | kLinear | kMayPoint};
}

void World::learn(uint64_t asker, Role role) {
  Role& known = roles_[asker];
  if (known != Role::kPointer) known = role;
}

World::Role World::role_of(uint64_t asker) const {
  const auto found = roles_.find(asker);
  return found != roles_.end() ? found->second : Role::kAny;
}

uint64_t World::new_pointer(Input& input) const {
  const uint64_t region = input.regions++ % Spaces::kRegions;
  return spaces_.regions + region * Spaces::kRegionBytes + Spaces::kRegionBytes / 2;
}

uint64_t World::make_up(Input& input, Role role, int bytes, uint64_t chance) const {
  const uint64_t rest = chance >> 8;
  if (8 * bytes < width_ && bytes < 4) {
    uint64_t value = 0;
    for (int place = 0; place < width_; place += 8 * bytes) {
      const uint64_t one = mix(chance, place);
      const uint64_t any = bytes == 1 ? some_byte(one) : some_number(one, 16) & 0xffff;
      value |= (role == Role::kIndex ? one % 4 : any) << place;
    }
    return value;
  }
  // A list has to end, and a null pointer has paths of its own.
  if (role == Role::kPointer) return chance % 16 == 0 ? 0 : new_pointer(input);
  const auto number = [&](uint64_t one, int bits) {
    return (role == Role::kIndex && chance % 8 != 0 ? one % 5 : some_number(one, bits)) &
           low_bits(bits);
  };
  return 8 * bytes == width_ ? number(rest, width_)
                             : number(rest, 32) | number(mix(rest), 32) << 32;
}

}  // namespace optswarm::emulator
