#include "compiler/gcc/helpers.h"

#include <fmt/format.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/Support/SourceMgr.h>

#include "system/text.h"

namespace optswarm::gcc {
namespace {

/// `SIZE` is size_t. `STEP` deals with the byte at %at, from the last down if `DOWN` is true.
constexpr std::string_view kLoop = R"(
define ptr @NAME(ptr %to, SOURCE %from, SIZE %size) {
entry:
  %down = DOWN
  br label %test
test:
  %done = phi SIZE [0, %entry], [%next, %step]
  %ended = icmp eq SIZE %done, %size
  br i1 %ended, label %end, label %step
step:
  %next = add SIZE %done, 1
  %back = sub SIZE %size, %next
  %at = select i1 %down, SIZE %back, SIZE %done
  STEP
  %place = getelementptr i8, ptr %to, SIZE %at
  store i8 %byte, ptr %place
  br label %test
end:
  ret ptr %to
})";
constexpr std::string_view kCopyStep =
    "%old = getelementptr i8, ptr %from, SIZE %at\n%byte = load i8, ptr %old";

std::string loop(std::string_view name, std::string_view source, std::string_view down,
                 std::string_view step) {
  std::string text(kLoop);
  for (const auto& [mark, value] :
       {std::pair("NAME", name), {"SOURCE", source}, {"DOWN", down}, {"STEP", step}})
    text = replace_all(text, mark, value);
  return text;
}

/// For a function that libgcc has under another name. Both take core registers.
std::string renamed(std::string_view name, std::string_view own, std::string_view argument) {
  return fmt::format(
      "declare i32 @{1}({2})\ndefine i32 @{0}({2} %value) {{\n"
      "%result = tail call i32 @{1}({2} %value)\nret i32 %result\n}}",
      name, own, argument);
}

const std::map<std::string, std::string> kHelpers{
    {"memcpy", loop("memcpy", "ptr", "and i1 0, 0", kCopyStep)},
    {"memmove", loop("memmove", "ptr", "icmp ugt ptr %to, %from", kCopyStep)},
    {"memset", loop("memset", "i32", "and i1 0, 0", "%byte = trunc i32 %from to i8")},
    {"__aeabi_h2f", renamed("__aeabi_h2f", "__gnu_h2f_ieee", "i32")},
    {"__aeabi_f2h", renamed("__aeabi_f2h", "__gnu_f2h_ieee", "i32")},
    {"__aeabi_d2h", renamed("__aeabi_d2h", "__gnu_d2h_ieee", "i64")}};

/// What LLVM's passes call in the place of other calls, or of loops.
const std::vector<std::string> kIntroduced = split(
    "bcmp calloc exp10 exp10f exp2 exp2f fputc fputs fwrite ldexp ldexpf memchr memcmp memrchr "
    "putchar puts sincos sincosf stpcpy strchr strcpy strlen wcslen",
    ' ');

}  // namespace

std::unique_ptr<llvm::Module> helpers_for(const llvm::Module& model,
                                          const llvm::StringSet<>& missing) {
  std::string text;
  for (const auto& [name, definition] : kHelpers) text += missing.contains(name) ? definition : "";
  const auto any = llvm::find_if_not(model, std::mem_fn(&llvm::Function::isDeclaration));
  if (text.empty() || any == model.end()) return nullptr;
  llvm::SMDiagnostic unused;
  auto helpers = llvm::parseAssemblyString(
      replace_all(text, "SIZE", fmt::format("i{}", model.getDataLayout().getPointerSizeInBits())),
      unused, model.getContext());
  helpers->setTargetTriple(model.getTargetTriple());
  helpers->setDataLayout(model.getDataLayout());
  for (llvm::MDNode* flag : model.getModuleFlagsMetadata()->operands())
    helpers->addModuleFlag(flag);
  for (llvm::Function& function : *helpers) {
    for (const char* attribute : {"target-cpu", "target-features"}) {
      if (any->hasFnAttribute(attribute)) function.addFnAttr(any->getFnAttribute(attribute));
    }
    for (const auto kind :
         {llvm::Attribute::MinSize, llvm::Attribute::OptimizeForSize, llvm::Attribute::NoUnwind})
      function.addFnAttr(kind);
    function.addFnAttr("no-builtins");
  }
  return helpers;
}

void avoid_helpers(llvm::Module& module, llvm::function_ref<bool(llvm::StringRef)> is_linked) {
  for (const std::string& name : kIntroduced) {
    // A call that the source has may still be folded away.
    if (is_linked(name) || module.getFunction(name) != nullptr) continue;
    for (llvm::Function& function : module) {
      if (!function.isDeclaration()) function.addFnAttr("no-builtin-" + name);
    }
  }
}

}  // namespace optswarm::gcc
