#include "compiler/ir/modules.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

constexpr size_t kMaxComplaint = 2000;

struct ErrorCollector : llvm::DiagnosticHandler {
  mutable std::string errors;
  mutable std::map<std::string, int64_t> frames;

  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    if (const auto* frame = llvm::dyn_cast<llvm::DiagnosticInfoResourceLimit>(&info);
        frame != nullptr && info.getKind() == llvm::DK_StackSize) {
      frames[valid_utf8(frame->getFunction().getName())] =
          static_cast<int64_t>(frame->getResourceSize());
    }
    if (info.getSeverity() == llvm::DS_Error && errors.size() < kMaxComplaint) {
      llvm::raw_string_ostream stream(errors);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      info.print(printer);
      stream << '\n';
    }
    return true;
  }
};

}  // namespace

Context::Context() { context_.setDiagnosticHandler(std::make_unique<ErrorCollector>()); }

void throw_reported_errors(llvm::LLVMContext& context) {
  const std::string errors =
      std::exchange(static_cast<const ErrorCollector*>(context.getDiagHandlerPtr())->errors, {});
  if (!errors.empty()) fail("{}", trim(errors));
}

std::map<std::string, int64_t> take_reported_frames(llvm::LLVMContext& context) {
  return std::exchange(static_cast<const ErrorCollector*>(context.getDiagHandlerPtr())->frames, {});
}

std::unique_ptr<llvm::Module> parse_bitcode(std::string_view bitcode, Context& context) {
  auto module = llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "input.bc"), context.llvm());
  if (!module) refuse("the bitcode is truncated or damaged: {}", toString(module.takeError()));
  return std::move(*module);
}

std::string bitcode_of(const llvm::Module& module) {
  std::string bitcode;
  llvm::raw_string_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(module, stream, /*ShouldPreserveUseListOrder=*/true);
  return bitcode;
}

std::string bare_bitcode_of(const llvm::Module& module) {
  llvm::SmallVector<char, 0> bitcode;
  {
    llvm::BitcodeWriter writer(bitcode);
    writer.writeModule(module);
    writer.writeStrtab();
  }
  return {bitcode.begin(), bitcode.end()};
}

void forget_call_counts(llvm::Module& module) {
  llvm::NamedMDNode* flags = module.getModuleFlagsMetadata();
  if (module.getModuleFlag(kCallCounts) == nullptr) return;
  const llvm::SmallVector<llvm::MDNode*> all(flags->operands());
  flags->clearOperands();
  for (llvm::MDNode* flag : all) {
    if (!flag->getOperand(1).equalsStr(kCallCounts)) flags->addOperand(flag);
  }
}

std::string text_of(const llvm::Module& module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, nullptr);
  return text;
}

std::optional<std::string> verifier_complaint(const llvm::Module& module) {
  std::string complaint;
  llvm::raw_string_ostream stream(complaint);
  if (!llvm::verifyModule(module, &stream)) return std::nullopt;
  return std::string(trim(complaint).substr(0, kMaxComplaint));
}

void order_uses(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    for (llvm::Use& use : instruction.operands()) {
      // Setting a use moves it to the front of its list.
      if (!llvm::isa<llvm::ConstantData>(use.get())) use.set(use.get());
    }
  }
}

}  // namespace optswarm
