#include "compiler/guards/fences.h"

#include <fnmatch.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include "check/audit/compiled.h"
#include "compiler/guards/handlers.h"
#include "compiler/guards/promises.h"
#include "compiler/link/preload/protocol.h"
#include "system/files.h"

namespace optswarm {
namespace {

using Names = std::vector<std::string>;

Names names_of(const llvm::Function& function) {
  // Merging numbers the internal functions that share a name.
  const std::string symbol = audit::stem_of(function.getName());
  const std::string spelled = llvm::demangle(symbol);
  // Rust ends a path with "::h" and a hash.
  return {function.getName().str(), symbol, spelled, spelled.substr(0, spelled.find('(')),
          spelled.substr(0, spelled.rfind("::h"))};
}

/// Adds each ending of a path that begins with a whole folder's or file's name.
void add_endings(const fs::path& file, Names& endings) {
  const std::string path = file.lexically_normal();
  endings.push_back(path);
  for (size_t at = path.find('/'); at != std::string::npos; at = path.find('/', at + 1))
    endings.push_back(path.substr(at + 1));
}

bool names_any(const std::string& pattern, const Names& names) {
  const std::string plain = pattern.starts_with("./") ? pattern.substr(2) : pattern;
  return llvm::any_of(names, [&](const std::string& name) {
    return name == plain || fnmatch(plain.c_str(), name.c_str(), 0) == 0;
  });
}

}  // namespace

bool names_file(const std::string& pattern, const fs::path& file) {
  Names endings;
  add_endings(file, endings);
  return names_any(pattern, endings);
}

void fence_off(llvm::Module& module, const pb::Fences& fences, const fs::path& directory,
               std::set<std::string>& met) {
  if (fences.handlers()) mark_handlers(module);
  if (!has_patterns(fences)) return;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const auto fence = [&](const auto& patterns, const Names& names) {
      for (const std::string& pattern : patterns) {
        if (!names_any(pattern, names)) continue;
        function.addFnAttr(kFenced);
        met.insert(pattern);
      }
    };
    Names files;
    const llvm::Attribute source = function.getFnAttribute(preload::kSourceFile);
    add_endings(fs::absolute(directory / (source.isValid() ? source.getValueAsString().str()
                                                           : module.getSourceFileName())),
                files);
    function.removeFnAttr(preload::kSourceFile);
    if (const llvm::DISubprogram* place = function.getSubprogram())
      add_endings(fs::path(place->getDirectory().str()) / place->getFilename().str(), files);
    fence(fences.files(), files);
    fence(fences.functions(), names_of(function));
    fence(fences.sections(), function.hasSection()
                                 ? Names{function.getSection().str()}
                                 : Names{".text", ".text." + audit::stem_of(function.getName())});
  }
}

}  // namespace optswarm
