#include "compiler/load/gcc_loader.h"

#include "compiler/gcc/selection.h"
#include "compiler/guards/fences.h"
#include "compiler/ir/modules.h"
#include "compiler/link/link_command.h"
#include "compiler/link/link_packing.h"
#include "compiler/link/linker.h"
#include "compiler/link/overflow.h"
#include "compiler/link/shipping.h"
#include "compiler/load/gcc_front_end.h"
#include "compiler/load/link_call.h"
#include "project/gcc_query.h"
#include "project/gcc_translation.h"
#include "project/link_source.h"
#include "proto/digest.h"
#include "search/objective.h"
#include "system/error.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 30min;

/// The -x flag that holds for one of the command's inputs.
Words language_before(const std::string& input, const Words& command) {
  Words language{"-x", "none"};
  for (auto word = command.begin(); word != command.end() && *word != input; ++word) {
    if (word->starts_with("-x")) language[1] = *word == "-x" ? word[1] : word->substr(2);
  }
  return language;
}

class GccLoader {
 public:
  GccLoader(const pb::Source& source, const pb::Recipe* recipe)
      : source_(source),
        recipe_(recipe),
        directory_(fs::canonical(link_directory_of(source))),
        command_(link_command_of(source)),
        finder_(directory_) {}

  pb::LoadedProgram load() {
    call_ = final_link(with_objects_for_sources(), directory_, scratch_ / "compiled");
    link() = describe_link(call_, directory_, scratch_ / "compiled", {&folder_});
    link().set_pipeline("lto<O2>");
    link().mutable_gcc();
    link_as_usual();
    std::vector<gcc::Unit> units = finder_.units_of(link(), file().map());
    if (units.empty()) {
      refuse(
          "none of its objects was compiled through the launcher\n  build them again, with "
          "`optswarm cc --lto` before GCC, or under `optswarm build`");
    }
    link().set_inputs_digest(inputs_digest(units));
    stock_.around = gcc::Surroundings::of(link(), units, file());
    std::set<std::string> fences_met;
    // A vector table and its handlers are seldom in one unit.
    stock_.spares_handlers = source_.fences().handlers();
    pb::Fences patterns = source_.fences();
    patterns.clear_handlers();
    stock_.fence = [&](llvm::Module& unit) { fence_off(unit, patterns, directory_, fences_met); };
    keep_fenced_files(units, fences_met);
    gcc::Wishes wishes{.any_level = source_.fences().any_level(),
                       .for_size = !objective_of(source_).is_timed()};
    if (!wishes.for_size) refuse("a GCC build is searched only for size");
    if (recipe_ != nullptr && recipe_->audited_digest().starts_with(link().inputs_digest()))
      wishes.decided.emplace(recipe_->gcc_units().begin(), recipe_->gcc_units().end());
    pb::LoadedProgram loaded;
    *loaded.mutable_program() = gcc::select_units(stock_, units, wishes);
    if (loaded.program().content().size() > kMaxProgramBytes)
      refuse("its bitcode has more than the limit of {} MiB", kMaxProgramBytes >> 20);
    loaded.mutable_fences_met()->Add(fences_met.begin(), fences_met.end());
    return loaded;
  }

 private:
  pb::Link& link() { return *stock_.program.mutable_link(); }
  pb::LinkedFile& file() { return *stock_.program.mutable_compiler_build()->mutable_linked(); }

  /// The command, where each source that it compiles has become a unit.
  Words with_objects_for_sources() {
    make_folder(scratch_ / "compiled");
    if (is_linker(command_[0])) return command_;
    const CompilerArgs args = CompilerArgs::parse(command_, directory_);
    Words command = expand_response_files(command_, directory_);
    command.erase(command.begin(), std::ranges::find(command, args.compiler));
    int count = 0;
    for (const std::string& input : args.inputs) {
      const Words language = language_before(input, command);
      if (!is_c_family(input, language)) continue;
      Words compiler = quiet_command(args);
      llvm::append_range(compiler, language);
      const fs::path object =
          scratch_ / "compiled" / fmt::format("{}-{}.o", count++, fs::path(input).stem().string());
      Command compile{.argv = compiler, .directory = directory_};
      llvm::append_range(compile.argv, Words{"-c", input, "-o", object});
      const Completed done = run(compile, kPatience);
      if (done.status != 0) fail_by_itself(done, args.compiler);
      gcc::StoredUnit stored{.file = scratch_ / "unit",
                             .unit = gcc::unit_of(compiler, input, directory_)};
      gcc::read_source(stored.unit);
      finder_.add(read_file(object, kMaxLinkBytes), std::move(stored));
      const auto place = std::ranges::find(command, input);
      *place = object;
      // The language that -x has set is not the object's.
      if (language[1] == "none") continue;
      const auto after = command.insert(place, {"-x", "none"}) + 3;
      command.insert(after, language.begin(), language.end());
    }
    return command;
  }

