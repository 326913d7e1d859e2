#include "compiler/load/loader.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Support/SourceMgr.h>

#include <map>

#include "compiler/choices/action_space.h"
#include "compiler/emit/back_end_options.h"
#include "compiler/emit/object_size.h"
#include "compiler/guards/fences.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/modules.h"
#include "compiler/load/clang.h"
#include "compiler/load/generators.h"
#include "compiler/load/user_flags.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

const std::map<std::string, std::string>& languages() {
  static const std::map<std::string, std::string> by_extension{
      {".c", "c"}, {".cc", "c++"}, {".cpp", "c++"}, {".cxx", "c++"}, {".c++", "c++"}};
  return by_extension;
}

bool is_bitcode(std::string_view bytes) {
  const auto* begin = reinterpret_cast<const unsigned char*>(bytes.data());
  return bytes.size() >= 4 && llvm::isBitcode(begin, begin + bytes.size());
}

std::unique_ptr<llvm::Module> parse_text(std::string_view bytes, Context& context) {
  const std::string text = plain_text(bytes);
  auto module = std::make_unique<llvm::Module>("input.ll", context.llvm());
  llvm::SMDiagnostic problem;
  // With its own upgrade of debug information, the parser would abort on a broken module.
  if (llvm::parseAssemblyInto({text, "input.ll"}, module.get(), nullptr, problem)) {
    refuse("it is not valid LLVM IR: line {}: {}", problem.getLineNo(), problem.getMessage().str());
  }
  return module;
}

class Loader {
 public:
  explicit Loader(pb::Source source) : source_(std::move(source)) {}

  pb::LoadedProgram load(std::string_view bytes) {
    if (bytes.size() <= 4096 && trim(plain_text(bytes)).empty()) refuse("the file is empty");
    const std::string extension = lower_case(fs::path(source_.path()).extension().string());
    const bool named = llvm::any_of(source_.flags(),
                                    [](const std::string& flag) { return flag.starts_with("-x"); });
    if (is_bitcode(bytes)) {
      check_producer(bytes);
      module_ = parse_bitcode(bytes, context_);
    } else if (extension == ".ll" || extension == ".bc") {
      if (extension == ".bc")
        refuse("it is not LLVM bitcode: it does not start with bitcode's magic number");
      module_ = parse_text(bytes, context_);
    } else if (named || languages().contains(extension)) {
      compile(named ? "" : languages().at(extension));
    } else {
      refuse(
          "it is not C, C++, LLVM IR or bitcode, by its name\n  for a header, add `-- -x c` or `-- "
          "-x c++`");
    }
    if (const auto complaint = verifier_complaint(*module_))
      refuse("it fails LLVM's verifier: {}", *complaint);
    check_size(*module_);
    settle_target();
    lift_optnone();
    if (!compiled_) {
      refuse_instrumentation("", *module_);
      for (const std::string& flag : llc_flags_for_ir(source_, *module_))
        program().add_llc_flags(flag);
    }
    std::set<std::string> met;
    fence_off(*module_, source_.fences(), source_.directory(), met);
    loaded_.mutable_fences_met()->Add(met.begin(), met.end());
    note_link_flags();
    program().set_content(bitcode_of(*module_));
    if (program().content().size() > kMaxProgramBytes)
      refuse("its bitcode is larger than the limit of {} MiB", kMaxProgramBytes >> 20);
    return std::move(loaded_);
  }

 private:
  pb::Program& program() { return *loaded_.mutable_program(); }

