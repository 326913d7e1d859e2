#include "project/options.h"

#include <llvm/Option/ArgList.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>

#if __has_include(<clang/Options/Options.h>)
#include <clang/Options/Options.h>
#else
#include <clang/Driver/Options.h>
namespace clang {
using namespace driver;  // Where they were before LLVM 22.
}
#endif

#include "system/error.h"
#include "system/text.h"

namespace optswarm {

std::vector<ClangOption> parse_options(const std::vector<std::string>& words, ClangMode mode) {
  namespace table = clang::options;
  std::vector<const char*> argv;
  argv.reserve(words.size());
  for (const std::string& word : words) argv.push_back(word.c_str());
  unsigned at = 0;
  unsigned missing = 0;
  const llvm::opt::InputArgList list = clang::getDriverOptTable().ParseArgs(
      argv, at, missing,
      llvm::opt::Visibility(mode == ClangMode::kDriver ? table::ClangOption : table::CC1Option));
  if (missing != 0) refuse("{} lacks its value", words[at]);

  std::vector<ClangOption> options;
  auto begin = words.begin();
  for (const llvm::opt::Arg* argument : list) {
    // An option ends where the next begins.
    const unsigned index =
        (argument->getAlias() != nullptr ? argument->getAlias() : argument)->getIndex();
    if (!options.empty()) options.back().words.assign(begin, words.begin() + index);
    begin = words.begin() + index;
    const llvm::opt::Option& known = argument->getOption();
    ClangOption& option = options.emplace_back();
    option.values.assign(argument->getValues().begin(), argument->getValues().end());
    if (!known.matches(table::OPT_INPUT))
      option.name = known.matches(table::OPT_UNKNOWN) ? *begin : known.getPrefixedName().str();
    option.is_for_source =
        known.matches(table::OPT_Preprocessor_Group) || known.matches(table::OPT_Diag_Group);
  }
  if (!options.empty()) options.back().words.assign(begin, words.end());
  return options;
}

std::vector<std::string> gnu_words(const std::string& line) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(line, saver, words);
  return {words.begin(), words.end()};
}

std::vector<std::vector<std::string>> printed_commands(const std::string& text) {
  std::vector<std::vector<std::string>> commands;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    // GCC quotes only the words that need it.
    const bool is_command = text.compare(begin, 2, " \"") == 0 || text.compare(begin, 2, " /") == 0;
    // A quoted name may have a line break in it.
    bool quoted = false;
    for (end = begin; end < text.size() && (quoted || text[end] != '\n'); ++end) {
      if (is_command && text[end] == '"') quoted = !quoted;
      if (quoted && text[end] == '\\') ++end;
    }
    if (is_command) commands.push_back(gnu_words(text.substr(begin, end - begin)));
  }
  return commands;
}

}  // namespace optswarm
