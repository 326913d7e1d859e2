#include "project/gcc_translation.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Triple.h>

#include "project/compilers.h"
#include "project/gcc_flags.h"
#include "project/gcc_query.h"
#include "project/options.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

/// They act on the source, and would hide GCC's own macros among the user's.
const NameSet kDefining("-D -U -include -imacros -f*-prefix-map=");
/// GCC's forms of these rest on built-ins of its own, so clang's take their place. It reads GCC's
/// other headers, which define the ABI's types.
const NameSet kOwnHeaders("stdatomic.h tgmath.h arm_*.h riscv_*.h");
const NameSet kOwnHeadersOnX86("stdatomic.h tgmath.h *intrin*.h __wmm*.h cpuid.h mm_malloc.h");

bool is_cxx(const Words& command, const std::string& source) {
  std::string language;
  for (const ClangOption& option :
       parse_options({command.begin() + 1, command.end()}, ClangMode::kDriver)) {
    if (option.name == "-x") language = option.value();
  }
  if (!language.empty() && language != "none") return language == "c++";
  return !source.ends_with(".c") ||
         fs::path(command[0]).filename().native().find("++") != std::string::npos;
}

class Translator {
 public:
  Translator(const Words& command, bool cxx, fs::path directory)
      : cxx_(cxx),
        directory_(std::move(directory)),
        gcc_(set_aside_definitions(command), cxx ? "c++" : "c", directory_),
        triple_(llvm::Triple::normalize(gcc_.target())) {}

  Translation translate() {
    if (!triple_.isARM() && !triple_.isRISCV() && !triple_.isAArch64() && !triple_.isX86())
      doubt("GCC builds are followed for Arm, RISC-V and x86, and not for " + gcc_.target());
    add({"--target=" + triple_.str(), "-x", cxx_ ? "c++" : "c"});
    add_defaults();
    add_flags();
    add_machine();
    add_macros();
    add_folders();
    llvm::append_range(made_.flags, definitions_);
    return std::move(made_);
  }

 private:
  void add(std::initializer_list<std::string> words) { llvm::append_range(made_.flags, words); }
  void doubt(const std::string& why) {
    if (made_.doubt.empty()) made_.doubt = why;
  }
  [[nodiscard]] bool has(const char* macro) const { return gcc_.macros().contains(macro); }
  [[nodiscard]] long number(const char* macro) const {
    return strtol(gcc_.macro(macro).c_str(), nullptr, 0);
  }

  /// Returns the command without them.
  Words set_aside_definitions(const Words& command) {
    Words words;
    for (const ClangOption& option :
         parse_options({command.begin() + 1, command.end()}, ClangMode::kDriver)) {
      const bool is_handed_on = option.name == "-Wp," || option.name == "-Xpreprocessor";
      llvm::append_range(words, is_handed_on ? option.values : option.words);
    }
    Words rest{command[0]};
    for (const ClangOption& option : parse_options(words, ClangMode::kDriver)) {
      if (option.name == "-Wa," || option.name == "-Xassembler") {
        for (const std::string& value : option.values) follow("-Wa," + value);
      } else if (option.name == "-include") {
        // Clang's driver would take GCC's precompiled form of it for its own.
        llvm::append_range(definitions_, Words{"-Xclang", "-include", "-Xclang", option.value()});
      } else if (option.name != "-x") {
        llvm::append_range(kDefining.contains(option.name) ? definitions_ : rest, option.words);
      }
    }
    return rest;
  }

  void follow(const std::string& flag) {
    const std::optional<FlagMeaning> meaning = meaning_of(flag);
    if (!meaning) return doubt("its flag " + flag + " has no known equal in clang");
    llvm::append_range(made_.flags, meaning->for_clang);
    llvm::append_range(made_.llc_flags, meaning->for_llc);
  }

  /// Where the two compilers differ without any flag.
  void add_defaults() {
    const long year = number(cxx_ ? "__cplusplus" : "__STDC_VERSION__") / 100;
    const auto c_years = std::map<long, const char*>{
        {1994, "89"}, {1999, "99"}, {2011, "11"}, {2017, "17"}, {9999, "2x"}};
    const auto cxx_years =
        std::map<long, const char*>{{1997, "++98"}, {2011, "++11"}, {2014, "++14"}, {2017, "++17"},
                                    {2020, "++20"}, {2023, "++2b"}, {9999, "++2c"}};
    add({fmt::format("-std={}{}", has("__STRICT_ANSI__") ? "c" : "gnu",
                     (cxx_ ? cxx_years : c_years).lower_bound(year)->second),
         has("__CHAR_UNSIGNED__") ? "-funsigned-char" : "-fsigned-char",
         has("__PIE__") ? "-fPIE" : (has("__PIC__") ? "-fPIC" : "-fno-pic"), "-fomit-frame-pointer",
         has("__STRICT_ANSI__") && !cxx_ ? "-ffp-contract=off"
                                         : "-ffp-contract=fast-honor-pragmas"});
    if (has("__PIC__") && !has("__PIE__")) add({"-fsemantic-interposition"});
    if (has("__PIE__") && has("__x86_64__")) add({"-fdirect-access-external-data"});
    if (number("__STDC_HOSTED__") == 0) add({"-ffreestanding"});
    if (number("__GNUC__") < 10) add({"-fcommon"});
    if (number("__ARM_SIZEOF_MINIMAL_ENUM") == 1) add({"-fshort-enums"});
    if (!has("__NO_MATH_ERRNO__")) add({"-fmath-errno"});
    if (triple_.isRISCV() && !has("__PIC__")) add({"-msmall-data-limit=8"});
    if (triple_.isARM()) made_.llc_flags.emplace_back("-meabi=gnu");
    if (!triple_.isOSLinux())
      add({"-fno-asynchronous-unwind-tables", "-fno-delete-null-pointer-checks"});
    // A project may wrap, hook or exhaust its allocator, so no call of it may go or move.
    for (const char* name :
         {"malloc", "calloc", "realloc", "aligned_alloc", "memalign", "strdup", "strndup", "free"})
      add({fmt::format("-fno-builtin-{}", name)});
    if (cxx_) add({"-fno-assume-sane-operator-new"});
    // Code that is undefined in these ways often works while no compiler sees across its units.
    add({"-fno-strict-aliasing", "-fwrapv", "-fno-finite-loops", "-fno-strict-return", "-Xclang",
         "-no-enable-noundef-analysis"});
  }