  void compile(const std::string& language) {
    const Clang clang(source_, language);
    try {
      module_ = parse_bitcode(clang.front_end(), context_);
    } catch (const Error&) {
      // FILE.C is C on one system and C++ on the next.
      if (language != "c" || !source_.path().ends_with(".C")) throw;
      compile("c++");
      return;
    }
    compiled_ = true;
    const std::vector<ClangOption> options = clang.options();
    const std::vector<std::string> flags = llc_flags_for(options, *module_);
    program().mutable_llc_flags()->Add(flags.begin(), flags.end());
    for (const std::string& name : fixed_attributes(source_)) program().add_fixed_attributes(name);
    const bool usual = are_usual(options, triple_of(*module_));
    const bool bare = source_.objective().empty() || source_.without_baseline();
    // Only unusual flags may instrument, so only they make the pipeline worth a look for that.
    if (!bare || !usual) program().set_compiler_pipeline(clang.pipeline());
    refuse_instrumentation(program().compiler_pipeline(), *module_);
    if (bare) return;
    const bool text =
        profile_for(triple_of(*module_)).measure == TargetProfile::Measure::kPtxInstructions;
    pb::Build& build = *program().mutable_compiler_build();
    if (objective_of(source_).counts_instructions()) build.set_bitcode(clang.optimised_bitcode());
    if (objective_of(source_).counts_bytes()) build.set_object(clang.object(text));
    add_stamps(clang.stamps(), loaded_);
    if (usual || text) return;
    confirm_back_end(source_, language, flags,
                     build.object().empty() ? clang.object(text) : build.object());
  }

  void settle_target() {
    const llvm::Triple own = triple_of(*module_);
    const bool overruled = !compiled_ && !source_.target().empty();
    const llvm::Triple checked =
        checked_triple(overruled ? source_.target() : own.str(), source_.cpu());
    const llvm::Triple& triple = overruled || own.str().empty() ? checked : own;
    const bool foreign = !own.str().empty() && own.getArch() != triple.getArch();
    if (foreign) {
      loaded_.add_notes(fmt::format(
          "it was compiled for {}; its types and calls still follow that target's ABI", own.str()));
    }
    const TargetProfile& profile = profile_for(triple);
    std::string cpu = source_.cpu();
    for (llvm::Function& function : *module_) {
      if (function.isIntrinsic()) continue;
      if (foreign || (!compiled_ && !source_.cpu().empty())) {
        for (const char* name : {"target-cpu", "target-features", "tune-cpu"})
          function.removeFnAttr(name);
        if (!cpu.empty()) function.addFnAttr("target-cpu", cpu);
      }
      if (cpu.empty() && !foreign) cpu = function.getFnAttribute("target-cpu").getValueAsString();
    }
    if (cpu.empty()) cpu = profile.default_cpu;
    if (profile.needs_cpu_flag && !compiled_ && !cpu.empty() && cpu != "generic")
      program().add_llc_flags("-mcpu=" + cpu);
    if (triple.isWasm() && compiled_) {  // Clang's default there.
      for (const char* flag : {"-function-sections", "-data-sections"}) {
        if (!llvm::is_contained(program().llc_flags(), flag)) program().add_llc_flags(flag);
      }
    }
    module_->setTargetTriple(triple_argument(triple));
    if (foreign || module_->getDataLayoutStr().empty()) {
      module_->setDataLayout(make_machine(triple, llvm::CodeGenOptLevel::None)->createDataLayout());
    }
    program().set_target(triple.str());
  }

  /// At -O0, clang marks every function optnone and noinline, and no pass touches those.
  void lift_optnone() {
    size_t marked = 0;
    size_t others = 0;
    for (const llvm::Function& function : *module_) {
      if (function.isDeclaration() || function.hasFnAttribute(llvm::Attribute::AlwaysInline))
        continue;
      // Even at -O0 it leaves out the functions that it makes itself.
      const bool from_o0 =
          function.hasFnAttribute(llvm::Attribute::NoInline) && !function.hasOptSize();
      marked += function.hasOptNone() ? 1 : 0;
      others += function.hasOptNone() || from_o0 ? 0 : 1;
    }
    if (marked == 0) return;
    if (compiled_ || others > 0) {
      loaded_.add_notes(fmt::format(
          "{} of its functions are marked optnone, and stay as they are; if that comes from -O0, "
          "compile with -Oz -Xclang -disable-llvm-passes",
          marked));
      return;
    }
    for (llvm::Function& function : *module_) {
      if (!function.hasOptNone()) continue;
      function.removeFnAttr(llvm::Attribute::OptimizeNone);
      function.removeFnAttr(llvm::Attribute::NoInline);
      if (objective_of(source_).is_timed()) continue;
      function.addFnAttr(llvm::Attribute::OptimizeForSize);
      function.addFnAttr(llvm::Attribute::MinSize);
    }
    loaded_.add_notes(
        "it was compiled at -O0, so optnone and noinline were taken off its functions; "
        "IR from -Oz -Xclang -disable-llvm-passes keeps your own noinline, and gives better "
        "results");
  }

