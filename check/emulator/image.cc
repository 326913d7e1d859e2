#include "check/emulator/image.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "system/error.h"
#include "system/text.h"

namespace optswarm::emulator {
namespace {

/// No microcontroller has more RAM in one piece, and Cortex-M's bit bands begin twice as far up.
constexpr uint64_t kSpareRam = uint64_t{16} << 20;
/// Below it there is only a vector table.
constexpr uint64_t kLowestAddress = 0x40;

template <class Record>
Record record_at(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Record))
    refuse("it is damaged: it ends before one of its headers or symbols");
  Record record;
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

std::optional<Isa> isa_of(std::string_view content) {
  const auto header = record_at<Elf32_Ehdr>(content, 0);
  const bool wide = header.e_ident[EI_CLASS] == ELFCLASS64;
  if (header.e_ident[EI_DATA] != ELFDATA2LSB) return std::nullopt;
  if (header.e_machine == EM_ARM && !wide) return Isa::kThumb;
  if (header.e_machine == EM_RISCV) return wide ? Isa::kRiscv64 : Isa::kRiscv32;
  return std::nullopt;
}

std::string machine_of(std::string_view content) {
  const auto header = record_at<Elf32_Ehdr>(content, 0);
  if (header.e_ident[EI_DATA] != ELFDATA2LSB) return "a big-endian machine";
  const std::map<int, std::string> known{
      {EM_X86_64, "x86-64"}, {EM_386, "x86"}, {EM_AARCH64, "AArch64"}, {EM_AVR, "AVR"}};
  const auto found = known.find(header.e_machine);
  return found != known.end() ? found->second : fmt::format("ELF machine {}", header.e_machine);
}

bool names_shared_code(const std::string& name) {
  return name.starts_with("OUTLINED_") || name.starts_with("__riscv_save_") ||
         name.starts_with("__riscv_restore_") || name.starts_with("__gnu_thumb1_case_") ||
         (name.starts_with("__") &&
          (name.find("Thunk_") != std::string::npos || name.ends_with("_veneer")));
}

struct Symbol {
  std::string name;
  std::string file;
  uint64_t start;
  uint64_t size;
  const Section* section;
  bool is_function;
  bool is_arm;
  bool global;
};

}  // namespace

class ElfReader {
 public:
  ElfReader(Image& image, std::string_view content) : image_(image), content_(content) {}