  LinkerRun run_linker() {
    Command command = linker_command(link());
    command.directory = directory_;
    llvm::append_range(command.argv, map_arguments(folder_));
    LinkerRun run = folder_.run(command, preload::Files::kReal, std::nullopt);
    pack(run, folder_, directory_, link());
    return run;
  }

  void link_as_usual() {
    LinkerRun run = run_linker();
    const bool has_lto = llvm::any_of(
        link().contents(), [](llvm::StringRef content) { return content.contains(".gnu.lto_."); });
    if (finder_.replace_slim_objects(link(), folder_)) run = run_linker();
    if (run.done.status != 0 && !overflows(run.done)) fail_by_itself(run.done, "the linker");
    if (run.done.status == 0) {
      file().set_content(read_output(folder_.stand_in(link().output_path())));
      file().set_map(map_of(link(), folder_, run));
    } else {
      file() = Linker(link()).link_stock();
      file().clear_warned();
    }
    if (recipe_ != nullptr) {
      take_by_products(link(), folder_, run, file());
      if (run.done.status == 0) file().set_warned(run.done.err);
    }
    if (has_lto) link_with_gccs_lto();
  }

  /// The audit goes by the link of each unit's own machine code. This is the file to beat.
  void link_with_gccs_lto() {
    const fs::path output = scratch_ / link().output();
    const auto attempt = [&](const Words& more) {
      Command command{.argv = command_, .directory = directory_};
      llvm::append_range(command.argv, Words{"-o", output});
      for (const std::string& word : more)
        command.argv.push_back(is_linker(command_[0]) ? word : "-Wl," + word);
      return run(command, kPatience);
    };
    Completed done = attempt({"-Map=/dev/null"});
    file().clear_overflow();
    if (!overflowed(done, *file().mutable_overflow()).empty())
      done = attempt({"-Map=/dev/null", "--noinhibit-exec", "--no-check-sections"});
    if (!fs::exists(output)) fail_by_itself(done, command_[0]);
    link().set_users_output(read_output(output));
  }

  /// Another source can give GCC the same object, so the bitcode counts too.
  std::string inputs_digest(const std::vector<gcc::Unit>& units) {
    pb::Link inputs = link();
    inputs.clear_users_output();
    std::string all = canonical_bytes(inputs);
    for (const gcc::Unit& unit : units) {
      for (const pb::Stamp& read : unit.known().files()) all += read.stamp();
    }
    return digest_of(all);
  }

  void keep_fenced_files(std::vector<gcc::Unit>& units, std::set<std::string>& met) const {
    for (gcc::Unit& unit : units) {
      const fs::path source = fs::path(unit.known().directory()) / unit.known().source();
      for (const std::string& pattern : source_.fences().files()) {
        if (!names_file(pattern, source)) continue;
        met.insert(pattern);
        unit.keep("it is fenced off");
      }
    }
  }

  const pb::Source& source_;
  const pb::Recipe* recipe_;
  fs::path directory_;
  Words command_;
  TempFolder scratch_;
  LinkFolder folder_;
  LinkerCall call_;
  gcc::UnitFinder finder_;
  gcc::StockLink stock_;
};

}  // namespace

bool is_gcc_link(const pb::Source& source) {
  if (source.by_rustc()) return false;
  const fs::path directory = link_directory_of(source);
  const Words command = link_command_of(source);
  if (!is_linker(command.at(0))) {
    const std::string compiler = CompilerArgs::parse(command, directory).compiler;
    return is_gcc(compiler.find('/') != std::string::npos ? (directory / compiler).string()
                                                          : compiler);
  }
  return llvm::any_of(expand_response_files(command, directory), [&](const std::string& word) {
    return word != command[0] && gcc::has_units(directory / word);
  });
}

pb::LoadedProgram load_gcc_link(const pb::Source& source, const pb::Recipe* recipe) {
  return GccLoader(source, recipe).load();
}

}  // namespace optswarm
