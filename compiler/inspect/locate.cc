#include "compiler/inspect/locate.h"

#include <llvm/Demangle/Demangle.h>

#include <algorithm>

#include "compiler/inspect/flow.h"
#include "compiler/inspect/source_lines.h"
#include "machine/line_labels.h"
#include "system/error.h"

namespace optswarm::inspect {
namespace {

constexpr int kLongestStub = 1024;

/// A place from which a function comes to some instruction of shared code.
struct Site {
  const Function* function;
  Routine::Way way;
  /// How many of the function's instructions the shared code has run by then.
  int ordinal;
};

}  // namespace

class Locator::Sites {
 public:
  explicit Sites(const CodeFile& file) : file_(file), flow_(file), lines_(file) {}

  Location locate(uint64_t pc, std::optional<uint64_t> back) {
    pc = file_.code_address(pc);
    if (back) back = file_.code_address(*back);
    const Function* function = file_.function_at(pc);
    if (function == nullptr) refuse("{:#x} is in none of its functions", pc);
    if (file_.instruction_at(pc) == nullptr)
      refuse("no instruction of {} begins at {:#x}; is this the build that ran?", function->name,
             pc);
    Location location{.symbol = function->name, .is_shared = function->is_shared};
    const std::vector<Site> all = function->is_shared ? sites_of(pc) : std::vector<Site>();
    const std::vector<Site> sites = back ? narrowed(all, *back) : all;
    for (const Site& site : sites) {
      if (const SourcePlace place = place_of(site); std::ranges::count(location.places, place) == 0)
        location.places.push_back(place);
    }
    if (sites.empty()) location.places.push_back(lines_.place_at(pc));
    const bool is_called = !sites.empty() && sites[0].way.link != kNoRegister;
    location.return_address =
        is_called ? return_address(sites[0].way.target, sites[0].way.link, pc)
                  : return_address((sites.empty() ? function : sites[0].function)->start,
                                   file_.instruction_set().link, pc);
    if (back && (sites.empty() || sites[0].way.back != *back) && follows_call(*back))
      location.caller = lines_.place_at(*back - 1);
    return location;
  }

 private:
  std::vector<Site> sites_of(uint64_t pc) {
    if (!std::exchange(has_sites_, true)) {
      for (const Function& function : file_.functions()) {
        if (function.is_shared || !function.is_typed) continue;
        for (const Routine::Way& way : flow_.routine(function.start).ways) walk(function, way);
      }
    }
    return sites_[pc];
  }

  /// If it is the first half of a far call or jump of RISC-V: the address that it makes.
  [[nodiscard]] std::optional<uint64_t> base_for_next(const Instruction& one) const {
    const Instruction* next = file_.instruction_at(one.end());
    if (next == nullptr || !next->is_indirect || one.steps.size() != 1) return std::nullopt;
    const Step& step = one.steps[0];
    if (step.kind != Step::Kind::kAdd || step.a != kNoRegister || step.to != next->via)
      return std::nullopt;
    return step.constant;
  }

  void walk(const Function& function, const Routine::Way& way) {
    uint64_t address = way.target;
    std::optional<uint64_t> far_base;
    for (int count = 0, ordinal = 0; count < kLongestStub; ++count) {
      const Instruction* one = file_.instruction_at(address);
      if (one == nullptr || !file_.function_at(address)->is_shared) return;
      sites_[address].push_back({&function, way, ordinal});
      if (const std::optional<uint64_t> base = base_for_next(*one)) {
        far_base = base;
        address = one->end();
        continue;
      }
      const std::optional<uint64_t> base = std::exchange(far_base, std::nullopt);
      if (one->flow == Instruction::Flow::kJump && (!one->is_indirect || base)) {
        address = file_.code_address(one->target + base.value_or(0));
      } else if (one->flow == Instruction::Flow::kNext || one->flow == Instruction::Flow::kCall) {
        address = one->end();
        ordinal += one->is_padding ? 0 : 1;
      } else {
        return;
      }
    }
  }

  [[nodiscard]] bool follows_call(uint64_t back) const {
    const Function* function = file_.function_at(back - 1);
    return function != nullptr &&
           std::ranges::any_of(file_.instructions(*function), [&](const Instruction& one) {
             return one.end() == back && one.flow == Instruction::Flow::kCall;
           });
  }

