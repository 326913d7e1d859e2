#include "compiler/passes/profile.h"

#include <llvm/ProfileData/InstrProfReader.h>
#include <llvm/ProfileData/InstrProfWriter.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Transforms/Instrumentation/PGOInstrumentation.h>

#include <set>

#include "compiler/guards/kept.h"
#include "proto/versions.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

void check(llvm::Error error) {
  if (error) refuse("the profile is damaged: {}", toString(std::move(error)));
}

void add_to(llvm::InstrProfWriter& writer, std::string_view bytes) {
  auto reader = llvm::InstrProfReader::create(llvm::MemoryBuffer::getMemBufferCopy(bytes));
  check(reader.takeError());
  check(writer.mergeProfileKind((*reader)->getProfileKind()));
  for (llvm::NamedInstrProfRecord& record : **reader)
    writer.addRecord(std::move(record),
                     [](llvm::Error error) { llvm::consumeError(std::move(error)); });
  check((*reader)->getError());
}

/// A profile names a static function with its file, whose path may differ in the next build. Kept
/// functions get neither counters nor counts.
class ProfileNames {
 public:
  explicit ProfileNames(llvm::Module& module) : module_(module), file_(module.getSourceFileName()) {
    module.setSourceFileName("program");
    for (llvm::Function& function : module) {
      if (!is_kept(function) || function.hasFnAttribute(llvm::Attribute::NoProfile)) continue;
      function.addFnAttr(llvm::Attribute::NoProfile);
      spared_.push_back(&function);
    }
  }
  ProfileNames(const ProfileNames&) = delete;
  ProfileNames& operator=(const ProfileNames&) = delete;
  ~ProfileNames() {
    module_.setSourceFileName(file_);
    for (llvm::Function* function : spared_) function->removeFnAttr(llvm::Attribute::NoProfile);
  }

 private:
  llvm::Module& module_;
  std::string file_;
  std::vector<llvm::Function*> spared_;
};

}  // namespace

void add_counters(llvm::Module& module, PassRunner& runner) {
  const ProfileNames names(module);
  runner.run("pgo-instr-gen,instrprof", module);
}

std::string read_profiles(const fs::path& folder) {
  const std::set<fs::path> files(fs::directory_iterator{folder}, {});
  if (files.empty()) fail("it wrote no counts, as when it does not end by exit()");
  llvm::InstrProfWriter writer;
  for (const fs::path& file : files) add_to(writer, read_file(file, kMaxProgramBytes));
  const TempFolder scratch;
  std::error_code error;
  {
    llvm::raw_fd_ostream stream((scratch / "profile").string(), error);
    if (error) fail("{}: {}", scratch.path().string(), error.message());
    check(writer.writeText(stream));
  }
  // Its comments and blank lines are most of the text.
  std::string text;
  for (const std::string& line : split(read_file(scratch / "profile", SIZE_MAX), '\n')) {
    if (!line.starts_with('#')) text += valid_utf8(line) + '\n';
  }
  return text;
}

void use_profile(llvm::Module& module, const std::string& profile, PassRunner& runner) {
  llvm::InstrProfWriter writer;
  add_to(writer, profile);
  const auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  files->addFile("/profile", 0, writer.writeBuffer());
  const ProfileNames names(module);
  llvm::ModulePassManager passes;
  passes.addPass(llvm::PGOInstrumentationUse("/profile", "", /*IsCS=*/false, files));
  runner.run(passes, module);
  // It finds the targets of calls by those names.
  runner.run("require<profile-summary>,pgo-icall-prom", module);
}

}  // namespace optswarm
