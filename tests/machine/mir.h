// Machine IR in, machine IR out, under LLVM's machine verifier.
#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <llvm/CodeGen/MIRParser/MIRParser.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/PassInfo.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Target/TargetLoweringObjectFile.h>

#include "compiler/ir/compat.h"
#include "compiler/ir/machines.h"
#include "compiler/ir/modules.h"
#include "machine/late_passes.h"
#include "machine/units.h"
#include "system/error.h"

namespace optswarm::machine {

/// Pooled stubs are one block, and the verifier allows nothing after a block's jump or return.
inline void give_each_stub_a_block(llvm::MachineFunction& pool) {
  for (llvm::MachineBasicBlock& block : pool) {
    const auto end = llvm::find_if(block, [](const auto& one) { return one.isTerminator(); });
    if (end == block.end() || std::next(end) == block.end()) continue;
    llvm::MachineBasicBlock* rest = pool.CreateMachineBasicBlock();
    pool.push_back(rest);
    rest->splice(rest->end(), &block, std::next(end), block.end());
  }
}

/// Our passes come last, and take three liberties that only later passes could mind. This turns
/// each into what the verifier expects.
inline void excuse(llvm::MachineBasicBlock& block) {
  llvm::MachineFunction& function = *block.getParent();
  const llvm::TargetSubtargetInfo& target = function.getSubtarget();
  for (llvm::MachineInstr& one : block) {
    // Packing branches to a function as if to a block.
    if (name_of(one) == "tB" && one.getOperand(0).isGlobal())
      one.setDesc(*opcode_named(function, "tTAILJMPdND"));
    // A stub has no epilogue, so its tail call may go through a preserved register.
    if (!function.getName().starts_with(kStubName) || !one.isCall()) continue;
    for (llvm::MachineOperand& operand : one.explicit_operands()) {
      if (!operand.isReg() || !operand.getReg()) continue;
      const auto* allowed = one.getRegClassConstraint(operand.getOperandNo(), target.getInstrInfo(),
                                                      target.getRegisterInfo());
      if (allowed != nullptr) operand.setReg(*allowed->begin());
    }
  }
  // LLVM describes RISC-V's call through t0 as if it never came back.
  const auto last = block.getLastNonDebugInstr();
  if (last != block.end() && name_of(*last) == "PseudoCALLReg" && last->getOperand(1).isGlobal())
    add(block, block.end(), "KILL");
}

/// What LLVM's machine verifier has against a function, after those two; empty if nothing.
inline std::string faults_of(llvm::MachineFunction& function) {
  if (function.getName().starts_with(kStubName) && architecture_of(function).pools_stubs())
    give_each_stub_a_block(function);
  llvm::for_each(function, excuse);
  llvm::Pass* const no_analyses = nullptr;
  std::string report;
#if LLVM_VERSION_MAJOR >= 20
  llvm::raw_string_ostream stream(report);
  if (function.verify(no_analyses, nullptr, &stream, /*AbortOnError=*/false)) return "";
#else
  if (function.verify(no_analyses, nullptr, /*AbortOnError=*/false)) return "";
#endif
  return function.getName().str() + " is not valid\n" + report;
}

/// A module of machine functions, as if LLVM's code generator had come so far.
class Mir {
 public:
  struct Target {
    const char* triple;
    const char* features;
  };
  struct Function {
    std::string name;
    /// Machine IR, with its blocks' labels.
    std::string body;
    /// Attributes in the syntax of IR; and the IR itself, where a pass reads it.
    std::string attributes{};
    std::string source = "ret void";
    /// More fields of the machine function, in YAML.
    std::string fields{};
  };

  enum class Verify : uint8_t { kAtTheEnd, kNever };

  /// `rest` is IR for what the functions name. Throws Error if the machine IR cannot be read.
  Mir(Target target, const std::vector<Function>& functions, const std::string& rest = "",
      Verify verify = Verify::kAtTheEnd)
      : verify_(verify) {
    initialize_llvm();
    machine_ = make_machine(llvm::Triple(target.triple), llvm::CodeGenOptLevel::Default);
    std::string text = fmt::format("--- |\n  target triple = \"{}\"\n  {}\n", target.triple, rest);
    for (const Function& one : functions) {
      text += fmt::format(
          "  define internal void @{}() minsize nounwind \"target-features\"=\"{}\" {} {{ {} }}\n",
          one.name, target.features, one.attributes, one.source);
    }
    for (const Function& one : functions) {
      text += fmt::format("...\n---\nname: {}\ntracksRegLiveness: {}\n{}\nbody: |\n", one.name,
                          verify == Verify::kAtTheEnd, one.fields);
      for (const llvm::StringRef line : llvm::split(one.body, '\n'))
        text += "  " + line.trim().str() + "\n";
    }
    read(text);
  }

