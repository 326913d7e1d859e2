#include "compiler/guards/shield.h"

#include "compiler/guards/kept.h"

namespace optswarm {
namespace {

using llvm::Attribute;

constexpr const char* kShieldMark = "optswarm-shield";

}  // namespace

bool moves_code(const std::string& pipeline) {
  return llvm::any_of(std::array{"mergefunc", "iroutliner", "hotcoldsplit", "partial-inliner",
                                 "loop-extract", "global-merge-func"},
                      [&](const char* pass) { return pipeline.find(pass) != std::string::npos; });
}

Shield::Shield(llvm::Module& module, const std::string& step, bool all_whole) : module_(module) {
  const auto promises = moves_code(step) ? std::optional<Promises>(module) : std::nullopt;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const bool whole = promises && ((all_whole && step != "mergefunc") ||
                                    promises->of(function).level != Promise::kNone);
    if (!whole && !is_kept(function)) continue;
    attributes_.push_back(function.getAttributes().getFnAttrs());
    // A value of its own also makes it unlike every other function, for mergefunc.
    function.addFnAttr(kShieldMark, std::to_string(attributes_.size() - 1));
    for (const auto kind :
         {Attribute::MinSize, Attribute::OptimizeForSize, Attribute::AlwaysInline})
      function.removeFnAttr(kind);
    function.addFnAttr(Attribute::OptimizeNone);
    function.addFnAttr(Attribute::NoInline);
    function.addFnAttr("nooutline");
  }
}

Shield::~Shield() {
  if (attributes_.empty()) return;
  llvm::LLVMContext& context = module_.getContext();
  for (llvm::Function& function : module_) {
    if (!function.hasFnAttribute(kShieldMark)) continue;
    const llvm::AttributeSet own = attributes_[function.getFnAttributeAsParsedInteger(kShieldMark)];
    function.setAttributes(function.getAttributes().removeFnAttributes(context).addFnAttributes(
        context, {context, own}));
  }
}

void forbid_outlining(llvm::Module& module, bool whole_too) {
  const auto promises = whole_too ? std::optional<Promises>(module) : std::nullopt;
  for (llvm::Function& function : module) {
    if (is_kept(function) || (promises && promises->of(function).level != Promise::kNone))
      function.addFnAttr("nooutline");
  }
}

}  // namespace optswarm
