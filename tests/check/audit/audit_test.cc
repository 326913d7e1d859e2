// Each test links a program rightly and wrongly with the stock tools, and hands both to the audit.

#include "check/audit/audit.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>

#include "project/compilers.h"
#include "system/process.h"
#include "system/text.h"

namespace optswarm::audit {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kThumb = "--target=thumbv7em-none-eabi -mcpu=cortex-m4 -ffreestanding";
constexpr const char* kScript = R"(
  MEMORY { FLASH : ORIGIN = 0, LENGTH = 64K  RAM : ORIGIN = 0x20000000, LENGTH = 16K
           BACKUP : ORIGIN = 0x40024000, LENGTH = 4K }
  SECTIONS {
    .text : { *(.text .text.[a-df-z_]* .text.OUTLINED*) } >FLASH
    .rodata : { *(.rodata*) table_start = .; *(table) } >FLASH
    .init_array : { *(.init_array*) } >FLASH
    .data : { fast_start = .; *(.text.e*) fast_end = .; *(.data*) } >RAM AT>FLASH
    .backup (NOLOAD) : { *(.bss.boot_count) } >BACKUP
    .bss : { *(.bss*) } >RAM
    /DISCARD/ : { *(.ARM.exidx*) } })";
constexpr const char* kFirmware = R"(
  #define OWN __attribute__((noinline))
  #define ENTRY(N) __attribute__((used, section("table"))) static const int entry_##N = N;
  void say(const char*), uart(void);
  volatile int boot_count, ticks;
  #ifdef SWAP_ENTRIES
  ENTRY(2) ENTRY(1)
  #else
  ENTRY(1) ENTRY(2)
  #endif
  OWN int helper(void) { return ticks * 3; }
  OWN void erase(void) { ticks = ERASE_WITH; }
  int main(void) { say("a message"); erase(); uart(); return helper() + ++boot_count; })";

/// The object "own.o" stands for what was compiled from bitcode.
class AuditTest : public testing::Test {
 protected:
  void write(const std::string& name, std::string_view text) {
    write_scratch(folder_ / name, text);
  }

  void shell(const std::string& command) {
    const std::string tools = fs::path(llvm_tool("clang")).parent_path();
    const Completed done = run(
        {.argv = {"sh", "-ec", "PATH=$0:$PATH; " + command, tools}, .directory = folder_.path()},
        10min);
    ASSERT_EQ(done.status, 0) << command << '\n' << done.err;
  }

  void compile(const std::string& name, std::string_view source, const std::string& flags) {
    write(name + ".c", source);
    shell(fmt::format("clang -w -Oz -ffunction-sections -fdata-sections {} -c {}.c", flags, name));
  }

  Layout link(const std::string& command) {
    shell(command + " -Wl,--no-demangle,-Map=map -o app");
    const auto keep = [&](std::string text) -> std::string_view {
      return files_.emplace_back(std::move(text));
    };
    const std::string map =
        replace_all(read_file(folder_ / "map", SIZE_MAX), " own.o", " " + compiled_name(0));
    return Layout::of(keep(read_file(folder_ / "app", SIZE_MAX)), map,
                      {keep(read_file(folder_ / "own.o", SIZE_MAX))});
  }

  struct Firmware {
    std::string flags{};
    std::string inputs = "start.o own.o other.o weak.o libuart.a";
    std::string script = kScript;
    std::string source = kFirmware;
  };

  Layout firmware(const Firmware& how) {
    if (!fs::exists(folder_ / "start.o")) {
      compile("start", "int main(void); void _start(void) { main(); }", kThumb);
      compile("other", "void say(const char* text) { *(const char* volatile*)4096 = text; }",
              kThumb);
      compile("weak", "__attribute__((weak)) void uart(void) {}", kThumb);
      compile("uart", "void uart(void) { *(volatile int*)8192 = 1; }", kThumb);
      shell("llvm-ar rc libuart.a uart.o");
    }
    compile("own", how.source, fmt::format("{} -DERASE_WITH=1 {}", kThumb, how.flags));
    write("board.ld", how.script);
    return link(fmt::format("clang {} -fuse-ld=lld -nostdlib -T board.ld {}", kThumb, how.inputs));
  }

