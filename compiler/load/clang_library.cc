#include "compiler/load/clang_library.h"

#include <llvm/Config/llvm-config.h>

#if LLVM_VERSION_MAJOR >= 22

#include <clang/Basic/Stack.h>
#include <clang/Driver/Compilation.h>
#include <clang/Driver/Driver.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/FrontendTool/Utils.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/TargetParser/Host.h>

#include "compiler/choices/targets.h"

namespace optswarm {
namespace {

class Watched final : public llvm::vfs::ProxyFileSystem {
 public:
  explicit Watched(Stamps& stamps)
      : ProxyFileSystem(llvm::vfs::getRealFileSystem()), stamps_(stamps) {}

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override {
    return ProxyFileSystem::status(noted(path));
  }
  bool exists(const llvm::Twine& path) override { return ProxyFileSystem::exists(noted(path)); }
  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(
      const llvm::Twine& path) override {
    return ProxyFileSystem::openFileForRead(noted(path));
  }
  llvm::vfs::directory_iterator dir_begin(const llvm::Twine& folder,
                                          std::error_code& error) override {
    noted(folder + "/.");
    return ProxyFileSystem::dir_begin(folder, error);
  }

 private:
  const llvm::Twine& noted(const llvm::Twine& path) {
    const auto [entry, fresh] = stamps_.try_emplace(path.str());
    if (fresh) entry->second = stamp_of(entry->first);
    return path;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  Stamps& stamps_;
};

/// These change a whole process, or are read before the driver starts.
bool needs_own_process(llvm::StringRef word) {
  return word.starts_with("@") || word == "-mllvm" || word == "-load" ||
         word.starts_with("-fpass-plugin") || word.starts_with("-ftime-") ||
         word.starts_with("-fmodule") || word.starts_with("-mlimit-float-precision");
}

}  // namespace

std::optional<std::string> compile_in_process(const std::vector<std::string>& argv,
                                              const fs::path& directory, Stamps& stamps,
                                              std::string* messages) {
  if (llvm::any_of(argv, needs_own_process) || getenv("CCC_OVERRIDE_OPTIONS") != nullptr)
    return std::nullopt;
  std::error_code error;
  const fs::path before = fs::current_path(error);
  if (!error && !directory.empty()) fs::current_path(directory, error);
  if (error) return std::nullopt;
  const llvm::scope_exit back([&] { fs::current_path(before, error); });
  initialize_llvm();
  clang::noteBottomOfStack();

  const auto files = llvm::makeIntrusiveRefCnt<Watched>(stamps);
  clang::DiagnosticConsumer counter;
  clang::DiagnosticOptions options;
  clang::DiagnosticsEngine diagnostics(clang::DiagnosticIDs::create(), options, &counter, false);
  clang::driver::Driver driver(argv[0], llvm::sys::getDefaultTargetTriple(), diagnostics, "clang",
                               files);
  std::vector<const char*> words;
  words.reserve(argv.size());
  for (const std::string& word : argv) words.push_back(word.c_str());
  const std::unique_ptr<clang::driver::Compilation> plan(driver.BuildCompilation(words));
  if (!plan || diagnostics.hasErrorOccurred() || plan->getJobs().size() != 1) return std::nullopt;
  const llvm::ArrayRef<const char*> job = plan->getJobs().begin()->getArguments();
  if (llvm::StringRef(job[0]) != "-cc1" || llvm::any_of(job, needs_own_process))
    return std::nullopt;

  llvm::SmallString<0> output;
  clang::CompilerInstance compiler;
  if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), job.drop_front(),
                                                 diagnostics, words[0]))
    return std::nullopt;
  compiler.getFrontendOpts().DisableFree = compiler.getCodeGenOpts().DisableFree = false;
  compiler.createVirtualFileSystem(files, &counter);
  std::string unread;
  llvm::raw_string_ostream said(messages != nullptr ? *messages : unread);
  clang::TextDiagnosticPrinter printer(said, compiler.getDiagnosticOpts());
  compiler.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  compiler.setVerboseOutputStream(llvm::nulls());
  compiler.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(output));
  const std::unique_ptr<clang::FrontendAction> action = clang::CreateFrontendAction(compiler);
  if (!action || !compiler.ExecuteAction(*action) || output.empty()) return std::nullopt;
  return std::string(output);
}

}  // namespace optswarm

#else

std::optional<std::string> optswarm::compile_in_process(const std::vector<std::string>& /*argv*/,
                                                        const fs::path& /*directory*/,
                                                        Stamps& /*stamps*/,
                                                        std::string* /*messages*/) {
  return std::nullopt;
}

#endif