  void note_link_flags() {
    if (!objective_of(source_).is_timed() && !source_.runs()) return;
    if (module_->getPICLevel() == llvm::PICLevel::NotPIC) program().add_link_flags("-no-pie");
    for (const std::string& flag : source_.flags()) {
      if (flag.starts_with("-l") || flag.starts_with("-L") || flag.starts_with("-Wl,") ||
          flag == "-pthread" || flag == "-static" || flag == "-fopenmp" || flag.ends_with(".o") ||
          flag.ends_with(".a")) {
        program().add_link_flags(flag);
      }
    }
  }

  pb::Source source_;
  Context context_;
  std::unique_ptr<llvm::Module> module_;
  bool compiled_ = false;
  pb::LoadedProgram loaded_;
};

}  // namespace

void check_producer(std::string_view bitcode, const std::string& advice) {
  const std::string producer =
      llvm::expectedToStdOptional(llvm::getBitcodeProducerString({bitcode, "input"})).value_or("");
  llvm::StringRef version(producer);
  unsigned major = 0;
  if (version.consume_front("LLVM") && !llvm::StringRef(version).consumeInteger(10, major) &&
      major > LLVM_VERSION_MAJOR) {
    if (!advice.empty()) {
      refuse("written by LLVM {}, and this optswarm reads up to LLVM {}\n  {}", version.str(),
             LLVM_VERSION_MAJOR, advice);
    }
    refuse(
        "written by LLVM {}, and this optswarm reads up to LLVM {}\n"
        "  compile it with clang-{} or a Rust on that LLVM, or pass the source file",
        version.str(), LLVM_VERSION_MAJOR, LLVM_VERSION_MAJOR);
  }
}

void check_size(const llvm::Module& module) {
  if (module.getInstructionCount() > kMaxInstructions) {
    refuse("it has {} instructions, and the limit is {}", module.getInstructionCount(),
           kMaxInstructions);
  }
}

pb::LoadedProgram load_program(const pb::Source& source) {
  const bool generated = source.path().starts_with(kGeneratorScheme);
  const bool on_disk = !generated && source.content().empty();
  std::string bytes =
      on_disk ? read_file(fs::path(source.directory()) / source.path(), kMaxProgramBytes)
              : source.content();
  return with_context(source.path(), [&] {
    pb::Source local = source;
    std::optional<TempFolder> folder;
    if (generated) bytes = generate(local);
    // Clang reads files, and only UTF-8. The name stays short, because it ends up in the program.
    const bool utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
    if ((!on_disk || utf16) && !is_bitcode(bytes)) {
      const fs::path beside =
          fs::absolute(fs::path(source.directory()) / source.path()).parent_path();
      if (on_disk) local.add_flags("-iquote" + beside.string());
      local.set_path(fs::path(local.path()).filename());
      local.set_directory(folder.emplace().path());
      write_file(*folder / local.path(), plain_text(bytes));
    }
    pb::LoadedProgram loaded = Loader(std::move(local)).load(bytes);
    if (folder) loaded.clear_stamps();
    return loaded;
  });
}

void add_stamps(const Stamps& stamps, pb::LoadedProgram& loaded) {
  for (const auto& [path, stamp] : stamps) {
    pb::Stamp& added = *loaded.add_stamps();
    added.set_path(path);
    added.set_stamp(stamp);
  }
}

std::vector<std::string> input_extensions() {
  std::vector<std::string> extensions{".ll", ".bc"};
  for (const auto& [extension, language] : languages()) extensions.push_back(extension);
  return extensions;
}

}  // namespace optswarm
