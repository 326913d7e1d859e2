#include "compiler/load/link_loader.h"

#include <llvm/BinaryFormat/Magic.h>

#include "check/audit/audit.h"
#include "compiler/choices/targets.h"
#include "compiler/guards/fences.h"
#include "compiler/guards/placement.h"
#include "compiler/ir/compat.h"
#include "compiler/link/link_command.h"
#include "compiler/link/link_merging.h"
#include "compiler/link/link_packing.h"
#include "compiler/link/linker_behind.h"
#include "compiler/link/overflow.h"
#include "compiler/link/shipping.h"
#include "compiler/load/gcc_loader.h"
#include "compiler/load/link_call.h"
#include "compiler/load/link_options.h"
#include "compiler/load/loader.h"
#include "project/compilers.h"
#include "project/link_source.h"
#include "project/link_stamps.h"
#include "proto/digest.h"
#include "search/objective.h"
#include "system/any_bytes.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;
using preload::Files;
using preload::Lto;

constexpr Millis kPatience = 30min;

bool is_bitcode(llvm::StringRef bytes) {
  return llvm::identify_magic(bytes) == llvm::file_magic::bitcode;
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code unused;
  return fs::equivalent(find_program(one).value_or(""), other, unused);
}

class LinkLoader {
 public:
  LinkLoader(const pb::Source& source, const pb::Recipe* recipe)
      : source_(source), recipe_(recipe), directory_(fs::canonical(link_directory_of(source))) {}

  pb::LoadedProgram load() {
    if (objective_of(source_).counts_instructions())
      refuse("a link is searched for size or for run time");
    find_call();
    find_objects();
    follow_link_options(call_, source_, loaded_);
    merge();
    if (!is_as_audited()) {
      const Words names = link_as_usual();
      keep_in_place(names);
    }
    loaded_.mutable_fences_met()->Add(fences_met_.begin(), fences_met_.end());
    return std::move(loaded_);
  }

 private:
  pb::Program& program() { return *loaded_.mutable_program(); }
  pb::Link& link() { return *program().mutable_link(); }
  pb::LinkedFile& stock() { return *program().mutable_compiler_build()->mutable_linked(); }
  bool is_by_rustc() { return !link().objects(0).path().empty(); }

  void find_call() {
    Words command = link_command_of(source_);
    WrapperFiles files;
    if (source_.by_rustc() && !is_linker(command[0])) {
      command = linker_behind(
          command, directory_,
          {source_.link_environment().begin(), source_.link_environment().end()}, files);
    }
    for (const LinkFolder* folder : {&merging_, &usual_}) provide(files, *folder);
    call_ = final_link(command, directory_, scratch_ / "compiled");
    link() = describe_link(call_, directory_, scratch_ / "compiled", {&merging_, &usual_});
  }

  void find_objects() {
    for (const std::string& word : call_.arguments) {
      if (!source_.by_rustc() || !word.ends_with(".rcgu.o") || !fs::exists(bitcode_beside(word)))
        continue;
      std::string content = read_file(directory_ / word, kMaxLinkBytes);
      if (is_bitcode(content)) continue;
      link().add_objects()->set_path(word);
      link().mutable_objects()->rbegin()->set_content(std::move(content));
    }
    // Those that GCC adds are for its own plug-in.
    if (!link().objects().empty()) call_.lto.clear();
    if (link().objects().empty()) link().add_objects();
  }

  [[nodiscard]] fs::path bitcode_beside(const std::string& object) const {
    return (directory_ / object).replace_extension(".bc");
  }

  Command command_with_options(const pb::Link& link) {
    Command command = linker_command(link);
    command.directory = directory_;
    for (const llvm::StringRef word : call_.lto) {
      // A cache would be pruned, though nothing is taken from it.
      if (!word.contains("cache-dir") && !word.ltrim('-').starts_with("plugin="))
        command.argv.push_back(word.str());
    }
    return command;
  }

