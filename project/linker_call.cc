#include "project/linker_call.h"

#include <algorithm>
#include <ranges>

#include "project/compiler_args.h"
#include "project/compilers.h"
#include "project/options.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/process.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 10min;

// lld's options, without their dashes.
const NameSet kReports(
    "Map M cref print-* why-* dependency-file out-implib trace* t y verbose time-trace* "
    "reproduce save-temps error-h*");
const NameSet kForLto("plugin* mllvm lto-* thinlto-* opt-remarks-* load-pass-plugin");
/// These two decide which objects link-time optimisation makes, so they go with the inputs.
const NameSet kShapesLto("lto lto-partitions");
/// Those of the above whose value may be the next word.
const NameSet kTakesValue(
    "o output Map dependency-file out-implib why-extract reproduce error-handling-script y "
    "trace-symbol plugin plugin-opt mllvm load-pass-plugin thinlto-cache-policy "
    "opt-remarks-filename opt-remarks-format opt-remarks-passes opt-remarks-hotness-threshold");
/// Their values end up in the linked file, and are not read.
const NameSet kRecorded("dynamic-linker I rpath R soname h filter F auxiliary f");
const NameSet kLinkers("ld ld.* *-ld *-ld.* lld wasm-ld* rust-lld mold");

std::string option_name(const std::string& word) {
  // A library's name may be anything.
  if (!word.starts_with('-') || (word.starts_with("-l") && !word.starts_with("-load-pass-plugin")))
    return "";
  const std::string name = word.substr(0, word.find('='));
  return name.substr(std::min(name.find_first_not_of('-'), name.size()));
}

bool is_for_lto(const std::string& name) {
  return kForLto.contains(name) && !kShapesLto.contains(name);
}

/// lld itself is told which linker to be.
Words without_flavor(Words words) {
  if (words.size() < 3 || words[1] != "-flavor") return words;
  if (words[2] == "wasm") words[0] = llvm_tool("wasm-ld");
  if (words[2] == "gnu") words[0] = llvm_tool("ld.lld");
  words.erase(words.begin() + 1, words.begin() + 3);
  return words;
}

LinkerCall sorted(const Words& words) {
  LinkerCall call;
  call.program = words[0];
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    const std::string name = option_name(*word);
    std::string joined = *word;
    if (kTakesValue.contains(name) && word->find('=') == std::string::npos &&
        word + 1 != words.end()) {
      if (name == "y") joined = "--trace-symbol";
      joined += "=" + *++word;
    }
    if (name == "o" || name == "output") {
      call.output = joined.substr(joined.find('=') + 1);
    } else {
      Words& list =
          kReports.contains(name) ? call.reports : (is_for_lto(name) ? call.lto : call.arguments);
      list.push_back(joined);
    }
  }
  return call;
}

Completed run_or_refuse(const Words& argv, const fs::path& directory) {
  Completed done = with_context(
      "the link command", [&] { return run({.argv = argv, .directory = directory}, kPatience); });
  // With -###, some versions of clang succeed after an error.
  if (done.status != 0 || done.err.find(": error: ") != std::string::npos) {
    Words errors = split(done.err, '\n');
    std::erase_if(errors, [](const auto& line) { return line.find("error") == std::string::npos; });
    refuse("the link command fails: {}", errors.empty() ? done.ending() : errors[0]);
  }
  return done;
}

/// GCC links through collect2, which hands all but its own flags on to the linker.
Words behind_collect2(Words job, Words command, const fs::path& directory) {
  static const NameSet own("-flto* -fno-lto -fuse-ld=*");
  std::string linker = "ld";
  for (const std::string& word : job) {
    if (word.starts_with("-fuse-ld=")) linker = "ld." + word.substr(word.find('=') + 1);
  }
  std::erase_if(job, [](const std::string& word) { return own.contains(word); });
  command.push_back("-print-prog-name=" + linker);
  job[0] = first_line(run_or_refuse(command, directory).out);
  return job;
}

std::vector<Words> jobs_of(const Words& command, const fs::path& directory) {
  Words asking = command;
  asking.emplace_back("-###");
  std::vector<Words> jobs = printed_commands(run_or_refuse(asking, directory).err);
  if (!jobs.empty() && fs::path(jobs.back()[0]).filename() == "collect2")
    jobs.back() = behind_collect2(jobs.back(), command, directory);
  return jobs;
}

}  // namespace

bool is_linker(const std::string& program) {
  return kLinkers.contains(fs::path(program).filename());
}

LinkerCall LinkerCall::of(const Words& command, const fs::path& directory,
                          const fs::path& scratch) {
  if (is_linker(command.at(0)))
    return sorted(without_flavor(expand_response_files(command, directory)));
  std::vector<Words> jobs = jobs_of(command, directory);
  std::string wasm_opt;
  if (!jobs.empty() && fs::path(jobs.back()[0]).filename() == "wasm-opt") {
    wasm_opt = jobs.back().at(2);
    jobs.pop_back();
  }
  if (jobs.empty() || !is_linker(jobs.back()[0])) {
    refuse("`{}` does not link here; give the command that does, with clang as its compiler",
           command[0]);
  }
  for (size_t job = 0; job + 1 < jobs.size(); ++job) {
    const auto flag = std::ranges::find(jobs[job], "-o");
    if (flag == jobs[job].end()) continue;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): that word is replaced below.
    const std::string made = flag[1];
    const std::string kept =
        scratch / fmt::format("{}{}", job, fs::path(made).extension().string());
    for (Words& words : jobs) std::ranges::replace(words, made, kept);
    run_or_refuse(jobs[job], directory);
  }
  LinkerCall call = sorted(expand_response_files(jobs.back(), directory));
  call.wasm_opt = wasm_opt;
  return call;
}

bool LinkerCall::is_wasm() const {
  return fs::path(program).filename().string().starts_with("wasm-ld");
}

bool LinkerCall::is_lld() const {
  // A system may have lld as its `ld`.
  std::error_code unused;
  return is_wasm() || fs::path(program).filename().string().find("lld") != std::string::npos ||
         fs::canonical(find_program(program).value_or(""), unused).filename() == "lld";
}

void LinkerCall::map_paths(const std::function<std::string(const std::string&)>& change) {
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    size_t start = 0;
    if (kRecorded.contains(option_name(*word))) {
      if (word->find('=') == std::string::npos && word + 1 != arguments.end()) ++word;
      continue;
    }
    if (word->starts_with("-L") || word->starts_with("-T")) {
      start = 2;
    } else if (word->starts_with('-')) {
      start = word->find('=') + 1;
      if (start == 0) continue;
    }
    *word = word->substr(0, start) + change(word->substr(start));
  }
}

bool has_side_effects(const std::string& argument) {
  const std::string name = option_name(argument);
  return argument.starts_with('@') || kReports.contains(name) || is_for_lto(name);
}

Words spelled_out(const Words& command, const fs::path& directory) {
  Words all;
  for (const Words& job :
       is_linker(command.at(0)) ? std::vector<Words>{command} : jobs_of(command, directory))
    std::ranges::move(expand_response_files(job, directory), std::back_inserter(all));
  // GCC names another scratch file each time.
  std::erase_if(all,
                [](const auto& word) { return word.starts_with("-plugin-opt=-fresolution="); });
  return all;
}

std::string output_of(const Words& command, const fs::path& directory) {
  if (is_linker(command.at(0))) return sorted(expand_response_files(command, directory)).output;
  const std::string output = CompilerArgs::parse(command, directory).output;
  return output.empty() ? "a.out" : output;
}

}  // namespace optswarm