  /// The functions that can be running while `back` is their return address. Nothing if a call
  /// or a jump through a pointer leaves that open.
  std::optional<std::set<uint64_t>> callees_at(uint64_t back) {
    const Function* caller = file_.function_at(back - 1);
    if (caller == nullptr) return std::nullopt;
    std::vector<uint64_t> open;
    for (const Routine::Edge& edge : flow_.routine(caller->start).edges) {
      if (edge.back == back) open.push_back(edge.target);
    }
    if (open.empty()) return std::nullopt;
    std::set<uint64_t> callees;
    for (size_t i = 0; i < open.size(); ++i) {
      if (!callees.insert(open[i]).second) continue;
      const Routine& routine = flow_.routine(open[i]);
      if (routine.may_jump_anywhere) return std::nullopt;
      for (const Routine::Edge& edge : routine.edges) {
        if (!edge.is_call) open.push_back(edge.target);
      }
    }
    return callees;
  }

  std::vector<Site> narrowed(const std::vector<Site>& all, uint64_t back) {
    if (all.empty()) return all;
    const auto those = [&](const auto& fits) {
      std::vector<Site> some;
      std::ranges::copy_if(all, std::back_inserter(some), fits);
      return some;
    };
    std::vector<Site> sites = those([&](const Site& site) { return site.way.back == back; });
    if (!sites.empty()) return sites;
    // After a jump, or a call through another register, it is the function's own return address.
    const std::optional<std::set<uint64_t>> callees = callees_at(back);
    sites = those([&](const Site& site) {
      return site.way.link != file_.instruction_set().link &&
             (!callees || callees->contains(site.function->start));
    });
    return sites.empty() ? all : sites;
  }

  /// The line of the way in, unless a label there has another for this instruction.
  SourcePlace place_of(const Site& site) {
    SourcePlace place = lines_.place_at(std::min(site.way.address, site.function->end - 1));
    const llvm::DWARFDie function = lines_.function_at(site.function->start);
    if (!function) return place;
    // A far call or jump of RISC-V begins one instruction earlier.
    const Instruction* way_in = file_.instruction_at(site.way.address);
    const bool is_far = site.way.address < site.function->end && way_in->is_indirect;
    std::optional<SourceLine> line;
    int nearest = -1;
    for (const llvm::DWARFDie& label : function.children()) {
      const auto address = llvm::dwarf::toAddress(label.find(llvm::dwarf::DW_AT_low_pc));
      if (label.getTag() != llvm::dwarf::DW_TAG_label || label.getShortName() == nullptr ||
          address != site.way.address - (is_far ? 4 : 0))
        continue;
      const auto read = machine::LineLabel::parse(label.getShortName());
      if (!read || read->ordinal > site.ordinal || read->ordinal <= nearest) continue;
      nearest = read->ordinal;
      line = {llvm::demangle(read->function), label.getDeclFile(SourceLines::kFullPath),
              static_cast<uint32_t>(label.getDeclLine())};
    }
    if (!line || *line == place.front()) return place;
    // Of a line that was inlined, the label has no more than this.
    if (line->function == place.front().function) {
      place.front() = *line;
      return place;
    }
    if (line->function == place.back().function) return {*line};
    return {*line, {place.back().function}};
  }

  std::string return_address(uint64_t start, int link, uint64_t pc) {
    const InstructionSet& set = file_.instruction_set();
    const Trace trace = flow_.trace(start, link);
    const auto point = trace.find(pc);
    if (point == trace.end()) return "";
    const State& state = point->second.before;
    if (state.is_intact(link)) return file_.register_name(link);
    for (const Registers bases : {only(set.stack_pointer), set.preserved | set.scratch}) {
      for (int number = 0; number < kFirstFloat; ++number) {
        if ((bases & only(number)) == 0) continue;
        const Value value = state.value(number);
        if (value == Value{link, 0}) return file_.register_name(number);
        if (value.base == set.stack_pointer && state.slot(link))
          return fmt::format("[{}{:+}]", file_.register_name(number),
                             *state.slot(link) - value.offset);
      }
    }
    return "";
  }

  const CodeFile& file_;
  Flow flow_;
  SourceLines lines_;
  /// By the address of an instruction of shared code.
  std::map<uint64_t, std::vector<Site>> sites_;
  bool has_sites_ = false;
};

Locator::Locator(const CodeFile& file) : sites_(std::make_unique<Sites>(file)) {}

Locator::~Locator() = default;

Location Locator::locate(uint64_t pc, std::optional<uint64_t> return_address) {
  return sites_->locate(pc, return_address);
}

}  // namespace optswarm::inspect