  /// Runs the linker as far as the merged module, which no pass has optimised. So a link that is
  /// past a limit is refused before the stock link has run.
  void merge() {
    pb::Link merging = link();
    if (is_by_rustc()) {
      if (!call_.is_wasm()) merging.set_linker("ld.lld");
      for (const pb::CompiledObject& object : link().objects()) {
        const std::string bitcode = read_file(bitcode_beside(object.path()), kMaxProgramBytes);
        check_producer(bitcode, rust_advice(LLVM_VERSION_MAJOR));
        write_scratch(merging_.stand_in(object.path()), bitcode);
      }
    }
    const LinkerRun run =
        merging_.run(command_with_options(merging), Files::kReal,
                     has_patterns(source_.fences()) ? Lto::kMergeWithSources : Lto::kMerge);
    pack(run, merging_, directory_, link());
    if (!fs::exists(merging_ / "merged")) explain_no_module(run.done);
    if (fs::file_size(merging_ / "merged") > kMaxProgramBytes)
      refuse("its bitcode has more than the limit of {} MiB", kMaxProgramBytes >> 20);
    module_ = parse_bitcode(read_file(merging_ / "merged", kMaxProgramBytes), context_);
    check_size(*module_);
    fence(*module_);
    program().set_target(triple_of(*module_).str());
    program().set_content(bitcode_of(*module_));
    link().set_inputs_digest(digest_of(canonical_bytes(link())));
  }

  void fence(llvm::Module& module) { fence_off(module, source_.fences(), directory_, fences_met_); }

  [[noreturn]] void explain_no_module(const Completed& done) {
    const auto has = [&](std::string_view mark) {
      return llvm::any_of(link().contents(),
                          [&](llvm::StringRef file) { return file.contains(mark); });
    };
    for (const std::string& content : link().contents()) {
      if (is_bitcode(content)) check_producer(content);
    }
    if (done.status != 0 && !overflows(done)) {
      link_as_usual();
      refuse("its bitcode cannot be merged into one module: {}", trim(done.err));
    }
    if (has(std::string_view(".llvm.lto\0", sizeof ".llvm.lto")))
      refuse("it does not use the bitcode of its fat objects\n  add -flto -ffat-lto-objects to it");
    if (llvm::any_of(link().contents(), is_bitcode)) refuse("the link needs none of its bitcode");
    refuse(
        "none of its objects has bitcode\n  add -flto to the flags that compile them, or build "
        "with `optswarm cc --lto`");
  }

  bool is_as_audited() {
    // GNU ld opens the libraries that other libraries need only after it has compiled.
    return recipe_ != nullptr && source_.without_baseline() && call_.is_lld() &&
           !has_by_products(call_) &&
           recipe_->audited_digest().starts_with(link().inputs_digest()) &&
           recipe_->input_digest() == digest_of(program().content());
  }

  /// Returns what the linker calls each of Link.objects.
  Words link_as_usual() {
    Command command = command_with_options(link());
    llvm::append_range(command.argv, map_arguments(usual_));
    const LinkerRun run = usual_.run(command, Files::kReal,
                                     is_by_rustc() ? std::nullopt : std::optional(Lto::kStock));
    if (run.done.status != 0 && !overflows(run.done)) fail_by_itself(run.done, "the linker");
    pack(run, usual_, directory_, link());
    if (!is_by_rustc()) link().clear_objects();
    for (const auto& [task, about] : run.tasks) {
      pb::CompiledObject& object = *link().add_objects();
      object.set_task(task);
      object.set_content(read_file(usual_ / fmt::format("{}.o", task), SIZE_MAX));
    }
    if (link().objects().empty()) refuse("the link needs none of its bitcode");
    linker_.emplace(link());
    if (run.done.status == 0) {
      stock().set_content(
          after_wasm_opt(read_output(usual_.stand_in(link().output_path())), link().wasm_opt()));
      stock().set_map(map_of(link(), usual_, run));
      compare_with_users_own();
    } else {
      stock() = linker_->link_stock();
      stock().clear_warned();
    }
    if (recipe_ != nullptr) {
      take_by_products(link(), usual_, run, stock());
      if (run.done.status == 0) stock().set_warned(run.done.err);
    }
    note_baseline();
    // The headers of sources that the command compiles are not known.
    if (fs::is_empty(scratch_ / "compiled")) note_files(run);
    Words names;
    for (const pb::CompiledObject& object : link().objects())
      names.push_back(name_in_link(link(), object, run));
    return names;
  }

  /// Its frames save a search from compiling the baseline a second time, and its module saves
  /// `cc --quick` the passes too. A search sends its program to each worker, so it goes without.
  void note_baseline() {
    if (!fs::exists(usual_ / "frames") || !fs::exists(usual_ / "optimised")) return;
    if (recipe_ != nullptr)
      program().mutable_compiler_build()->set_bitcode(read_file(usual_ / "optimised", SIZE_MAX));
    for (const llvm::StringRef line : split(read_file(usual_ / "frames", SIZE_MAX), '\n')) {
      const auto [place, bytes] = line.rsplit('\t').first.rsplit('\t');
      int64_t frame = 0;
      if (bytes.getAsInteger(10, frame)) continue;
      (*program().mutable_compiler_build()->mutable_frames())[valid_utf8(
          place.rsplit(':').second)] = frame;
    }
  }

