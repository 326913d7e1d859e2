// Stands between a linker and LLVM's link-time optimisation: see protocol.h. lld and LLVM's plug-in
// for GNU linkers both call the two members below in LLVM's shared library.

#include <dlfcn.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/LTO/LTO.h>
#include <llvm/Support/MemoryBuffer.h>
#include <unistd.h>

#include <deque>

#include "compiler/link/preload/protocol.h"

namespace {

using namespace llvm;
using optswarm::preload::Lto;

Lto mode() { return static_cast<Lto>(*getenv(optswarm::preload::kLto)); }

bool merges() { return mode() == Lto::kMerge || mode() == Lto::kMergeWithSources; }

std::string in_folder(const Twine& name) {
  return (Twine(getenv(optswarm::preload::kFolder)) + "/" + name).str();
}

/// LLVM's definition of a function that this file defines too.
template <class Function>
Function* original(const void* own) {
  Dl_info about{};
  dladdr(own, &about);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, about.dli_sname));
}

/// The address of a member that is not virtual, as the Itanium ABI has it.
template <class Member>
const void* address_of(Member member) {
  const void* address = nullptr;
  memcpy(static_cast<void*>(&address), static_cast<const void*>(&member), sizeof address);
  return address;
}

/// A stream that cannot be written ends the process, with the cause.
std::unique_ptr<raw_fd_ostream> create(const Twine& name) {
  std::error_code error;
  auto stream = std::make_unique<raw_fd_ostream>(in_folder(name), error);
  if (error) report_fatal_error(name + ": " + error.message(), /*gen_crash_diag=*/false);
  return stream;
}

/// The sizes of types on which thin objects disagree. Merging would refuse that, and a module can
/// do without them.
StringSet<> disputed;

void drop_flags(Module& module, function_ref<bool(StringRef, const MDOperand&)> unwanted) {
  NamedMDNode* flags = module.getModuleFlagsMetadata();
  if (flags == nullptr) return;
  const SmallVector<MDNode*> all(flags->operands());
  flags->clearOperands();
  for (MDNode* flag : all) {
    if (!unwanted(cast<MDString>(flag->getOperand(1))->getString(), flag->getOperand(2)))
      flags->addOperand(flag);
  }
}

/// After an error, lld would go on to merge the other objects.
Error end_on(Error error) {
  if (!error) return Error::success();
  logAllUnhandledErrors(std::move(error), errs());
  _exit(1);
}

/// The same object for full LTO.
Expected<std::unique_ptr<lto::InputFile>> as_full(lto::InputFile& input, BitcodeModule& bitcode) {
  static std::deque<SmallString<0>> buffers;
  LLVMContext context;
  auto parsed = bitcode.parseModule(context);
  if (!parsed) return parsed.takeError();
  Module& module = **parsed;
  drop_flags(module, [](StringRef name, const MDOperand& value) {
    static StringMap<uint64_t> first_values;
    if (name == "min_enum_size" || name == "wchar_size") {
      const uint64_t own = mdconst::extract<ConstantInt>(value)->getZExtValue();
      if (first_values.try_emplace(name, own).first->second != own) disputed.insert(name);
    }
    // Thin and full objects disagree on this one, and it only concerns the summary, which goes.
    return name == "EnableSplitLTOUnit" || disputed.contains(name);
  });
  for (Function& function : module) {
    if (mode() == Lto::kMergeWithSources && !function.isDeclaration())
      function.addFnAttr(optswarm::preload::kSourceFile, module.getSourceFileName());
  }
  raw_svector_ostream stream(buffers.emplace_back());
  WriteBitcodeToFile(module, stream, /*ShouldPreserveUseListOrder=*/true);
  return lto::InputFile::create({stream.str(), buffers.emplace_back(input.getName())});
}

struct Waiting {
  std::unique_ptr<lto::InputFile> input;
  std::vector<lto::SymbolResolution> resolutions;
};
/// The stock link has the objects of thin modules after that of the full ones.
std::vector<Waiting> thin_inputs;
/// The linker's symbols point into them.
std::vector<std::unique_ptr<lto::InputFile>> replaced;

Error add_to(lto::LTO* self, std::unique_ptr<lto::InputFile> input,
             ArrayRef<lto::SymbolResolution> resolutions) {
  using Add = Error(lto::LTO*, std::unique_ptr<lto::InputFile>, ArrayRef<lto::SymbolResolution>);
  static Add* const add = original<Add>(address_of(&lto::LTO::add));
  return add(self, std::move(input), resolutions);
}

