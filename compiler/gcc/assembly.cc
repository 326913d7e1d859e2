#include "compiler/gcc/assembly.h"

#include <fmt/format.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/Support/Regex.h>

#include "compiler/ir/compat.h"
#include "system/name_set.h"
#include "system/text.h"

namespace optswarm::gcc {
namespace {

using Words = std::vector<std::string>;

/// These leave the statement, and take their arguments from registers.
const NameSet kCalling("bl blx bx blr svc swi smc hvc call tail jal jalr jr ret mret ecall");
/// At file scope, these leave no state behind for the next unit.
const NameSet kStateless(".syntax .globl .global .symver .weak .type .hidden .ident");

std::vector<const llvm::InlineAsm*> statements_of(const llvm::Function& function) {
  std::vector<const llvm::InlineAsm*> statements;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call != nullptr && call->isInlineAsm())
      statements.push_back(llvm::cast<llvm::InlineAsm>(call->getCalledOperand()));
  }
  return statements;
}

/// A label keeps its colon.
Words words_of(llvm::StringRef text) {
  static const llvm::Regex comment("(/\\*([^*]|\\*[^/])*\\*/|//[^\n]*)");
  static const llvm::Regex word("[[:alnum:]_.]+( *:)?");
  std::string plain = text.str();
  while (comment.match(plain)) plain = comment.sub(" ", plain);
  Words words;
  llvm::SmallVector<llvm::StringRef, 2> match;
  for (llvm::StringRef rest = plain; word.match(rest, &match);
       rest = rest.drop_front(match[0].end() - rest.begin())) {
    if (!llvm::isDigit(match[0][0])) words.push_back(replace_all(match[0], " ", ""));
  }
  return words;
}

Words words_of(const llvm::Module& module) {
  Words words = words_of(module.getModuleInlineAsm());
  for (const llvm::Function& function : module) {
    for (const llvm::InlineAsm* statement : statements_of(function))
      llvm::append_range(words, words_of(statement->getAsmString()));
  }
  return words;
}

/// The number of a register that a compiler hands out; -1 for any other word.
int register_number(const llvm::Triple& triple, const std::string& word) {
  static const Words arm = split("r0 r1 r2 r3 r4 r5 r6 r7 r8 sb sl fp ip - lr", ' ');
  static const Words riscv = split(
      "- ra - - - t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 "
      "t6",
      ' ');
  if (triple.isX86()) return -1;
  const llvm::StringRef letters = triple.isAArch64() ? "xw" : (triple.isRISCV() ? "x" : "r");
  unsigned number = 0;
  const bool is_numbered =
      letters.contains(word[0]) && !llvm::StringRef(word).drop_front().getAsInteger(10, number);
  if (triple.isAArch64()) return is_numbered ? static_cast<int>(number) : -1;
  const Words& names = triple.isRISCV() ? riscv : arm;
  if (!is_numbered) number = std::ranges::find(names, word) - names.begin();
  return number < names.size() && names[number] != "-" ? static_cast<int>(number) : -1;
}

/// The word by which a statement uses registers behind the compiler's back; or nothing.
std::string undeclared_use(const llvm::Triple& triple, const llvm::InlineAsm& statement) {
  std::set declared{-1};
  for (const std::string& word : words_of(statement.getConstraintString()))
    declared.insert(register_number(triple, word));
  const bool has_operands = statement.getFunctionType()->getNumParams() != 0 ||
                            !statement.getFunctionType()->getReturnType()->isVoidTy();
  const std::string text = lower_case(llvm::StringRef(statement.getAsmString()));
  for (const std::string& word : words_of(text)) {
    const bool is_semihosting = word == "bkpt" && text.find("0xab") != std::string::npos;
    if (!declared.contains(register_number(triple, word)) ||
        (!has_operands && declared.size() == 1 && (kCalling.contains(word) || is_semihosting)))
      return word;
  }
  return "";
}

}  // namespace

bool has_assembly(const llvm::Function& function) { return !statements_of(function).empty(); }

std::set<std::string> words_in_assembly(const llvm::Module& module) {
  std::set<std::string> words;
  for (const std::string& word : words_of(module)) words.insert(word.substr(0, word.find(':')));
  return words;
}

std::set<std::string> defined_in_assembly(const llvm::Module& module) {
  std::set<std::string> defined;
  std::string before;
  for (const std::string& word : words_of(module)) {
    if (word.ends_with(':') || before == ".macro") defined.insert(word.substr(0, word.find(':')));
    before = word;
  }
  return defined;
}

std::optional<std::string> doubtful_assembly(const llvm::Module& module) {
  for (const std::string& line : split(module.getModuleInlineAsm(), '\n')) {
    const Words words = words_of(line);
    if (!words.empty() && !kStateless.contains(words[0]))
      return "it has assembly outside of its functions";
  }
  for (const llvm::Function& function : module) {
    if (function.hasFnAttribute(llvm::Attribute::Naked)) continue;
    for (const llvm::InlineAsm* statement : statements_of(function)) {
      if (const std::string word = undeclared_use(triple_of(module), *statement); !word.empty()) {
        return fmt::format("the assembly in {} uses `{}` without telling the compiler",
                           function.getName().str(), word);
      }
    }
  }
  return std::nullopt;
}

}  // namespace optswarm::gcc
