// Calls that are not run: those of a few library functions, those through a made-up pointer, and
// those that an input skips.

#include <algorithm>

#include "check/emulator/cpu.h"

namespace optswarm::emulator {
namespace {

using Ending = Run::Ending;

constexpr uint64_t kLongestCopy = 2048;
/// How much of a variable on the stack a skipped call is shown, if nothing gives its size.
constexpr int kShownWithoutFences = 16;

Value advanced(Value pointer, uint64_t bytes) {
  pointer.bits += bytes;
  if (bytes != 0) pointer.distance = Distance::kWalked;
  return pointer;
}

}  // namespace

void Cpu::copy(const Value& to, const Value* from, const Value& byte, const Value& length,
               bool may_overlap) {
  decide(*run_.last, length);
  arithmetic_.note_comparison(length, {});
  if (length.bits > kLongestCopy) {
    run_.repair = {length, World::Role::kIndex};
    return run_.end(Ending::kTooLong);
  }
  if (from != nullptr && !may_overlap && from->bits != to.bits &&
      (to.bits - from->bits < length.bits || from->bits - to.bits < length.bits))
    run_.doubt("it copies between objects that overlap");
  const uint64_t word = width_ / 8;
  const bool aligned = ((to.bits | (from != nullptr ? from->bits : 0)) & (word - 1)) == 0;
  const auto size_at = [&](uint64_t done) {
    return aligned && length.bits - done >= word ? word : 1;
  };
  const Value filling{.bits = (byte.bits & 0xff) * (low_bits(width_) / 0xff),
                      .unset = (byte.unset & 0xff) != 0 ? low_bits(width_) : 0,
                      .origin = byte.origin,
                      .traits = static_cast<uint8_t>(byte.traits & kDoubtful)};
  const size_t events = run_.events.size();
  const size_t first = run_.values.size();
  std::vector<Value> pieces;
  for (uint64_t done = 0; done < length.bits; done += size_at(done))
    pieces.push_back(from != nullptr ? memory_.load(advanced(*from, done), size_at(done), 0)
                                     : filling);
  auto piece = pieces.begin();
  for (uint64_t done = 0; done < length.bits; done += size_at(done))
    memory_.store(advanced(to, done), *piece++, size_at(done));
  run_.steps += pieces.size();
  if (run_.doubted != nullptr && run_.repair.value.origin == 0)
    run_.repair = {length, World::Role::kIndex};
  if (run_.events.size() == events) return;
  // How a copy goes about a device is the library's business.
  run_.events.resize(events);
  run_.values.resize(first);
  run_.doubt("it copies to or from a device");
}

bool Cpu::run_library(Library library) {
  const Value a = file_[abi_.arguments[0]];
  const Value b = file_[abi_.arguments[1]];
  const Value c = file_[abi_.arguments[2]];
  Value& result = file_[abi_.arguments[0]];
  const auto is_special = [&](size_t word, uint64_t exponent) {
    return (file_[abi_.arguments[word]].bits & exponent) == exponent;
  };
  const auto doubt_if = [&](bool holds, const char* why) {
    if (holds && pairing_.kinship() != Kinship::kLayout) run_.doubt(why);
    return false;
  };
  constexpr const char* kNan = "it computes with a NaN, or converts a number that does not fit";
  const size_t upper = width_ == 32 ? 1 : 0;
  const uint64_t exponent = uint64_t{0x7ff} << (width_ - 12);
  switch (library) {
    case Library::kCopy:
    case Library::kMove:
      copy(a, &b, {}, c, library == Library::kMove);
      return true;
    case Library::kFill:
      copy(a, nullptr, b, c, false);
      return true;
    case Library::kFillReversed:
    case Library::kClear:
      copy(a, nullptr, library == Library::kClear ? Value{} : c, b, false);
      return true;
    case Library::kAllocate:
    case Library::kAllocateZeros: {
      const bool zeroed = library == Library::kAllocateZeros;
      const Value& size = zeroed && b.bits > a.bits ? b : a;
      arithmetic_.note_comparison(size, {.bits = 16});
      result =
          memory_.allocate(zeroed && size.bits >> 32 == 0 ? a.bits * b.bits : size.bits, zeroed);
      // A compiler may drop an allocation, which then cannot fail.
      doubt_if(result.bits == 0 && pairing_.kinship() == Kinship::kSource, "an allocation fails");
      return true;
    }
    case Library::kReallocate:
      result = memory_.reallocate(a, b.bits);
      return true;
    case Library::kFree:
      memory_.release(a);
      return true;
    case Library::kOnFloats:
      return doubt_if(is_special(0, 0x7f800000) || is_special(1, 0x7f800000), kNan);
    case Library::kOnDoubles:
      return doubt_if(is_special(upper, exponent) || is_special(2 * upper + 1, exponent), kNan);
    case Library::kFromFloat:
      return doubt_if((a.bits & 0x7fffffff) >= 0x4f000000, kNan);
    case Library::kFromDouble:
      return doubt_if((file_[abi_.arguments[upper]].bits & exponent) >> (width_ - 12) >= 0x41e,
                      kNan);
    case Library::kLongShift:
      return doubt_if(c.bits >= 64, "it shifts by more than a type's width");
    case Library::kDivision:
      return doubt_if(true, "it divides by zero");
    default:
      return false;
  }
}

/// Returns whether the call is done with.
bool Cpu::enter(const Object& function) {
  if (&function == subject_->versions[side_]) return false;
  const Library library = pairing_.library(side_, function);
  const Match* match = pairing_.match(side_, function);
  const bool moves_bytes = library >= Library::kCopy && library <= Library::kClear;
  const Input& input = world_.input();
  if (match != nullptr && match->skippable && !moves_bytes &&
      match->objects[0] != subject_->versions[0] &&
      (mix(match->objects[0]->start, input.choice) % 256 < input.skipped ||
       match->saves_registers)) {
    skip_call(match->objects[0]->start, match);
    return true;
  }
  // Where it is the program's own, it may take its arguments otherwise.
  const bool is_own =
      match != nullptr && match->signature != nullptr && !match->signature->moved.empty();
  return library != Library::kNone && !is_own && run_library(library);
}

/// The first version knows how large its variables are, and the second goes by that.
void Cpu::show_stack_variables(Event& event) {
  const size_t number = run_.events.size();
  const Event* lead =
      leader_ != nullptr && number < leader_->events.size() ? &leader_->events[number] : nullptr;
  const int word = width_ / 8;
  for (size_t i = 0; i < abi_.arguments.size(); ++i) {
    const Value pointer = run_.values[event.first + i];
    if (pointer.area != Area::kStack) continue;
    int bytes = lead != nullptr ? lead->pointed_bytes[i] : 0;
    if (leader_ == nullptr && bit(event.arguments, i) && pairing_.kinship() != Kinship::kSource) {
      const bool has_fences = pairing_.kinship() == Kinship::kIr;
      bytes = memory_.bytes_to_fence(pointer.bits, has_fences ? kShownBytes : kShownWithoutFences);
    }
    event.pointed_bytes[i] = bytes;
    for (int done = 0; done < bytes; done += bytes - done >= word ? word : 1)
      run_.values.push_back(
          memory_.peek_stack(pointer.bits + done, bytes - done >= word ? word : 1));
  }
  // Only in frames that are alike may a spill be taken for an argument.
  if (pairing_.kinship() == Kinship::kLayout && bit(event.arguments, abi_.arguments.size() - 1))
    event.stack_words = lead != nullptr ? lead->stack_words : std::countr_one(written_words_);
  for (int i = 0; i < event.stack_words; ++i)
    run_.values.push_back(memory_.peek_stack(file_[abi_.stack_pointer].bits + i * word, word));
  event.count = run_.values.size() - event.first;
}

/// The callee may have set what the first version had not.
void Cpu::fill_stack_variables(const Event& event) {
  const size_t number = run_.events.size() - 1;
  const Run& first = leader_ != nullptr ? *leader_ : run_;
  if (number >= first.events.size() || first.events[number].count != event.count) return;
  size_t place = first.events[number].first + abi_.arguments.size();
  const int word = width_ / 8;
  for (size_t i = 0; i < abi_.arguments.size(); ++i) {
    const Value pointer = run_.values[event.first + i];
    const int bytes = event.pointed_bytes[i];
    for (int done = 0, size = 0; done < bytes; done += size) {
      size = bytes - done >= word ? word : 1;
      if (first.values[place++].unset == 0 || world_.full()) continue;
      const uint64_t what = mix(event.what, 256 * i + done);
      memory_.store(address_in(Area::kStack, pointer.bits + done, Distance::kWhole),
                    world_.draw(key_of(Source::kResult, what, run_.calls),
                                key_of(Source::kResult, what), size),
                    size);
    }
  }
}

/// The callee may have set them. Until then they hold whatever was pushed to make the frame.
void Cpu::forget_stack_variables(const Event& event) {
  for (size_t i = 0; i < abi_.arguments.size(); ++i) {
    const Value pointer = run_.values[event.first + i];
    if (pointer.area != Area::kStack || !bit(event.arguments, i)) continue;
    const int word = width_ / 8;
    const int bytes = pointer.bits % word == 0 ? word : (pointer.bits % 2 == 0 ? 2 : 1);
    memory_.store(address_in(Area::kStack, pointer.bits, Distance::kWhole),
                  {.unset = low_bits(8 * bytes)}, bytes);
  }
}

void Cpu::skip_call(uint64_t what, const Match* callee) {
  const Signature* signature = callee != nullptr ? callee->signature : nullptr;
  const bool by_code = callee != nullptr && signature == nullptr;
  const Registers used = unread_ | (by_code ? code_.parameters(*callee->objects[side_]) : 0);
  Event event{.kind = Event::Kind::kCall,
              .what = what,
              .callee = callee,
              .first = static_cast<uint32_t>(run_.values.size())};
  for (size_t i = 0; i < abi_.arguments.size(); ++i) {
    run_.values.push_back(file_[register_for(signature, i)]);
    const bool is_argument = signature == nullptr
                                 ? bit(used, abi_.arguments[i])
                                 : i < signature->parameters.size() &&
                                       signature->parameters[i].kind != Word::Kind::kUnused;
    if (is_argument) event.arguments |= 1U << i;
  }
  show_stack_variables(event);
  run_.events.push_back(event);
  ++run_.calls;
  const bool returns = signature != nullptr
                           ? signature->returns
                           : !by_code || code_.body(*callee->objects[side_]).returns;
  if (!returns || run_.calls == world_.input().last_call) return run_.end(Ending::kStopped);
  if (pairing_.kinship() == Kinship::kIr) fill_stack_variables(event);
  if (pairing_.kinship() == Kinship::kSource) forget_stack_variables(event);
  if (world_.full()) return run_.end(Ending::kTooLong);
  // GCC keeps values in the registers that a callee is known to leave alone.
  for (Registers rest = by_code ? 0 : abi_.scratch; rest != 0; rest &= rest - 1) {
    Value& one = file_[std::countr_zero(rest)];
    if (std::countr_zero(rest) != abi_.link)
      one = {.bits = one.bits & 1, .unset = low_bits(width_)};
  }
  const uint64_t caller = callee != nullptr ? what : 0;
  const auto answer = [&](int number, const Word* type) {
    file_[number] = world_.draw(key_of(Source::kResult, what << 8 | number, run_.calls),
                                key_of(Source::kResult, caller << 8 | number), width_ / 8, type);
  };
  const size_t words = signature != nullptr ? signature->result->size() : 2;
  for (size_t i = 0; i < words; ++i)
    answer(abi_.arguments[i], signature != nullptr ? &(*signature->result)[i] : nullptr);
  if (signature == nullptr && abi_.float_result != 0 && subject_->uses_floats)
    answer(abi_.float_result, nullptr);
}

}  // namespace optswarm::emulator