  template <class Header, class SectionHeader, class Entry>
  void read() {
    const auto header = record_at<Header>(content_, 0);
    if (header.e_type == ET_REL) refuse("it is an object file, and has yet to be linked");
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN) refuse("it is not a linked program");
    std::vector<SectionHeader> headers;
    headers.reserve(header.e_shnum);
    for (uint64_t i = 0; i < header.e_shnum; ++i)
      headers.push_back(record_at<SectionHeader>(content_, header.e_shoff + i * sizeof headers[0]));
    image_.sections_.reserve(headers.size());
    for (const SectionHeader& one : headers) add_section(one);
    const auto table = std::ranges::find(headers, SHT_SYMTAB, &SectionHeader::sh_type);
    if (table == headers.end()) return;
    if (table->sh_link >= headers.size()) refuse("it is damaged: its symbols have no names");
    const std::string_view entries = content_of(*table);
    const std::string_view names = content_of(headers[table->sh_link]);
    for (size_t offset = 0; offset < entries.size(); offset += sizeof(Entry)) {
      const auto entry = record_at<Entry>(entries, offset);
      if (entry.st_name >= names.size()) refuse("it is damaged: a symbol has no name");
      const std::string_view rest = names.substr(entry.st_name);
      add_symbol(entry, valid_utf8(rest.substr(0, rest.find('\0'))));
    }
    make_objects();
  }

 private:
  template <class SectionHeader>
  [[nodiscard]] std::string_view content_of(const SectionHeader& header) const {
    if (header.sh_type == SHT_NOBITS) return {};
    if (header.sh_offset > content_.size() || content_.size() - header.sh_offset < header.sh_size)
      refuse("it is damaged: it ends before one of its sections");
    return content_.substr(header.sh_offset, header.sh_size);
  }

  template <class SectionHeader>
  void add_section(const SectionHeader& header) {
    if (image_.isa_ != Isa::kThumb && header.sh_type == SHT_RISCV_ATTRIBUTES)
      image_.has_doubles_ = content_of(header).find("_d2p") != std::string_view::npos &&
                            content_of(header).find("_zcmp") == std::string_view::npos;
    const bool loaded = (header.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC;
    by_index_.push_back(nullptr);
    if (!loaded || header.sh_size == 0) return;
    if (header.sh_addr + header.sh_size < header.sh_addr)
      refuse("it is damaged: a section runs past the last address");
    by_index_.back() = &image_.sections_.emplace_back(
        Section{.start = header.sh_addr,
                .size = header.sh_size,
                .content = content_of(header),
                .writable = (header.sh_flags & SHF_WRITE) != 0,
                .executable = (header.sh_flags & SHF_EXECINSTR) != 0});
  }

  template <class Entry>
  void add_symbol(const Entry& entry, const std::string& name) {
    const int type = ELF32_ST_TYPE(entry.st_info);
    const bool global = ELF32_ST_BIND(entry.st_info) != STB_LOCAL;
    if (type == STT_FILE) file_ = name;
    if (name == "__global_pointer$") image_.global_pointer_ = entry.st_value;
    if (type == STT_NOTYPE && !name.empty() && !name.starts_with('$') && !name.starts_with(".L"))
      image_.markers_.emplace(entry.st_value, name);
    if (type == STT_NOTYPE && image_.is_spare_ram(entry.st_value))
      image_.labels_.push_back(entry.st_value);
    const Section* section =
        entry.st_shndx < by_index_.size() ? by_index_[entry.st_shndx] : nullptr;
    if (section == nullptr) return;
    if (type == STT_NOTYPE && name.starts_with('$'))
      image_.marks_[entry.st_value] = name.starts_with("$d");
    const bool is_function = type == STT_FUNC;
    // A compiler's own labels are numbered differently in each build.
    if (!is_function && (type != STT_OBJECT || entry.st_size == 0 || name.starts_with(".L")))
      return;
    const uint64_t start = is_function ? entry.st_value & ~1ULL : entry.st_value;
    if (start - section->start >= section->size || name.empty()) return;
    const bool is_arm = is_function && image_.isa_ == Isa::kThumb && start == entry.st_value;
    symbols_.push_back({name, global ? "" : file_, start,
                        std::min<uint64_t>(entry.st_size, section->start + section->size - start),
                        section, is_function, is_arm, global});
    ++uses_[name];
  }

  /// Where symbols overlap, as the entries of one routine in assembly do, each ends the one before.
  void make_objects() {
    std::ranges::stable_sort(symbols_, {}, &Symbol::start);
    std::vector<const Section*> sections = by_index_;
    std::erase(sections, nullptr);
    std::ranges::stable_sort(sections, {}, &Section::start);
    std::vector<Object>& objects = image_.objects_;
    std::map<std::string, std::vector<std::pair<size_t, bool>>> owners;
    for (const Section* section : sections) {
      if (!objects.empty() && objects.back().end > section->start) continue;
      const uint64_t end = section->start + section->size;
      objects.push_back({section->start, end, section});
      uint64_t size = 0;
      const auto close = [&](uint64_t limit) {
        Object& last = objects.back();
        last.end = size != 0 ? std::min(limit, last.start + size) : limit;
        if (last.end < limit) objects.push_back({last.end, limit, section});
        size = 0;
      };
      for (const Symbol& symbol : symbols_) {
        if (symbol.section != section) continue;
        if (symbol.start != objects.back().start) {
          close(symbol.start);
          objects.push_back({symbol.start, end, section});
        }
        size = std::max(size, symbol.size);
        objects.back().is_function |= symbol.is_function;
        objects.back().is_arm |= symbol.is_arm;
        objects.back().is_shared |= names_shared_code(symbol.name);
        const bool plain = symbol.global || uses_[symbol.name] == 1;
        const std::string name = plain ? symbol.name : symbol.file + ":" + symbol.name;
        objects.back().names.push_back(name);
        owners[name].emplace_back(objects.size() - 1, symbol.global);
      }
      close(end);
    }
    for (Object& object : objects) {
      std::ranges::sort(object.names);
      image_.starts_.push_back(object.start);
    }
    for (const auto& [name, found] : owners) {
      if (found.size() == 1) image_.names_[name] = {&objects[found[0].first], found[0].second};
    }
  }

  Image& image_;
  std::string_view content_;
  std::vector<const Section*> by_index_;
  std::vector<Symbol> symbols_;
  std::map<std::string, int> uses_;
  std::string file_;
};

