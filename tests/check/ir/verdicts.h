// Two versions of a module as text go in, and the behaviour check's verdicts come out.
#pragma once

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

#include <map>
#include <stdexcept>

#include "check/ir/compare.h"
#include "system/text.h"

namespace optswarm::check {

/// By the function's name.
using Results = std::map<std::string, pb::FunctionComparison>;

inline std::unique_ptr<llvm::Module> module_of(const std::string& text,
                                               llvm::LLVMContext& context) {
  llvm::SMDiagnostic error;
  auto module = llvm::parseAssemblyString(text, error, context);
  if (!module) throw std::runtime_error(error.getMessage().str() + error.getLineContents().str());
  if (llvm::verifyModule(*module, &llvm::errs())) throw std::runtime_error("invalid IR");
  return module;
}

/// No stock pass runs, so none can excuse a difference.
inline Results compared(const std::string& first, const std::string& second) {
  llvm::LLVMContext context;
  const auto before = module_of(first, context);
  const auto after = module_of(second, context);
  const pb::Comparison comparison =
      compare_modules(*before, *after, {.run_passes = [](const std::string&, llvm::Module&) {}});
  Results results;
  for (const pb::FunctionComparison& one : comparison.functions()) results[one.name()] = one;
  return results;
}

/// The names of the functions with this verdict, with a space between.
inline std::string those_that_are(std::string_view verdict, const Results& results) {
  std::string names;
  for (const auto& [name, result] : results) {
    if (result.verdict() == verdict) names += (names.empty() ? "" : " ") + name;
  }
  return names;
}

/// Those that differ once `from` in the second version has become `to`.
inline std::string differing(const std::string& first, const std::string& second,
                             const std::string& from = "", const std::string& to = "") {
  if (second.find(from) == std::string::npos) throw std::runtime_error("it lacks " + from);
  return those_that_are("differs",
                        compared(first, from.empty() ? second : replace_all(second, from, to)));
}

inline bool ran_in_full(const Results& results) {
  return std::ranges::all_of(results, [](const auto& entry) {
    return entry.second.verdict() == "same" && entry.second.blocks_run() == entry.second.blocks();
  });
}

}  // namespace optswarm::check
