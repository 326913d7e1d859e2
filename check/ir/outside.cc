#include "check/ir/outside.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace optswarm::check {
namespace {

constexpr uint64_t kLongestSnapshot = 32'768;
/// Further on, only what the first version has touched counts.
constexpr uint64_t kFullSnapshot = 64;
/// How much of generated memory a call is taken to read.
constexpr uint64_t kUsualExtent = 48;
constexpr size_t kMostUnseen = 256;
constexpr int kDepth = 2;

uint64_t pointer_at(Memory& memory, const Layout& layout, uint64_t address) {
  const unsigned size = layout.pointer_width / 8;
  uint64_t pointer = 0;
  for (unsigned i = 0; i < size; ++i)
    pointer |= uint64_t{memory.value_of(memory.peek(address + i))}
               << (8 * (layout.data.isBigEndian() ? size - 1 - i : i));
  return pointer;
}

/// Whether a whole pointer to a live variable or heap block is stored at `address`.
bool leads_on(Memory& memory, const Layout& layout, uint64_t address) {
  const unsigned size = layout.pointer_width / 8;
  if (address % size != 0) return false;
  for (unsigned i = 0; i < size; ++i) {
    if (const Byte byte = memory.peek(address + i); !byte.own || byte.poison) return false;
  }
  return memory.local_at(pointer_at(memory, layout, address)) != nullptr;
}

}  // namespace

Snapshot Outside::snapshot(Memory& memory, const Layout& layout, uint64_t address, uint64_t most,
                           int depth) {
  Snapshot taken;
  const uint64_t size = std::min({memory.extent(address, kUsualExtent), most, kLongestSnapshot});
  for (uint64_t i = 0; i < size; ++i) {
    if (i >= kFullSnapshot && (address + i) % Memory::kChunk == 0 &&
        memory.is_untouched(address + i)) {
      i += Memory::kChunk - 1;
      continue;
    }
    const Byte byte = memory.peek(address + i);
    if (!byte.poison && !byte.own && byte.vague != UINT8_MAX) taken.bytes.emplace_back(i, byte);
    if (depth == 0 || !byte.own || taken.links.size() >= 4 ||
        !leads_on(memory, layout, address + i))
      continue;
    taken.links.push_back(snapshot(memory, layout, pointer_at(memory, layout, address + i),
                                   kLongestSnapshot, depth - 1));
    taken.links.back().offset = i;
  }
  return taken;
}

void Outside::look_through(Shown& value, uint64_t most, bool deep) {
  if (side_ != 0 || !value.cell.is_defined()) return;
  const uint64_t address = value.cell.word();
  const Span* span = world_.span_at(address);
  // A call may read generated memory in any case; it is certain only of what no other pointer
  // names.
  if (value.by_content || memory_.local_at(address) != nullptr ||
      (span != nullptr && span->unshared && !span->freed))
    value.content = snapshot(memory_, layout_, address, most, deep ? kDepth : 0);
}

void Outside::look_at_writes(Event& event, llvm::function_ref<bool(const Global&)> reads) {
  for (const uint64_t address : memory_.take_recent_writes()) {
    if (memory_.is_visible(address, /*at_end=*/false)) {
      event.writes.emplace_back(address, memory_.peek(address));
    } else if (unseen_.size() < kMostUnseen && layout_.at(address) != nullptr &&
               memory_.is_visible(address, /*at_end=*/true)) {
      unseen_.insert(address);
    }
  }
  if (!reads) return;
  unseen_.remove_if([&](uint64_t address) {
    if (!reads(*layout_.at(address))) return false;
    event.writes.emplace_back(address, memory_.peek(address));
    return true;
  });
}

void Outside::differ(std::string first, std::string second) {
  difference = {.first = std::move(first), .second = std::move(second)};
  throw Stop{Stop::kDiffers};
}

void Outside::part(const std::string& deed) {
  if (count_ >= trace_.events.size()) throw Stop{Stop::kEnded};
  parted_at = count_;
  differ(describe(trace_.events[count_]), deed);
}

