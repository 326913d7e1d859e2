#include "worker/llvm/link_loader.h"

#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Object/ArchiveWriter.h>

#include <map>
#include <set>

#include "project/compilers.h"
#include "project/link_stamps.h"
#include "project/linker_call.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/text.h"
#include "worker/llvm/back_end_options.h"
#include "worker/llvm/compat.h"
#include "worker/llvm/fences.h"
#include "worker/llvm/linker.h"
#include "worker/llvm/loader.h"
#include "worker/llvm/modules.h"
#include "worker/llvm/targets.h"
#include "worker/llvm/user_flags.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 30min;
constexpr size_t kMaxPackedBytes = size_t{160} << 20;
/// It stands in for a file whose bitcode has gone into the one object.
constexpr std::string_view kEmptyArchive = "!<arch>\n";
/// Stands for the scratch folder, whose name differs on each run.
constexpr const char* kCompiled = "/optswarm-compiled";
/// These only steer the stock optimiser, or say how the linker goes about its work.
const NameSet kNotForCode(
    "-inline* -import-* -unroll-* -vectorize-* -pass-remarks* -debugger-tune=* thinlto* jobs=* "
    "lto-partitions=* new-pass-manager -pass-through=* save-temps");

bool is_bitcode(llvm::StringRef bytes) {
  return llvm::identify_magic(bytes) == llvm::file_magic::bitcode;
}

template <class T>
T checked(llvm::Expected<T> expected, const fs::path& file) {
  if (!expected) refuse("{}: {}", file.filename().string(), toString(expected.takeError()));
  return std::move(*expected);
}

/// What becomes of a file of bitcode; nothing to leave it out.
using Change = std::function<std::optional<std::string>(llvm::StringRef)>;

/// The file with `change` made to itself or to its members, if it is or holds bitcode.
std::string changed(const fs::path& file, const Change& change) {
  std::string bytes = read_file(file, SIZE_MAX);
  if (is_bitcode(bytes)) return change(bytes).value_or(std::string(kEmptyArchive));
  if (llvm::identify_magic(bytes) != llvm::file_magic::archive) return bytes;
  const std::string name = file.string();
  const auto archive = checked(llvm::object::Archive::create({bytes, name}), file);
  std::vector<llvm::NewArchiveMember> members;
  bool differs = archive->isThin();
  llvm::Error damage = llvm::Error::success();
  for (const llvm::object::Archive::Child& child : archive->children(damage)) {
    llvm::NewArchiveMember member =
        checked(llvm::NewArchiveMember::getOldMember(child, true), file);
    if (is_bitcode(member.Buf->getBuffer())) {
      differs = true;
      const auto content = change(member.Buf->getBuffer());
      if (!content) continue;
      member.Buf = llvm::MemoryBuffer::getMemBufferCopy(*content);
    }
    members.push_back(std::move(member));
  }
  if (damage) refuse("{}: {}", file.filename().string(), toString(std::move(damage)));
  if (!differs) return bytes;
  return checked(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab,
                                            llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                            /*Thin=*/false),
                 file)
      ->getBuffer()
      .str();
}

class LinkLoader {
 public:
  explicit LinkLoader(const pb::Source& source)
      : source_(source), directory_(fs::canonical(fs::path(".") / source.directory())) {}

  pb::LoadedProgram load() {
    if (objective_of(source_).counts_instructions())
      refuse("a link is searched for size or for run time");
    ask_compiler();
    if (!source_.without_baseline()) link_as_usual();
    unpack();
    if (!program().compiler_build().linked().overflow().empty()) {
      *program().mutable_compiler_build()->mutable_linked() =
          run_linker(command_of(llvm_tool(link().linker()), call_, root() / link().directory()),
                     scratch_ / "usual" / link().output(), "", root());
    }
    read_scripts();
    merge();
    pack();
    read_options();
    return std::move(loaded_);
  }

