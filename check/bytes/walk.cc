#include "check/bytes/walk.h"

#include <fmt/core.h>

#include "check/bytes/instruction_set.h"

namespace optswarm::bytes {
namespace {

constexpr const char* kDiffers = "a byte differs from the object's";

}  // namespace

uint64_t Copy::address_of(uint64_t offset) const {
  const auto after =
      std::ranges::upper_bound(removed, offset, {}, &std::pair<uint64_t, uint64_t>::first);
  return address + (offset - begin) - (after == removed.begin() ? 0 : std::prev(after)->second);
}

Copy Walk::compare(const Files& files, const Section& section, uint64_t begin, uint64_t end,
                   uint64_t address, std::string_view bytes) {
  const Image& image = files.image;
  Walk walk(files, section, {.begin = begin, .address = address, .bytes = bytes});
  const auto from = [&](uint64_t offset) {
    return std::ranges::lower_bound(section.relocations, offset, {}, &Relocation::offset);
  };
  files.set.follow(walk, {from(begin), from(end)});
  walk.compare_up_to(end);
  const uint64_t last = walk.address_of(end);
  if (last - address > bytes.size()) walk.fault(begin, "the linked file lacks some of its bytes");
  for (auto at = image.changed_in(address, last); at;
       at = image.changed_in(*at + image.file().word, last)) {
    if (!std::ranges::binary_search(walk.pointers_, *at))
      walk.fault(begin + std::max(*at, address) - address, "the loader overwrites it");
  }
  return std::move(walk.copy_);
}

std::string_view Walk::object_from(uint64_t offset) const {
  return part_of(section_.bytes, offset);
}

std::string_view Walk::linked_from(uint64_t offset) const {
  return part_of(copy_.bytes, address_of(offset) - copy_.address);
}

uint64_t Walk::was(uint64_t offset, uint64_t size) const {
  return number_at(section_.bytes, offset, size);
}

uint64_t Walk::now(uint64_t offset, uint64_t size) const {
  return number_at(linked_from(offset), 0, size);
}

void Walk::compare_up_to(uint64_t offset) {
  if (offset < done_) return fault(offset, "two relocations overlap");
  const std::string_view before = part_of(object_from(done_), 0, offset - done_);
  const std::string_view after = part_of(linked_from(done_), 0, offset - done_);
  if (before != after) {
    // A section may hold many functions, and each has to hear of its own bytes.
    for (size_t i = 0; i < before.size(); ++i) {
      if (i >= after.size() || before[i] != after[i]) fault(done_ + i, kDiffers);
    }
  }
  done_ = offset;
}

void Walk::take(uint64_t offset, uint64_t size, uint64_t kept) {
  compare_up_to(offset);
  done_ = std::max(done_, offset + size);
  if (kept == size) return;
  const uint64_t before = copy_.removed.empty() ? 0 : copy_.removed.back().second;
  copy_.removed.emplace_back(done_, before + size - kept);
}

uint64_t Walk::field(uint64_t offset, uint64_t size, uint64_t mask) {
  take(offset, size, size);
  const uint64_t value = now(offset, size);
  if (((value ^ was(offset, size)) & ~mask) != 0) fault(offset, kDiffers);
  return value;
}

uint64_t Walk::relative_field(uint64_t offset, uint64_t size) {
  return address_of(offset) + sign_extended(field(offset, size), 8 * size);
}

void Walk::pointer(const Relocation& relocation) {
  const uint64_t value = field(relocation.offset, image_.file().word);
  const uint64_t address = address_of(relocation.offset);
  pointers_.push_back(address);
  if (image_.moves() || image_.changed_in(address, address + 1)) {
    refer(relocation, Reference::Form::kAddressSlot, address);
  } else {
    refer(relocation, Reference::Form::kAddress, value);
  }
}

Reference& Walk::refer(const Relocation& relocation, Reference::Form form, uint64_t value) {
  return copy_.references.emplace_back(Reference{.offset = relocation.offset,
                                                 .form = form,
                                                 .symbol = relocation.symbol,
                                                 .addend = relocation.addend,
                                                 .value = value & image_.address_mask(),
                                                 .mask = image_.address_mask()});
}

Reference& Walk::refer_to_slot(const Relocation& relocation, Reference::Form form, uint64_t value) {
  Reference& reference = refer(relocation, form, value - relocation.addend);
  reference.addend = 0;
  return reference;
}

void Walk::fault(uint64_t offset, std::string what) {
  copy_.faults.push_back({offset, std::move(what)});
}

void Walk::unknown(const Relocation& relocation) {
  fault(relocation.offset,
        fmt::format("a relocation of type {} was applied in an unknown way", relocation.type));
}

}  // namespace optswarm::bytes
