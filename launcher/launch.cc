#include "launcher/launch.h"

#include <fmt/ranges.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "compiler/llvm_backend.h"
#include "compiler/replay.h"
#include "launcher/dependencies.h"
#include "launcher/recipes.h"
#include "project/compilers.h"
#include "project/gcc_query.h"
#include "project/link_records.h"
#include "project/linker_call.h"
#include "proto/recipe_json.h"
#include "system/error.h"
#include "system/process.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

[[noreturn]] void become(const Words& words) {
  std::vector<char*> argv;
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  refuse("cannot run {}: {}", words[0], errno_text());
}

/// Whether a build tool is only trying the compiler out.
bool is_probe(const CompilerArgs& args) {
  const std::string place = fmt::format("{} {} {}", fs::current_path().string(), args.output,
                                        fmt::join(args.inputs, " "));
  return std::ranges::any_of(
      std::array{"CMakeScratch", "CMakeTmp", "CompilerId", "meson-private", "conftest",
                 "/dev/null"},
      [&](const char* mark) { return place.find(mark) != std::string::npos; });
}

bool has_source(const CompilerArgs& args) {
  return std::ranges::any_of(args.inputs,
                             [&](const auto& input) { return is_c_family(input, args.flags); });
}

bool has_bitcode(const CompilerArgs& args) {
  return args.lto || std::ranges::any_of(args.inputs, [](const std::string& input) {
           std::string magic(4, ' ');
           std::ifstream(input).read(magic.data(), std::ssize(magic));
           return magic == "BC\xC0\xDE";
         });
}

/// A linker's own command, as far as the launcher looks at it.
CompilerArgs bare_link(const Words& words) {
  const LinkerCall link = LinkerCall::of(words, ".", "");
  CompilerArgs args{.compiler = words[0], .flags = {}, .inputs = {}, .output = link.output};
  std::error_code unused;
  std::ranges::copy_if(link.arguments, std::back_inserter(args.inputs),
                       [&](const std::string& word) {
                         return word.starts_with("-l") || fs::is_regular_file(word, unused);
                       });
  args.links = !args.inputs.empty();
  return args;
}

/// Whether the launch is for recipes of single files.
bool has_own_recipe(const Launch& call, const CompilerArgs& args) {
  return !call.add_lto && !call.quick && call.record.empty() &&
         find_recipe(call.recipes, args.inputs[0], args.flags, /*link=*/false);
}

/// Says what became of the recipe for `subject`, and returns the exit status.
int conclude(const Launch& call, const Applied& applied, const std::string& subject,
             const fs::path& output, bool links) {
  if (applied.status != 0) return applied.status;
  const char* made = links ? "linked" : "compiled";
  if (call.strict && !(applied.declined.empty() && applied.drift.empty())) {
    std::error_code unused;
    // Or the next build would take it for done.
    if (fs::is_regular_file(output, unused)) fs::remove(output, unused);
    if (applied.declined.empty()) fail("optswarm: {}: --strict: {}", subject, applied.drift);
    fail("optswarm: {}: --strict: no recipe was applied: {}", subject, applied.declined);
  }
  if (!applied.declined.empty())
    log::warning("optswarm: {}: {} without its recipe: {}", subject, made, applied.declined);
  if (!applied.drift.empty()) log::warning("optswarm: {}: {}", subject, applied.drift);
  if (!applied.stale.empty()) {
    log::warning("optswarm: {}: changed or new since the search, so compiled as usual: {}", subject,
                 fmt::join(applied.stale, ", "));
  }
  for (const std::string& note : applied.overruled) log::warning("optswarm: {}: {}", subject, note);
  return 0;
}

/// A plain link writes no FILE.su, and a recipe's is there to be compared with one.
void write_stack_usage(const fs::path& output) {
  const fs::path usage = output.string() + ".su";
  std::error_code unused;
  if (!fs::is_regular_file(output, unused)) return;
  try {
    write_file(usage, linked_stack_usage(read_file(output, kMaxLinkBytes), output.filename()));
  } catch (const Error& error) {
    fs::remove(usage, unused);
    log::warning("optswarm: {}: no {}: {}", output.string(), usage.string(), error.what());
  }
}

