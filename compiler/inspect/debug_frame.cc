#include "compiler/inspect/debug_frame.h"

#include <algorithm>

#include "compiler/inspect/flow.h"

namespace optswarm::inspect {
namespace {

// From DWARF 5, sections 7.24 and 7.7.1.
constexpr uint32_t kCieId = 0xffffffff;
constexpr char kAdvance = 0x40;
constexpr char kAdvance2 = 0x03;
constexpr char kAdvance4 = 0x04;
constexpr char kUndefined = 0x07;
constexpr char kSameValue = 0x08;
constexpr char kInRegister = 0x09;
constexpr char kCfa = 0x0c;
constexpr char kCfaExpression = 0x0f;
constexpr char kOffset = 0x05;
constexpr char kSignedOffset = 0x11;
constexpr char kSignedCfa = 0x12;
constexpr char kRegisterPlus = 0x70;
constexpr char kPlus = 0x22;
/// Every slot and every stack pointer is a multiple of it.
constexpr int kFactor = -4;
constexpr uint32_t kCompressed = 0x800;

std::string unsigned_leb(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string signed_leb(int64_t number) {
  std::string bytes;
  for (; number >= 0x40 || number < -0x40; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number & 0x7f);
}

std::string fixed(uint64_t number, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

/// The instructions that give each register its rule, and last those for the frame's address.
using Row = std::array<std::string, kRegisters + 1>;

class Rules {
 public:
  /// `changed` are the registers that the function writes anywhere. An ordinary function counts all
  /// scratch registers as lost throughout, which spares rows.
  Rules(const InstructionSet& set, Registers changed, bool is_shared)
      : set_(set), changed_(changed), is_shared_(is_shared) {}

  /// Without a rule for the frame's address if that is lost.
  [[nodiscard]] Row row(const State& state) const {
    Row made;
    const Registers links = only(set_.link) | only(state.link());
    for (int number = 0; number < kRegisters; ++number) {
      if (((set_.preserved | links) & only(number)) != 0) {
        made[number] = rule(state, number);
      } else if ((set_.scratch & only(number)) != 0) {
        made[number] =
            (is_shared_ && state.is_intact(number) ? kSameValue : kUndefined) + dwarf(number);
      }
    }
    for (const Registers bases : {only(set_.stack_pointer), set_.preserved, set_.scratch}) {
      for (int number = 0; number < kFirstFloat && made.back().empty(); ++number) {
        if ((bases & only(number)) == 0 || state.value(number).base != set_.stack_pointer) continue;
        const int64_t above = set_.pushed - state.value(number).offset;
        made.back() = above >= 0 ? kCfa + dwarf(number) + unsigned_leb(above)
                                 : kSignedCfa + dwarf(number) + signed_leb(above / kFactor);
      }
    }
    return made;
  }

  /// libgcc's prologues for RISC-V end with `sub sp, sp, t1`, by an amount that their entry chose.
  [[nodiscard]] std::string frame_after(const Instruction& last, const State& before) const {
    if (last.steps.size() != 1 || !before.height()) return "";
    const Step& step = last.steps[0];
    const int sp = set_.stack_pointer;
    if (step.kind != Step::Kind::kSubtract || step.to != sp || step.a != sp) return "";
    const std::string sum = static_cast<char>(kRegisterPlus + sp) +
                            signed_leb(set_.pushed - *before.height()) +
                            static_cast<char>(kRegisterPlus + step.b) + signed_leb(0) + kPlus;
    return kCfaExpression + unsigned_leb(sum.size()) + sum;
  }

  [[nodiscard]] std::string dwarf(int number) const {
    return unsigned_leb(number + (number >= kFirstFloat ? set_.float_shift : 0));
  }

 private:
  [[nodiscard]] std::string rule(const State& state, int number) const {
    const std::optional<int64_t> slot = state.slot(number);
    if (slot && ((changed_ & only(number)) != 0 || !state.is_intact(number))) {
      const int64_t factored = (*slot - set_.pushed) / kFactor;
      return factored >= 0 ? kOffset + dwarf(number) + unsigned_leb(factored)
                           : kSignedOffset + dwarf(number) + signed_leb(factored);
    }
    if (state.is_intact(number)) return kSameValue + dwarf(number);
    for (int other = 0; other < kFirstFloat; ++other) {
      if (state.value(other) == Value{number, 0}) return kInRegister + dwarf(number) + dwarf(other);
    }
    return kUndefined + dwarf(number);
  }

  const InstructionSet& set_;
  Registers changed_;
  bool is_shared_;
};

std::string changes(const Row& from, const Row& to) {
  std::string bytes;
  for (size_t i = to.size(); i-- > 0;) {
    if (from[i] != to[i]) bytes += to[i];
  }
  return bytes;
}

class FrameWriter {
 public:
  explicit FrameWriter(const CodeFile& file)
      : file_(file), set_(file.instruction_set()), flow_(file) {}

  /// Returns nothing if the old section is not as expected.
  std::optional<std::string> rewrite(const std::string& old, const std::set<std::string>& ours) {
    std::vector<std::pair<uint64_t, std::string_view>> entries;
    std::set<uint64_t> described;
    for (uint64_t at = 0; at < old.size(); at += entries.back().second.size()) {
      const uint64_t length = number_at(old, at, 4);
      if (at + 4 + length > old.size()) return std::nullopt;
      const std::string_view entry = std::string_view(old).substr(at, 4 + length);
      entries.emplace_back(at, entry);
      if (is_fde(entry)) described.insert(start_of(entry));
    }
    for (const Function& function : file_.functions()) {
      if (!function.is_shared && described.contains(function.start) &&
          (ours.contains(function.name) ||
           std::ranges::any_of(function.aliases, [&](auto& name) { return ours.contains(name); })))
        add_function(function);
    }
    add_library_prologues();
    for (const auto& [address, link] : called_) add_shared(flow_.trace(address, link));
    for (const Function& function : file_.functions()) {
      if (function.is_shared) describe(function, shared_);
    }
    std::map<uint64_t, uint64_t> moved;
    for (const auto& [at, entry] : entries) {
      if (!is_fde(entry)) {
        moved[at] = section_.size();
        if (entry.size() > 4) section_ += entry;
      } else if (!rewritten_.contains(start_of(entry))) {
        const auto cie = moved.find(number_at(entry, 4, 4));
        if (cie == moved.end()) return std::nullopt;
        section_.append(entry.substr(0, 4)).append(fixed(cie->second, 4)).append(entry.substr(8));
      }
    }
    return section_;
  }

 private:
  static bool is_fde(std::string_view entry) {
    return entry.size() > 8 && number_at(entry, 4, 4) != kCieId;
  }
  [[nodiscard]] uint64_t start_of(std::string_view fde) const {
    return file_.code_address(number_at(fde, 8, set_.word));
  }

  void add_function(const Function& function) {
    const Routine& routine = flow_.routine(function.start);
    // Its rules have to say where the address is signed.
    if (routine.signs_return_address || !file_.is_understood(function)) return;
    const Trace trace = flow_.trace(function.start, set_.link);
    describe(function, trace);
    add_shared(trace);
    for (const Routine::Way& way : routine.ways) {
      if (way.link != kNoRegister) called_.emplace(way.target, way.link);
    }
  }

  /// libgcc's own rules begin at the first of them and span several, and are wrong at their end. A
  /// debugger drops them only for rules that begin at the same place.
  void add_library_prologues() {
    const auto is_prologue = [](const Function& one) {
      return one.name.starts_with("__riscv_save_");
    };
    const auto used = std::ranges::find_if(
        called_, [&](const auto& call) { return is_prologue(*file_.function_at(call.first)); });
    if (used == called_.end()) return;
    for (const Function& function : file_.functions()) {
      if (is_prologue(function)) called_.emplace(function.start, used->second);
    }
  }

  /// Its rules have to suit all who come there.
  void add_shared(const Trace& trace) {
    for (const auto& [address, point] : trace) {
      if (!file_.function_at(address)->is_shared) continue;
      Point& known = shared_.try_emplace(address, point).first->second;
      known.before.meet(point.before);
      if (known.during && point.during) known.during->meet(*point.during);
    }
  }

  void describe(const Function& function, const Trace& trace) {
    const auto first = trace.lower_bound(function.start);
    const auto end = trace.lower_bound(function.limit);
    if (first == end) return;
    const int link = first->second.before.link();
    Registers changed = only(link) | only(set_.link);
    for (auto point = first; point != end; ++point) {
      for (int number = 0; number < kRegisters; ++number)
        changed |= point->second.before.is_intact(number) ? 0 : only(number);
    }
    const Rules rules(set_, changed, function.is_shared);
    const Row initial = Rules(set_, 0, false).row(State(set_, link));
    Row current = initial;
    uint64_t place = function.start;
    std::string program;
    const auto add = [&](uint64_t address, const Row& row) {
      const std::string bytes = changes(current, row);
      if (!bytes.empty()) program += advance(address - std::exchange(place, address)) + bytes;
      current = row;
    };
    for (auto point = first; point != end; ++point) {
      Row row = rules.row(point->second.before);
      if (row.back().empty() && point != first) {
        const auto& [address, last] = *std::prev(point);
        row.back() = rules.frame_after(*file_.instruction_at(address), last.before);
      }
      if (row.back().empty()) {
        if (!function.is_shared) return;
        row = current;
        row[link] = kUndefined + rules.dwarf(link);
      }
      add(point->first, row);
      // For an outer frame, an unwinder looks up the byte before the return address.
      if (!point->second.during) continue;
      if (row = rules.row(*point->second.during); !row.back().empty()) add(point->first + 1, row);
    }
    const std::vector<Instruction>& code = file_.instructions(function);
    const uint64_t size = std::max(function.end, code.back().end()) - function.start;
    const uint64_t cie = cie_for(link, initial);
    append(fixed(cie, 4) + fixed(function.start, set_.word) + fixed(size, set_.word) + program);
    rewritten_.insert(function.start);
  }

  static std::string advance(uint64_t bytes) {
    if (bytes == 0) return "";
    if (bytes < 0x40) return {static_cast<char>(kAdvance | bytes)};
    return bytes <= UINT16_MAX ? kAdvance2 + fixed(bytes, 2) : kAdvance4 + fixed(bytes, 4);
  }

  uint64_t cie_for(int link, const Row& initial) {
    const auto [known, fresh] = cies_.try_emplace(link, section_.size());
    // Version 1, with no augmentation, and code that is counted in bytes.
    if (fresh)
      append(fixed(kCieId, 4) + fixed(1, 1) + fixed(0, 1) + unsigned_leb(1) + signed_leb(kFactor) +
             fixed(link, 1) + changes({}, initial));
    return known->second;
  }

  void append(std::string entry) {
    while ((4 + entry.size()) % set_.word != 0) entry += '\0';
    section_ += fixed(entry.size(), 4) + entry;
  }

  const CodeFile& file_;
  const InstructionSet& set_;
  Flow flow_;
  /// The shared code that is called, and the register that it returns through.
  std::set<std::pair<uint64_t, int>> called_;
  Trace shared_;
  std::set<uint64_t> rewritten_;
  std::map<int, uint64_t> cies_;
  std::string section_;
};

}  // namespace

std::string with_exact_unwinding(std::string linked, std::string_view object) {
  if (object.find(".debug_frame") == std::string_view::npos) return linked;
  const std::unique_ptr<CodeFile> file = CodeFile::if_readable(linked);
  if (!file) return linked;
  const auto old = std::ranges::find(file->sections(), ".debug_frame", &Section::name);
  if (old == file->sections().end() || old->is_loaded) return linked;
  const auto section = FrameWriter(*file).rewrite(file->unpacked(*old), functions_of(object));
  if (!section) return linked;

  // A section's header has its name and type, and then words: flags, address, offset and size.
  const int word = file->instruction_set().word;
  std::string result = linked;
  const auto set_field = [&](const Section& of, int field, uint64_t value) {
    result.replace(of.header + 8 + field * word, word, fixed(value, word));
  };
  result.resize((result.size() + word - 1) / word * word);
  set_field(*old, 0, number_at(linked, old->header + 8, word) & ~uint64_t{kCompressed});
  set_field(*old, 2, result.size());
  set_field(*old, 3, section->size());
  // --emit-relocs has kept those of the old rules.
  for (const Section& other : file->sections()) {
    if (other.name == ".rel.debug_frame" || other.name == ".rela.debug_frame")
      set_field(other, 3, 0);
  }
  return result + *section;
}

}  // namespace optswarm::inspect
