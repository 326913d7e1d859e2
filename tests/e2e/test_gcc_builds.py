"""A GCC build as it is: the launcher before GCC, its archives, its linker and its script."""

import os
import shlex
from pathlib import Path

import pytest

from daemons import OPTSWARM, run
from gcc_projects import (
    FOR_SIZE,
    LAUNCHER,
    M3,
    compile_unit,
    gain_with_same_output,
    link_of,
    printed,
    search_links,
    write_board,
)
from links import alike, places
from programs import optswarm, size_of, small

PROBE = "int probe(void) { return 7; }"


def test_without_a_recipe_all_that_gcc_gives_is_its_own():
    sources = [*write_board(), small("probe.c", "int probe(void) { int unused; return 7; }")]
    flags = ["-Wall", "-g", "-MMD", "-fstack-usage", "-Wa,-adhln=listing", *FOR_SIZE]

    def build(*launcher):
        said = [run(*launcher, *M3, *flags, "-c", source).stderr for source in sources]
        run(*launcher, *link_of(["board.o", "main.o", "probe.o"], "-Wl,-Map=app.map"))
        broken = run(*launcher, *M3, "-c", small("broken.c", "int x = ;"), status=1)
        made = {path: path.read_bytes() for path in Path().glob("[!.]*.*")}
        return said, broken.stderr, made

    plain = build()
    assert "unused" in plain[0][2]
    assert build(*LAUNCHER) == plain


def test_one_command_takes_an_overflowing_makefile_to_a_fit():
    sources = [*write_board(), small("probe.c", PROBE)]
    link = link_of(["board.o", "main.o", "-L.", "-lprobe"])
    small(
        "Makefile",
        f"CC = {shlex.join(M3)}\nCFLAGS = {shlex.join(FOR_SIZE)}\n"
        "app.bin: app.elf\n\tarm-none-eabi-objcopy -O binary $< $@\n"
        "libprobe.a: probe.o\n\tarm-none-eabi-ar rcs $@ $^ && rm $^\n"
        f"app.elf: board.o main.o libprobe.a\n\t{shlex.join(link)}\n",
    )
    run("make")
    expected, size = printed(), size_of("app.elf")
    write_board(flash=size - 8)
    for made in ("app.elf", "app.bin", "libprobe.a", "board.o", "main.o"):
        os.remove(made)
    done = optswarm("build", "--episodes", 2, "--workers", 1, "--", "make", "-j", len(sources))
    assert "overflowed" in done.stderr
    assert "stays GCC's" not in done.stderr
    assert printed("app.bin") == expected
    os.remove("app.elf")
    optswarm("build", "--recipes", "optswarm-out", "make")
    os.remove("app.elf")
    optswarm("build", "--quick", "make")
    assert printed("app.bin") == expected
    assert "clean the build" in optswarm("build", "--out", "other", "true", status=2).stderr


@pytest.mark.parametrize("lto", [(), ("-flto",)], ids=["plain", "lto"])
def test_archives_keep_their_members_and_tables_their_order(lto):
    entry = '__attribute__((used, section(".table"))) static const int {} = {};'
    walk = """extern const int table_start[], table_end[]; int seen, chosen(void);
      __attribute__((weak)) int hook(void) { return 1; }
      int probe(void) {
        for (const int *entry = table_start; entry != table_end; ++entry) show(*entry);
        return seen * 256 + hook() * 16 + chosen(); }"""
    start = "extern int seen; __attribute__((constructor)) static void start(void) {{ seen = {}; }}"
    units = {
        "probe.c": entry.format("a", 1) + entry.format("b", 2) + walk,
        "used.c": entry.format("a", 3)
        + start.format("seen * 4 + 1")
        + "int chosen(void) { return 5; } int hook(void) { return 2; }",
        "unused.c": entry.format("a", 4) + start.format("seen * 4 + 2"),
        "whole.c": entry.format("a", 5) + start.format("seen * 4 + 3"),
    }
    sources = [*write_board(), *(small(name, text) for name, text in units.items())]
    objects = [compile_unit(source, *lto, "-w") for source in sources]
    Path("lib").mkdir()
    run("arm-none-eabi-gcc-ar", "rcs", "lib/libsome.a", "unused.o", "used.o")
    run("arm-none-eabi-gcc-ar", "rcsT", "libthin.a", "whole.o")
    whole = ["-Wl,--whole-archive", "libthin.a", "-Wl,--no-whole-archive"]
    link = link_of([*objects[:3], "-Llib", "-lsome", *whole], *lto, "-Os", "-Wl,-u,vectors")
    if lto:
        # GCC's -flto has its own order for tables.
        report = gain_with_same_output(link, output=lambda: sorted(printed().split()[:-1]))
    else:
        report = gain_with_same_output(link)
    assert "stays GCC's" not in report


