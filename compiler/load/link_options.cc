#include "compiler/load/link_options.h"

#include "compiler/choices/targets.h"
#include "compiler/emit/back_end_options.h"
#include "compiler/load/user_flags.h"
#include "project/link_source.h"
#include "system/error.h"
#include "system/name_set.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

/// They ask for a file beside the output, and change no code.
const NameSet kByProducts(
    "dwo_dir=* opt-remarks-* stats-file=* obj-path=* save-temps* time-trace*");
/// These only steer the stock optimiser, or say how the linker goes about its work.
const NameSet kNotForCode(
    "-inline* -import-* -unroll-* -vectorize-* -pass-remarks* -debugger-tune=* thinlto "
    "thinlto-cache-* "
    "thinlto-jobs=* cache-* jobs=* lto-partitions=* new-pass-manager -pass-through=* "
    "disable-verify debug-pass-manager plugin=* cs-profile-path=* cs-profile-file=* "
    "sample-profile=* pgo-warn-mismatch whole-program-visibility known-safe-vtables=* "
    "validate-all-vtables-have-type-infos aa-pipeline=* CGO[123]");

/// Without the dashes and the prefixes that lld and the plug-in for GNU linkers differ in.
std::string setting_of(const std::string& argument) {
  llvm::StringRef word = llvm::StringRef(argument).ltrim('-');
  if (!word.consume_front("plugin-opt=") && !word.consume_front("mllvm="))
    word.consume_front("lto-");
  if (word.starts_with("mcpu=")) return "-" + word.str();
  return (word.starts_with("--") ? word.drop_front() : word).str();
}

/// The word of the user's command without which the linker would not get `argument`.
std::string as_typed(const std::string& argument, const pb::Source& source) {
  const Words command = link_command_of(source);
  const fs::path directory = link_directory_of(source);
  const std::string value = argument.substr(argument.find('=') + 1);
  for (size_t i = 1; i < command.size(); ++i) {
    if (command[i].find(value) != std::string::npos) return command[i];
  }
  for (size_t i = 1; i < command.size() && !source.by_rustc(); ++i) {
    if (!command[i].starts_with("-f") && !command[i].starts_with("-m") &&
        !command[i].starts_with("-g"))
      continue;
    Words without = command;
    without.erase(without.begin() + static_cast<ptrdiff_t>(i));
    try {
      const Words words = spelled_out(without, directory);
      const auto has = [&](std::string_view part) {
        return llvm::any_of(words, [&](llvm::StringRef word) { return word.contains(part); });
      };
      if (!has(value) && has("-plugin-opt") && !command[i].starts_with("-flto")) return command[i];
    } catch (const Error&) {
      continue;  // The command needs that word for something else.
    }
  }
  return argument;
}

}  // namespace

void follow_link_options(const LinkerCall& call, const pb::Source& source,
                         pb::LoadedProgram& loaded) {
  pb::Program& program = *loaded.mutable_program();
  const bool pic = llvm::any_of(call.arguments, [](llvm::StringRef word) {
    return word.starts_with("-") &&
           llvm::is_contained({"pie", "shared", "Bshareable", "pic-executable"}, word.ltrim('-'));
  });
  Words flags{"-function-sections", "-data-sections",
              pic ? "-relocation-model=pic" : "-relocation-model=static"};
  if (!call.is_wasm()) flags.emplace_back("-addrsig");
  std::string level = "O2";
  for (const std::string& argument : call.lto) {
    const std::string flag = setting_of(argument);
    if (flag.size() == 2 && flag[0] == 'O') {
      level = flag;
    } else if (is_implied_flag(flag.ends_with("=1") ? flag.substr(0, flag.size() - 2) : flag) ||
               is_implied_flag(flag) || is_offered_flag(flag)) {
      if (!flag.starts_with("-function-sections") && !flag.starts_with("-data-sections"))
        flags.push_back(flag);
    } else if (flag.starts_with("dwo_dir=")) {
      loaded.add_notes("the result keeps its debug information in the linked file, unsplit");
    } else if (!kNotForCode.contains(flag) && !kByProducts.contains(flag)) {
      refuse("the search cannot follow the option {}; link without it", as_typed(argument, source));
    }
  }
  if (level == "O0") refuse("it is a debug link, at -O0; link with -Oz");
  if (level != "O2") flags.push_back("-" + level);
  program.mutable_link()->set_pipeline("lto<" + level + ">");
  program.mutable_llc_flags()->Add(flags.begin(), flags.end());
  pb::Source driver;
  *driver.mutable_flags() = source.link_command();
  for (const std::string& name : fixed_attributes(driver)) program.add_fixed_attributes(name);
}

bool has_by_products(const LinkerCall& call) {
  return llvm::any_of(call.lto, [](const std::string& argument) {
    return kByProducts.contains(setting_of(argument));
  });
}

}  // namespace optswarm
