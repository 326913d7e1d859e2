"""A unit of a GCC build means what it means to GCC, or else stays GCC's."""

import re
from pathlib import Path

from daemons import run
from gcc_projects import (
    LAUNCHER,
    compile_unit,
    gain_with_same_output,
    link_of,
    search_links,
    write_board,
)
from links import alike
from programs import small


def firmware_of(units, **script):
    """Each unit is a name, flags and a function of that name, whose result is printed."""
    calls = " ".join(f"int {name}(void); show({name}());" for name, *_ in units)
    sources = [*write_board(**script), small("probe.c", f"int probe(void) {{ {calls} return 0; }}")]
    objects = [compile_unit(source) for source in sources]
    for name, flags, text, *_ in units:
        ending = ".cc" if 'extern "C"' in text else ".c"
        objects.append(compile_unit(small(name + ending, text), "-w", *flags.split()))
    return link_of(objects, "-lgcc")


FOLLOWED = [
    (
        "branches",
        "",
        """int branches(void) {
        #ifdef __clang__
          return 1;
        #endif
          return __GNUC__ * 16 + __GNUC_MINOR__; }""",
    ),
    (
        "types",
        "",
        """#include <stdint.h>
        enum small { kOne }; int types(void) {
          return sizeof(enum small) * 256 + sizeof(int_fast8_t) * 16 +
                 _Generic((uint32_t)0, unsigned long: 1, default: 2); }""",
    ),
    (
        "constants",
        "-fsingle-precision-constant -fsigned-char -fpack-struct -Werror -fno-ipa-sra",
        """struct both { char a; int b; };
        int constants(void) {
          return sizeof(1.0) * 256 + sizeof(struct both) * 16 + ((char)-1 < 0); }""",
    ),
    (
        "in_ram",
        "",
        """const volatile int setting = 3; int never_written = 4;
        int in_ram(void) { return (unsigned)&setting >> 24 | never_written; }""",
    ),
    (
        "polled",
        "",
        """int ticks_so_far(void); int polled(void) {
          volatile unsigned *timer = (volatile unsigned *)0xE000E010;
          timer[1] = 1000; timer[0] = 7;
          while (ticks_so_far() < 2) {}
          timer[0] = 0; return 1; }""",
    ),
    (
        "ticking",
        "",
        """static int ticks; void on_tick(void) { ++ticks; }
        int ticks_so_far(void) { return ticks; } int ticking(void) { return 2; }""",
    ),
    (
        "objects",
        "-fno-exceptions -fno-rtti",
        """#include <array>
        #include <cstdint>
        struct Shape { virtual uint32_t area(uint32_t) const = 0; };
        struct Square : Shape { Square() : side(f_all(0) & 7) {} uint32_t side;
          uint32_t area(uint32_t by) const override { return side * side * by + 1; } };
        static std::array<Square, 2> squares; Shape *shape = &squares[1];
        extern "C" int objects() { return shape->area(3); }""",
    ),
]

# Each works only while no compiler sees the other unit. The first of a pair calls the second.
ACROSS_UNITS = [
    (
        "undefined",
        "",
        """unsigned mask(int), whole(float), mean(unsigned, unsigned); int read_into(int *, int);
        int undefined(void) {
          int value;
          if (read_into(&value, 0) == 0 && value == 0x5eed) show(1);
          show(mask(32)); show(whole(-5.0f)); show(mean(10, 0)); return 7; }""",
    ),
    (
        "callees",
        "",
        """unsigned mask(int bits) { return (1U << bits) - 1; }
        unsigned whole(float value) { return value; }
        unsigned mean(unsigned sum, unsigned count) { return sum / count; }
        int read_into(int *value, int ready) { if (ready) *value = 1; return ready; }
        unsigned word_at(const char *bytes) { return *(const unsigned *)bytes; }
        int callees(void) { return 0; }""",
    ),
    (
        "unaligned",
        "",
        """unsigned word_at(const char *); char bytes[12] = "abcdefghijk";
        char *volatile odd = bytes + 1;
        int unaligned(void) { const char *at = odd; return word_at(at) + word_at(at + 4); }""",
    ),
    (
        "exhausted",
        "",
        """void *malloc(unsigned); void free(void *); extern int requests;
        int exhausted(void) {
          const int before = requests; void *block = malloc(1 << 20); const int got = block != 0;
          free(block); return (requests - before) * 16 + got; }""",
    ),
    (
        "heap",
        "",
        """int requests; static char pool[16];
        __attribute__((noinline)) void *malloc(unsigned size) {
          ++requests; return size > 16 ? 0 : pool; }
        __attribute__((noinline)) void free(void *block) { requests += block != 0; }
        int heap(void) { return 0; }""",
    ),
    (
        "settings",
        "",
        """extern const int page; void write_page(const void *);
        int settings(void) { write_page(&page); return page; }""",
    ),
    (
        "flash",
        "",
        """__attribute__((section(".page"))) const int page = 0;
        void write_page(const void *at) { *(volatile int *)at = 42; }
        int flash(void) { return 0; }""",
    ),
    (
        "stack",
        "",
        """int with_buffer(void); unsigned depth(void);
        int stack(void) { with_buffer(); return depth() < 512; }""",
    ),
    (
        "frames",
        "",
        """int with_buffer(void) {
          volatile char buffer[1024]; buffer[f_all(0) & 1023] = 1; return buffer[0]; }
        unsigned depth(void) { return 0x20010000 - (unsigned)__builtin_frame_address(0); }
        int frames(void) { return 0; }""",
    ),
]

