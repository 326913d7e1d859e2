// A linked ELF file, as far as running it needs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "check/emulator/micro_ops.h"

namespace optswarm::emulator {

struct Section {
  uint64_t start = 0;
  uint64_t size = 0;
  /// Empty if it starts out as zeros.
  std::string_view content;
  bool writable = false;
  bool executable = false;
};

/// A function, a variable, a constant, or a gap between those. Together they cover the sections.
struct Object {
  uint64_t start = 0;
  uint64_t end = 0;
  const Section* section = nullptr;
  /// Sorted, and none for a gap. A name that several objects have begins with "FILE:".
  std::vector<std::string> names{};
  bool is_function = false;
  /// Its code is for Arm state.
  bool is_arm = false;
  /// It is a piece of other functions, with no convention of its own.
  bool is_shared = false;

  [[nodiscard]] bool holds(uint64_t address) const { return address - start < end - start; }
};

class Image {
 public:
  struct Name {
    const Object* object;
    bool global;
  };

  /// `content` must outlive it. Throws a usage Error unless that is a linked file with symbols, for
  /// Thumb or RISC-V.
  explicit Image(std::string_view content) : Image(content, true) {}
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image() = default;

  [[nodiscard]] Isa isa() const { return isa_; }
  /// In the order of their addresses.
  [[nodiscard]] const std::vector<Object>& objects() const { return objects_; }
  [[nodiscard]] size_t index_of(const Object& object) const { return &object - objects_.data(); }
  [[nodiscard]] const std::map<std::string, Name>& names() const { return names_; }
  /// These give null if there is none.
  [[nodiscard]] const Object* at(uint64_t address) const;
  [[nodiscard]] const Object* named(const std::string& name) const;

  /// What the file has there; zeros beyond the section.
  [[nodiscard]] static uint64_t read(const Section& section, uint64_t address, int bytes);
  /// Whether a constant with these bits could move if the file were laid out differently.
  [[nodiscard]] bool may_be_address(uint64_t bits, uint64_t slack = 0) const;
  /// Whether it is near enough to the variables to be the heap or the stack.
  [[nodiscard]] bool is_spare_ram(uint64_t address) const;
  /// Whether the assembler has marked it as data among the code.
  [[nodiscard]] bool is_marked_data(uint64_t address) const;
  /// Whether one symbol without a type, as a linker script makes them, is at or near `own` here,
  /// and just as near `others` in `other`.
  [[nodiscard]] bool shares_marker(uint64_t own, const Image& other, uint64_t others) const;
  [[nodiscard]] uint64_t global_pointer() const { return global_pointer_; }
  /// A RISC-V file that may have the compressed instructions for doubles.
  [[nodiscard]] bool has_doubles() const { return has_doubles_; }

 private:
  friend class ElfReader;
  friend bool has_symbols(std::string_view content);

  Image(std::string_view content, bool needs_symbols);

  Isa isa_ = Isa::kThumb;
  std::vector<Section> sections_;
  std::vector<Object> objects_;
  std::vector<uint64_t> starts_;
  std::map<std::string, Name> names_;
  /// From where on there is data, or code.
  std::map<uint64_t, bool> marks_;
  /// Symbols in spare RAM, such as the top of the stack.
  std::vector<uint64_t> labels_;
  std::multimap<uint64_t, std::string> markers_;
  uint64_t global_pointer_ = 0;
  bool has_doubles_ = false;
};

/// Throws as Image does, unless it is only stripped.
bool has_symbols(std::string_view content);
std::string_view name_of(Isa isa);

}  // namespace optswarm::emulator
