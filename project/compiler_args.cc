#include "project/compiler_args.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Error.h>

#include <algorithm>

#include "project/options.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

const NameSet kLaunchers("ccache sccache distcc icecc buildcache env nice");
const NameSet kLauncherValues("--recipes --record --log-format");
const NameSet kStopsShort("-E -S -M -MM -fsyntax-only -emit-llvm -### --precompile --analyze");
/// They change no code.
const NameSet kReports("-M* --serialize-diagnostics -serialize-diagnostics -ftime-trace* -v");
const NameSet kByProducts(
    "-save-temps* -fsave-optimization-record* -foptimization-record-* -gsplit-dwarf* "
    "-fembed-bitcode* -ffat-lto-objects -save-stats* -fcallgraph-info*");
const NameSet kSourceEndings(".c .cc .cpp .cxx .c++");

Words::const_iterator skip_launchers(const Words& words) {
  auto word = words.begin();
  while (words.end() - word > 1 && !word[1].starts_with('-')) {
    const std::string name = fs::path(*word).filename();
    if (name == "optswarm" && word[1] == "cc") {
      word += 2;
      while (words.end() - word > 1 && word->starts_with('-'))
        word += kLauncherValues.contains(*word) ? 2 : 1;
    } else if (kLaunchers.contains(name) || word->find('=') != std::string::npos) {
      ++word;
    } else {
      break;
    }
  }
  return word;
}

std::string language_flag(const Words& flags) {
  std::string language;
  for (const ClangOption& option : parse_options(flags, ClangMode::kDriver)) {
    if (option.name == "-x") language = option.value();
  }
  return language;
}

/// Has clang read headers from their source, and not from their precompiled form.
void avoid_precompiled_headers(std::vector<ClangOption>& options, const fs::path& directory) {
  const auto hands_on = [](const char* word) {
    return [word](const ClangOption& one) { return one.name == "-Xclang" && one.value() == word; };
  };
  const auto is_precompiled = [&](const ClangOption& one) {
    std::error_code unused;
    return one.name == "-include" && (fs::exists(directory / (one.value() + ".pch"), unused) ||
                                      fs::exists(directory / (one.value() + ".gch"), unused));
  };
  // CMake names both forms.
  const auto named = std::ranges::find_if(options, hands_on("-include-pch"));
  if (options.end() - named > 1 && std::ranges::any_of(options, hands_on("-include")))
    options.erase(named, named + 2);
  // The driver looks for a precompiled form by itself, unless the header goes past it.
  const bool found = std::ranges::any_of(options, is_precompiled);
  for (ClangOption& option : options) {
    if (found && option.name == "-include")
      option.words = {"-Xclang", "-include", "-Xclang", option.value()};
    // Its source is not named, so it is used although its level differs.
    if (option.name == "-include-pch")
      option.words.insert(option.words.end(), {"-Xclang", "-fno-validate-pch"});
  }
}

}  // namespace

Words expand_response_files(const Words& words, const fs::path& directory) {
  llvm::SmallVector<const char*> argv;
  std::error_code unused;
  for (const std::string& word : words) {
    const bool missing = word.starts_with('@') && !fs::exists(directory / word.substr(1), unused);
    // CMake writes a unit's map of C++ modules only when it builds.
    if (missing && word.ends_with(".modmap")) continue;
    if (missing) refuse("{}: {}", (directory / word.substr(1)).string(), errno_text(ENOENT));
    argv.push_back(word.c_str());
  }
  llvm::BumpPtrAllocator memory;
  const std::string folder = fs::absolute(directory, unused);
  if (llvm::Error error = llvm::cl::ExpansionContext(memory, llvm::cl::TokenizeGNUCommandLine)
                              .setCurrentDir(folder)
                              .expandResponseFiles(argv)) {
    const std::string cause = toString(std::move(error));
    refuse("{}: {}",
           *std::ranges::find_if(words, [](const auto& word) { return word.starts_with('@'); }),
           replace_all(cause, "recursive expansion of", "response files name each other"));
  }
  return {argv.begin(), argv.end()};
}

CompilerArgs CompilerArgs::parse(const Words& words, const fs::path& directory) {
  CompilerArgs args;
  const auto first = skip_launchers(words);
  if (first == words.end()) refuse("its command is empty");
  args.compiler = *first;
  std::vector<ClangOption> options =
      parse_options(expand_response_files({first + 1, words.end()}, directory), ClangMode::kDriver);
  avoid_precompiled_headers(options, directory);
  bool stops_short = false;
  bool lists_files = false;
  for (const ClangOption& option : options) {
    const std::string& name = option.name;
    if (kByProducts.contains(name) || (name == "-Wa," && option.value().starts_with("-a")))
      args.by_product = option.words[0];
    if (name.starts_with("-O") && !name.starts_with("-Obj")) args.level = option.words[0];
    if (name.starts_with("-flto") && name != "-flto-jobs=") args.lto = true;
    if (name == "-fno-lto") args.lto = false;
    lists_files |= name == "-MD" || name == "-MMD";
    args.lists_empty_rules |= name == "-MP";
    if (name == "-MF") args.dependency_file = option.value();
    if (name == "-Wp," && option.values.size() == 2 && option.value().ends_with("MD"))
      args.dependency_file = option.values[1];
    if (name.empty() || name == "--") {
      args.inputs.insert(args.inputs.end(), option.values.begin(), option.values.end());
    } else if (name == "-c") {
      args.makes_object = true;
    } else if (kStopsShort.contains(name)) {
      stops_short = true;
    } else if (name == "-o") {
      args.output = option.value();
    } else if (name == "-fstack-usage") {
      args.writes_stack_usage = true;
    } else if (!kReports.contains(name) && !name.starts_with("-save-temps") &&
               !(name == "-Wp," && option.value().starts_with("-M"))) {
      args.flags.insert(args.flags.end(), option.words.begin(), option.words.end());
    }
  }
  args.links = !args.makes_object && !stops_short && !args.inputs.empty();
  args.makes_object &= !stops_short;
  if (lists_files && args.dependency_file.empty() && !args.inputs.empty()) {
    fs::path beside =
        args.output.empty() ? fs::path(args.inputs[0]).filename() : fs::path(args.output);
    args.dependency_file = beside.replace_extension(".d");
  }
  return args;
}

Words CompilerArgs::flags_for_clang(const std::string& source) const {
  Words all;
  const std::string name = fs::path(compiler).filename();
  for (const char* driver : {"-gcc", "-g++", "-clang", "-cc", "-c++"}) {
    const size_t end = name.find(driver);
    // Such as arm-none-eabi-gcc.
    if (end != std::string::npos && name.find('-') < end) {
      all.push_back("--target=" + name.substr(0, end));
      break;
    }
  }
  const bool reads_cxx = name.find("++") != std::string::npos || source.ends_with(".C");
  if (reads_cxx && language_flag(flags).empty() && lower_case(source).ends_with(".c"))
    all.insert(all.end(), {"-x", "c++"});
  all.insert(all.end(), flags.begin(), flags.end());
  return all;
}

bool is_c_family(const std::string& file, const Words& flags) {
  const std::string language = language_flag(flags);
  if (!language.empty() && language != "none") return language == "c" || language == "c++";
  return kSourceEndings.contains(lower_case(fs::path(file).extension().string()));
}

}  // namespace optswarm