def test_ld_itself_keeps_what_the_script_places_and_what_assembly_names():
    units = {
        "probe.c": """int from_assembly(void), in_ram(int), early(void);
          int only_named_by_assembly(void) { return 3; }
          int __real_early(void); int __wrap_early(void) { return __real_early() + 16; }
          __attribute__((noinline)) int by_section(int a) { return a * 9; }
          int probe(void) { return by_section(from_assembly()) + in_ram(2) + early(); }""",
        "flash.c": "int in_ram(int a) { return a * 5; }",
        "early.c": "int early(void) { return 1; }",
        "glue.S": ".syntax unified; .thumb_func; .globl from_assembly\n"
        "from_assembly: b.w only_named_by_assembly\n",
    }
    sources = write_board(text=".text .text.[!b]*", ram="*(.text.by_section)")
    script = Path("board.ld").read_text()
    script = script.replace("*(.text .text.[!b]*)", "*(EXCLUDE_FILE(*flash.o) .text.[!b]* .text)")
    small("board.ld", script.replace("*(.text.by_section)", "*(.text.by_section) *flash.o(.text*)"))
    objects = [compile_unit(source) for source in sources]
    objects += [compile_unit(small(*unit), "-D__ASSEMBLER__") for unit in list(units.items())[:3]]
    run(*LAUNCHER, *M3, "-c", small("glue.S", units["glue.S"]))
    link = ["arm-none-eabi-ld", "-Tboard.ld", "--gc-sections", "--wrap=early", *objects, "glue.o"]
    report = gain_with_same_output([*link, "-o", "app.elf"])
    assert "flash.o stays GCC's, because the script picks it by its name" in report
    assert "early.o stays GCC's, because the link wraps" in report
    assert "probe.o stays" not in report
    assert places("app.elf")["in_ram"] == places("app.elf")["by_section"] == ".data"


def test_a_script_that_knows_only_plain_sections_gets_those():
    probe = "int count = 3, zero; int probe(void) { zero += count++; return zero + count; }"
    sources = [*write_board(text=".text", data=".data", bss=".bss"), small("probe.c", probe)]
    usual = ["-Os", "-fno-reorder-functions"]
    objects = [compile_unit(source, usual=usual) for source in sources]
    link = [word for word in link_of(objects) if word != "-Wl,--gc-sections"]
    assert "stays" not in gain_with_same_output(link)
    assert set(places("app.elf").values()) <= {".text", ".data", ".bss", "*ABS*"}


def test_helpers_that_only_clang_calls_are_supplied():
    probe = """struct block { int words[8]; };
      __attribute__((noinline)) void copy(struct block *to, const struct block *from) {
        *to = *from; }
      int probe(void) {
        static struct block a, b; b.words[7] = f_all(2); copy(&a, &b); return a.words[7]; }"""
    objects = [compile_unit(source) for source in [*write_board(), small("probe.c", probe)]]
    assert "memcpy" not in run("llvm-nm-22", "probe.o").stdout
    assert "does not link" not in gain_with_same_output(link_of(objects))


def test_a_table_of_plain_addresses_is_refused():
    sources = [*write_board(), small("probe.c", PROBE)]
    objects = [compile_unit(source) for source in sources]
    table = '__attribute__((used, section(".table"))) const unsigned handlers[] = {{{}}};'
    compile_unit(small("table.c", table.format(1)))
    link = link_of([*objects, "table.o"])
    run(*link)
    (address,) = [
        row.split()[0] for row in run("llvm-nm-22", "app.elf").stdout.splitlines() if "probe" in row
    ]
    compile_unit(small("table.c", table.format(f"0x{address} | 1")))
    done = optswarm("search", "--link", "--", *link, status=2)
    assert "table.o has addresses of functions as plain numbers" in done.stderr


def test_objects_that_the_launcher_has_not_seen_say_so():
    sources = [*write_board(), small("probe.c", PROBE)]
    link = link_of([compile_unit(source, "-DOTHER", "-O1", launcher=[]) for source in sources])
    assert "through the launcher" in optswarm("search", "--link", "--", *link, status=2).stderr
    compile_unit("probe.c", "-flto", launcher=[])
    assert "probe.o holds only" in optswarm("search", "--link", "--", *link, status=2).stderr


