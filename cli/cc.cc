// The compiler launcher. The plain compiler always runs, so its diagnostics, dependency files and
// exit status are the build's; the recipe's object then replaces its object, if that is smaller.

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "cli/command_line.h"
#include "cli/compiler_args.h"
#include "cli/replay.h"
#include "proto/recipe_json.h"
#include "system/process.h"
#include "system/text.h"
#include "telemetry/log.h"
#include "worker/llvm/llvm_backend.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 30min;
/// The CPU time that a recipe may take before it is given up.
constexpr unsigned kRecipeSeconds = 600;

[[noreturn]] void become(const Words& words) {
  std::vector<char*> argv;
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  refuse("cannot run {}: {}", words[0], errno_text());
}

size_t shared_macros(const pb::Recipe& recipe, const Words& flags) {
  return std::ranges::count_if(flags, [&](const std::string& flag) {
    return flag.starts_with("-D") && std::ranges::count(recipe.compiler_flags(), flag) != 0;
  });
}

/// The recipe whose source is the longest ending of the file's path; of several, the one whose
/// macros fit best.
std::optional<std::pair<fs::path, pb::Recipe>> find_recipe(const fs::path& folder,
                                                           const CompilerArgs& args) {
  const fs::path source = fs::absolute(args.inputs[0]).lexically_normal();
  const std::string stem = source.stem();
  std::optional<std::pair<fs::path, pb::Recipe>> best;
  const auto rank = [&](const pb::Recipe& recipe) {
    return std::tuple(recipe.source().size(), shared_macros(recipe, args.flags),
                      -recipe.compiler_flags_size());
  };
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path& file = entry.path();
    const std::string name =
        (file.filename() == "recipe.json" ? file.parent_path() : file).filename();
    // Crash folders hold the recipes that failed.
    if (file.extension() != ".json" || name.find(stem) == std::string::npos ||
        file.parent_path().parent_path().filename() == "crashes")
      continue;
    pb::Recipe recipe = read_recipe(file);
    if (source.string().ends_with("/" + recipe.source()) &&
        (!best || rank(recipe) > rank(best->second)))
      best = {file, std::move(recipe)};
  }
  return best;
}

/// Why the compiler's objects cannot be replaced, if that is so.
std::optional<std::string> objection_to(const CompilerArgs& args, const BackendInfo& backend) {
  for (const std::string& flag : args.flags) {
    if (flag.starts_with("-flto") || flag.starts_with("-gsplit-dwarf") ||
        flag.starts_with("-fembed-bitcode"))
      return "recipes do not work with " + flag;
  }
  std::error_code unused;
  if (fs::equivalent(find_program(args.compiler).value_or(""), matching_clang(), unused))
    return std::nullopt;
  const std::string version = first_line(run({.argv = {args.compiler, "--version"}}, 1min).out);
  if (version.find("clang version " + backend.compiler.substr(backend.compiler.find(' ') + 1)) !=
      std::string::npos)
    return std::nullopt;
  return fmt::format("the compiler is \"{}\", and recipes need clang-{}", version, llvm_major());
}

/// Writes the recipe's object to `object`.
void compile_by_recipe(const CompilerArgs& args, const pb::Recipe& recipe,
                       const BackendInfo& backend, const fs::path& object) {
  const Words flags = args.flags_for_clang(args.inputs[0]);
  pb::Source source;
  source.set_path(args.inputs[0]);
  source.mutable_flags()->Add(flags.begin(), flags.end());
  source.set_objective(recipe.objective());
  source.set_without_baseline(true);
  const auto llvm = backend.make();
  Subject subject{.program = llvm->load(source).program(), .catalog = {}, .options = {}};
  if (subject.program.target() != recipe.target())
    fail("its recipe is for {}, not {}", recipe.target(), subject.program.target());
  // Only bitcode is wanted here: clang generates the code, so that all of the build's flags hold.
  subject.options.set_objective("instructions");
  Monitor monitor;
  const pb::Build build =
      llvm->open(std::move(subject), monitor)->build(recipe, /*with_object=*/false);
  const fs::path bitcode = fs::path(object).replace_extension(".bc");
  write_file(bitcode, build.bitcode());

  Command command{.argv = {matching_clang()}};
  command.argv.insert(command.argv.end(), flags.begin(), flags.end());
  for (const std::string& flag : recipe.llc_flags()) {
    if (is_searched_flag(flag)) command.argv.insert(command.argv.end(), {"-mllvm", flag});
  }
  command.argv.insert(command.argv.end(),
                      {"-Oz", "-w", "-Qunused-arguments", "-Xclang", "-disable-llvm-passes", "-c",
                       "-o", object, "-x", "ir", bitcode});
  const Completed done = run(command, kPatience);
  if (done.status != 0) fail("clang {}: {}", done.ending(), first_line(done.err));
  if (!build.uncovered().empty()) {
    log::warning("optswarm: {}: changed or new since the search, so compiled as usual: {}",
                 args.inputs[0], fmt::join(build.uncovered(), ", "));
  }
}