std::string Outside::describe(const Event& event) const {
  std::vector<std::string> values;
  for (const Shown& value : event.values)
    values.push_back(value.cell.is_defined() || side_ != 0
                         ? world_.describe(value.cell, *value.leaf)
                         : "undefined");
  const std::string list = fmt::format("{}", fmt::join(values, ", "));
  if (event.subject.empty())
    return list.empty() ? event.verb : fmt::format("{} {}", event.verb, list);
  return fmt::format("{} {}({})", event.verb, event.subject, list);
}

bool Outside::is_matched(const Byte& expected, const Byte& found) const {
  return expected.poison || expected.own ||
         (expected.pending && found.pending && expected.identity == found.identity) ||
         ((memory_.value_of(expected) ^ memory_.value_of(found)) & ~expected.vague) == 0;
}

void Outside::match_byte(const Byte& expected, uint64_t address, const std::string& deed) {
  const Byte found = memory_.peek(address);
  const auto with = [&](const Byte& byte) {
    return fmt::format("{}, and the byte at {} is {:#04x}", deed, world_.describe_address(address),
                       memory_.value_of(byte));
  };
  if (is_matched(expected, found)) return;
  if (const Global* global = layout_.at(address); global != nullptr && global->internal)
    parted_in = global;
  differ(with(expected), with(found));
}

void Outside::match(const Snapshot& expected, uint64_t address, const std::string& deed) {
  for (const auto& entry : expected.bytes) {
    const uint64_t i = entry.first;
    const Byte found = memory_.peek(address + i);
    const auto with = [&](const Byte& byte) {
      return fmt::format("{}, and byte {} behind a pointer that it hands over is {:#04x}", deed, i,
                         memory_.value_of(byte));
    };
    if (!is_matched(entry.second, found)) differ(with(entry.second), with(found));
  }
  for (const Snapshot& link : expected.links)
    match(link, pointer_at(memory_, layout_, address + link.offset), deed);
}

Event& Outside::show(Event event) {
  if (side_ == 0) {
    ++count_;
    return trace_.events.emplace_back(std::move(event));
  }
  if (count_ >= trace_.events.size()) throw Stop{Stop::kEnded};
  parted_at = count_;
  Event& expected = trace_.events[count_++];
  bool same = std::string_view(expected.verb) == event.verb && expected.subject == event.subject &&
              expected.cut.callee == event.cut.callee &&
              expected.values.size() == event.values.size();
  for (size_t i = 0; same && i < event.values.size(); ++i) {
    const Cell& cell = expected.values[i].cell;
    same = cell.poison || cell.own || expected.values[i].by_content ||
           ((cell.bits ^ event.values[i].cell.bits) & ~cell.vague) == 0;
  }
  if (!same) differ(describe(expected), describe(event));
  try {
    for (size_t i = 0; i < event.values.size(); ++i)
      match(expected.values[i].content, event.values[i].cell.word(), "");
    for (const auto& [address, byte] : expected.writes) match_byte(byte, address, "");
  } catch (const Stop& stop) {
    if (stop.why != Stop::kDiffers) throw;
    differ(describe(expected) + difference.first, describe(event) + difference.second);
  }
  if (count_ == trace_.events.size() && !trace_.complete) throw Stop{Stop::kEnded};
  return expected;
}

void Outside::match_final_memory(Memory& first) {
  const auto match_written = [&](uint64_t address) {
    match_byte(first.peek(address), address, "returns");
  };
  for (const uint64_t address : first.all_writes()) {
    if (!first.is_visible(address, /*at_end=*/true)) continue;
    match_written(address);
    if (first.peek(address).own && leads_on(first, layout_, address) &&
        first.extent(pointer_at(first, layout_, address), 0) != 0) {
      if (const Global* global = layout_.at(address); global != nullptr && global->internal)
        first.assumed.insert(global);
      const uint64_t found = pointer_at(memory_, layout_, address);
      // Passes may make a variable of a block of the heap, but nothing that was there before.
      if (found == 0 || world_.span_at(found) != nullptr) {
        const std::string deed = "returns, and the pointer at " + world_.describe_address(address);
        differ(deed + " is to its own memory", deed + " is " + world_.describe_address(found));
      }
      match(snapshot(first, layout_, pointer_at(first, layout_, address), kLongestSnapshot,
                     kDepth - 1),
            found, "returns");
    }
  }
  for (const uint64_t address : memory_.all_writes()) {
    if (first.is_visible(address, /*at_end=*/true)) match_written(address);
  }
}

}  // namespace optswarm::check
