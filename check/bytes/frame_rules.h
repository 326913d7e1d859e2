// What the rules of an entry in .eh_frame tell an unwinder, after DWARF 5, section 6.4.2.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace optswarm::bytes {

/// By DWARF's number of a register, or below 0 for the two parts of the frame's address: an opcode
/// and its operand.
using Rules = std::map<int64_t, std::array<uint64_t, 2>>;
/// By the offset in the code from which they hold.
using RuleTable = std::map<uint64_t, Rules>;

/// `program` begins with the CIE's rules, and `unit` is the bytes of code in a step. Nothing if it
/// has an opcode that is not known here.
std::optional<RuleTable> table_of(std::string_view program, uint64_t unit);

/// The part for `size` bytes of code, with its offsets counted from `start`. Each of its rows
/// differs from the one before.
RuleTable part_of(const RuleTable& table, uint64_t start, uint64_t size);

}  // namespace optswarm::bytes
