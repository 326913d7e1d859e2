#include "worker/llvm/linker.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Wasm.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/Compression.h>
#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/Regex.h>
#include <unistd.h>

#include <map>
#include <regex>
#include <set>

#include "project/compilers.h"
#include "project/linker_call.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 10min;
constexpr size_t kMaxComplaint = 4000;
/// What gzip puts around its data, beyond what zlib does.
constexpr int64_t kGzipWrapping = 12;

fs::path inside(const TempFolder& folder, const std::string& name) {
  const fs::path path = fs::path(name).lexically_normal();
  if (path.is_absolute() || llvm::is_contained(path, "..")) fail("a link names the file {}", name);
  return folder / "root" / path;
}

void require_success(const Completed& done, std::string_view what) {
  if (done.status != 0)
    fail("{} {}\n{}", what, done.ending(), trim(done.err + done.out).substr(0, kMaxComplaint));
}

/// lld writes no file that overflows a region, so for its figures the scripts under `folder` get
/// larger ones. Returns what they said before.
std::map<fs::path, std::string> widen(const std::set<std::string>& regions,
                                      const fs::path& folder) {
  constexpr size_t kLargestScript = size_t{1} << 20;
  std::map<fs::path, std::string> before;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file() || entry.file_size() > kLargestScript) continue;
    const std::string text = read_file(entry.path(), kLargestScript);
    if (text.find('\0') != std::string::npos) continue;
    std::string wider = text;
    for (const std::string& region : regions) {
      // The length ends with its line, a comment, the block, or the next region's name.
      const std::regex length(
          R"((\b)" + llvm::Regex::escape(region) +
          R"(\s*(?:\([^)]*\))?\s*:\s*(?:ORIGIN|org|o)\s*=[^\n]*?\s*,?\s*\b(?:LENGTH|len|l)\s*=))"
          R"((.+?)(?=[\r\n}]|/\*|\s\w+\s*(?:\([^)]*\))?\s*:\s*(?:ORIGIN|org|o)\b))");
      wider = std::regex_replace(wider, length, "$1 ($2) + 0x1000000 ");
    }
    if (wider == text) continue;
    before[entry.path()] = text;
    write_scratch(entry.path(), wider);
  }
  return before;
}

bool is_wasm(std::string_view content) { return content.starts_with(std::string_view("\0asm", 4)); }

/// LLVM's own reader aborts on features that it does not know, which wasm-opt may use.
void note_wasm_sections(pb::LinkedFile& file) {
  llvm::DataExtractor data(llvm::StringRef(file.content()), /*IsLittleEndian=*/true, 4);
  llvm::DataExtractor::Cursor cursor(8);
  while (cursor && !data.eof(cursor)) {
    const uint8_t kind = data.getU8(cursor);
    const llvm::StringRef body = data.getBytes(cursor, data.getULEB128(cursor));
    llvm::StringRef name =
        kind <= llvm::wasm::WASM_SEC_LAST_KNOWN ? llvm::wasm::sectionTypeToString(kind) : "OTHER";
    if (kind == llvm::wasm::WASM_SEC_CUSTOM && !body.empty())
      name = body.substr(1, body.bytes_begin()[0]);
    if (!body.empty())
      (*file.mutable_sections())[valid_utf8(name)] += static_cast<int64_t>(body.size());
  }
  llvm::consumeError(cursor.takeError());
}

}  // namespace

Linker::Linker(const pb::Link& link) : link_(link) {
  for (const std::string& argument : link.arguments()) {
    if (has_side_effects(argument)) fail("a link may not have the argument {}", argument);
  }
  if (link.linker() != "ld.lld" && link.linker() != "wasm-ld")
    fail("a link names the linker {}", link.linker());
  make_folder(inside(folder_, link.directory()));
  for (const auto& [name, content] : link.files()) write_scratch(inside(folder_, name), content);
}

pb::LinkedFile Linker::link(const std::string& object, const Words& choices, bool reports,
                            const Words& more) const {
  write_scratch(inside(folder_, link_.directory() + "/" + link_.object()), object);
  Command command{.argv = {llvm_tool(link_.linker()), "--threads=1"},
                  .directory = inside(folder_, link_.directory())};
  llvm::append_range(command.argv, link_.arguments());
  // With the --chroot of the packed files, a full path has to be inside it.
  for (const std::string& word : more) {
    if (word.starts_with('/'))
      write_scratch(inside(folder_, word.substr(1)), read_file(word, SIZE_MAX));
    command.argv.push_back(word);
  }
  Words allowed = link_choices(link_);
  // It would share the ends of names in debug information too, which some readers refuse.
  if (object.find(".debug_str_offsets") != std::string::npos) std::erase(allowed, "-Wl,-O2");
  for (const std::string& choice : choices) {
    if (llvm::is_contained(allowed, choice))
      command.argv.push_back(choice.substr(kForLinker.size()));
  }
  if (reports) llvm::append_range(command.argv, link_.reports());
  return run_linker(command, folder_ / "out" / fs::path(link_.output()).filename(),
                    link_.wasm_opt(), folder_ / "root");
}

