#include "project/compilers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "project/gcc_query.h"
#include "project/options.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/process.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 1min;
/// Where both compilers define one of these, their objects fit together only if it is the same.
const NameSet kAbiSizes(
    "__SIZEOF_INT__ __SIZEOF_LONG__ __SIZEOF_LONG_LONG__ __SIZEOF_POINTER__ __SIZEOF_DOUBLE__ "
    "__SIZEOF_LONG_DOUBLE__ __SIZEOF_WCHAR_T__ __SIZEOF_SIZE_T__ __BYTE_ORDER__ "
    "__ARM_SIZEOF_MINIMAL_ENUM");
/// And these must be defined by both or by neither.
constexpr std::array kAbiSwitches{"__CHAR_UNSIGNED__",        "__ARM_PCS_VFP",
                                  "__riscv_float_abi_single", "__riscv_float_abi_double",
                                  "__riscv_abi_rve",          "__thumb__"};

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Completed ask(const Words& words, const fs::path& directory) {
  return run({.argv = words, .directory = directory, .environment = {"LC_ALL=C"}}, kPatience);
}

/// A GCC under the flags that choose a target and an ABI, for a search of single files.
class Gcc {
 public:
  Gcc(Words command, std::string language, fs::path directory)
      : command_(std::move(command)),
        language_(std::move(language)),
        directory_(std::move(directory)),
        said_(command_, language_, directory_),
        macros_(said_.macros()) {}

  /// For clang, before the command's own. Empty where clang's defaults are the same.
  [[nodiscard]] Words defaults() const {
    const std::string target = said_.target();
    const std::string host = first_line(ask({llvm_tool("clang"), "-dumpmachine"}, "").out);
    const auto plain = [](const std::string& triple) {
      return replace_all(replace_all(triple, "-pc-", "-"), "-unknown-", "-");
    };
    if (plain(target) == plain(host)) return {};
    Words flags = Words{"--target=" + target} + machine_flags() + include_flags();
    flags.emplace_back(macros_.contains("__CHAR_UNSIGNED__") ? "-funsigned-char" : "-fsigned-char");
    if (has_short_enums()) flags.emplace_back("-fshort-enums");
    if (!macros_.contains("__PIC__")) flags.emplace_back("-fno-pic");
    return flags;
  }

  /// Throws if clang with `flags` would lay data out, or pass it, in another way.
  void check_abi(const Words& flags) const {
    const Completed done = ask(
        Words{llvm_tool("clang"), "-w"} + flags + Words{"-E", "-dM", "-x", language_, "/dev/null"},
        directory_);
    // What clang does not take is named when the unit is loaded.
    if (done.status != 0) return;
    const Macros own = macros_in(done.out);
    const auto differs = [&](const std::string& name) {
      refuse("clang cannot match the ABI of {}: {} differs", command_[0], name);
    };
    for (const auto& [name, value] : macros_) {
      if (kAbiSizes.contains(name) && own.contains(name) && own.at(name) != value) differs(name);
    }
    for (const char* name : kAbiSwitches) {
      if (own.contains(name) != macros_.contains(name)) differs(name);
    }
  }

 private:
  [[nodiscard]] Words machine_flags() const {
    static const NameSet wanted("-mcpu=* -mfpu=* -mfloat-abi=* -mabi=* -mthumb -marm -mmcu=*");
    const Words all = said_.driver_flags();
    const bool has_cpu =
        std::ranges::any_of(all, [](const auto& flag) { return flag.starts_with("-mcpu="); });
    Words flags;
    // GCC spells the architecture of a CPU in ways of its own.
    std::ranges::copy_if(all, std::back_inserter(flags), [&](const std::string& flag) {
      return wanted.contains(flag) || (flag.starts_with("-march=") && !has_cpu);
    });
    return flags;
  }

  /// Clang's own headers, such as stddef.h, take the place of GCC's.
  [[nodiscard]] Words include_flags() const {
    Words flags{"-nostdlibinc"};
    bool past_own = false;
    for (const std::string& listed : said_.include_folders(/*only_for_quotes=*/false)) {
      std::error_code unused;
      const fs::path folder = fs::weakly_canonical(directory_ / listed, unused);
      const bool own =
          fs::exists(folder / "stdint-gcc.h", unused) || folder.filename() == "include-fixed";
      past_own |= own;
      if (!own) flags.insert(flags.end(), {past_own ? "-idirafter" : "-isystem", folder});
    }
    return flags;
  }

  [[nodiscard]] bool has_short_enums() const {
    const TempFolder folder;
    write_file(folder / "enum.c", "enum e { a }; char is_short[sizeof(enum e) == 1 ? 1 : -1];\n");
    return ask(command_ + Words{"-fsyntax-only", "-x", language_, folder / "enum.c"}, directory_)
               .status == 0;
  }