int apply(const Launch& call, const CompilerArgs& args) {
  const std::string output =
      !args.output.empty()
          ? args.output
          : (args.links ? "a.out"
                        : fs::path(args.inputs[0]).filename().replace_extension(".o").string());
  const std::string& subject = args.links ? output : args.inputs[0];
  std::optional<FoundRecipe> found;
  if (!call.recipes.empty()) found = find_recipe(call.recipes, subject, args.flags, args.links);
  const bool wants_usage = args.links && args.writes_stack_usage && !is_probe(args);
  std::error_code unused;
  if (wants_usage) fs::remove(output + ".su", unused);
  const auto leave_usage = [&](const Applied& done) {
    if (wants_usage && done.status == 0 && !fs::exists(output + ".su", unused))
      write_stack_usage(output);
  };
  Applied applied;
  if (!found && call.quick && args.links && !is_probe(args)) {
    applied = link_program(call, args, FoundRecipe::presets());
    if (applied.status == 0 && !applied.declined.empty() && !call.strict) {
      leave_usage(applied);
      log::warning("optswarm: {}: linked as usual, without --quick: {}", subject, applied.declined);
      return 0;
    }
  } else if (found) {
    warn_of_other_compiler(found->recipe, found->file, llvm_backend().compiler);
    applied = args.links ? link_program(call, args, *found) : compile_unit(call, args, *found);
    applied.declined = with_recipe_line(applied.declined, found->file);
  } else {
    log::info("optswarm: {}: {} has no recipe for it", subject, call.recipes.string());
    // Bitcode gets its recipe at the link, and machine code got it before.
    const bool needs_one =
        args.links ? has_bitcode(args) || has_source(args) || has_gcc_units(args) : !args.lto;
    applied.status = run_plain(call.words);
    if (call.strict && needs_one && !is_probe(args))
      applied.declined = fmt::format("{} has none for it", call.recipes.string());
  }
  if (applied.status == 0 && !args.links && !is_probe(args)) {
    // Few build tools ask a link what it read, so bitcode answers for the link's recipe.
    std::vector<fs::path> files = args.lto ? recipe_files(call.recipes) : std::vector<fs::path>();
    if (found) files = {found->file};
    if (!found) files.push_back(call.recipes);
    depend_on(args, output, call.recipes, files);
  }
  leave_usage(applied);
  return conclude(call, applied, subject, output, args.links);
}

}  // namespace

int run_plain(const Words& words, Words environment) {
  try {
    const int status =
        Process({.argv = words, .fds = {0, 1, 2}, .environment = std::move(environment)})
            .wait(24h)
            .value_or(1);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  } catch (const Error& error) {
    refuse("{}", error.what());
  }
}

std::optional<std::string> objection_to_compiler(const std::string& compiler) {
  if (is_own_clang(compiler)) return std::nullopt;
  const std::string own = llvm_backend().compiler;
  const std::string version = first_line(run({.argv = {compiler, "--version"}}, 1min).out);
  if (version.find("clang version " + own.substr(own.find(' ') + 1)) != std::string::npos)
    return std::nullopt;
  return fmt::format("the compiler is \"{}\", and recipes need clang-{}", version, llvm_major());
}

int launch(Launch call) {
  if (fs::path(call.words[0]).filename() == "cargo") {
    fs::path binary;
    const Applied applied = build_cargo_binary(call, binary);
    return conclude(call, applied, binary.filename(), binary, /*links=*/true);
  }
  const bool is_bare_link = is_linker(call.words[0]);
  CompilerArgs args;
  try {
    args = is_bare_link ? bare_link(call.words) : CompilerArgs::parse(call.words, ".");
  } catch (const Error&) {
    become(call.words);  // The compiler will say what is wrong.
  }
  const bool compiles = args.makes_object && has_source(args) && args.output != "-";
  if (!compiles && !args.links) become(call.words);
  const bool by_gcc = !is_bare_link && is_gcc(args.compiler);
  if (by_gcc && compiles && !has_own_recipe(call, args)) {
    if (is_probe(args)) become(call.words);
    return compile_with_gcc(call, args);
  }
  if (call.add_lto && !is_bare_link && !by_gcc) {
    if (!args.lto) call.words.emplace_back("-flto");
    if (args.links) call.words.emplace_back("-fuse-ld=lld");
    args = CompilerArgs::parse(call.words, ".");
  }
  // Before the link, which may fail for want of the gain.
  if (args.links && !call.record.empty() && !is_probe(args)) record_link(call.record, call.words);
  if (call.recipes.empty() && (!call.quick || !args.links || is_probe(args))) become(call.words);
  if (compiles && args.inputs.size() > 1) {
    if (call.strict && !args.lto)
      fail("optswarm: --strict: recipes need one source for each command");
    become(call.words);
  }
  return apply(call, args);
}

}  // namespace optswarm
