#include "check/bytes/proof.h"

#include <fmt/core.h>

#include "check/bytes/unwinding.h"
#include "system/error.h"

namespace optswarm::bytes {
namespace {

const InstructionSet& instruction_set_of(const Elf& object) {
  if (object.machine == elf::EM_ARM) return kThumb;
  if (object.machine == elf::EM_AARCH64 && object.word == 8) return kAArch64;
  if (object.machine == elf::EM_RISCV) return kRiscV;
  if (object.machine == elf::EM_X86_64 && object.word == 8) return kX86;
  fail("the proof does not know its instruction set");
}

/// The object's index for each of the listing's sections, or zero.
std::vector<uint32_t> sections_in(const Elf& object, const Listing& listing) {
  std::unordered_map<std::string_view, std::vector<uint32_t>> left;
  for (auto index = static_cast<uint32_t>(object.sections.size()); --index > 0;)
    left[object.sections[index].name].push_back(index);
  std::vector<uint32_t> sections;
  for (const std::string& name : listing.sections) {
    std::vector<uint32_t>& indices = left[name];
    sections.push_back(indices.empty() ? 0 : indices.back());
    if (!indices.empty()) indices.pop_back();
  }
  return sections;
}

class Proof {
 public:
  Proof(const Listing& listing, const Files& files)
      : listing_(listing),
        files_(files),
        sections_(sections_in(files.object, listing)),
        placement_(files),
        references_(placement_),
        verdicts_(listing.functions.size()) {
    for (size_t i = 0; i < listing.functions.size(); ++i) {
      const Function& function = listing.functions[i];
      verdicts_[i].doubt = function.doubt;
      const uint32_t section =
          function.start.section < sections_.size() ? sections_[function.start.section] : 0;
      if (section != 0 && function.end <= files.object.sections[section].bytes.size()) {
        owners_[section].push_back(i);
      } else if (function.doubt.empty()) {
        verdicts_[i].doubt = "the object lacks its section";
      }
    }
  }

  std::vector<Verdict> run() {
    const Unwinding unwinding(placement_, references_);
    for (const auto& [section, functions] : owners_) {
      const Part* part = placement_.part_at(section, 0);
      for (size_t i = 0; part != nullptr && i < functions.size(); ++i) {
        const Function* next =
            i + 1 < functions.size() ? &listing_.functions[functions[i + 1]] : nullptr;
        check({listing_.functions[functions[i]], next, *part, placement_, sections_}, unwinding,
              verdicts_[functions[i]]);
      }
    }
    for (const auto& [key, part] : placement_.parts()) note(part, references_.check(part.copy));
    spread();
    return std::move(verdicts_);
  }

 private:
  struct Use {
    const Part* part;
    uint64_t offset;
  };

  void check(const LinkedFunction& linked, const Unwinding& unwinding, Verdict& verdict) {
    const uint64_t start = linked.function.start.offset;
    verdict.code = files_.object.sections[linked.part.section].bytes;
    if (linked.part.is_listed)
      verdict.bytes = linked.address_of(linked.function.end) - linked.address_of(start);
    if (!verdict.doubt.empty()) return;
    Findings findings = unwinding.check(linked);
    for (Dependence& dependence : findings.dependences) dependence.offset = start;
    if (auto fault = check_instructions(linked)) {
      // The padding after a function may be empty, and then its offset is the next one's.
      fault->offset = std::min(fault->offset, std::max(linked.function.end, start + 1) - 1);
      findings.faults.insert(findings.faults.begin(), *fault);
    }
    note(linked.part, findings);
  }

  /// The function that an offset belongs to. It has the padding that follows it.
  [[nodiscard]] std::optional<size_t> owner_of(uint32_t section, uint64_t offset) const {
    const auto found = owners_.find(section);
    if (found == owners_.end()) return std::nullopt;
    const auto after = std::ranges::upper_bound(found->second, offset, {}, [&](size_t function) {
      return listing_.functions[function].start.offset;
    });
    return after == found->second.begin() ? *after : *std::prev(after);
  }