/// Runs `work` in a child, so that a crash of LLVM costs only the gain. This process has one
/// thread, so it can fork without exec, and saves loading LLVM again.
class Attempt {
 public:
  explicit Attempt(const std::function<void()>& work) : pid_(fork()) {
    if (pid_ != 0) return;
    dup2(words_.get(), STDERR_FILENO);
    alarm(kRecipeSeconds);
    try {
      work();
      _exit(0);
    } catch (const Error& error) {
      write_all(STDERR_FILENO, error.what());
      _exit(1);
    }
  }

  /// The wait status, and what it printed.
  std::pair<int, std::string> finish() {
    int status = 1;
    if (pid_ > 0) TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    return {status, read_tail(words_.get(), 4000)};
  }

 private:
  Fd words_ = memory_file();
  pid_t pid_;
};

class CcCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.text("--recipes", "DIR", "A folder of results, or of recipes copied from one", folder_);
    flags.arguments("COMPILER ARGS", "The compiler's own command line", words_);
  }

  int run(const Invocation& invocation) override {
    read_words(invocation.rest);
    CompilerArgs args;
    try {
      args = CompilerArgs::parse(words_, ".");
    } catch (const Error&) {
      become(words_);  // The compiler will say what is wrong.
    }
    if (!args.makes_object || args.inputs.size() != 1 || args.output == "-" ||
        !is_c_family(args.inputs[0], args.flags))
      become(words_);
    const std::string& source = args.inputs[0];
    const auto found = find_recipe(folder_, args);
    if (!found) become(words_);
    const pb::Recipe& recipe = found->second;
    if (const auto objection = objection_to(args, invocation.backend)) {
      log::warning("optswarm: {}: compiled without its recipe: {}", source, *objection);
      become(words_);
    }
    warn_of_other_compiler(recipe, found->first, invocation.backend.compiler);

    const TempFolder scratch;
    Attempt attempt(
        [&] { compile_by_recipe(args, recipe, invocation.backend, scratch / "unit.o"); });
    const int plain = Process({.argv = words_, .fds = {0, 1, 2}}).wait(24h).value_or(1);
    const auto [status, words] = attempt.finish();
    if (plain != 0) return WIFEXITED(plain) ? WEXITSTATUS(plain) : 128 + WTERMSIG(plain);
    if (status != 0) {
      log::warning("optswarm: {}: compiled without its recipe, which {}: {}", source,
                   describe_status(status), words);
      return 0;
    }
    write_all(STDERR_FILENO, words);
    const fs::path output = args.output.empty()
                                ? fs::path(source).filename().replace_extension(".o")
                                : fs::path(args.output);
    if (!fs::is_regular_file(output)) return 0;
    const std::string object = read_file(scratch / "unit.o", SIZE_MAX);
    if (recipe.objective() == "runtime" ||
        object_score(object, recipe.target()) <
            object_score(read_file(output, SIZE_MAX), recipe.target())) {
      write_file(output, object);
    }
    return 0;
  }

 private:
  void read_words(const Words& given) {
    auto word = given.begin();
    if (const char* setting = secure_getenv("OPTSWARM_RECIPES")) folder_ = setting;
    if (word->starts_with("--recipes=")) {
      folder_ = word++->substr(10);
    } else if (*word == "--recipes" && given.size() > 1) {
      folder_ = word[1];
      word += 2;
    }
    if (word != given.end() && *word == "--") ++word;
    words_.assign(word, given.end());
    if (folder_.empty() || words_.empty() || words_[0].starts_with('-'))
      refuse("the usage is `optswarm cc --recipes DIR COMPILER ARGS...`");
    std::error_code unused;
    if (!fs::is_directory(folder_, unused))
      refuse("{}: there is no such folder of recipes; a build may need its full path", folder_);
  }

  std::string folder_;
  Words words_;
};

}  // namespace

SubcommandInfo cc_command() {
  return {.name = "cc",
          .summary = "A compiler launcher that applies recipes",
          .examples =
              "  make CC=\"optswarm cc --recipes $PWD/recipes clang-22\"\n"
              "  cmake -B build -DCMAKE_C_COMPILER=clang-22 "
              "\"-DCMAKE_C_COMPILER_LAUNCHER=optswarm;cc;--recipes;$PWD/recipes\"",
          .kind = SubcommandInfo::Kind::kRaw,
          .make = make_subcommand<CcCommand>};
}

}  // namespace optswarm
