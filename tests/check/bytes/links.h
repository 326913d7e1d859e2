// Compiles a program under the proof of bytes, and links it with a stock linker.
#pragma once

#include <gtest/gtest.h>
#include <llvm/CodeGen/MachineFunctionPass.h>

#include "check/bytes/elf.h"
#include "compiler/checks/byte_proof.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/machines.h"
#include "compiler/ir/modules.h"
#include "project/compilers.h"
#include "system/error.h"
#include "system/process.h"
#include "system/text.h"
#include "tests/check/bytes/programs.h"

namespace optswarm::bytes {

using Change = std::function<void(llvm::MachineFunction&)>;

struct Platform {
  std::string name;
  std::string compile;
  std::string link;
};

struct Changing final : llvm::MachineFunctionPass {
  static inline char id = 0;
  explicit Changing(Change how) : MachineFunctionPass(id), change(std::move(how)) {}
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (change) change(function);
    return true;
  }
  Change change;
};

class ByteProofTest : public testing::Test {
 protected:
  struct Changes {
    /// Before the proof sees the machine IR, and after.
    Change seen{};
    Change unseen{};
    bool has_unique_names = true;
  };

  void shell(const std::string& command) {
    const std::string tools = fs::path(llvm_tool("clang")).parent_path();
    const Completed done = run(
        {.argv = {"sh", "-ec", "PATH=$0:$PATH; " + command, tools}, .directory = folder_.path()},
        10min);
    if (done.status != 0) fail("{}\n{}", command, done.err);
  }

  void compile(const Platform& platform, const char* source) {
    write_scratch(folder_ / "own", source);
    const std::string clang = "clang -w -Oz -ffreestanding -c " + platform.compile;
    shell(clang + (source == kThrowingProgram ? " -xc++" : " -xc") + " -emit-llvm own -o own.bc");
    if (std::exchange(platform_, platform).name == platform.name) return;
    write_scratch(folder_ / "far.ld", kFarScript);
    write_scratch(folder_ / "library.c", kLibrary);
    shell(clang + " library.c");
  }

  std::string generate(ByteProof* proof, const Changes& changes) {
    struct Passes : llvm::legacy::PassManager {
      void add(llvm::Pass* pass) override {
        if (pass->getPassName().ends_with("Assembly Printer")) before_printer(*pass);
        PassManager::add(pass);
      }
      std::function<void(llvm::Pass&)> before_printer;
    };
    initialize_llvm();
    Context context;
    const auto module = parse_bitcode(read_file(folder_ / "own.bc", SIZE_MAX), context);
    const bool is_pic = module->getPICLevel() != llvm::PICLevel::NotPIC;
    const auto machine =
        make_machine(triple_of(*module), llvm::CodeGenOptLevel::Default,
                     is_pic ? llvm::Reloc::PIC_ : llvm::Reloc::Static, module->getCodeModel());
    machine->Options.FunctionSections = machine->Options.DataSections = true;
    machine->Options.UniqueSectionNames = changes.has_unique_names;
    llvm::SmallString<0> object;
    llvm::raw_svector_ostream stream(object);
    Passes passes;
    passes.before_printer = [&](llvm::Pass& printer) {
      passes.add(new Changing(changes.seen));
      if (proof != nullptr) passes.add(proof->pass_before(printer));
      passes.add(new Changing(changes.unseen));
    };
    add_library_info(passes, *machine);
    machine->addPassesToEmitFile(passes, proof != nullptr ? proof->watch(stream) : stream, nullptr,
                                 llvm::CodeGenFileType::ObjectFile);
    passes.run(*module);
    return std::string(object);
  }

  void link(const Changes& changes) {
    object_ = generate(&proof_, changes);
    write_scratch(folder_ / "own.o", object_);
    shell(platform_.link + " --gc-sections -e start own.o library.o --no-demangle -Map=map -o app");
    linked_ = read_file(folder_ / "app", SIZE_MAX);
    map_ = replace_all(read_file(folder_ / "map", SIZE_MAX), " own.o", " <compiled 0>");
  }

  void build(const Platform& platform, const char* source) {
    compile(platform, source);
    link({});
  }

  [[nodiscard]] std::vector<std::string> doubts() const {
    std::vector<std::string> all;
    for (const ByteProof::Function& function : proof_.check(linked_, map_, object_)) {
      if (!function.doubt.empty()) all.push_back(function.name + ": " + function.doubt);
    }
    return all;
  }

  [[nodiscard]] uint64_t bytes_of(const std::string& name) const {
    const auto all = proof_.check(linked_, map_, object_);
    return all.at(std::ranges::find(all, name, &ByteProof::Function::name) - all.begin()).bytes;
  }

  /// The offset in the linked file of the first symbol whose name ends in these words.
  [[nodiscard]] size_t offset_of(std::string_view words) const {
    const Elf file = Elf::read(linked_);
    for (const Symbol& symbol : file.symbols) {
      if (!symbol.name.ends_with(words) || symbol.section == 0 || symbol.type == elf::STT_NOTYPE)
        continue;
      const Section& section = file.sections[symbol.section];
      const uint64_t bit = file.machine == elf::EM_ARM && symbol.type == elf::STT_FUNC ? 1 : 0;
      return section.bytes.data() - linked_.data() + (symbol.value - bit - section.address);
    }
    fail("the linked file has no {}", words);
  }

  [[nodiscard]] size_t offset_of_section(std::string_view name) const {
    const Elf file = Elf::read(linked_);
    return std::ranges::find(file.sections, name, &Section::name)->bytes.data() - linked_.data();
  }

  std::vector<std::string> doubts_with_flip(size_t offset, int bit) {
    linked_[offset] ^= 1 << bit;
    std::vector<std::string> found = doubts();
    linked_[offset] ^= 1 << bit;
    return found;
  }

  TempFolder folder_;
  Platform platform_;
  ByteProof proof_;
  std::string object_;
  std::string linked_;
  std::string map_;
};

}  // namespace optswarm::bytes