def test_a_source_that_has_changed_since_stays_gccs():
    sources = [*write_board(), small("probe.c", PROBE)]
    run(*LAUNCHER, *link_of([compile_unit(source) for source in sources]))
    small("probe.c", "int probe(void) { return 8; }")
    program, report = search_links()
    assert "probe.c has changed since it was compiled" in report
    assert printed(program["linked"]) == printed()


HOSTED = """#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
extern "C" int f_all(int);
static std::map<std::string, int> counts{{"one", 1}};
int main(int count, char **) {
  try {
    counts["all"] = f_all(count);
    counts.at("none") += 1;
  } catch (const std::out_of_range &) {
    for (const auto &[name, value] : counts) {
      const char *text = name.c_str();
      std::printf("%s %d\\n", text, value + __GNUC__);
    }
  }
}
"""


@pytest.mark.parametrize("tool", ["cmake", "meson"])
def test_c_and_cxx_for_the_host_through_ccache(tool, monkeypatch):
    small("main.cc", HOSTED)
    small("work.c", alike(40))
    small(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.25)\nproject(app C CXX)\n"
        "add_library(work work.c)\nadd_executable(app.elf main.cc)\n"
        "target_link_libraries(app.elf work)\n",
    )
    small(
        "meson.build",
        "project('app', 'c', 'cpp')\n"
        "executable('app.elf', 'main.cc', link_with: static_library('work', 'work.c'))\n",
    )
    launcher = f"{OPTSWARM} cc --lto --record {Path.cwd()}/links"
    monkeypatch.setenv("CCACHE_DIR", str(Path("cache").absolute()))
    monkeypatch.setenv("CC", f"{launcher} ccache gcc")
    monkeypatch.setenv("CXX", f"{launcher} g++")
    if tool == "cmake":
        run("cmake", "-G", "Ninja", "-B", "out", "-DCMAKE_BUILD_TYPE=MinSizeRel")
    else:
        run("meson", "setup", "--buildtype=minsize", "out")
    run("ninja", "-C", "out")
    program, report = search_links()
    assert program["status"] == "improved"
    assert report.count("stays GCC's") == report.count("GCC's code for it is the smaller") <= 1
    assert run(program["linked"]).stdout == run("out/app.elf").stdout


def test_exceptions_pass_through_the_searched_code():
    Path("recipes").mkdir()
    work = alike(60).replace("int f_all", 'extern "C" int f_all')
    thrower = """#include <cstdio>
      #include <stdexcept>
      int unwound; struct Guard { ~Guard() { ++unwound; } };
      __attribute__((noinline)) void risky(int a) { Guard g; if (a) throw std::range_error("x"); }
      int main(int n, char **) {
        try { risky(f_all(n) | 1); } catch (const std::exception &e) { puts(e.what()); }
        return unwound - 1; }"""
    link = ["g++", "-Os", small("main.cc", f"{work}\n{thrower}"), "-o", "app.elf"]
    assert "stays GCC's" not in gain_with_same_output(link, output=lambda: run("./app.elf").stdout)


def test_risc_v_with_picolibc_in_one_command():
    main = """#include <stdio.h>
      #include <stdatomic.h>
      #include <inttypes.h>
      atomic_int calls; const double half = 0.5; uint32_t seed = 3;
      int load(void) { return atomic_load_explicit(&calls, memory_order_relaxed); }
      int main(void) { printf("%" PRIu32 " %d\\n", seed + f_all(load()), (int)(half * 8)); }"""
    Path("recipes").mkdir()
    memory = "-Wl,--defsym=__flash=0x80000000,--defsym=__ram=0x80400000"
    link = ["riscv64-unknown-elf-gcc", "-march=rv32imac", "-mabi=ilp32", "-Os", memory]
    link += ["--specs=picolibc.specs", "--oslib=semihost", "--crt0=semihost"]
    link += [small("main.c", alike(30) + "\n" + main), "-o", "app.elf"]
    qemu = "qemu-system-riscv32 -M virt -bios none -nographic -semihosting -kernel app.elf"
    report = gain_with_same_output(link, output=lambda: run(*qemu.split(), input="").stderr)
    assert "stays GCC's" not in report
