"""A small firmware that GCC builds and QEMU runs, to which a test adds its own units."""

import html
import re
import subprocess
from pathlib import Path

from daemons import OPTSWARM, run
from links import alike
from programs import search, size_of, small

M3 = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb"]
FOR_SIZE = ["-Os", "-ffunction-sections", "-fdata-sections"]
LAUNCHER = [str(OPTSWARM), "cc", "--lto", "--record", "links", "--recipes", "recipes"]
HEADER = """
#ifdef __cplusplus
extern "C" {
#endif
void show(unsigned value);
int f_all(int), probe(void);
#ifdef __cplusplus
}
#endif
"""
# Only the script keeps the vector table.
BOARD = """
extern unsigned data_source[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
extern void (*init_start[])(void), (*init_end[])(void);
int main(void);
void show(unsigned value) {
  for (int shift = 28; shift >= -4; shift -= 4)
    *(volatile unsigned *)0x4000C000 = shift < 0 ? '\\n' : "0123456789abcdef"[value >> shift & 15];
}
void reset(void) {
  volatile unsigned *to = data_start;
  for (unsigned *from = data_source; to != data_end;) *to++ = *from++;
  for (to = bss_start; to != bss_end;) *to++ = 0;
  for (void (**init)(void) = init_start; init != init_end; ++init) (*init)();
  main();
  *(volatile unsigned *)0xE000ED0C = 0x05FA0004;
  for (;;) {}
}
static void unexpected(void) { show(0xbad); for (;;) {} }
void on_tick(void) __attribute__((weak, alias("unexpected")));
__attribute__((section(".vectors"))) void *const vectors[16] = {
    stack_top, reset, unexpected, unexpected, [15] = on_tick};
"""
SCRIPT = """
MEMORY { FLASH (rx) : ORIGIN = 0, LENGTH = %(flash)s
         RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 64K }
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) %(first)s *(%(text)s) *(.rodata .rodata.*) . = ALIGN(4);
    init_start = .; KEEP(*(.init_array)) init_end = .;
    table_start = .; KEEP(*(.table)) table_end = .; } >FLASH
  .data : ALIGN(4) { data_start = .; %(ram)s *(%(data)s) . = ALIGN(4); data_end = .; } >RAM AT>FLASH
  .bss : { bss_start = .; *(%(bss)s COMMON) . = ALIGN(4); bss_end = .; } >RAM
  data_source = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
"""


def write_board(**parts):
    """Returns its sources. `main` prints what `probe` returns."""
    Path("recipes").mkdir(exist_ok=True)
    usual = {"flash": "64K", "first": "", "ram": "", "text": ".text .text.*"}
    small("board.ld", SCRIPT % {**usual, "data": ".data .data.*", "bss": ".bss .bss.*", **parts})
    small("board.h", HEADER)
    main = "int main(void) { show(f_all(1)); show(probe()); return 0; }"
    return [small("board.c", BOARD), small("main.c", f'#include "board.h"\n{alike()}{main}')]


def compile_unit(source, *flags, launcher=LAUNCHER, usual=FOR_SIZE):
    output = str(Path(source).with_suffix(".o"))
    run(*launcher, *M3, *usual, "-include", "board.h", *flags, "-c", source, "-o", output)
    return output


def link_of(objects, *flags):
    return [*M3, "-nostdlib", "-Tboard.ld", "-Wl,--gc-sections", *objects, *flags, "-o", "app.elf"]


def printed(file="app.elf"):
    qemu = ["qemu-system-arm", "-M", "lm3s6965evb", "-nographic", "-no-reboot", "-kernel"]
    return run(*qemu, file, stdin=subprocess.DEVNULL, timeout=60).stdout


def search_links(*options):
    """Returns the program's result, and its notes."""
    words = ("--link", "links", "--episodes", 2, "--workers", 1, "--out", "recipes", *options)
    (program,) = search(*words)["programs"]
    notes = re.search(
        "<h3>Notes</h3>\n<pre>(.*?)</pre>", Path("recipes/report.html").read_text(), re.S
    )
    return program, html.unescape(notes[1]) if notes else ""


def gain_with_same_output(link, *options, output=printed):
    """Links through the launcher, searches, and links again. Returns the report's notes."""
    run(*LAUNCHER, *link)
    before, expected = size_of("app.elf"), output()
    assert expected
    program, report = search_links(*options)
    assert (program["status"], program["baseline"]) == ("improved", before), report
    run(*LAUNCHER, "--strict", *link)
    assert Path("app.elf").read_bytes() == Path(program["linked"]).read_bytes()
    assert output() == expected
    return report
