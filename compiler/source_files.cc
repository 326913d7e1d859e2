#include "compiler/source_files.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Object/Archive.h>

#include <set>

#include "check/audit/layout.h"
#include "compiler/ir/modules.h"
#include "system/files.h"
#include "system/text.h"

namespace optswarm {
namespace {

using llvm::expectedToStdOptional;
using llvm::StringRef;
using Files = std::map<std::string, std::string>;

std::string base_name(StringRef path) { return fs::path(path.str()).filename(); }

std::string home(StringRef archive, StringRef file) {
  return valid_utf8(archive.empty() ? base_name(file)
                                    : base_name(archive) + "(" + base_name(file) + ")");
}

void add_module(StringRef content, StringRef archive, Files& files) {
  if (!content.starts_with("BC\xC0\xDE")) return;
  Context context;
  const auto module =
      expectedToStdOptional(llvm::getLazyBitcodeModule({content, ""}, context.llvm()));
  if (!module) return;
  const std::string file = home(archive, (*module)->getSourceFileName());
  for (const llvm::GlobalObject& global : (*module)->global_objects()) {
    if (global.isDeclarationForLinker()) continue;
    const auto [known, fresh] = files.try_emplace(global.getName().str(), file);
    if (!fresh && known->second != file) known->second = "several files";
  }
}

void add_bitcode(StringRef content, StringRef path, Files& files) {
  if (!content.starts_with("!<arch>")) return add_module(content, "", files);
  const auto archive = expectedToStdOptional(llvm::object::Archive::create({content, path}));
  if (!archive) return;
  llvm::Error error = llvm::Error::success();
  for (const llvm::object::Archive::Child& member : (*archive)->children(error))
    add_module(expectedToStdOptional(member.getBuffer()).value_or(""), path, files);
  llvm::consumeError(std::move(error));
}

}  // namespace

Files source_files_of(const pb::Program& program) {
  const pb::Link& link = program.link();
  Files files;
  std::set<uint32_t> seen;
  for (const pb::LinkPath& path : link.paths()) {
    if (std::cmp_less(path.content(), link.contents_size()) && seen.insert(path.content()).second)
      add_bitcode(link.contents(static_cast<int>(path.content())), path.path(), files);
  }
  std::map<std::string, std::string> compiled;
  for (int i = 0; i < link.objects_size(); ++i)
    compiled[audit::compiled_name(i)] = link.objects(i).name();
  for (const audit::MapRow& row : audit::read_map(program.compiler_build().linked().map())) {
    const auto object = compiled.find(row.file);
    const StringRef file = object != compiled.end() ? object->second : row.file;
    if (file.empty()) continue;
    // As in "lib/libc.a(printf.o)".
    const auto [archive, member] = file.rsplit('(');
    const std::string own = member.empty() ? home("", file) : home(archive, member.drop_back());
    for (const audit::MapSymbol& symbol : row.symbols) files.try_emplace(symbol.name, own);
  }
  return files;
}

}  // namespace optswarm
