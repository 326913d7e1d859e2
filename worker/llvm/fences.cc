#include "worker/llvm/fences.h"

#include <fnmatch.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include "system/files.h"
#include "system/text.h"
#include "worker/llvm/promises.h"

namespace optswarm {
namespace {

using Names = std::vector<std::string>;

Names names_of(const llvm::Function& function) {
  const std::string symbol = function.getName().str();
  const std::string spelled = llvm::demangle(symbol);
  // Rust ends a path with "::h" and a hash.
  return {symbol, spelled, spelled.substr(0, spelled.find('(')),
          spelled.substr(0, spelled.rfind("::h"))};
}

/// Adds each ending of a path that begins with a whole folder's or file's name.
void add_endings(const fs::path& file, Names& endings) {
  const std::string path = file.lexically_normal();
  endings.push_back(path);
  for (size_t at = path.find('/'); at != std::string::npos; at = path.find('/', at + 1))
    endings.push_back(path.substr(at + 1));
}

}  // namespace

void fence_off(llvm::Module& module, const pb::Fences& fences, const fs::path& directory,
               std::set<std::string>& met) {
  if (fences.ByteSizeLong() == 0) return;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const auto fence = [&](const auto& patterns, const Names& names) {
      for (const std::string& pattern : patterns) {
        const std::string plain = pattern.starts_with("./") ? pattern.substr(2) : pattern;
        if (llvm::none_of(names, [&](const std::string& name) {
              return name == plain || fnmatch(plain.c_str(), name.c_str(), 0) == 0;
            }))
          continue;
        function.addFnAttr(kFenced);
        met.insert(pattern);
      }
    };
    Names files;
    add_endings(fs::absolute(directory / module.getSourceFileName()), files);
    if (const llvm::DISubprogram* place = function.getSubprogram())
      add_endings(fs::path(place->getDirectory().str()) / place->getFilename().str(), files);
    fence(fences.files(), files);
    fence(fences.functions(), names_of(function));
    fence(fences.sections(), function.hasSection()
                                 ? Names{function.getSection().str()}
                                 : Names{".text", ".text." + function.getName().str()});
  }
}

void fence_placed_functions(llvm::StringRef script, pb::Fences& fences) {
  constexpr llvm::StringLiteral kStart = ".text.";
  while (!(script = script.substr(script.find(kStart))).empty()) {
    const llvm::StringRef pattern = script.substr(0, script.find_first_of(" \t\r\n()\","));
    if (pattern.find_first_not_of('*', kStart.size()) != llvm::StringRef::npos)
      fences.add_sections(valid_utf8(pattern));
    script = script.drop_front(pattern.size());
  }
}

}  // namespace optswarm
