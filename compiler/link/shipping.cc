#include "compiler/link/shipping.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Wasm.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/Compression.h>
#include <llvm/Support/DataExtractor.h>

#include "system/error.h"
#include "system/text.h"
#include "system/trouble.h"

namespace optswarm {
namespace {

constexpr Millis kPatience = 10min;
constexpr size_t kMaxComplaint = 4000;
/// What gzip puts around its data, beyond what zlib does.
constexpr int64_t kGzipWrapping = 12;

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

void require_success(const Completed& done, std::string_view what) {
  if (done.status == 0) return;
  suspect_disk(done.err);
  fail("{} {}\n{}", what, done.ending(), trim(done.err + done.out).substr(0, kMaxComplaint));
}

std::string run_wasm_opt(const std::string& content, const std::vector<std::string>& flags) {
  const TempFolder folder;
  const fs::path file = folder / "program.wasm";
  write_scratch(file, content);
  // Each sandbox has one core.
  Command command{.argv = {"wasm-opt", file, "-o", file}, .environment = {"BINARYEN_CORES=1"}};
  llvm::append_range(command.argv, flags);
  require_success(run(command, kPatience), "wasm-opt");
  return read_file(file, kMaxLinkBytes);
}

std::string after_wasm_opt(const std::string& content, const std::string& level) {
  if (level.empty()) return content;
  if (level.size() != 3 || !level.starts_with("-O")) fail("{} is no level of wasm-opt", level);
  return run_wasm_opt(content, {level});
}

int64_t ship(pb::LinkedFile& file, const pb::Shipping& shipping, const std::string& directory) {
  if (!shipping.command().empty()) {
    const TempFolder folder;
    const fs::path path = folder / (is_wasm(file.content()) ? "program.wasm" : "program");
    write_scratch(path, file.content());
    require_success(run_shell(shipping.command(), path, directory, kPatience), "--ship");
    if (!fs::exists(path)) fail("--ship has removed its file {{}}; it has to change it in place");
    file.set_content(with_context("--ship", [&] { return read_file(path, kMaxLinkBytes); }));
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