  Words command_;
  std::string language_;
  fs::path directory_;
  GccQuery said_;
  Macros macros_;
};

/// Asked once for each compiler and set of flags that may bear on the answer.
Words gcc_defaults(const std::string& compiler, const Words& flags, bool cxx,
                   const fs::path& directory) {
  static const NameSet abi_flags(
      "-m* -fshort-* -fno-short-* -f*signed-char -fpic -fPIC -fpie -fPIE");
  static const NameSet path_flags("-specs* --specs* --sysroot* -nostdinc* -B");
  static std::mutex mutex;
  static std::map<Words, Words> known;
  Words abi;
  Words command{compiler};
  for (const ClangOption& option : parse_options(flags, ClangMode::kDriver)) {
    if (abi_flags.contains(option.name)) abi = abi + option.words;
    if (abi_flags.contains(option.name) || path_flags.contains(option.name))
      command = command + option.words;
  }
  const std::string language = cxx ? "c++" : "c";
  const Words key = command + Words{language, directory};
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const Gcc gcc(command, language, directory);
  const Words defaults = gcc.defaults();
  gcc.check_abi(defaults + abi);
  return known[key] = defaults;
}

/// The options of the compile job that `words` would run; none if they are not a clang's.
std::vector<ClangOption> cc1_options(const Words& words, const fs::path& directory) {
  for (const Words& command : printed_commands(ask(words + Words{"-###"}, directory).err)) {
    if (command.size() > 1 && command[1] == "-cc1")
      return parse_options({command.begin() + 2, command.end()}, ClangMode::kCc1);
  }
  return {};
}

std::string value_of(const std::vector<ClangOption>& options, std::string_view name) {
  const auto found = std::ranges::find(options, name, &ClangOption::name);
  return found != options.end() ? found->value() : "";
}

}  // namespace

std::string llvm_tool(const std::string& name) {
  // A relocatable archive has them beside the program.
  static const fs::path folder = [] {
    std::error_code unused;
    const fs::path beside =
        fs::read_symlink("/proc/self/exe", unused).parent_path() / "../llvm/bin";
    return fs::exists(beside / "clang", unused) ? beside.lexically_normal() : OPTSWARM_LLVM_TOOLS;
  }();
  return folder / name;
}

bool is_own_clang(const std::string& compiler) {
  std::error_code unused;
  return fs::path(compiler).filename().string().starts_with("clang") &&
         fs::equivalent(find_program(compiler).value_or(""), llvm_tool("clang"), unused);
}

Words flags_as_compiler(const std::string& compiler, const Words& flags, const std::string& source,
                        const fs::path& directory) {
  CompilerArgs args{.compiler = compiler, .flags = flags, .inputs = {}, .output = {}};
  const std::string program =
      compiler.find('/') != std::string::npos ? (directory / compiler).string() : compiler;
  if (is_own_clang(program)) return args.flags_for_clang(source);
  std::error_code unused;
  if (!fs::exists(find_program(program).value_or(""), unused)) {
    // Clang itself has the defaults of every target, and its name says which.
    if (fs::path(compiler).filename().string().find("clang") != std::string::npos)
      return args.flags_for_clang(source);
    refuse("its compiler, {}, is not installed, so its target and ABI cannot be asked for",
           compiler);
  }

  // Clang can record the command that it really got, whatever script it came through.
  const Words recording{"-grecord-command-line", "-c", source};
  const std::vector<ClangOption> job = cc1_options(Words{program} + flags + recording, directory);
  if (const Words real = gnu_words(value_of(job, "-dwarf-debug-flags")); !real.empty()) {
    args.flags = CompilerArgs::parse(real, directory).flags;
    std::erase_if(args.flags, [](const std::string& flag) {
      return flag == "-grecord-command-line" || flag.starts_with("--driver-mode");
    });
    Words all = args.flags_for_clang(source);
    const std::string triple = value_of(job, "-triple");
    if (value_of(cc1_options(Words{llvm_tool("clang")} + all + recording, directory), "-triple") !=
        triple)
      all.push_back("--target=" + triple);
    if (value_of(job, "-x") == "c++" && source.ends_with(".c")) all = Words{"-x", "c++"} + all;
    return all;
  }

  args.compiler =
      fs::path(compiler).filename().string().find("++") != std::string::npos ? "c++" : "cc";
  const bool cxx = args.compiler == "c++" || !source.ends_with(".c");
  return gcc_defaults(program, flags, cxx, directory) + args.flags_for_clang(source);
}

}  // namespace optswarm
