// Whether the unwinder finds, for a function in the linked file, what the machine IR gave it.
#pragma once

#include "check/bytes/frame_rules.h"
#include "check/bytes/instructions.h"
#include "check/bytes/references.h"

namespace optswarm::bytes {

/// The linker rebuilds .eh_frame, its index and .ARM.exidx, so these are read as an unwinder reads
/// them. A table that the link has dropped as a whole asks for nothing.
class Unwinding {
 public:
  Unwinding(Placement& placement, const References& references);

  /// Its entry must cover it and be the object's; or, if it shares one, give the same rules. Each
  /// call with a landing pad, and each that may throw, must have that pad or none in the call-site
  /// table. It may place more parts.
  [[nodiscard]] Findings check(const LinkedFunction& linked) const;

 private:
  /// A CIE or an FDE.
  struct Record {
    uint64_t address = 0;
    std::string_view bytes{};
  };
  struct Frame {
    Record record{};
    Record common{};
    uint64_t size = 0;
    std::optional<uint64_t> call_sites{};
    std::string_view common_rules{};
    /// If its CIE gives it no more than a range: where its rules begin, the bytes of a step, and
    /// once they are needed, the rules.
    uint64_t first_rule = 0;
    uint64_t unit = 0;
    mutable std::optional<RuleTable> table{};
  };
  /// A section of the object and an offset in it.
  using Spot = std::pair<uint32_t, uint64_t>;

  void read_object();
  void read_frames(uint64_t begin, uint64_t end);
  void read_index(uint64_t begin, uint64_t end);
  [[nodiscard]] bool is_indexed(uint64_t start, uint64_t last, const Frame& frame) const;
  [[nodiscard]] Findings compare(const Section& section, uint64_t begin, uint64_t end,
                                 uint64_t address) const;
  void compare(const Section& section, uint64_t offset, const Record& record,
               Findings& findings) const;
  /// Whether `frame`, from `skipped` bytes of code on, has the rules of the object's entry.
  static bool has_rules_of(std::string_view own, const Frame& frame, uint64_t skipped,
                           uint64_t size);
  /// Both return the address of the call-site table, if there is one.
  std::optional<uint64_t> check_frame(const LinkedFunction& linked, Findings& findings) const;
  std::optional<uint64_t> check_index(const LinkedFunction& linked, Findings& findings) const;

  Placement& placement_;
  const References& references_;
  const Files& files_;
  /// By the start of their function, the object's entries.
  std::map<Spot, Spot> own_frames_;
  std::map<Spot, Spot> own_index_;
  /// By the address of their function, the linked file's.
  std::map<uint64_t, Frame> frames_;
  std::vector<std::pair<uint64_t, uint64_t>> index_;
  /// The table of .eh_frame_hdr.
  std::optional<Record> search_table_;
};

}  // namespace optswarm::bytes