DOUBTED = [
    (
        "device",
        "",
        """struct both { int a[4]; }; static struct both wanted;
     int device(void) { *(volatile struct both *)0x20008000 = wanted; return ++wanted.a[1]; }""",
        "device copies a volatile structure",
    ),
    (
        "order",
        "",
        """static int n, slots[4]; static int next(void) { return ++n; }
     int order(void) { slots[n] = next(); return slots[0]; }""",
        "an expression in order may depend on the order",
    ),
    (
        "wide",
        "",
        "struct { long long b : 40; } field = {1}; int wide(void) { return field.b; }",
        "a bit-field that is wider than int",
    ),
    (
        "flag",
        "-funsigned-bitfields",
        "struct s { int b : 2; } v = {3}; int flag(void) { return v.b; }",
        "its flag -funsigned-bitfields has no known equal",
    ),
    (
        "nested",
        "",
        "int nested(void) { int one(void) { return 1; } return one(); }",
        "clang does not compile it: nested.c:1",
    ),
    (
        "layout",
        "",
        """#if __has_builtin(__builtin_assume)
     typedef int wide;
     #else
     typedef short wide;
     #endif
     struct record { wide a, b; }; static volatile struct record one;
     int layout(void) { return one.b; }""",
        "GCC lays record out as 4 bytes, a at bit 0, b at bit 16; and clang as 8 bytes",
    ),
    (
        "symbols",
        "",
        """#if !__has_builtin(__builtin_assume)
     int only_for_gcc;
     #endif
     int symbols(void) { return 1; }""",
        "for only_for_gcc, GCC has a global variable of 4 bytes, and clang no definition",
    ),
    (
        "behaves",
        "",
        "int behaves(void) { return __has_builtin(__builtin_assume) + 4; }",
        "its function behaves behaves otherwise under clang",
    ),
    (
        "registers",
        "",
        'int registers(void) { __asm__ volatile("movs r2, #0"); return 1; }',
        "the assembly in registers uses `r2`",
    ),
    (
        "unset",
        "",
        'int unset(void) { register int sp __asm__("sp"); return sp != 0; }',
        "clang may read it otherwise",
    ),
    (
        "delay",
        "",
        """__attribute__((optimize("O0"))) int delay(void) {
       for (int i = 0; i < 9; ++i) {} return 1; }""",
        "clang does not know its attribute optimize",
    ),
    ("hot", "-O3", "int hot(void) { return 1; }", "it is compiled at -O3 among units at -Os"),
    ("debug", "-O0", "int debug(void) { return 1; }", "it is compiled at -O0"),
    ("fenced", "", "int fenced(void) { return 1; }", "it is fenced off"),
]


def test_flags_macros_types_and_calls_between_units_keep_their_meaning():
    assert "stays GCC's" not in gain_with_same_output(firmware_of(FOLLOWED))


def test_what_works_only_unit_by_unit_goes_on_working():
    link = firmware_of(ACROSS_UNITS, ram="*(.page)")
    assert "stays GCC's" not in gain_with_same_output(link)


def test_the_links_own_value_for_a_symbol_holds():
    hook = ("hook", "", "int hook(void) { return 1; } int other(void) { return 2; }")
    report = gain_with_same_output([*firmware_of([hook]), "-Wl,--defsym=hook=other"])
    assert "the link gives its symbol hook another value" in report


def test_each_doubt_keeps_its_unit_and_no_other():
    report = gain_with_same_output(firmware_of(DOUBTED), "--keep-file", "fenced.c")
    reasons = dict(re.findall(r"(\w+)\.o stays GCC's, because (.*)", report))
    assert reasons.keys() == {name for name, *_ in DOUBTED}
    for name, *_, reason in DOUBTED:
        assert reason in reasons[name]


def test_any_level_searches_a_hot_unit_too():
    link = firmware_of([unit for unit in DOUBTED if unit[0] == "hot"])
    assert "stays GCC's" not in gain_with_same_output(link, "--any-level")


def test_quick_says_why_no_unit_gains():
    sources = [*write_board(), small("probe.c", "int probe(void) { return 1; }")]
    link = link_of([compile_unit(source, "-Og") for source in sources])
    assert "it is compiled at -Og" in run(*LAUNCHER, "--quick", *link).stderr
    assert search_links()[0]["status"] == "no_gain"


def test_gccs_object_stays_where_it_is_the_smaller():
    unrolled = """volatile int port; int unrolled(void) {
      #if __has_builtin(__builtin_assume)
      #pragma unroll
      #endif
      for (int i = 0; i < 60; ++i) port = i * 70001;
      return 1; }"""
    report = gain_with_same_output(firmware_of([("unrolled", "", unrolled)]))
    assert "unrolled.o stays GCC's, because GCC's code for it is the smaller" in report


def test_the_order_of_arguments_on_x86_stays_gccs():
    order = """int printf(const char *, ...), f_all(int); static int next;
      __attribute__((noinline)) static int take(void) { return ++next; }
      int main(void) { printf("%d %d %d", take(), take(), f_all(1)); }"""
    Path("recipes").mkdir()
    for source in (small("order.c", order), small("work.c", alike(40))):
        run(*LAUNCHER, "gcc", "-Os", "-c", source)
    run(*LAUNCHER, "gcc", "order.o", "work.o", "-o", "app")
    program, report = search_links()
    assert "an expression in main may depend on the order" in report
    assert run(program["linked"]).stdout == run("./app").stdout