 private:
  pb::Program& program() { return *loaded_.mutable_program(); }
  pb::Link& link() { return *program().mutable_link(); }
  [[nodiscard]] fs::path root() const { return scratch_ / "root"; }

  void ask_compiler() {
    Words command(source_.link_command().begin(), source_.link_command().end());
    make_folder(scratch_ / "compiled");
    call_ = usual_ = LinkerCall::of(command, directory_, scratch_ / "compiled");
    if (!call_.is_lld()) {
      command.emplace_back("-fuse-ld=lld");
      call_ = LinkerCall::of(command, directory_, scratch_ / "compiled");
      loaded_.add_notes(
          fmt::format("its linker is {}, and the search links with lld; add -fuse-ld=lld to "
                      "compare like with like",
                      usual_.program));
    }
    if (llvm::is_contained(call_.arguments, "-r") ||
        llvm::is_contained(call_.arguments, "--relocatable"))
      refuse("a partial link (-r) is not what ships; search the final link");
    link().set_linker(call_.is_wasm() ? "wasm-ld" : "ld.lld");
    link().set_output(valid_utf8(fs::path(call_.output).filename().string()));
    link().set_directory(valid_utf8(directory_.relative_path().string()));
    link().set_object(link().output() + ".lto.o");
    link().set_wasm_opt(call_.wasm_opt);
  }

  static Command command_of(const std::string& linker, const LinkerCall& call,
                            const fs::path& directory) {
    Command command{.argv = {linker}, .directory = directory};
    llvm::append_range(command.argv, call.arguments);
    llvm::append_range(command.argv, call.lto);
    return command;
  }

  void link_as_usual() {
    pb::LinkedFile& file = *program().mutable_compiler_build()->mutable_linked();
    file.set_content(source_.content());
    if (!file.content().empty()) return;
    try {
      file = run_linker(command_of(usual_.program, usual_, directory_),
                        scratch_ / "usual" / link().output(), usual_.wasm_opt, "");
    } catch (const Error& error) {
      refuse("the link command fails by itself: {}", error.what());
    }
  }

  /// Runs lld as far as the merged module, which no pass has optimised.
  Completed run_to_merge(const fs::path& directory, const std::string& more) {
    Command command = command_of(llvm_tool(link().linker()), call_, directory);
    // A cache would answer for thin objects, and keep what this run made.
    std::erase_if(command.argv, [](llvm::StringRef word) { return word.contains("cache-dir"); });
    command.argv.insert(command.argv.end(), {"--lto-O0", more, "-o", scratch_ / "merged"});
    if (!call_.is_wasm()) command.argv.emplace_back("--lto-emit-llvm");
    return run(command, kPatience);
  }