  Mir(const Mir&) = delete;
  Mir& operator=(const Mir&) = delete;
  /// The test fails unless every function passes the verifier.
  ~Mir() {
    if (verify_ == Verify::kNever) return;
    for (llvm::MachineFunction* function : functions()) {
      if (const std::string faults = faults_of(*function); !faults.empty()) ADD_FAILURE() << faults;
    }
  }

  llvm::Module& module() { return *module_; }
  llvm::MachineModuleInfo& code() { return code_->getMMI(); }
  llvm::MachineFunction& operator[](llvm::StringRef name) {
    const llvm::Function* function = module_->getFunction(name);
    if (function == nullptr) fail("there is no function {}", name.str());
    return *code().getMachineFunction(*function);
  }
  /// In the module's order.
  Functions functions() {
    Functions all;
    for (const llvm::Function& function : *module_) {
      if (!function.isDeclaration()) all.push_back(code().getMachineFunction(function));
    }
    return all;
  }

  /// Runs these passes of LLVM's, with those of ours that stand beside them. Only once.
  void run(std::initializer_list<llvm::StringRef> names) {
    for (const llvm::StringRef name : names)
      passes_->add(llvm::PassRegistry::getPassRegistry()->getPassInfo(name)->createPass());
    passes_->run(*module_);
    throw_reported_errors(context_.llvm());
  }

  /// A line for each instruction, without its implicit operands, and for each label but the first.
  std::vector<std::string> lines(llvm::StringRef name) {
    std::vector<std::string> all;
    for (const llvm::MachineBasicBlock& block : (*this)[name]) {
      if (!block.isEntryBlock()) all.push_back(fmt::format("bb.{}:", block.getNumber()));
      for (const llvm::MachineInstr& instruction : block) all.push_back(line_of(instruction));
    }
    return all;
  }

 private:
#if LLVM_VERSION_MAJOR >= 20
  using Machine = llvm::TargetMachine;
#else
  using Machine = llvm::LLVMTargetMachine;
#endif

  void read(const std::string& text) {
    const auto parser =
        llvm::createMIRParser(llvm::MemoryBuffer::getMemBufferCopy(text), context_.llvm());
    module_ = parser->parseIRModule([&](llvm::StringRef /*triple*/, llvm::StringRef /*layout*/) {
      return std::optional(machine_->createDataLayout().getStringRepresentation());
    });
    throw_reported_errors(context_.llvm());
    Machine& machine = static_cast<Machine&>(*machine_);  // NOLINT(readability-redundant-casting)
    passes_ = std::make_unique<LatePasses>(*module_);
    llvm::TargetPassConfig* config = machine.createPassConfig(*passes_);
    passes_->add(config);
    passes_->add(code_ = new llvm::MachineModuleInfoWrapperPass(&machine));
    config->setInitialized();
    machine.getObjFileLowering()->Initialize(code().getContext(), machine);
    parser->parseMachineFunctions(*module_, code());
    throw_reported_errors(context_.llvm());
  }

  static std::string line_of(const llvm::MachineInstr& instruction) {
    const auto* registers = instruction.getMF()->getSubtarget().getRegisterInfo();
    std::vector<std::string> results;
    std::vector<std::string> uses;
    for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
      if (operand.isRegMask()) continue;
      const bool is_result = operand.isReg() && operand.isDef() && uses.empty();
      llvm::raw_string_ostream stream((is_result ? results : uses).emplace_back());
      if (operand.isReg()) {
        if (operand.isUndef() || operand.isDead())
          stream << (operand.isDead() ? "dead " : "undef ");
        stream << llvm::printReg(operand.getReg(), registers);
      } else if (operand.isGlobal()) {
        stream << '@' << operand.getGlobal()->getName();
      } else if (operand.isMCSymbol()) {
        stream << "label";
      } else {
        operand.print(stream, registers);
      }
    }
    return fmt::format("{}{}{}{}{}", fmt::join(results, ", "), results.empty() ? "" : " = ",
                       name_of(instruction).str(), uses.empty() ? "" : " ", fmt::join(uses, ", "));
  }

  Verify verify_;
  Context context_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<llvm::Module> module_;
  /// It owns `code_`.
  std::unique_ptr<LatePasses> passes_;
  llvm::MachineModuleInfoWrapperPass* code_ = nullptr;
};

}  // namespace optswarm::machine