  static std::vector<std::string> differences(const Layout& right, const Layout& wrong,
                                              const std::set<std::string>& must_stay = {}) {
    std::vector<std::string> said;
    for (const Difference& difference : compare_links(right, wrong, must_stay))
      said.push_back(difference.what);
    return said;
  }

  std::vector<std::string> wrong_firmware(const Firmware& how) {
    const Layout right = firmware({});
    return differences(right, firmware(how), {"erase", "boot_count"});
  }

  /// With `linker`, and with `right` or `wrong` after own.o.
  std::vector<std::string> wrong_link(const std::string& right, const std::string& wrong,
                                      const std::string& linker = "lld") {
    const Layout stock = link(fmt::format("clang -fuse-ld={} own.o {}", linker, right));
    EXPECT_THAT(differences(stock, stock), IsEmpty());
    return differences(stock, link(fmt::format("clang -fuse-ld={} own.o {}", linker, wrong)));
  }

 private:
  TempFolder folder_;
  std::deque<std::string> files_;
};

MATCHER_P(Says, part, "") {
  return ExplainMatchResult(Contains(HasSubstr(part)), arg, result_listener);
}

TEST_F(AuditTest, PassesOtherCodeInTheSamePlaces) {
  EXPECT_THAT(wrong_firmware({.flags = "-O1 -DERASE_WITH=ticks/7"}), IsEmpty());
}

TEST_F(AuditTest, RejectsNativeSectionsInAnotherOrder) {
  EXPECT_THAT(wrong_firmware({.inputs = "start.o own.o weak.o other.o libuart.a"}),
              Says(".text.uart of weak.o now comes before .text.say of other.o"));
  EXPECT_THAT(wrong_firmware({.inputs = "own.o start.o other.o weak.o libuart.a"}),
              Says("of start.o is no longer first in .text"));
}

TEST_F(AuditTest, RejectsAnImageThatNoLongerBeginsWithItsEntry) {
  const std::string start = "void _start(void) { for (;;) work(); }";
  const std::string work = "__attribute__((noinline)) void work(void) { *(volatile int*)8 = 1; }";
  const Layout right = firmware({.inputs = "own.o", .source = "void work(void);" + start + work});
  EXPECT_THAT(differences(right, firmware({.inputs = "own.o", .source = work + start})),
              Says("_start is no longer first in .text"));
}

TEST_F(AuditTest, RejectsAMemberThatComesOrGoes) {
  const Layout with = firmware({.inputs = "start.o own.o other.o libuart.a weak.o"});
  const Layout without = firmware({});
  EXPECT_THAT(differences(with, without), Says("libuart.a(uart.o) is no longer linked"));
  EXPECT_THAT(differences(with, without),
              Says("uart came from libuart.a(uart.o), and comes from weak.o"));
  EXPECT_THAT(differences(without, with), Says("libuart.a(uart.o) is linked now"));
}

TEST_F(AuditTest, RejectsAFunctionOrVariableThatLeavesItsPlace) {
  const auto moved = wrong_firmware({.flags = "-fno-function-sections -fno-data-sections"});
  EXPECT_THAT(moved, Says("erase moves from .data after fast_start = . to .text"));
  EXPECT_THAT(moved, Says("boot_count moves from .backup to .bss"));
  const std::string inlined = replace_all(kFirmware, "OWN void erase", "static void erase");
  EXPECT_THAT(wrong_firmware({.source = inlined}), Says("erase is no longer in .data"));
}

TEST_F(AuditTest, RejectsAConstantThatLeavesItsPlace) {
  EXPECT_THAT(wrong_firmware({.flags = "-mllvm -arm-promote-constant"}),
              Says("\"a message\" moves from .rodata into the code of main"));
  const std::string script =
      replace_all(kScript, ".text.OUTLINED*)", ".text.OUTLINED* .rodata.str*)");
  EXPECT_THAT(wrong_firmware({.script = script}),
              Says("\"a message\" moves from .rodata to .text"));
}

TEST_F(AuditTest, RejectsAnotherMemoryRegion) {
  EXPECT_THAT(wrong_firmware({.script = replace_all(kScript, ">BACKUP", ">RAM")}),
              Says(".backup moves from 0x40024000"));
  EXPECT_THAT(wrong_firmware({.script = replace_all(kScript, ">RAM AT>FLASH", ">RAM")}),
              Says(".data was loaded from"));
}