  void add_flags() {
    static const NameSet debug_levels("-g -g[0-3] -ggdb* -gdwarf -gdwarf-[2-5]");
    for (const std::string& flag : gcc_.compiler_flags()) {
      if (flag.starts_with("-f") || flag.starts_with("-m")) follow(flag);
      if (flag.starts_with("-O")) made_.level = flag;
      if (flag == "-p" || flag == "-pg" || flag.starts_with("-traditional")) follow(flag);
      if (flag == "-trigraphs") add({flag});
      if (flag == "-ffp-contract=off") add({flag});
      if (debug_levels.contains(flag)) made_.wants_debug_information = !flag.ends_with('0');
    }
    if (made_.level == "-Ofast") add({"-ffast-math"});
  }

  void add_machine() {
    std::map<std::string, std::string> last;
    for (const std::string& flag : gcc_.compiler_flags())
      last[flag.substr(0, flag.find('='))] = flag;
    if (last["-mfpu"] == "-mfpu=auto") last.erase("-mfpu");
    // GCC spells the architecture of a CPU in ways of its own.
    if (triple_.isARM() && last.contains("-mcpu")) last.erase("-march");
    for (const char* name : {"-mcpu", "-march", "-mfpu"}) {
      if (!last[name].empty()) add({last[name]});
    }
    if (!triple_.isARM()) return;
    // A core may lack what its name suggests to clang.
    const auto without = [&](const char* feature) {
      add({"-Xclang", "-target-feature", "-Xclang", feature});
    };
    constexpr long kDoubles = 8;
    if (!has("__ARM_FEATURE_DSP")) without("-dsp");
    if (!has("__ARM_FEATURE_IDIV")) without("-hwdiv");
    if (!has("__ARM_FEATURE_MVE")) without("-mve");
    if (!has("__ARM_NEON")) without("-neon");
    if (has("__ARM_FP") && (number("__ARM_FP") & kDoubles) == 0) without("-fp64");
    if (!has("__ARM_FEATURE_UNALIGNED")) add({"-mno-unaligned-access"});
  }

  void add_macros() {
    add({"-undef"});
    for (const auto& [name, value] : gcc_.macros()) {
      if (!name.starts_with("__has_")) add({fmt::format("-D{}={}", name, value)});
    }
    // What C libraries take for granted in a GCC.
    add({"-D__access__(...)=", "-D__malloc__(...)=__malloc__", "-Dexternally_visible=used",
         "-D__externally_visible__=used"});
    if (!cxx_) add({"-D__PRETTY_FUNCTION__=__func__"});
    if (cxx_ || !triple_.isOSLinux()) return;
    add({"-D_Float32=float", "-D_Float64=double", "-D_Float32x=double", "-D_Float64x=long double",
         triple_.isX86() ? "-D_Float128=__float128" : "-D_Float128=long double"});
  }

  void add_folders() {
    const fs::path own = fs::path(llvm_tool("clang")).parent_path().parent_path() /
                         fmt::format("lib/clang/{}/include", LLVM_VERSION_MAJOR);
    add({"-nostdinc"});
    for (const std::string& folder : gcc_.include_folders(true)) add({"-iquote", folder});
    std::error_code unused;
    for (const std::string& folder : gcc_.include_folders(false)) {
      add({"-isystem", folder});
      if (!fs::exists(directory_ / folder / "stdint-gcc.h", unused)) continue;
      for (const fs::directory_entry& header : fs::directory_iterator(own, unused)) {
        const std::string name = header.path().filename();
        if ((triple_.isX86() ? kOwnHeadersOnX86 : kOwnHeaders).contains(name)) {
          add({"-Xclang", "-remap-file", "-Xclang",
               fmt::format("{}/{};{}", folder, name, header.path().string())});
        }
      }
    }
  }

  Translation made_;
  Words definitions_;
  bool cxx_;
  fs::path directory_;
  GccQuery gcc_;
  llvm::Triple triple_;
};

}  // namespace

Words quiet_command(const CompilerArgs& args) {
  static const NameSet writing("-Wa,-a* -Wa,*,-a* -fopt-info* -fdump-* -gsplit-dwarf");
  Words command{args.compiler};
  // CompilerArgs leads a header past clang's driver with -Xclang.
  std::ranges::copy_if(args.flags, std::back_inserter(command), [](const std::string& word) {
    return word != "-Xclang" && !writing.contains(word);
  });
  return command;
}

Translation translate(const Words& command, const std::string& source, const fs::path& directory) {
  return Translator(command, is_cxx(command, source), directory).translate();
}

}  // namespace optswarm
