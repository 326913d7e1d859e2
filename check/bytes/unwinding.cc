// After the Linux Standard Base's "Exception Frames" and Arm's "Exception Handling ABI".

#include "check/bytes/unwinding.h"

namespace optswarm::bytes {
namespace {

/// The encoding of a value that is left out.
constexpr uint64_t kOmitted = 0xFF;
constexpr uint64_t kCannotUnwind = 1;
constexpr uint64_t kIndexEntry = 8;
/// A record's length, and its distance from its CIE.
constexpr uint64_t kRecordHead = 8;

class Cursor {
 public:
  Cursor(std::string_view bytes, uint64_t address, uint32_t word, uint64_t offset = 0)
      : bytes_(bytes), address_(address), word_(word), offset_(offset) {}

  [[nodiscard]] uint64_t offset() const { return offset_; }
  uint64_t fixed(uint64_t size) { return number_at(bytes_, (offset_ += size) - size, size); }
  uint64_t uleb() { return take_uleb(bytes_, offset_); }
  std::string_view string() {
    const std::string_view rest = part_of(bytes_, offset_);
    const std::string_view text = rest.substr(0, rest.find('\0'));
    offset_ += text.size() + 1;
    return text;
  }
  /// Zero stays zero, whatever it counts from.
  uint64_t encoded(uint64_t encoding) {
    const uint64_t origin = bits(encoding, 6, 4) == 1 ? address_ + offset_ : 0;
    const uint64_t form = bits(encoding, 2, 0);
    const uint64_t size = form == 0 ? word_ : 1 << std::min<uint64_t>(form - 1, 3);
    uint64_t value = form == 1 ? uleb() : fixed(size);
    if (form != 1 && bits(encoding, 3, 3) != 0) value = sign_extended(value, 8 * size);
    return value == 0 ? 0 : (origin + value) & low_bits(8 * word_);
  }

