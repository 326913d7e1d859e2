#include "client/regions.h"

#include <elf.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

#include "system/text.h"

namespace optswarm {
namespace {

constexpr size_t kLargestScript = size_t{1} << 20;
constexpr int kDeepest = 32;

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Words and single signs, without the comments.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    size_t length = std::max<size_t>(std::ranges::find_if_not(text, is_in_word) - text.begin(), 1);
    if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size() - 2) + 2;
    } else if (std::isspace(static_cast<unsigned char>(text[0])) == 0) {
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(length);
  }
  return tokens;
}

std::optional<uint64_t> number_of(std::string_view token) {
  const std::string word = lower_case(token);
  const bool hex = word.starts_with("0x");
  uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(word.data() + (hex ? 2 : 0), word.data() + word.size(), value, hex ? 16 : 10);
  const std::string_view unit(end);
  if (error != std::errc{} || (!unit.empty() && unit != "k" && unit != "m")) return std::nullopt;
  return value << (unit.empty() ? 0 : (unit == "k" ? 10 : 20));
}

/// Reads "name (attributes) : ORIGIN = sum, LENGTH = sum" wherever a MEMORY block has it.
class Parser {
 public:
  explicit Parser(std::string_view script) : tokens_(tokens_of(script)) {}

  std::vector<Region> regions() {
    while (at_ < tokens_.size()) {
      if (next() == "MEMORY" && takes("{")) read_block();
    }
    return std::move(regions_);
  }

 private:
  using Value = std::optional<uint64_t>;

  [[nodiscard]] std::string_view peek() const { return at_ < tokens_.size() ? tokens_[at_] : ""; }
  std::string_view next() { return at_ < tokens_.size() ? tokens_[at_++] : ""; }
  bool takes(std::string_view token) { return peek() == token && !next().empty(); }

  void read_block() {
    while (at_ < tokens_.size() && !takes("}")) {
      const std::string_view name = next();
      if (takes("(")) {
        while (at_ < tokens_.size() && !takes(")")) next();
      }
      if (!takes(":")) continue;
      const Value origin = bound();
      while (at_ < tokens_.size() && !is_length(peek()) && peek() != "}") next();
      const Value length = is_length(peek()) ? bound() : std::nullopt;
      // Any other sign belongs to a kind of expression that is not read here.
      if (origin && length && (peek() == "}" || (!peek().empty() && is_in_word(peek()[0]))))
        regions_.push_back({.name = std::string(name), .origin = *origin, .length = *length});
    }
  }

  static bool is_length(std::string_view word) {
    return word == "LENGTH" || word == "len" || word == "l";
  }

  Value bound() {
    next();
    const Value value = takes("=") ? sum(0) : std::nullopt;
    takes(",");
    return peek().empty() || peek() == "}" || is_in_word(peek()[0]) ? value : std::nullopt;
  }

  Value sum(int depth) {
    Value value = product(depth);
    while (value && (peek() == "+" || peek() == "-")) {
      const bool adds = next() == "+";
      const Value other = product(depth);
      value = other ? Value(adds ? *value + *other : *value - *other) : std::nullopt;
    }
    return value;
  }

  Value product(int depth) {
    Value value = operand(depth);
    while (value && takes("*")) {
      const Value other = operand(depth);
      value = other ? Value(*value * *other) : std::nullopt;
    }
    return value;
  }

  Value operand(int depth) {
    const std::string_view word = next();
    if (word == "(" && depth < kDeepest) {
      const Value value = sum(depth + 1);
      return takes(")") ? value : std::nullopt;
    }
    if ((word != "ORIGIN" && word != "LENGTH") || !takes("(")) return number_of(word);
    const auto region = std::ranges::find(regions_, next(), &Region::name);
    if (!takes(")") || region == regions_.end()) return std::nullopt;
    return word == "ORIGIN" ? region->origin : region->length;
  }

  std::vector<std::string_view> tokens_;
  size_t at_ = 0;
  std::vector<Region> regions_;
};

struct Stored {
  uint64_t address;
  uint64_t bytes;
};

/// Where the file's bytes are loaded to.
template <class Header, class Segment>
std::vector<Stored> stored_in(std::string_view file) {
  std::vector<Stored> all;
  Header header{};
  if (file.size() < sizeof header) return all;
  file.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (header.e_phoff > file.size() ||
      header.e_phnum > (file.size() - header.e_phoff) / sizeof(Segment))
    return all;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Segment segment{};
    std::memcpy(&segment, file.data() + header.e_phoff + i * sizeof segment, sizeof segment);
    if (segment.p_type == PT_LOAD && segment.p_filesz != 0)
      all.push_back({.address = segment.p_paddr, .bytes = segment.p_filesz});
  }
  return all;
}

}  // namespace

std::vector<Region> regions_in(std::string_view script) { return Parser(script).regions(); }

std::vector<Region> regions_of(const pb::Link& link) {
  std::vector<Region> all;
  for (const std::string& content : link.contents()) {
    if (content.size() <= kLargestScript && content.find('\0') == std::string::npos)
      std::ranges::move(regions_in(content), std::back_inserter(all));
  }
  return all;
}

std::optional<Headroom> headroom_of(std::string_view file, const std::vector<Region>& regions) {
  if (file.size() < EI_NIDENT || !file.starts_with(ELFMAG) || file[EI_DATA] != ELFDATA2LSB)
    return std::nullopt;
  struct Use {
    uint64_t bytes = 0;
    uint64_t end = 0;
  };
  std::map<const Region*, Use> uses;
  const Region* region = nullptr;
  std::vector<Stored> parts = file[EI_CLASS] == ELFCLASS32
                                  ? stored_in<Elf32_Ehdr, Elf32_Phdr>(file)
                                  : stored_in<Elf64_Ehdr, Elf64_Phdr>(file);
  std::ranges::sort(parts, {}, &Stored::address);
  for (const Stored& part : parts) {
    const auto holder = std::ranges::find_if(
        regions, [&](const Region& one) { return part.address - one.origin < one.length; });
    // What follows an overflow still belongs to that region.
    const bool overflowed = region != nullptr && uses[region].end > region->length &&
                            part.address - region->origin < 2 * uses[region].end;
    if (!overflowed) region = holder != regions.end() ? &*holder : nullptr;
    if (region == nullptr) continue;
    Use& use = uses[region];
    use.bytes += part.bytes;
    use.end = std::max(use.end, part.address - region->origin + part.bytes);
  }
  const auto most =
      std::ranges::max_element(uses, {}, [](const auto& entry) { return entry.second.bytes; });
  if (most == uses.end()) return std::nullopt;
  return Headroom{.region = most->first->name,
                  .bytes = static_cast<int64_t>(most->first->length - most->second.end)};
}

}  // namespace optswarm