TEST_F(AuditTest, RejectsCodeThatReachesANewPlace) {
  EXPECT_THAT(wrong_firmware({.flags = "'-DERASE_WITH=helper()'"}),
              Says("erase, in .data after fast_start = ., would now need something in .text"));
  // Even where it had business there before, it shares no code with that place.
  const Layout right = firmware({.flags = "'-DERASE_WITH=helper()'"});
  const Layout wrong = firmware({.flags = "'-DERASE_WITH=helper()' -Dhelper=OUTLINED_CODE_0"});
  EXPECT_THAT(differences(right, wrong), Says("would now need OUTLINED_CODE_0 in .text"));
}

TEST_F(AuditTest, RejectsATableInAnotherOrder) {
  EXPECT_THAT(wrong_firmware({.flags = "-DSWAP_ENTRIES"}), Says("has entry_2 in place of entry_1"));
}

TEST_F(AuditTest, RejectsAnotherEntry) {
  EXPECT_THAT(wrong_firmware({.script = std::string("ENTRY(main)") + kScript}),
              Says("the entry is no longer _start"));
}

TEST_F(AuditTest, RejectsInitialisersInAnotherOrderWithEachLinker) {
  const std::string early =
      "int getchar(); __attribute__((constructor)) static void NAME() { getchar(); }";
  compile("own", early + "int main() {}", "-DNAME=own_early");
  compile("native", early, "-DNAME=native_early");
  for (const char* linker : {"lld", "bfd", "gold"}) {
    const Layout right = link(fmt::format("clang -fuse-ld={} native.o own.o", linker));
    EXPECT_THAT(differences(right, right), IsEmpty());
    EXPECT_THAT(differences(right, link(fmt::format("clang -fuse-ld={} own.o native.o", linker))),
                Says("the initialisers have own_early in place of .init_array of native.o"));
  }
}

TEST_F(AuditTest, RejectsOtherExportsAndVersions) {
  compile("own", "int api(void) { return 1; } int helper(void) { return 2; }", "-fPIC");
  write("one.map", "ONE { global: api; local: *; };");
  write("two.map", "TWO { global: api; local: *; };");
  EXPECT_THAT(wrong_link("-shared", "-shared -Wl,--version-script=one.map"),
              Says("the export helper is gone"));
  const auto said =
      wrong_link("-shared -Wl,--version-script=one.map", "-shared -Wl,--version-script=two.map");
  EXPECT_THAT(said, Says("the version ONE is gone"));
  EXPECT_THAT(said, Says("the export api@@TWO is new"));
}

TEST_F(AuditTest, RejectsOtherLibrariesAndHeaders) {
  compile("dep", "int dep(void) { return 0; }", "-fPIC");
  compile("own", "int dep(void); int main(void) { return dep(); }", "");
  shell("clang -shared dep.o -o libdep.so");
  EXPECT_THAT(wrong_link("$PWD/libdep.so", "./libdep.so"), Says("DT_NEEDED was /"));
  EXPECT_THAT(wrong_link("libdep.so -Wl,-z,stack-size=65536", "libdep.so"),
              Says("the stack's program header was flags 6, size 65536"));
  EXPECT_THAT(wrong_link("libdep.so", "libdep.so -Wl,-z,norelro", "bfd"),
              Says("a program header of type 0x6474e552 is gone"));
  EXPECT_THAT(wrong_link("libdep.so", "libdep.so -Wl,-N,-Bdynamic"),
              Says("a loaded segment with the flags 7 is new"));
}

TEST_F(AuditTest, RejectsAWebAssemblyModuleWithOtherExportsOrConstructors) {
  const std::string clang =
      "clang --target=wasm32 -nostdlib -Wl,--no-entry,--allow-undefined own.o";
  const auto early = [](const char* name) {
    return fmt::format("void call_{0}(); __attribute__((constructor)) void {0}() {{ call_{0}(); }}",
                       name);
  };
  compile("own", early("a") + early("b"), "--target=wasm32");
  const Layout right = link(clang + " -Wl,--export=a");
  EXPECT_THAT(differences(right, right), IsEmpty());
  EXPECT_THAT(differences(right, link(clang + " -Wl,--export=b")), Says("the export a is gone"));
  compile("own", early("b") + early("a"), "--target=wasm32");
  EXPECT_THAT(differences(right, link(clang + " -Wl,--export=a")), Says("the initialisers have"));
}

}  // namespace
}  // namespace optswarm::audit
