#include "compiler/checks/proof.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Target/TargetLoweringObjectFile.h>

#include "check/proof/frames.h"
#include "check/proof/order.h"
#include "check/proof/registers.h"
#include "check/proof/rewriting.h"
#include "check/proof/sharing.h"
#include "machine/arch/attributes.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using machine::Step;
using proof::Code;
using proof::Doubt;

/// In the order of machine::Step.
constexpr std::array kStepNames{"its convention",
                                "its choice of registers",
                                "its frame",
                                "its block order",
                                "its order and registers",
                                "its rewritten code",
                                "its shared code",
                                "its packing",
                                "its literals",
                                "its call sites"};

/// No exception may pass through LLVM.
void attempt(Step step, const Code& before, const Code& after, std::vector<Doubt>& doubts,
             llvm::function_ref<void()> prove, llvm::function_ref<std::string()> more = nullptr) {
  try {
    prove();
  } catch (const Error& error) {
    doubts.push_back({before.name.str(),
                      fmt::format("{}: {}", kStepNames.at(static_cast<size_t>(step)), error.what()),
                      fmt::format("# before\n{}\n# after\n{}{}", before.listing(), after.listing(),
                                  more ? more() : "")});
  }
}

/// By function, the registers that its callers take it to preserve.
std::map<const void*, proof::Units> preserved_for_callers(const std::vector<Code>& all) {
  std::map<const void*, proof::Units> preserved;
  for (const Code& code : all) {
    for (const proof::Block& block : code.blocks) {
      for (const proof::Instruction& call : block.instructions) {
        if (!call.is_call() || call.named() == nullptr) continue;
        for (const proof::Operand& mask : call.operands) {
          if (mask.kind == proof::Operand::Kind::kMask)
            preserved[call.named()->identity] |= mask.preserved();
        }
      }
    }
  }
  return preserved;
}

/// Of the stubs that `code` leads to.
std::string stub_listings(const Code& code, const proof::Stubs& stubs) {
  std::string text;
  llvm::SetVector<const Code*> reached;
  reached.insert(&code);
  for (size_t i = 0; i < reached.size(); ++i) {
    if (i > 0) text += "\n" + reached[i]->listing();
    for (const proof::Block& block : reached[i]->blocks) {
      for (const proof::Instruction& instruction : block.instructions) {
        if (const auto* stub = stubs.find(instruction.named())) reached.insert(stub->code);
      }
    }
  }
  return text;
}

}  // namespace

std::unique_ptr<Proof> Proof::for_target(const llvm::Triple& triple) {
  const bool known = proof::Target::rules_for(triple) != nullptr && triple.isOSBinFormatELF();
  return known ? std::make_unique<Proof>() : nullptr;
}

void Proof::before(const machine::Scene& scene) {
  const TimePoint begin = Clock::now();
  before_.clear();
  for (const llvm::MachineFunction* function : scene.functions)
    before_.push_back(reader_.read(*function));
  if (scene.step == Step::kLiterals) literals_before_ = proof::Literals(scene.functions);
  time_ += Clock::now() - begin;
}

void Proof::after(const machine::Scene& scene) {
  const TimePoint begin = Clock::now();
  check(scene, findings_);
  time_ += Clock::now() - begin;
}

std::vector<Doubt> Proof::try_out(const machine::Scene& scene, const Proof& earlier) {
  Findings findings;
  check(scene, findings);
  if (findings.passings.empty()) return findings.doubts;
  std::vector<proof::Passing> all = earlier.findings_.passings;
  const proof::Passing& own = findings.passings[0];
  *std::ranges::find(all, own.function, &proof::Passing::function) = own;
  return proof::match_conventions(all);
}

const proof::Units& Proof::reserved_by_user(const Code& any) {
  if (!reserved_) reserved_ = proof::reserved_by_user(*any.source->getParent(), *any.target);
  return *reserved_;
}

void Proof::check(const machine::Scene& scene, Findings& findings) {
  std::vector<Code> after;
  after.reserve(scene.functions.size());
  for (const llvm::MachineFunction* function : scene.functions)
    after.push_back(reader_.read(*function));
  if (scene.step == Step::kArranging || scene.step == Step::kSharing)
    return check_sharing(scene.step, after, findings);
  if (scene.step == Step::kRewriting) return check_rewriting(scene, after, findings);
  if (scene.step == Step::kPacking) return check_packing(scene, after, findings);
  if (scene.step == Step::kLiterals) return check_literals(scene, after, findings);
  attempt(scene.step, before_[0], after[0], findings.doubts,
          [&] { check_function(scene, before_[0], after[0], findings); });
}

void Proof::check_function(const machine::Scene& scene, const Code& before, const Code& after,
                           Findings& findings) {
  const std::string name = before.name.str();
  const bool changed = before.blocks != after.blocks;
  if (scene.step == Step::kRegisters || (changed && scene.step != Step::kFrame))
    findings.rewritten.insert(name);
  switch (scene.step) {
    case Step::kConventions:
      findings.passings.push_back(proof::prove_conventions(before, after));
      break;
    case Step::kRegisters:
      proof::prove_registers(before, after, proof::Assignment::of(*scene.registers));
      break;
    case Step::kFrame:
      proof::prove_frame(before, after, reserved_by_user(after));
      break;
    case Step::kBlockOrder:
      proof::prove_block_order(before, after);
      break;
    default:
      findings.throwing.add(after);
      if (changed) fail("its instructions have changed");
      if (machine::has_choices(*after.source) && !findings.users.contains(name))
        proof::prove_rows_follow_branches(after);
  }
}

