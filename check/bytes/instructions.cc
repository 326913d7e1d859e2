#include "check/bytes/instructions.h"

namespace optswarm::bytes {
namespace {

using Kind = Instruction::Kind;

class Checker {
 public:
  explicit Checker(const LinkedFunction& linked)
      : linked_(linked),
        files_(linked.placement.files()),
        relocations_(files_.object.sections[linked.part.section].relocations) {}

  std::optional<Fault> run() const {
    const Function& function = linked_.function;
    const std::vector<Instruction>& all = function.instructions;
    if (!all.empty() && !is_padding(function.start.offset, all.front().offset))
      return Fault{function.start.offset, "other code lies before its first instruction"};
    for (size_t i = 0; i < all.size(); ++i) {
      const Instruction& one = all[i];
      if (const char* what = fault_in(one)) return Fault{one.offset, what};
      const uint64_t end = one.offset + one.size;
      if (!one.goes_on) continue;
      if (i + 1 < all.size() && !is_padding(end, all[i + 1].offset))
        return Fault{end, "other code lies where it falls through"};
      if (i + 1 == all.size() && linked_.next != nullptr &&
          !is_padding(end, linked_.next->start.offset))
        return Fault{end, "other code lies before the function that it runs on into"};
    }
    for (const JumpTable& table : function.tables) {
      if (!table.needs_origin() && !leads_to_blocks(table, 0))
        return Fault{function.start.offset, kWrongTable};
    }
    return std::nullopt;
  }

 private:
  static constexpr const char* kWrongTable = "a jump table does not lead to its blocks";

  [[nodiscard]] bool is_padding(uint64_t begin, uint64_t end) const {
    return begin == end || (begin < end && files_.set.is_padding(linked_.bytes(begin, end)));
  }

  [[nodiscard]] const Part* part_at(const Place& place) const {
    return linked_.placement.part_at(linked_.sections[place.section], place.offset);
  }

  [[nodiscard]] bool same_address(uint64_t one, uint64_t other) const {
    return ((one ^ other) & files_.image.address_mask()) == 0;
  }

  [[nodiscard]] bool names(const Relocation& relocation, int64_t bias, const Target& target) const {
    const Symbol& symbol = files_.object.symbols[relocation.symbol];
    const int64_t addend = relocation.addend + bias;
    if (!target.place) return symbol.name == target.name && addend == target.addend;
    const uint64_t bit =
        symbol.type == elf::STT_FUNC || symbol.type == elf::STT_GNU_IFUNC ? files_.set.code_bit : 0;
    return symbol.section == linked_.sections[target.place->section] &&
           same_address((symbol.value & ~bit) + addend, target.place->offset + target.addend);
  }

  [[nodiscard]] const char* fault_in(const Instruction& one) const {
    if (one.kind == Kind::kInlineAssembly) return nullptr;
    const uint64_t end = one.offset + one.size;
    const std::string_view bytes = linked_.bytes(one.offset, end);
    const uint64_t address = linked_.address_of(one.offset);
    if (one.kind == Kind::kDispatch) return fault_in_dispatch(one, bytes, address);
    if (one.number && number_at(bytes, 0, one.size) != *one.number)
      return "a literal has another value";

    std::vector<std::pair<const Relocation*, int64_t>> relocations;
    for (auto at = std::ranges::lower_bound(relocations_, one.offset, {}, &Relocation::offset);
         at != relocations_.end() && at->offset < end; ++at) {
      if (const auto bias = files_.set.addend_bias(at->type, end - at->offset))
        relocations.emplace_back(&*at, *bias);
    }
    for (const Target& target : one.targets) {
      const auto fits = [&](const auto& pair) { return names(*pair.first, pair.second, target); };
      if (!relocations.empty() && std::ranges::none_of(relocations, fits))
        return "its relocation names another target than its operand";
    }
    if (!relocations.empty()) return nullptr;
    if (one.kind == Kind::kData)
      return one.targets.empty() ? nullptr : "a literal has no relocation";

    const auto to = files_.set.destination(bytes, address, files_.object.word);
    if (one.targets.empty()) {
      const bool leaves = to && (*to < address || *to > address + bytes.size());
      return leaves ? "it leads to a place that the machine IR does not name" : nullptr;
    }
    // Thumb's assembler makes a no-op of a `cbz` to the next instruction.
    const bool skips = !to && files_.set.is_padding(bytes);
    for (const Target& target : one.targets) {
      if ((!to && !skips) || !target.place || part_at(*target.place) != &linked_.part)
        return "its operand cannot be followed";
      if (!same_address(to.value_or(address + bytes.size()),
                        linked_.address_of(target.place->offset) + target.addend))
        return "it does not lead to its operand";
    }
    return nullptr;
  }

  [[nodiscard]] const char* fault_in_dispatch(const Instruction& one, std::string_view bytes,
                                              uint64_t address) const {
    const JumpTable& table = linked_.function.tables.at(one.table);
    if (!table.needs_origin()) return nullptr;
    const auto dispatch =
        files_.set.dispatch != nullptr ? files_.set.dispatch(bytes, address) : std::nullopt;
    if (!dispatch || dispatch->entry_size != table.entry_size ||
        (dispatch->table && *dispatch->table != linked_.address_of(table.place.offset)))
      return "a jump does not read its table";
    return leads_to_blocks(table, dispatch->origin) ? nullptr : kWrongTable;
  }

  [[nodiscard]] std::optional<uint64_t> entry(const JumpTable& table, const Copy& copy,
                                              size_t index, uint64_t origin) const {
    const uint64_t start = copy.address_of(table.place.offset);
    const uint64_t at = start + index * table.entry_size;
    const std::string_view bytes = part_of(copy.bytes, at - copy.address, table.entry_size);
    const uint64_t number = number_at(bytes, 0, table.entry_size);
    switch (table.kind) {
      case JumpTable::Kind::kAddresses:
        if (files_.image.moves()) return files_.image.slot(at).value & ~files_.set.code_bit;
        return sign_extended(number, 8 * table.entry_size) & ~files_.set.code_bit;
      case JumpTable::Kind::kDistances:
        return start + sign_extended(number, 8 * table.entry_size);
      case JumpTable::Kind::kHalfDistances:
        return origin + 2 * number;
      case JumpTable::Kind::kQuarterDistances:
        return origin + (table.entry_size == 4 ? sign_extended(number, 32) : 4 * number);
      case JumpTable::Kind::kBranches:
        return files_.set.destination(bytes, at, files_.object.word);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool leads_to_blocks(const JumpTable& table, uint64_t origin) const {
    const Part* part = part_at(table.place);
    if (part == nullptr) return false;
    for (size_t i = 0; i < table.blocks.size(); ++i) {
      const auto to = entry(table, part->copy, i, origin);
      if (!to || !same_address(*to, linked_.address_of(table.blocks[i]))) return false;
    }
    return true;
  }

  const LinkedFunction& linked_;
  const Files& files_;
  const std::vector<Relocation>& relocations_;
};

}  // namespace

std::optional<Fault> check_instructions(const LinkedFunction& linked) {
  return Checker(linked).run();
}

}  // namespace optswarm::bytes