 private:
  std::string_view bytes_;
  uint64_t address_;
  uint32_t word_;
  uint64_t offset_;
};

/// What a CIE says of its FDEs' fields.
struct Encodings {
  uint64_t code = 0;
  uint64_t call_sites = kOmitted;
  /// The bytes of code in a step, if they have no fields but their range; and else 0.
  uint64_t plain_unit = 0;
  /// Where the CIE's own rules begin.
  uint64_t first_rule = 0;
};

Encodings encodings_in(Cursor common) {
  Encodings encodings;
  const bool is_first_version = common.fixed(1) == 1;
  const std::string_view letters = common.string();
  if (const uint64_t unit = common.uleb(); letters == "zR") encodings.plain_unit = unit;
  common.uleb();
  is_first_version ? common.fixed(1) : common.uleb();
  for (const char letter : letters) {
    if (letter == 'z') common.uleb();
    if (letter == 'P') common.encoded(common.fixed(1));
    if (letter == 'L') encodings.call_sites = common.fixed(1);
    if (letter == 'R') encodings.code = common.fixed(1);
  }
  encodings.first_rule = common.offset();
  return encodings;
}

/// The range that the map gives the input sections of one kind.
std::pair<uint64_t, uint64_t> extent_of(const Image& image, std::string_view name) {
  uint64_t begin = UINT64_MAX;
  uint64_t end = 0;
  for (const audit::MapRow& row : image.rows()) {
    // gold names what it has rebuilt "** eh_frame".
    const std::string_view section = row.section.starts_with("** ") ? row.output : row.section;
    if (!section.starts_with(name) || part_of(section, name.size()).starts_with('_') ||
        row.size == 0)
      continue;
    begin = std::min(begin, row.address);
    end = std::max(end, row.address + row.size);
  }
  const auto whole = std::ranges::find(image.file().sections, name, &Section::name);
  if (end == 0 && whole != image.file().sections.end() && whole->has(elf::SHF_ALLOC))
    return {whole->address, whole->address + whole->size};
  // A script may give an output section no place in memory.
  if (image.from(begin).empty()) return {};
  return {begin, end};
}

uint64_t offset_31(const Image& image, uint64_t address) {
  return (address + sign_extended(number_at(image.from(address), 0, 4), 31)) & UINT32_MAX;
}

/// The personality routine looks up the byte before the return address, in a sorted table.
std::optional<Fault> check_calls(const LinkedFunction& linked, std::optional<uint64_t> address) {
  struct Site {
    uint64_t begin;
    uint64_t end;
    uint64_t pad;
  };
  std::vector<Site> sites;
  const uint64_t start = linked.address_of(linked.function.start.offset);
  if (address) {
    const Image& image = linked.placement.files().image;
    const std::string_view bytes = image.from(*address);
    Cursor table(bytes, *address, image.file().word);
    if (table.fixed(1) != kOmitted)
      return Fault{linked.function.start.offset, "its landing pads have an origin of their own"};
    if (table.fixed(1) != kOmitted) table.uleb();
    const uint64_t encoding = table.fixed(1);
    const uint64_t size = table.uleb();
    for (const uint64_t end = std::min(table.offset() + size, bytes.size());
         table.offset() < end;) {
      const uint64_t begin = table.encoded(encoding);
      const uint64_t length = table.encoded(encoding);
      if (!sites.empty() && begin < sites.back().end)
        return Fault{linked.function.start.offset, "its call-site table is out of order"};
      sites.push_back({begin, begin + length, table.encoded(encoding)});
      table.uleb();
    }
  }
  for (const Instruction& call : linked.function.instructions) {
    if (!call.landing_pad && !(call.may_throw && address)) continue;
    const uint64_t at = linked.address_of(call.offset + call.size) - 1 - start;
    const auto site = std::ranges::upper_bound(sites, at, {}, &Site::end);
    if (site == sites.end() || site->begin > at)
      return Fault{call.offset, "a call that may throw has no entry in the call-site table"};
    if (site->pad != (call.landing_pad ? linked.address_of(*call.landing_pad) - start : 0))
      return Fault{call.offset, "a call has another landing pad"};
  }
  return std::nullopt;
}

}  // namespace

Unwinding::Unwinding(Placement& placement, const References& references)
    : placement_(placement), references_(references), files_(placement.files()) {
  read_object();
  const auto [frames, frames_end] = extent_of(files_.image, ".eh_frame");
  read_frames(frames, frames_end);
  const auto [index, index_end] = extent_of(files_.image, ".ARM.exidx");
  for (const Segment& segment : files_.image.file().segments) {
    if (segment.type == elf::PT_GNU_EH_FRAME)
      search_table_ = {segment.address,
                       part_of(files_.image.from(segment.address), 0, segment.size)};
  }
  read_index(index, index_end);
}

void Unwinding::read_object() {
  for (uint32_t index = 0; const Section& section : files_.object.sections) {
    const auto note = [&](std::map<Spot, Spot>& entries, uint64_t entry, uint64_t field) {
      const auto found =
          std::ranges::lower_bound(section.relocations, field, {}, &Relocation::offset);
      if (found == section.relocations.end() || found->offset != field) return;
      const Symbol& symbol = files_.object.symbols[found->symbol];
      entries[{symbol.section, (symbol.value + found->addend) & ~files_.set.code_bit}] = {index,
                                                                                          entry};
    };
    if (section.name == ".eh_frame") {
      for (uint64_t at = 0; at < section.size; at += 4 + number_at(section.bytes, at, 4)) {
        if (number_at(section.bytes, at + 4, 4) != 0) note(own_frames_, at, at + kRecordHead);
      }
    } else if (section.name.starts_with(".ARM.exidx")) {
      for (uint64_t at = 0; at < section.size; at += kIndexEntry) note(own_index_, at, at);
    }
    ++index;
  }
}

void Unwinding::read_frames(uint64_t begin, uint64_t end) {
  const Image& image = files_.image;
  const auto record_at = [&](uint64_t address) {
    const std::string_view bytes = image.from(address);
    return Record{address, part_of(bytes, 0, 4 + number_at(bytes, 0, 4))};
  };
  const auto body_of = [&](const Record& record) {
    return Cursor(record.bytes, record.address, image.file().word, kRecordHead);
  };
  for (uint64_t at = begin; at < end;) {
    Frame frame{.record = record_at(at)};
    if (frame.record.bytes.empty()) break;
    at += frame.record.bytes.size();
    const uint64_t back = number_at(frame.record.bytes, 4, 4);
    if (back == 0) continue;
    frame.common = record_at(frame.record.address + 4 - back);
    const Encodings encodings = encodings_in(body_of(frame.common));
    Cursor body = body_of(frame.record);
    const uint64_t start = body.encoded(encodings.code);
    frame.size = body.encoded(bits(encodings.code, 3, 0));
    frame.common_rules = part_of(frame.common.bytes, encodings.first_rule);
    frame.first_rule = body.offset() + 1;
    if (number_at(frame.record.bytes, body.offset(), 1) == 0) frame.unit = encodings.plain_unit;
    if (encodings.call_sites != kOmitted && body.uleb() != 0) {
      if (const uint64_t table = body.encoded(encodings.call_sites)) frame.call_sites = table;
    }
    if (frame.size != 0) frames_.emplace(start, frame);
  }
}

void Unwinding::read_index(uint64_t begin, uint64_t end) {
  for (uint64_t at = begin; at < end && !files_.image.from(at).empty(); at += kIndexEntry)
    index_.emplace_back(offset_31(files_.image, at) & ~uint64_t{1}, at + 4);
}

bool Unwinding::is_indexed(uint64_t start, uint64_t last, const Frame& frame) const {
  // Without a sorted table of signed words, the unwinder goes through all records.
  constexpr uint64_t kUsualHead = 0x3B031B01;
  if (!search_table_ || number_at(search_table_->bytes, 0, 4) != kUsualHead) return true;
  const auto word = [&](uint64_t entry, uint64_t field) {
    const uint64_t number = number_at(search_table_->bytes, 12 + 8 * entry + field, 4);
    return (search_table_->address + sign_extended(number, 32)) & files_.image.address_mask();
  };
  uint64_t low = 0;
  for (uint64_t high = number_at(search_table_->bytes, 8, 4); high > low + 1;) {
    const uint64_t middle = (low + high) / 2;
    (word(middle, 0) <= last ? low : high) = middle;
  }
  return word(low, 0) == start && word(low, 4) == frame.record.address;
}

/// Only such an entry leads to a call-site table that the linker has folded into another.
Findings Unwinding::compare(const Section& section, uint64_t begin, uint64_t end,
                            uint64_t address) const {
  const Copy copy = Walk::compare(files_, section, begin, end, address, files_.image.from(address));
  placement_.place_targets_of(copy);
  return references_.check(copy);
}

/// The linker may change the padding at a record's end, which is zeros.
void Unwinding::compare(const Section& section, uint64_t offset, const Record& record,
                        Findings& findings) const {
  const std::string_view own =
      part_of(section.bytes, offset, 4 + number_at(section.bytes, offset, 4));
  const uint64_t shared = std::max(std::min(own.size(), record.bytes.size()), kRecordHead);
  const Findings found =
      compare(section, offset + kRecordHead, offset + shared, record.address + kRecordHead);
  const auto has_more = [&](std::string_view bytes) {
    return bytes.find_first_not_of('\0', shared) != std::string_view::npos;
  };
  if (!found.faults.empty() || has_more(own) || has_more(record.bytes))
    findings.faults.push_back({0, "its entry in .eh_frame is not the object's"});
  for (const Dependence& dependence : found.dependences) findings.dependences.push_back(dependence);
}

bool Unwinding::has_rules_of(std::string_view own, const Frame& frame, uint64_t skipped,
                             uint64_t size) {
  const auto table_for = [&](std::string_view entry) {
    return table_of(std::string(frame.common_rules).append(part_of(entry, frame.first_rule)),
                    frame.unit);
  };
  if (!frame.table) frame.table = table_for(frame.record.bytes);
  const std::optional<RuleTable> table = table_for(own);
  return table && frame.table && part_of(*table, 0, size) == part_of(*frame.table, skipped, size);
}

std::optional<uint64_t> Unwinding::check_frame(const LinkedFunction& linked,
                                               Findings& findings) const {
  const Function& function = linked.function;
  const uint64_t start = linked.address_of(function.start.offset);
  const auto own = own_frames_.find({linked.part.section, function.start.offset});
  const uint64_t size = linked.address_of(function.end) - start;
  auto found = frames_.upper_bound(start);
  found = found == frames_.begin() ? frames_.end() : std::prev(found);
  if (own == own_frames_.end() || found == frames_.end() ||
      found->first + found->second.size < start + size) {
    findings.faults.push_back({0, "no entry in .eh_frame covers it"});
    return std::nullopt;
  }
  const Frame& frame = found->second;
  if (!is_indexed(found->first, start + size - 1, frame))
    findings.faults.push_back({0, ".eh_frame_hdr does not lead to it"});
  const auto [index, offset] = own->second;
  const Section& section = files_.object.sections[index];
  // The linker changes no distance in code whose entries are joined.
  const bool is_shared = frame.unit != 0 && size == function.end - function.start.offset &&
                         (found->first != start || frame.size > size);
  const std::string_view entry =
      part_of(section.bytes, offset, 4 + number_at(section.bytes, offset, 4));
  if (!is_shared || !has_rules_of(entry, frame, start - found->first, size))
    compare(section, offset, frame.record, findings);
  compare(section, offset + 4 - number_at(section.bytes, offset + 4, 4), frame.common, findings);
  return frame.call_sites;
}

/// An entry holds up to the next one, and the linker drops one that repeats the last.
std::optional<uint64_t> Unwinding::check_index(const LinkedFunction& linked,
                                               Findings& findings) const {
  const Function& function = linked.function;
  const auto own = own_index_.find({linked.part.section, function.start.offset});
  if (own == own_index_.end()) {
    findings.faults.push_back({0, "the object has no entry in .ARM.exidx for it"});
    return std::nullopt;
  }
  const Section& section = files_.object.sections[own->second.first];
  const uint64_t offset = own->second.second + 4;
  const uint64_t start = linked.address_of(function.start.offset);
  const auto after =
      std::ranges::upper_bound(index_, start, {}, &std::pair<uint64_t, uint64_t>::first);
  const uint64_t word = number_at(section.bytes, offset, 4);
  if (after == index_.begin() && word == kCannotUnwind) return std::nullopt;
  if (after == index_.begin() ||
      (after != index_.end() && after->first < linked.address_of(function.end))) {
    findings.faults.push_back({0, "no entry in .ARM.exidx covers it"});
    return std::nullopt;
  }
  const auto [entry_start, address] = *std::prev(after);
  const Findings found = compare(section, offset, offset + 4, address);
  findings.dependences = found.dependences;
  // Otherwise the word is a distance to .ARM.extab, and the call sites count from the entry's
  // start.
  const bool is_whole = word == kCannotUnwind || bits(word, 31, 31) != 0;
  if (!found.faults.empty() || (!is_whole && entry_start != start))
    findings.faults.push_back({0, "its entry in .ARM.exidx is not the object's"});
  if (is_whole) return std::nullopt;
  // A personality routine, some words of unwinding instructions, and its own data.
  const uint64_t table = offset_31(files_.image, address) & ~uint64_t{1};
  const uint64_t head = number_at(files_.image.from(table), 0, 8);
  if (bits(head, 31, 31) != 0) return std::nullopt;
  return table + 8 + 4 * bits(head, 63, 56);
}

Findings Unwinding::check(const LinkedFunction& linked) const {
  const Function& function = linked.function;
  Findings findings;
  // The linker folds functions whatever their entries are, so one may get another's.
  if (function.end == function.start.offset ||
      (!linked.part.is_listed &&
       std::ranges::none_of(function.instructions, &Instruction::may_throw)))
    return findings;
  std::optional<uint64_t> call_sites;
  if (!index_.empty()) {
    call_sites = check_index(linked, findings);
  } else if (!frames_.empty()) {
    if (function.has_frame_entry) call_sites = check_frame(linked, findings);
  } else {
    return findings;
  }
  for (Fault& fault : findings.faults) fault.offset = function.start.offset;
  if (const auto fault = check_calls(linked, call_sites)) findings.faults.push_back(*fault);
  return findings;
}

}  // namespace optswarm::bytes