pb::LinkedFile run_linker(Command command, const fs::path& output, const std::string& wasm_opt,
                          const fs::path& copies) {
  make_folder(output.parent_path());
  command.argv.insert(command.argv.end(), {"-o", output});
  Completed done = run(command, kPatience);
  pb::LinkedFile file;
  static const llvm::Regex overflow("section [^\n]* will not fit in region [`']([^']+)'[^\n]*");
  std::set<std::string> regions;
  llvm::SmallVector<llvm::StringRef> match;
  for (const std::string& line : split(done.err, '\n')) {
    if (done.status == 0 || !overflow.match(line, &match)) continue;
    file.set_overflow(valid_utf8(match[0]));
    regions.insert(match[1].str());
  }
  if (!regions.empty() && copies.empty()) return file;
  if (!regions.empty()) {
    const std::map<fs::path, std::string> scripts = widen(regions, copies);
    // Sections that overflow one region may run into the next, and fail the script's assertions.
    command.argv.insert(command.argv.end(), {"--noinhibit-exec", "--no-check-sections"});
    done = run(command, kPatience);
    for (const auto& [path, text] : scripts) write_scratch(path, text);
  }
  require_success(done, "the linker");
  write_all(STDOUT_FILENO, done.out);
  if (!wasm_opt.empty()) {
    if (wasm_opt.size() != 3 || !wasm_opt.starts_with("-O"))
      fail("{} is no level of wasm-opt", wasm_opt);
    require_success(run({.argv = {"wasm-opt", output, wasm_opt, "-o", output}}, kPatience),
                    "wasm-opt");
  }
  file.set_content(read_file(output, kMaxProgramBytes));
  return file;
}

Words link_choices(const pb::Link& link) {
  const auto has = [&](std::initializer_list<const char*> starts) {
    return llvm::any_of(link.arguments(), [&](llvm::StringRef word) {
      return llvm::any_of(starts, [&](const char* start) { return word.starts_with(start); });
    });
  };
  Words choices;
  if (link.linker() == "wasm-ld") {
    // It would make debug information wrong, so the linker takes it only where there is none.
    if (has({"--strip-", "-S"}) || llvm::is_contained(link.arguments(), "-s"))
      choices.emplace_back("-Wl,--compress-relocations");
    return choices;
  }
  if (!has({"--icf", "-icf"})) choices.emplace_back("-Wl,--icf=safe");
  // A string may share the end of another.
  if (!has({"-O0", "-O2", "-O3"})) choices.emplace_back("-Wl,-O2");
  return choices;
}

std::string way_to_root(const std::string& directory) {
  std::string way = "./";
  for (size_t depth = split(directory, '/').size(); depth > 0; --depth) way += "../";
  return way;
}

int64_t ship(pb::LinkedFile& file, const pb::Shipping& shipping, const std::string& directory) {
  if (!shipping.command().empty()) {
    const TempFolder folder;
    const fs::path path = folder / (is_wasm(file.content()) ? "program.wasm" : "program");
    write_scratch(path, file.content());
    require_success(run_shell(shipping.command(), path, directory, kPatience), "--ship");
    file.set_content(read_file(path, kMaxProgramBytes));
  }
  auto score = static_cast<int64_t>(file.content().size());
  file.clear_sections();
  if (is_wasm(file.content())) {
    note_wasm_sections(file);
  } else if (const auto parsed = llvm::expectedToStdOptional(
                 llvm::object::ObjectFile::createObjectFile({file.content(), "linked"}))) {
    score = 0;
    for (const llvm::object::SectionRef& section : (*parsed)->sections()) {
      if (!section.isBerkeleyText() && !section.isBerkeleyData()) continue;
      const auto size = static_cast<int64_t>(section.getSize());
      const llvm::StringRef name = llvm::expectedToStdOptional(section.getName()).value_or("");
      if (size > 0) (*file.mutable_sections())[valid_utf8(name)] += size;
      score += size;
    }
  }
  if (!shipping.gzip()) return score;
  llvm::SmallVector<uint8_t> packed;
  llvm::compression::zlib::compress(llvm::arrayRefFromStringRef(file.content()), packed,
                                    llvm::compression::zlib::BestSizeCompression);
  return static_cast<int64_t>(packed.size()) + kGzipWrapping;
}

}  // namespace optswarm
