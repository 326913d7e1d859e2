#include "cli/compiler_args.h"

#include <algorithm>
#include <set>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr int kDeepestResponseFile = 8;
constexpr size_t kLargestResponseFile = size_t{16} << 20;

bool is_one_of(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) != 0;
}

void expand(const std::string& word, const fs::path& directory, int depth, Words& words) {
  if (!word.starts_with('@')) {
    words.push_back(word);
    return;
  }
  if (depth == kDeepestResponseFile)
    refuse("{}: response files name each other more than {} deep", word, kDeepestResponseFile);
  for (const std::string& inner :
       shell_words(plain_text(read_file(directory / word.substr(1), kLargestResponseFile)))) {
    expand(inner, directory, depth + 1, words);
  }
}

Words::const_iterator skip_launchers(const Words& words) {
  auto word = words.begin();
  while (words.end() - word > 1 && !word[1].starts_with('-')) {
    const std::string name = fs::path(*word).filename();
    if (name == "optswarm" && word[1] == "cc") {
      word += 2;
      if (word != words.end() && word->starts_with("--recipes"))
        word += *word == "--recipes" && words.end() - word > 1 ? 2 : 1;
    } else if (is_one_of(name, "ccache sccache distcc icecc buildcache env nice") ||
               word->find('=') != std::string::npos) {
      ++word;
    } else {
      break;
    }
  }
  return word;
}

std::string language_flag(const Words& flags) {
  std::string language;
  for (size_t i = 0; i < flags.size(); ++i) {
    if (flags[i].starts_with("-x"))
      language = flags[i] == "-x" && i + 1 < flags.size() ? flags[i + 1] : flags[i].substr(2);
  }
  return language;
}

}  // namespace

CompilerArgs CompilerArgs::parse(const Words& words, const fs::path& directory) {
  CompilerArgs args;
  auto first = skip_launchers(words);
  if (first == words.end()) refuse("its command is empty");
  args.compiler = *first++;
  Words rest;
  for (; first != words.end(); ++first) expand(*first, directory, 0, rest);
  bool stops_short = false;
  for (size_t i = 0; i < rest.size(); ++i) {
    const std::string& word = rest[i];
    const bool has_next = i + 1 < rest.size();
    if (word == "-c") {
      args.makes_object = true;
    } else if (is_one_of(word, "-E -S -M -MM -fsyntax-only -emit-llvm -###")) {
      stops_short = true;
    } else if (word.starts_with("-o") && !word.starts_with("-obj")) {
      args.output = word == "-o" && has_next ? rest[++i] : word.substr(2);
    } else if (is_one_of(word, "-MF -MT -MQ -MJ --serialize-diagnostics")) {
      ++i;
    } else if (word.starts_with("-M") || word.starts_with("-Wp,-M") ||
               word.starts_with("-save-temps") || word == "--" ||
               is_one_of(word, "-fstack-usage -ftime-trace -v")) {
      continue;
    } else if (has_next &&
               is_one_of(word,
                         "-I -D -U -L -l -x -B -include -imacros -include-pch -isystem -iquote "
                         "-idirafter -iprefix "
                         "-iwithprefix -isysroot --sysroot -target -arch -mllvm --param -Xclang "
                         "-Xassembler -Xpreprocessor -Xlinker -z -T -u")) {
      args.flags.insert(args.flags.end(), {word, rest[++i]});
    } else {
      (word.starts_with('-') ? args.flags : args.inputs).push_back(word);
    }
  }
  args.makes_object &= !stops_short;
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
  return is_one_of(lower_case(fs::path(file).extension().string()), ".c .cc .cpp .cxx .c++");
}

}  // namespace optswarm