  void note(const Part& part, const Findings& findings) {
    for (const Fault& fault : findings.faults) doubt(part, fault.offset, fault.what);
    for (const Dependence& dependence : findings.dependences)
      uses_[dependence.on].push_back({&part, dependence.offset});
  }

  /// A function that the map lists answers for itself. Any other part takes its users with it.
  void doubt(const Part& part, uint64_t offset, const std::string& what) {
    const auto owner = owner_of(part.section, offset);
    if (owner && verdicts_[*owner].doubt.empty()) {
      const auto at = static_cast<int64_t>(offset - listing_.functions[*owner].start.offset);
      verdicts_[*owner].doubt = fmt::format("at {:+#x}, {}", at, what);
    }
    if ((owner && part.is_listed) || causes_.contains(&part)) return;
    constexpr std::string_view kUses = "it uses ";
    causes_[&part] =
        what.starts_with(kUses)
            ? what
            : fmt::format("{}{}, where {}", kUses, files_.object.sections[part.section].name, what);
    doubted_.push_back(&part);
    if (!owner) doubt_targets(part, offset);
  }

  /// No code need use a table of handlers, so a wrong entry is held against its function.
  void doubt_targets(const Part& part, uint64_t offset) {
    for (const Reference& reference : part.copy.references) {
      const Symbol& symbol = files_.object.symbols[reference.symbol];
      const auto owner = owner_of(symbol.section, symbol.value + reference.addend);
      if (reference.offset != offset || !owner || !verdicts_[*owner].doubt.empty()) continue;
      verdicts_[*owner].doubt =
          fmt::format("{} does not lead to it", files_.object.sections[part.section].name);
    }
  }

  void spread() {
    while (!doubted_.empty()) {
      for (const Part* part : std::exchange(doubted_, {})) {
        for (const Use& use : uses_[part]) doubt(*use.part, use.offset, causes_[part]);
      }
    }
  }

  const Listing& listing_;
  const Files& files_;
  std::vector<uint32_t> sections_;
  Placement placement_;
  References references_;
  std::vector<Verdict> verdicts_;
  /// By the object's section, its functions in order.
  std::map<uint32_t, std::vector<size_t>> owners_;
  std::unordered_map<const Part*, std::vector<Use>> uses_;
  /// The doubt that a part gives its users, and the parts whose users have yet to get it.
  std::unordered_map<const Part*, std::string> causes_;
  std::vector<const Part*> doubted_;
};

std::vector<Verdict> try_to_prove(const Listing& listing, std::string_view object_bytes,
                                  std::string_view linked_bytes, std::string_view map) {
  Elf object = with_context("the object", [&] { return Elf::read(object_bytes); });
  const InstructionSet& set = instruction_set_of(object);
  const Elf linked = with_context("the linked file", [&] { return Elf::read(linked_bytes); });
  if (object.type != elf::ET_REL || linked.type == elf::ET_REL ||
      linked.machine != object.machine || linked.word != object.word)
    fail("the file is no finished link of the object");
  if (map.empty()) fail("the link has no map");
  for (Section& section : object.sections) {
    for (Relocation& one : section.relocations)
      one.addend = set.addend(one, part_of(section.bytes, one.offset));
  }
  const Image image(linked, map, set);
  const Files files{object, image, set};
  return Proof(listing, files).run();
}

}  // namespace

std::vector<Verdict> prove(const Listing& listing, std::string_view object, std::string_view linked,
                           std::string_view map) {
  try {
    return try_to_prove(listing, object, linked, map);
  } catch (const Error& error) {
    std::vector<Verdict> verdicts;
    verdicts.reserve(listing.functions.size());
    for (const Function& function : listing.functions)
      verdicts.push_back({function.end - function.start.offset, error.what()});
    return verdicts;
  }
}

}  // namespace optswarm::bytes
