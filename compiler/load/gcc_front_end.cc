#include "compiler/load/gcc_front_end.h"

#include <llvm/Support/Regex.h>

#include "compiler/load/clang_library.h"
#include "compiler/load/user_flags.h"
#include "project/compilers.h"
#include "project/gcc_translation.h"
#include "proto/digest.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/process.h"
#include "system/text.h"

namespace optswarm::gcc {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 10min;

/// The types' layout is read from the debug information. GNU ld before 2.41 lacks the relocations
/// of its version 5 on RISC-V. Names of values tell bit-fields.
const Words kFlags = split(
    "-Oz -g -gdwarf-4 -c -emit-llvm -Xclang -disable-llvm-passes -fno-discard-value-names "
    "-Qunused-arguments -fno-color-diagnostics -fno-crash-diagnostics -Wno-everything "
    "-Wsystem-headers -Wunknown-attributes -Wignored-attributes -Wunknown-pragmas -Wuninitialized "
    "-Wno-sometimes-uninitialized -Wno-uninitialized-const-reference -Wno-unknown-warning-option "
    "-Wno-uninitialized-const-pointer -Wunsequenced -o -",
    ' ');

/// Clang passes over these attributes of GCC's, and no program can tell. Linkers reach far callees.
const NameSet kHints(
    "access alloc_* artificial designated_init error warning expected_throw fd_arg* flatten "
    "leaf long_call short_call no_icf no_profile_instrument_function no_sanitize* noclone noplt "
    "nonnull_if_nonzero nonstring null_terminated_string_arg returns_nonnull simd tainted_args "
    "warn_if_not_aligned");

/// What clang's messages show to mean something else to it than to GCC.
std::string doubt_in(const std::string& messages) {
  static const llvm::Regex unknown("warning: unknown attribute '(gnu::)?_*([a-z0-9_]*[a-z0-9])");
  static const llvm::Regex grave(
      "warning: (.*'_*(interrupt|section|weak|weakref|alias|aligned|packed|naked|target|used)_*'"
      ".*attributes]|.*\\[-W(uninitialized|unsequenced)])");
  static const llvm::Regex pragma(
      "(pragma +|_Pragma *\\( *\")(GCC +optimize|GCC +target|scalar_storage_order|GCC +arm)");
  llvm::SmallVector<llvm::StringRef, 4> match;
  for (const std::string& line : split(messages, '\n')) {
    if (unknown.match(line, &match) && !kHints.contains(match[2].str()))
      return "clang does not know its attribute " + match[2].str();
    if (grave.match(line)) return "clang may read it otherwise: " + line;
    if (pragma.match(line, &match)) return "clang does not know its #pragma " + match[2].str();
  }
  return "";
}

void compile(const Translation& translation, const fs::path& directory, pb::GccUnit& unit) {
  Words argv{llvm_tool("clang")};
  llvm::append_range(argv, translation.flags);
  llvm::append_range(argv, kFlags);
  argv.push_back(unit.source());
  Stamps stamps{{unit.source(), ""}};
  Completed done;
  if (auto bitcode = compile_in_process(argv, directory, stamps, &done.err)) {
    done.out = std::move(*bitcode);
  } else {
    done = run({.argv = argv, .directory = directory}, kPatience);
  }
  for (const auto& [path, stamp] : stamps) {
    std::error_code unused;
    if (!fs::is_regular_file(directory / path, unused)) continue;
    pb::Stamp& file = *unit.add_files();
    file.set_path(path);
    file.set_stamp(digest_of(read_file(directory / path, SIZE_MAX)));
  }
  if (done.status != 0) {
    const Words lines = split(done.err, '\n');
    const auto error =
        llvm::find_if(lines, [](llvm::StringRef line) { return line.contains("error: "); });
    fail("clang does not compile it: {}", error != lines.end() ? *error : done.ending());
  }
  if (const std::string doubt = doubt_in(done.err); !doubt.empty()) fail("{}", doubt);
  unit.set_bitcode(std::move(done.out));
}

}  // namespace

pb::GccUnit unit_of(const Words& command, const std::string& source, const fs::path& directory) {
  pb::GccUnit unit;
  unit.mutable_command()->Add(command.begin(), command.end());
  unit.set_directory(fs::absolute(directory).lexically_normal());
  unit.set_source(source);
  return unit;
}

void read_source(pb::GccUnit& unit) {
  const Words command(unit.command().begin(), unit.command().end());
  const fs::path directory = unit.directory();
  try {
    const Translation translation = translate(command, unit.source(), directory);
    unit.set_level(valid_utf8(translation.level));
    unit.set_wants_debug_information(translation.wants_debug_information);
    unit.mutable_llc_flags()->Add(translation.llc_flags.begin(), translation.llc_flags.end());
    if (!translation.doubt.empty()) fail("{}", translation.doubt);
    pb::Source driver;
    for (const std::string& word : command) driver.add_flags(valid_utf8(word));
    for (const std::string& name : fixed_attributes(driver)) unit.add_fixed_attributes(name);
    compile(translation, directory, unit);
  } catch (const Error& error) {
    unit.set_doubt(valid_utf8(error.what()));
  }
}

}  // namespace optswarm::gcc