  /// Copies the files that the link reads to `root`, and points the arguments there.
  void unpack() {
    const fs::path tar = scratch_ / "files.tar";
    const Completed done = run_to_merge(directory_, "--reproduce=" + tar.string());
    make_folder(root() / link().directory());
    if (run({.argv = {"tar", "-xf", tar, "--strip-components=1", "-C", root()}}, kPatience)
            .status != 0)
      refuse("lld does not take the link command: {}", trim(done.err));
    for (const char* own : {"response.txt", "version.txt"}) fs::remove(root() / own);
    const fs::path compiled = scratch_ / "compiled";
    if (const fs::path copy = root() / compiled.relative_path(); fs::exists(copy))
      fs::rename(copy, root() / fs::path(kCompiled).relative_path());
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root())) {
      if (entry.is_regular_file()) files_.insert(entry.path());
    }
    // The headers of sources that the command compiles are not known.
    if (fs::is_empty(compiled)) note_files();
    const std::string way = way_to_root(link().directory());
    call_.map_paths([&](const std::string& path) {
      if (!path.starts_with('/')) return path;
      const fs::path stable = replace_all(path, compiled.string(), kCompiled);
      return way + stable.lexically_normal().relative_path().string();
    });
    // For the full paths in scripts, such as libc.so.
    if (!call_.is_wasm()) call_.arguments.insert(call_.arguments.end(), {"--chroot", way});
  }

  void note_files() {
    std::set<fs::path> read;
    for (const fs::path& file : files_) read.insert("/" / file.lexically_relative(root()));
    auto stamps = link_stamps(call_, directory_, read, begun_);
    if (stamps.empty()) return;
    for (const std::string& linker : {usual_.program, llvm_tool(link().linker())})
      stamps[linker] = stamp_of(directory_ / linker);
    add_stamps(stamps, loaded_);
  }

  /// Bitcode that joins the one module, with its functions fenced while their file is known.
  std::string for_merging(llvm::StringRef bitcode) {
    check_producer(bitcode);
    llvm::BitcodeModule head =
        checked(llvm::getBitcodeModuleList({bitcode, "input"}), "an object").at(0);
    const bool thin = checked(head.getLTOInfo(), "an object").IsThinLTO;
    if (!thin && fences_.ByteSizeLong() == 0) return bitcode.str();
    Context context;
    const auto module = parse_bitcode(bitcode, context);
    // Thin and full objects disagree on it, and it only concerns the summary, which goes.
    if (llvm::NamedMDNode* flags = module->getModuleFlagsMetadata(); flags != nullptr && thin) {
      const llvm::SmallVector<llvm::MDNode*> all(flags->operands());
      flags->clearOperands();
      for (llvm::MDNode* flag : all) {
        if (!flag->getOperand(1).equalsStr("EnableSplitLTOUnit")) flags->addOperand(flag);
      }
    }
    fence_off(*module, fences_, directory_, fences_met_);
    return bitcode_of(*module);
  }

  void read_scripts() {
    for (const fs::path& file : files_) {
      llvm::file_magic kind = llvm::file_magic::unknown;
      if (!llvm::identify_magic(file.string(), kind) && kind == llvm::file_magic::unknown)
        fence_placed_functions(read_file(file, SIZE_MAX), fences_);
    }
  }

  void merge() {
    // Thin archives read their members from the other files, so none is written before all are
    // read.
    std::map<fs::path, std::string> contents;
    for (const fs::path& file : files_) {
      std::string content = changed(file, [&](llvm::StringRef bitcode) {
        with_bitcode_.insert(file);
        return for_merging(bitcode);
      });
      if (with_bitcode_.contains(file)) contents[file] = std::move(content);
    }
    if (with_bitcode_.empty()) {
      refuse(
          "none of its objects has bitcode\n  add -flto to the flags that compile them, or build "
          "with `optswarm cc --lto`");
    }
    for (const auto& [file, content] : contents) write_scratch(file, content);
    fs::remove(scratch_ / "merged");
    const Completed done =
        run_to_merge(root() / link().directory(), call_.is_wasm() ? "--save-temps" : "--threads=1");
    const fs::path merged = scratch_ / (call_.is_wasm() ? "merged.0.5.precodegen.bc" : "merged");
    const std::string bitcode = fs::exists(merged) ? read_file(merged, kMaxProgramBytes) : "";
    if (!is_bitcode(bitcode)) {
      refuse("lld made no module of its bitcode: {}",
             done.err.empty() ? "the link needs none of it" : trim(done.err));
    }
    Context context;
    const auto module = parse_bitcode(bitcode, context);
    check_size(*module);
    program().set_target(triple_of(*module).str());
    program().set_content(bitcode_of(*module));
    loaded_.mutable_fences_met()->Add(fences_met_.begin(), fences_met_.end());
  }

  [[nodiscard]] bool brings_bitcode(const std::string& argument) const {
    if (!argument.starts_with("-l"))
      return with_bitcode_.contains(
          (root() / directory_.relative_path() / argument).lexically_normal());
    return llvm::any_of(with_bitcode_, [&](const fs::path& file) {
      return file.filename() == "lib" + argument.substr(2) + ".a" ||
             argument == "-l:" + file.filename().string();
    });
  }

  void pack() {
    size_t bytes = 0;
    for (const fs::path& file : files_) {
      std::string content = changed(file, [](llvm::StringRef) { return std::nullopt; });
      bytes += content.size();
      if (bytes > kMaxPackedBytes)
        refuse("its libraries and objects have more than the limit of {} MiB",
               kMaxPackedBytes >> 20);
      (*link().mutable_files())[valid_utf8(file.lexically_relative(root()).string())] =
          std::move(content);
    }
    // Any later, and a library could answer first for a symbol that the program defines.
    Words& words = call_.arguments;
    words.insert(llvm::find_if(words, [&](const auto& word) { return brings_bitcode(word); }),
                 link().object());
    for (const std::string& word : words) link().add_arguments(valid_utf8(word));
    for (const std::string& report : call_.reports) {
      const size_t value = report.find('=') + 1;
      const bool names_file =
          value != 0 && !report.starts_with("--trace") && !report.starts_with("--why-live");
      link().add_reports(valid_utf8(names_file ? report.substr(0, value) +
                                                     (directory_ / report.substr(value)).string()
                                               : report));
    }
  }

  /// Has the code generator run as lld runs it.
  void read_options() {
    const bool pic = llvm::any_of(call_.arguments, [](llvm::StringRef word) {
      return llvm::is_contained({"pie", "shared", "Bshareable", "pic-executable"}, word.ltrim('-'));
    });
    Words flags{"-function-sections", "-data-sections",
                pic ? "-relocation-model=pic" : "-relocation-model=static"};
    if (!call_.is_wasm()) flags.emplace_back("-addrsig");
    std::string level = "O2";
    for (const std::string& argument : call_.lto) {
      llvm::StringRef word = llvm::StringRef(argument).ltrim('-');
      if (word == "fat-lto-objects") refuse("-ffat-lto-objects is not supported; use plain -flto");
      if (word.starts_with("lto-O")) level = word.substr(word.find('O'));
      const bool handed_on = word.consume_front("plugin-opt=") || word.consume_front("mllvm=");
      if (!handed_on && !word.contains("profile") && !word.contains("pass")) continue;
      std::string flag = word.starts_with("mcpu=") ? "-" + word.str() : word.str();
      if (flag.starts_with("--")) flag.erase(0, 1);
      if (flag.size() == 2 && flag[0] == 'O') {
        level = flag;
      } else if (is_implied_flag(flag.ends_with("=1") ? flag.substr(0, flag.size() - 2) : flag) ||
                 is_implied_flag(flag) || is_offered_flag(flag)) {
        if (!flag.starts_with("-function-sections") && !flag.starts_with("-data-sections"))
          flags.push_back(flag);
      } else if (!kNotForCode.contains(flag)) {
        refuse("the search cannot follow the linker's option {}; link without it", argument);
      }
    }
    if (level == "O0") refuse("it is a debug link, at -O0; link with -Oz");
    if (level != "O2") flags.push_back("-" + level);
    link().set_pipeline("lto<" + level + ">");
    program().mutable_llc_flags()->Add(flags.begin(), flags.end());
    pb::Source driver;
    *driver.mutable_flags() = source_.link_command();
    for (const std::string& name : fixed_attributes(driver)) program().add_fixed_attributes(name);
  }

  const pb::Source& source_;
  fs::path directory_;
  fs::file_time_type begun_ = fs::file_time_type::clock::now();
  TempFolder scratch_;
  /// As the user's command has it, and as the search links.
  LinkerCall usual_;
  LinkerCall call_;
  std::set<fs::path> files_;
  std::set<fs::path> with_bitcode_;
  pb::Fences fences_ = source_.fences();
  std::set<std::string> fences_met_;
  pb::LoadedProgram loaded_;
};

}  // namespace

pb::LoadedProgram load_link(const pb::Source& source) {
  return with_context(source.path(), [&] {
    if (!source.directory().empty() && !fs::is_directory(source.directory()))
      refuse("its folder {} is gone", source.directory());
    return LinkLoader(source).load();
  });
}

}  // namespace optswarm