  /// Bitcode needs the lld or the plug-in of our own LLVM. Where the user has another, its file is
  /// the one to beat, and ours has to make the same program.
  void compare_with_users_own() {
    const auto plugin = llvm::find_if(
        call_.lto, [](llvm::StringRef word) { return word.ltrim('-').starts_with("plugin="); });
    std::string own = source_.content();
    if (own.empty()) {
      if (call_.is_lld() ? is_same_file(call_.program, llvm_tool(link().linker()))
                         : plugin == call_.lto.end() ||
                               is_same_file(plugin->substr(plugin->find('=') + 1), gold_plugin()))
        return;
      const fs::path output = scratch_ / link().output();
      Command command{.argv = {call_.program, "-o", output}, .directory = directory_};
      llvm::append_range(command.argv, llvm::concat<std::string>(call_.lto, call_.arguments));
      if (const Completed done = run(command, kPatience); done.status != 0)
        fail_by_itself(done, "the linker");
      own = after_wasm_opt(read_output(output), link().wasm_opt());
    }
    const auto differences = audit::compare_links(audit::Layout::of(own, "", {}),
                                                  audit::Layout::of(stock().content(), "", {}));
    if (!differences.empty()) {
      refuse("{} links it otherwise than LLVM {} does: {}\n  link with clang-{} -fuse-ld=lld",
             call_.program, LLVM_VERSION_MAJOR, differences[0].what, LLVM_VERSION_MAJOR);
    }
    if (own != stock().content()) link().set_users_output(std::move(own));
  }

  void note_files(const LinkerRun& run) {
    std::set<fs::path> read;
    for (const std::string& path : run.read) {
      if (path != link().output_path()) read.insert(directory_ / path);
    }
    auto stamps = link_stamps(call_, directory_, read, begun_);
    if (stamps.empty() || source_.by_rustc()) return;
    for (const std::string& linker : {call_.program, linker_command(link()).argv[0]})
      stamps[linker] = stamp_of(directory_ / linker);
    add_stamps(stamps, loaded_);
  }

  void keep_in_place(const Words& names) {
    const bool is_thin =
        fs::exists(usual_ / fmt::format("{}.bc", link().objects().rbegin()->task()));
    const NamesInAssembly assembly =
        is_thin ? names_in_assembly(link(), usual_, *module_) : NamesInAssembly();
    const Placement placement =
        learn_placement(link(), *linker_,
                        audit::Layout::of(stock().content(), stock().map(), stock_objects(link())),
                        names, assembly.clashing);
    if (placement.has_constants_apart) {
      program().add_fixed_attributes(std::string(kPromoteConstants));
      program().add_fixed_attributes(std::string(kPromoteAllConstants));
    }
    for (const size_t object : placement.staying) {
      pb::CompiledObject& staying = *link().mutable_objects(static_cast<int>(object));
      staying.set_stays(true);
      staying.set_name(valid_utf8(names[object]));
    }
    if (!assembly.any && placement.staying.empty() &&
        llvm::all_of(placement.placed, [](const auto& list) { return list.empty(); }))
      return;
    if (is_thin) {
      module_ = merge_optimised(link(), usual_, placement, *module_, context_,
                                [&](llvm::Module& unit) { fence(unit); });
    } else {
      for (const std::vector<pb::Placed>& placed : placement.placed) note_placed(*module_, placed);
      if (is_by_rustc()) hold_all_placed(*module_);
    }
    program().set_content(bitcode_of(*module_));
  }

  const pb::Source& source_;
  const pb::Recipe* recipe_;
  fs::path directory_;
  fs::file_time_type begun_ = fs::file_time_type::clock::now();
  TempFolder scratch_;
  LinkFolder merging_;
  LinkFolder usual_;
  LinkerCall call_;
  Context context_;
  std::unique_ptr<llvm::Module> module_;
  std::set<std::string> fences_met_;
  pb::LoadedProgram loaded_;
  std::optional<Linker> linker_;
};

}  // namespace

pb::LoadedProgram load_link(const pb::Source& source, const pb::Recipe* recipe) {
  return with_context(source.path(), [&] {
    if (!fs::is_directory(link_directory_of(source)))
      refuse("its folder {} is gone", source.directory());
    return is_gcc_link(source) ? load_gcc_link(source, recipe) : LinkLoader(source, recipe).load();
  });
}

}  // namespace optswarm