Error supply(const AddStreamFn& to_linker, unsigned task, StringRef module) {
  const auto object = MemoryBuffer::getFile(in_folder(Twine(task) + ".o"));
  if (!object) return Error::success();
  note(optswarm::preload::Event::kTask, (Twine(task) + " " + module).str().c_str());
  auto stream = to_linker(task, module);
  if (!stream) return stream.takeError();
  *(*stream)->OS << (*object)->getBuffer();
#if LLVM_VERSION_MAJOR >= 21
  return (*stream)->commit();
#else
  return Error::success();
#endif
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): LLVM declares them.
__attribute__((visibility("default"))) Error lto::LTO::add(std::unique_ptr<InputFile> input,
                                                           ArrayRef<SymbolResolution> resolutions) {
  if (!merges()) return add_to(this, std::move(input), resolutions);
  auto about = input->Mods.front().getLTOInfo();
  if (!about) return end_on(about.takeError());
  if (about->IsThinLTO || mode() == Lto::kMergeWithSources) {
    if (input->Mods.size() != 1)
      return end_on(createStringError(input->getName() +
                                      ": it is split in two, as -fwhole-program-vtables and "
                                      "-fsanitize=cfi do to thin objects; use full LTO"));
    auto full = as_full(*input, input->Mods.front());
    if (!full) return end_on(full.takeError());
    if ((*full)->symbols().size() != resolutions.size())
      return end_on(
          createStringError(input->getName() + ": its table of symbols does not fit its code"));
    replaced.push_back(std::exchange(input, std::move(*full)));
  }
  if (!about->IsThinLTO) return end_on(add_to(this, std::move(input), resolutions));
  thin_inputs.push_back({std::move(input), resolutions});
  return Error::success();
}

__attribute__((visibility("default"))) Error lto::LTO::run(AddStreamFn to_linker,
                                                           FileCache /*cache*/) {
  const auto compile = [this] {
    const AddStreamFn to_folder = [](unsigned task, const Twine& /*module*/) {
      return std::make_unique<CachedFileStream>(create(Twine(task) + ".o"));
    };
    return original<Error(LTO*, AddStreamFn, FileCache)>(address_of(&LTO::run))(this, to_folder,
                                                                                {});
  };
  if (merges()) {
    // Modules with a summary wait to be linked, and would come after the thin ones, which have
    // lost theirs.
    for (auto& module : RegularLTO.ModsWithSummaries) {
      if (thin_inputs.empty()) break;
      if (Error error = linkRegularLTO(std::move(module), /*LivenessFromIndex=*/false))
        return error;
    }
    if (!thin_inputs.empty()) RegularLTO.ModsWithSummaries.clear();
    for (Waiting& waiting : thin_inputs) {
      if (Error error = add_to(this, std::move(waiting.input), waiting.resolutions)) return error;
    }
    Conf.OptLevel = 0;
    Conf.OptPipeline.clear();
    Conf.SampleProfile.clear();
    Conf.CSIRProfile.clear();
    Conf.PreCodeGenModuleHook = [](unsigned /*task*/, const Module& module) -> bool {
      drop_flags(const_cast<Module&>(module), [](StringRef name, const MDOperand& /*value*/) {
        return disputed.contains(name);
      });
      WriteBitcodeToFile(module, *create("merged"));
      _exit(0);
    };
    return compile();
  }
  if (mode() == Lto::kStock) {
    if (!ThinLTO.ModuleMap.empty()) {
      Conf.PreCodeGenModuleHook = [](unsigned task, const Module& module) {
        WriteBitcodeToFile(module, *create(Twine(task) + ".bc"));
        return true;
      };
    } else if (RegularLTO.ParallelCodeGenParallelismLevel == 1 &&
               Conf.Options.StackUsageOutput.empty()) {
      Conf.Options.StackUsageOutput = in_folder("frames");
      Conf.PreCodeGenModuleHook = [earlier = Conf.PreCodeGenModuleHook](unsigned task,
                                                                        const Module& module) {
        WriteBitcodeToFile(module, *create("optimised"));
        return !earlier || earlier(task, module);
      };
    }
    if (Error error = compile()) return error;
  }
  unsigned task = 0;
  for (; task < RegularLTO.ParallelCodeGenParallelismLevel; ++task) {
    if (Error error = supply(to_linker, task, "ld-temp.o")) return error;
  }
  for (const auto& [name, module] : ThinLTO.ModuleMap) {
    if (Error error = supply(to_linker, task++, name)) return error;
  }
  return Error::success();
}
// NOLINTEND(performance-unnecessary-value-param)
