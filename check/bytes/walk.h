// Goes through a part of the object and its copy in the linked file side by side.
#pragma once

#include <string>

#include "check/bytes/image.h"

namespace optswarm::bytes {

/// What the linker wrote for a relocation, and what that has to be.
struct Reference {
  enum class Form : uint8_t {
    // `value` is the target's address. A call may get there through a veneer.
    kAddress,
    kCall,
    /// `value` is the target's address less that of `origin`.
    kDistance,
    // `value` is a thread-local target's offset from the thread pointer, or in its module.
    kThreadOffset,
    kModuleOffset,
    // `value` is the address of a word that holds the target's address, or one of the above.
    kAddressSlot,
    kThreadOffsetSlot,
    // `value` is the address of the argument for `__tls_get_addr`, or of a TLS descriptor.
    kVariableSlots,
    kModuleSlots,
    kDescriptorSlots,
  };
  /// In the object's section.
  uint64_t offset = 0;
  Form form = Form::kAddress;
  uint32_t symbol = 0;
  int64_t addend = 0;
  uint64_t value = 0;
  /// The bits of the value that this instruction holds, after `rounding` was added to it.
  uint64_t mask = UINT64_MAX;
  uint64_t rounding = 0;
  uint32_t origin = 0;
  /// The linker has removed the instruction that would hold these bits.
  bool is_removed = false;
  /// The linker's options choose the form, so it is enough that this or the next reference holds.
  bool has_alternative = false;
};

struct Fault {
  uint64_t offset = 0;
  std::string what;
};

/// The copy of a range of the object's section.
struct Copy {
  /// Where an offset of the section has come to lie.
  [[nodiscard]] uint64_t address_of(uint64_t offset) const;

  uint64_t begin = 0;
  uint64_t address = 0;
  /// From `address` on.
  std::string_view bytes{};
  /// From each of these offsets on, so many bytes before it are gone.
  std::vector<std::pair<uint64_t, uint64_t>> removed{};
  std::vector<Reference> references{};
  std::vector<Fault> faults{};
};

/// The two sides of the proof.
struct Files {
  const Elf& object;
  const Image& image;
  const InstructionSet& set;
};

/// Each byte is either compared here or taken by an instruction set's reader, so none is passed
/// over. All offsets are those of the object's section.
class Walk {
 public:
  /// Compares the range with `bytes`, which lie at `address`.
  static Copy compare(const Files& files, const Section& section, uint64_t begin, uint64_t end,
                      uint64_t address, std::string_view bytes);

  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] const Elf& object() const { return object_; }
  [[nodiscard]] uint64_t address_of(uint64_t offset) const { return copy_.address_of(offset); }
  [[nodiscard]] std::string_view object_from(uint64_t offset) const;
  [[nodiscard]] std::string_view linked_from(uint64_t offset) const;
  [[nodiscard]] uint64_t was(uint64_t offset, uint64_t size) const;
  [[nodiscard]] uint64_t now(uint64_t offset, uint64_t size) const;

  /// The caller answers for `size` bytes, of which the linked file has the first `kept`.
  void take(uint64_t offset, uint64_t size, uint64_t kept);
  /// Takes a number in which only the bits of `mask` may have changed, and returns it.
  uint64_t field(uint64_t offset, uint64_t size, uint64_t mask = UINT64_MAX);
  /// Takes a signed distance from the field itself, and returns where it leads.
  uint64_t relative_field(uint64_t offset, uint64_t size);
  /// Takes a whole address, which the loader may have to change.
  void pointer(const Relocation& relocation);

  /// The result is valid until the next call.
  Reference& refer(const Relocation& relocation, Reference::Form form, uint64_t value);
  /// For a relocation whose addend counts from the slot, and not from the symbol.
  Reference& refer_to_slot(const Relocation& relocation, Reference::Form form, uint64_t value);
  void fault(uint64_t offset, std::string what);
  void unknown(const Relocation& relocation);

 private:
  Walk(const Files& files, const Section& section, Copy copy)
      : image_(files.image),
        object_(files.object),
        section_(section),
        copy_(std::move(copy)),
        done_(copy_.begin) {}
  void compare_up_to(uint64_t offset);

  const Image& image_;
  const Elf& object_;
  const Section& section_;
  Copy copy_;
  uint64_t done_;
  /// The addresses of the words that the loader may change, in order.
  std::vector<uint64_t> pointers_;
};

}  // namespace optswarm::bytes