void Proof::check_sharing(Step step, const std::vector<Code>& after, Findings& findings) {
  std::map<const llvm::Function*, const Code*> old;
  for (const Code& code : before_) old[code.source] = &code;
  proof::Stubs stubs;
  for (const Code& code : after) {
    if (!old.contains(code.source)) stubs.add(code);
  }
  std::map<const void*, proof::Units> preserved = preserved_for_callers(before_);
  for (const Code& code : after) {
    const auto found = old.find(code.source);
    if (found == old.end() || found->second->blocks == code.blocks) continue;
    findings.rewritten.insert(code.name.str());
    const proof::Surroundings surroundings{preserved[code.name.data()], reserved_by_user(code),
                                           step == Step::kArranging};
    const auto prove = [&] {
      for (const Code* stub : proof::prove_sharing(*found->second, code, stubs, surroundings))
        findings.users[stub->name.str()].insert(code.name.str());
    };
    attempt(step, *found->second, code, findings.doubts, prove,
            [&] { return stub_listings(code, stubs); });
  }
}

void Proof::check_rewriting(const machine::Scene& scene, const std::vector<Code>& after,
                            Findings& findings) {
  proof::Replaced replaced;
  for (const auto& [first, old_count, new_count] : scene.replacements)
    replaced[first] = {old_count, new_count};
  for (const auto& [old, now, function] : llvm::zip_equal(before_, after, scene.functions)) {
    if (old.blocks == now.blocks) continue;
    findings.rewritten.insert(old.name.str());
    attempt(Step::kRewriting, old, now, findings.doubts,
            [&] { proof::prove_rewriting(old, now, replaced, *function, reserved_by_user(now)); });
  }
}

void Proof::check_packing(const machine::Scene& scene, const std::vector<Code>& after,
                          Findings& findings) const {
  std::map<const llvm::Function*, const Code*> old;
  for (const Code& code : before_) old[code.source] = &code;
  const auto section_of = [&](size_t place) {
    const llvm::TargetMachine& machine = scene.functions[place]->getTarget();
    return machine.getObjFileLowering()->SectionForGlobal(after[place].source, machine);
  };
  for (size_t place = 0; place < after.size(); ++place) {
    const Code& code = after[place];
    const Code& before = *old.at(code.source);
    // Its entry for the unwinder is now the linked file's to prove.
    if (code.source->hasFnAttribute(machine::kJoinUnwinding))
      findings.rewritten.insert(code.name.str());
    if (before.blocks == code.blocks) continue;
    findings.rewritten.insert(code.name.str());
    // To ask for any other function's section would make one.
    const bool is_followed = place + 1 < after.size() && code.source->hasSection() &&
                             after[place + 1].source->hasSection() &&
                             section_of(place) == section_of(place + 1);
    attempt(Step::kPacking, before, code, findings.doubts,
            [&] { proof::prove_packing(before, code, is_followed ? &after[place + 1] : nullptr); });
  }
}

void Proof::check_literals(const machine::Scene& scene, const std::vector<Code>& after,
                           Findings& findings) const {
  const proof::Literals literals(scene.functions);
  for (const auto& [old, now] : llvm::zip_equal(before_, after)) {
    if (old.blocks != now.blocks) findings.rewritten.insert(old.name.str());
    attempt(Step::kLiterals, old, now, findings.doubts,
            [&] { proof::prove_literals(old, literals_before_, now, literals); });
  }
}

Proof::Outcome Proof::conclude(const pb::LinkedFile& file, std::string_view object) const {
  std::vector<Doubt> doubts = findings_.doubts;
  // A function that failed has said nothing of how it takes its arguments.
  if (llvm::none_of(doubts, [](const Doubt& one) { return one.reason.starts_with(kStepNames[0]); }))
    llvm::append_range(doubts, proof::match_conventions(findings_.passings));
  llvm::append_range(doubts, findings_.throwing.doubts());
  Outcome outcome;
  pb::Proof& proof = outcome.proof;
  // A raw image, or an earlier release's link without a map, says nothing against any function.
  const bool is_readable = !file.map().empty() && file.content().starts_with("\177ELF");
  std::vector<ByteProof::Function> linked;
  if (!file.content().empty()) linked = bytes_.check(file.content(), file.map(), object);
  for (const ByteProof::Function& function : linked) {
    proof.set_compiled_bytes(proof.compiled_bytes() + function.bytes);
    const bool is_ours = is_readable && (findings_.rewritten.contains(function.name) ||
                                         findings_.users.contains(function.name));
    if (function.doubt.empty()) {
      proof.set_proved_bytes(proof.proved_bytes() + function.bytes);
    } else if (is_ours) {
      doubts.push_back({function.name, "its linked bytes: " + function.doubt});
    } else {
      pb::Doubt& doubt = *proof.add_unproved();
      doubt.set_function(valid_utf8(function.name));
      doubt.set_reason(valid_utf8(function.doubt));
    }
  }
  std::set<std::string> seen;
  for (const Doubt& doubt : doubts) {
    const auto users = findings_.users.find(doubt.function);
    for (const std::string& name :
         users != findings_.users.end() ? users->second : std::set{doubt.function}) {
      if (seen.insert(name).second) outcome.rejected.push_back({name, doubt.reason, doubt.listing});
    }
  }
  return outcome;
}

}  // namespace optswarm
