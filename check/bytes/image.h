// The linked file, as the loader and the processor see it.
#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "check/audit/link_map.h"
#include "check/bytes/elf.h"

namespace optswarm::bytes {

struct InstructionSet;

/// What a word of the file holds once it is loaded.
struct Slot {
  enum class Kind : uint8_t {
    /// The loader leaves it alone.
    kFixed,
    /// The address of `symbol`, or of the file if there is none, plus `value`.
    kAddress,
    /// What the function at `value` returns.
    kResolved,
    // As kAddress, for the parts of a thread-local variable's address.
    kThreadOffset,
    kModule,
    kModuleOffset,
    kDescriptor,
    kUnknown,
  };
  Kind kind = Kind::kFixed;
  std::string_view symbol{};
  uint64_t value = 0;
};

/// Where the linker says that a symbol is.
struct Definition {
  uint64_t address = 0;
  uint8_t type = elf::STT_NOTYPE;
  bool is_absolute = false;
  /// The map does not say what is a function, and may leave out the bit that marks Thumb code.
  bool is_from_map = false;
};

class Image {
 public:
  /// `file` and the text of its map must outlive it.
  Image(const Elf& file, std::string_view map, const InstructionSet& set);
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  [[nodiscard]] const Elf& file() const { return file_; }
  [[nodiscard]] std::span<const audit::MapRow> rows() const { return rows_; }
  [[nodiscard]] uint64_t address_mask() const { return low_bits(8 * file_.word); }
  /// Whether the loader chooses its address.
  [[nodiscard]] bool moves() const { return file_.type == elf::ET_DYN; }
  [[nodiscard]] bool is_library() const { return is_library_; }

  /// The bytes from `address` to the end of its section. Where overlays share addresses, the
  /// section named `output` is meant.
  [[nodiscard]] std::string_view from(uint64_t address, std::string_view output = {}) const;
  [[nodiscard]] Slot slot(uint64_t address) const;
  /// The address of a word that the loader changes, and that overlaps the range.
  [[nodiscard]] std::optional<uint64_t> changed_in(uint64_t begin, uint64_t end) const;

  /// Of a symbol that an object does not keep to itself.
  [[nodiscard]] std::optional<Definition> definition(std::string_view name) const;
  /// What offsets into the global offset table count from.
  [[nodiscard]] uint64_t offset_table() const;
  /// The segment of the thread-local variables. It is empty if there is none.
  [[nodiscard]] const Segment& thread_segment() const { return thread_segment_; }

 private:
  void read_slots(const InstructionSet& set);
  void read_packed_slots(const Section& table);
  void read_assignments(std::string_view map);
  void read_definitions();

  const Elf& file_;
  std::vector<audit::MapRow> rows_;
  bool is_library_ = false;
  Segment thread_segment_;
  std::vector<const Section*> stored_;
  std::map<uint64_t, Slot> slots_;
  std::unordered_map<std::string_view, Definition> definitions_;
};

/// Without the version that may follow it.
inline std::string_view bare_name(std::string_view name) { return name.substr(0, name.find('@')); }

}  // namespace optswarm::bytes
