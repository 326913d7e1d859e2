#include "check/emulator/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace optswarm::emulator {
namespace {

constexpr size_t kMostShownWords = 12;
constexpr size_t kLongestShownText = 40;

std::string with_offset(const std::string& name, int64_t offset) {
  return offset == 0 ? name : fmt::format("{}{:+}", name, offset);
}

std::string within(const Object& object, uint64_t address) {
  if (object.names.empty()) return fmt::format("{:#x}", address);
  return with_offset(object.names[0], static_cast<int64_t>(address - object.start));
}

}  // namespace

std::string_view text_at(const Object& object, uint64_t address) {
  const Section& section = *object.section;
  const uint64_t offset = address - section.start;
  if (section.writable || offset >= section.content.size()) return {};
  const std::string_view rest = section.content.substr(offset, object.end - address);
  const std::string_view text = rest.substr(0, rest.find('\0'));
  const bool printable = std::ranges::all_of(text, [](char one) {
    return (one >= ' ' && one <= '~') || one == '\n' || one == '\t' || one == '\r';
  });
  return printable && text.size() < rest.size() ? text : std::string_view();
}

std::string describe_lack(const Site& site, Isa isa) {
  if (site.owner->is_arm) return within(*site.owner, site.owner->start) + " is not Thumb code";
  const uint32_t shown =
      isa == Isa::kThumb && site.size == 4 ? std::rotl(site.encoding, 16) : site.encoding;
  return fmt::format("it has the instruction {:0{}x} at {}, which the emulator lacks", shown,
                     2 * site.size, within(*site.owner, site.address));
}

std::string Wording::number(uint64_t bits) const {
  if (spaces_.is_made_up(bits)) {
    const uint64_t offset = bits - spaces_.regions;
    return with_offset(
        fmt::format("p{}", offset / Spaces::kRegionBytes + 1),
        static_cast<int64_t>(offset % Spaces::kRegionBytes - Spaces::kRegionBytes / 2));
  }
  const int64_t value = signed_of(bits, word_bits(pairing_.isa()));
  return value > -(1 << 24) && value < 1 << 24 ? std::to_string(value) : fmt::format("{:#x}", bits);
}

std::string Wording::value(int side, const Value& value) const {
  if (value.unset == low_bits(word_bits(pairing_.isa()))) return "what was never set";
  if (value.area == Area::kStack) return fmt::format("the stack's address {:#x}", value.bits);
  if (value.area == Area::kHeap) return "an address on the heap";
  const Object* object = value.is_address() ? pairing_.image(side).at(value.bits) : nullptr;
  if (object == nullptr) return number(value.bits);
  const std::string_view text = text_at(*object, value.bits);
  if (!text.empty() && object->names.empty())
    return fmt::format("{:?}", text.substr(0, kLongestShownText));
  return "&" + within(*object, object->is_function ? value.bits & ~1ULL : value.bits);
}

std::string Wording::place(uint64_t key) const {
  if (const Match* variable = key >= Pairing::kHomes ? pairing_.variable_at(key) : nullptr)
    return "the word at " +
           within(*variable->objects[0], variable->objects[0]->start + key - variable->home);
  if (key - spaces_.heap < Spaces::kAllocations * Spaces::kRegionBytes) {
    return fmt::format("the word at {} of allocation {}", key % Spaces::kRegionBytes,
                       (key - spaces_.heap) / Spaces::kRegionBytes + 1);
  }
  return "the word at " + number(key);
}

std::string Wording::register_name(int number) const {
  if (pairing_.isa() != Isa::kThumb) return fmt::format("x{}", number);
  return number < 32 ? fmt::format("r{}", number) : fmt::format("s{}", number - 32);
}

std::string Wording::event(int side, const Run& run, const Event& event) const {
  const std::string written = event.count == 1 ? value(side, run.values[event.first]) : "";
  const uint64_t special = event.what >> 8;
  switch (event.kind) {
    case Event::Kind::kRead:
      return fmt::format("reads {} bits from the device at {:#x}", 8 * event.bytes, event.what);
    case Event::Kind::kWrite:
      return fmt::format("writes {} in {} bits to the device at {:#x}", written, 8 * event.bytes,
                         event.what);
    case Event::Kind::kCall:
      return "calls " + (event.callee != nullptr ? event.callee->name : number(event.what));
    default:
      break;
  }
  switch (static_cast<SystemAction>(event.what & 0xff)) {
    case SystemAction::kBarrier:
      return fmt::format("has a barrier of kind {:#x}", special);
    case SystemAction::kWait:
      return "waits for or sends an event or an interrupt";
    case SystemAction::kMaskInterrupts:
      return written == "0" ? "enables interrupts" : "disables interrupts";
    case SystemAction::kRead:
      return fmt::format("reads the special register {:#x}", special);
    case SystemAction::kWrite:
      return fmt::format("writes {} to the special register {:#x}", written, special);
    case SystemAction::kSetBits:
      return fmt::format("sets the bits {} of the special register {:#x}", written, special);
    case SystemAction::kClearBits:
      return fmt::format("clears the bits {} of the special register {:#x}", written, special);
    default:
      return written.empty() ? "stops at a breakpoint"
                             : "gives its debugger the character " + written;
  }
}

std::string Wording::ending(const Run& run) {
  switch (run.ending) {
    case Run::Ending::kReturned:
      return "returns";
    case Run::Ending::kStopped:
      return "does no more";
    case Run::Ending::kTrapped:
      return "traps";
    case Run::Ending::kTooLong:
      return "does not end";
    default:
      return fmt::format(
          "{}, at {}", run.reason,
          run.last != nullptr ? within(*run.last->owner, run.last->address) : "once");
  }
}

std::string Wording::slot(uint64_t key) const {
  const int turn = static_cast<int>((key >> 48) & 0xfff);
  const uint64_t what = key & low_bits(48);
  const std::vector<int>& arguments = abi_of(pairing_.isa()).arguments;
  switch (static_cast<Source>(key >> 60)) {
    case Source::kRegister:
      if (std::ranges::count(arguments, turn) == 0) return register_name(turn);
      return fmt::format("argument {}", turn - arguments[0] + 1);
    case Source::kStackArgument:
      return fmt::format("the argument at sp+{}", what);
    case Source::kDevice:
      return fmt::format("read {} of the device at {:#x}", turn + 1, what);
    case Source::kResult:
      return fmt::format("an answer from outside at turn {}", turn);
    default:
      return place(key);
  }
}

std::string Wording::input(const Input& input) const {
  std::vector<std::string> parts;
  size_t more = 0;
  for (const Input::Slot& one : input.slots) {
    if (one.value == 0) continue;
    if (parts.size() < kMostShownWords) {
      parts.push_back(fmt::format("{} is {}", slot(one.key), number(one.value)));
    } else {
      ++more;
    }
  }
  if (more != 0) parts.push_back(fmt::format("{} more words are not 0", more));
  if (parts.empty()) parts.emplace_back("all inputs are 0");
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace optswarm::emulator