Image::Image(std::string_view content, bool needs_symbols) {
  if (!content.starts_with(ELFMAG)) refuse("it is not an ELF file");
  const std::optional<Isa> isa = isa_of(content);
  if (!isa) refuse("it is for {}, and only Thumb and RISC-V can be run", machine_of(content));
  isa_ = *isa;
  ElfReader reader(*this, content);
  isa_ == Isa::kRiscv64 ? reader.read<Elf64_Ehdr, Elf64_Shdr, Elf64_Sym>()
                        : reader.read<Elf32_Ehdr, Elf32_Shdr, Elf32_Sym>();
  if (needs_symbols && names_.empty())
    refuse("it has no symbols; compare it before it is stripped");
  std::ranges::sort(labels_);
}

const Object* Image::at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(starts_, address);
  if (after == starts_.begin()) return nullptr;
  const Object& object = objects_[after - starts_.begin() - 1];
  return object.holds(address) ? &object : nullptr;
}

const Object* Image::named(const std::string& name) const {
  const auto found = names_.find(name);
  return found != names_.end() ? found->second.object : nullptr;
}

uint64_t Image::read(const Section& section, uint64_t address, int bytes) {
  uint64_t bits = 0;
  for (int i = 0; i < bytes; ++i) {
    const uint64_t offset = address + i - section.start;
    if (offset < section.content.size())
      bits |= uint64_t{static_cast<uint8_t>(section.content[offset])} << (8 * i);
  }
  return bits;
}

bool Image::may_be_address(uint64_t bits, uint64_t slack) const {
  for (const Section& section : sections_) {
    if (bits + slack - section.start > section.size + 2 * slack) continue;
    // Where flash begins at 0, that rules out most small numbers.
    const Object* object = slack == 0 ? at(bits) : nullptr;
    if (object == nullptr || !object->is_function) return slack != 0 || bits >= kLowestAddress;
    return bits == object->start + (isa_ == Isa::kThumb ? 1 : 0) || is_marked_data(bits);
  }
  const auto label = std::ranges::lower_bound(labels_, bits - std::min(bits, slack));
  return label != labels_.end() && *label <= bits + slack;
}

bool Image::is_spare_ram(uint64_t address) const {
  return std::ranges::any_of(sections_, [&](const Section& section) {
    return section.writable && address - section.start <= section.size + kSpareRam;
  });
}

bool Image::is_marked_data(uint64_t address) const {
  const auto after = marks_.upper_bound(address);
  return after != marks_.begin() && std::prev(after)->second;
}

bool Image::shares_marker(uint64_t own, const Image& other, uint64_t others) const {
  // Compilers fold a loop's first step, or a member's offset, into such an address.
  constexpr uint64_t kReach = 16;
  for (auto one = markers_.lower_bound(own - std::min(own, kReach));
       one != markers_.end() && one->first <= own + kReach; ++one) {
    const auto [from, to] = other.markers_.equal_range(one->first + (others - own));
    if (std::any_of(from, to, [&](const auto& same) { return same.second == one->second; }))
      return true;
  }
  return false;
}

bool has_symbols(std::string_view content) { return !Image(content, false).names().empty(); }

std::string_view name_of(Isa isa) {
  if (isa == Isa::kThumb) return "Thumb";
  return isa == Isa::kRiscv32 ? "RV32" : "RV64";
}

}  // namespace optswarm::emulator
