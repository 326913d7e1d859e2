"""`optswarm compare` on linked files."""

import json
import random
from pathlib import Path

import pytest

from daemons import run
from programs import optswarm, small

TARGETS = {
    "m0": ("--target=thumbv6m-none-eabi", "-mcpu=cortex-m0"),
    "m4": ("--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4"),
    "rv32": ("--target=riscv32-unknown-elf", "-march=rv32imc"),
    "rv64": ("--target=riscv64-unknown-elf", "-march=rv64imac_zba_zbb_zcb_zcmp"),
}
HEAD = """
#define PORT ((volatile unsigned *)0x40011000)
struct job { int (*call)(void *, int); void *context; int ***rows; };
int total, other;
"""
# Each function has X as the first text in one file, and as the second in the other.
PAIRS = {
    "boundary": ("int F(int x) { return x X 123456; }", "<", "<="),
    "deep": ("int F(struct job *j, int i) { return j->rows[0][1][i & 3] + X; }", "0", "(i == 77)"),
    "callback": (
        "int F(struct job *j, int a) { return j->call(j->context, X) + 1; }",
        "a + 2",
        "a + 3",
    ),
    "variable": ("void F(int x) { if (x == 9) X += 2; }", "total", "other"),
    "address": ("int *F(void) { return &X; }", "total", "other"),
    "text": ("const char *F(void) { return X; }", '"yes"', '"no"'),
    "order": ("void F(void) { X; }", "PORT[0] = 1, PORT[1] = 2", "PORT[1] = 2, PORT[0] = 1"),
    "dropped_read": ("void F(void) { PORT[0]; X; }", "PORT[0]", "0"),
    "width": ("void F(void) { *(volatile X *)PORT = 1; }", "short", "char"),
    "status": (
        "void F(void) { while (!(PORT[0] & 64)); PORT[1] = X; }",
        "5",
        "PORT[0] & 2 ? 5 : 6",
    ),
    "upper_half": ("long long F(int x) { return X; }", "x + 5LL", "x + 0x100000005LL"),
    "callee": (
        "static __attribute__((noinline)) int in(int x) { return x == 41 ? X : x; }"
        "int F(int x) { return in(x) + in(x + 7); }",
        "3",
        "4",
    ),
}
# What right builds may do differently: leave junk in r0, rely on types, read beyond an array.
FIRMWARE = """
static unsigned char ring[32], head, tail;
_Bool enabled;
void put(char c) { while (!(PORT[0] & 128)); PORT[1] = c; }
void text(const char *s) { while (*s) put(*s++); }
void greet(void) { text("hello"); }
void hex(unsigned v) { for (int i = 28; i >= 0; i -= 4) put("0123456789abcdef"[v >> i & 15]); }
char digit(int i) { return "0123456789"[i]; }
void push(unsigned char b) { if ((head + 1) % 32 != tail) ring[head++] = b; }
void enable(_Bool on) { enabled = on; PORT[3] = on ? PORT[3] | 8 : PORT[3] & ~8; }
void toggle(void) { enable(!enabled); }
unsigned char crc(unsigned char c, unsigned char d) {
  c ^= d;
  for (int i = 0; i < 8; ++i) c = c & 128 ? c << 1 ^ 7 : c << 1;
  return c;
}
int is_hex(unsigned char c) { return c >= '0' && c <= '9' || c >= 'a' && c <= 'f'; }
const char *name(int m) {
  switch (m) { case 0: return "zero"; case 1: return "one"; case 2: return "two"; }
  return "many";
}
void sort(int *a, int n) {
  for (int i = 1, j; i < n; ++i) {
    int k = a[i];
    for (j = i; j > 0 && a[j - 1] > k; --j) a[j] = a[j - 1];
    a[j] = k;
  }
}
int hash(const char *s) {
  char b[16];
  int n = 0, t = 0;
  while (*s) b[n++] = *s++;
  while (n) t = t * 3 + b[--n];
  return t;
}
int run(struct job *j, int x) { return j->call(j->context, x + total) ? other++ : -1; }
"""


def linked(name, text, target, *flags):
    source = small(f"{name}.c", HEAD + text)
    options = ("-w", "-ffreestanding", "-nostdlib", "-fuse-ld=lld", *flags)
    run("clang-22", *TARGETS.get(target, ()), *options, source, "-o", f"{name}.elf")
    return f"{name}.elf"


def compared(first, second, status):
    """Each function has its first turn whatever the time, so no test depends on the clock."""
    done = optswarm("compare", "--json", "--time", "1ms", first, second, status=status)
    return json.loads(done.stdout)


def verdicts(result):
    return {function["name"]: function["verdict"] for function in result["functions"]}


@pytest.mark.parametrize("target", TARGETS)
def test_finds_each_kind_of_difference_across_layouts(target):
    def version(side):
        return "\n".join(
            t.replace("F(", f"{n}(").replace("X", x[side]) for n, (t, *x) in PAIRS.items()
        )

    first = linked("a", version(0), target, "-O2")
    result = compared(first, linked("b", version(1), target, "-Oz"), 1)
    assert verdicts(result) == dict.fromkeys(PAIRS, "differs")
    assert result["covers_code_generator"]
    assert set(verdicts(compared(first, linked("c", version(0), target, "-Oz"), 0)).values()) == {
        "same"
    }


@pytest.mark.parametrize("target", TARGETS)
def test_stock_levels_raise_no_alarm(target):
    files = [linked(level, FIRMWARE, target, f"-{level}") for level in ("O2", "Oz")]
    for pair in (files, files[::-1]):
        result = json.loads(optswarm("compare", "--json", "--time", "300ms", *pair).stdout)
        assert {verdicts(result)[name] for name in ("put", "greet", "hex", "run")} == {"same"}


def test_shows_the_input_and_both_deeds():
    text = "void f(int x) { if (x == 1234) PORT[2] = X; }"
    first = linked("a", text.replace("X", "1"), "m4", "-Oz")
    second = linked("b", "int pad(void) { return 1; }" + text.replace("X", "2"), "m4", "-Oz")
    assert (
        "f differs:\n"
        "  given:  argument 1 is 1234\n"
        "  before: it writes 1 in 32 bits to the device at 0x40011008\n"
        "  after:  it writes 2 in 32 bits to the device at 0x40011008\n"
    ) in optswarm("compare", first, second, status=1).stdout


@pytest.mark.parametrize("target", ["m4", "rv32"])
def test_one_changed_instruction_is_found_in_a_local_function(target):
    text = """static __attribute__((noinline)) void local(int x) { PORT[0] = x X total; }
      void f(int x) { if (x * x == 0x12340000) local(x); }"""
    files = [linked(n, text.replace("X", x), target, "-Oz") for n, x in (("a", "^"), ("b", "|"))]
    assert verdicts(compared(*files, 1))["local"] == "differs"
    assert verdicts(compared(files[0], files[0], 0)) == {"f": "same"}


@pytest.mark.parametrize(("target", "instruction"), [("m4", "svc 0"), ("rv32", "ecall")])
def test_an_instruction_that_it_lacks_is_unknown(target, instruction):
    text = f"""void rare(int x) {{ if (x * x == 2) asm("{instruction}"); }}
      __attribute__((noinline)) static void local(void) {{ asm("{instruction}"); }}
      void caller(void) {{ local(); }}"""
    file = linked("a", text, target, "-O0")
    result = compared(file, file, 0)
    assert verdicts(result) == {"rare": "unknown", "caller": "unknown"}
    assert all("which the emulator lacks" in one["reason"] for one in result["functions"])


def test_a_difference_that_a_type_may_rule_out_is_unknown():
    first = linked("a", "int f(int x) { return x + 1; }", "m4", "-Oz")
    second = linked("b", "int f(int x) { return (x & 0xffff) + 1; }", "m4", "-Oz")
    (function,) = compared(first, second, 0)["functions"]
    assert function["verdict"] == "unknown" and "they differ if argument 1" in function["reason"]


def test_bad_input_is_named():
    text = "int f(void) { return 1; }"
    good = linked("good", text, "m4")
    Path("cut.elf").write_bytes(Path(good).read_bytes()[:200])
    run("clang-22", *TARGETS["m4"], "-c", "-emit-llvm", "good.c", "-o", "good.bc")
    run("clang-22", *TARGETS["m4"], "-c", "good.c", "-o", "good.o")
    for other, words in (
        (linked("x86", text, "host"), "the second file: it is for x86-64"),
        (linked("riscv", text, "rv32"), "one is for Thumb, and the other for RV32"),
        (linked("stripped", text, "m4", "-s"), "it has no symbols"),
        (linked("apart", "void g(void) {}", "m4"), "no global function in common"),
        ("cut.elf", "it is damaged"),
        ("good.o", "has yet to be linked"),
        ("good.bc", "it is not a linked ELF file"),
        ("absent.elf", "No such file"),
    ):
        complaint = optswarm("compare", good, other, status=2).stderr
        assert other in complaint and words in complaint, complaint


def test_a_damaged_file_never_crashes_it():
    good = linked("good", FIRMWARE, "rv32", "-Oz")
    chance = random.Random(0)
    for _ in range(20):
        content = bytearray(Path(good).read_bytes())
        for _ in range(30):
            content[chance.randrange(20, len(content))] = chance.randrange(256)
        Path("bad.elf").write_bytes(content)
        done = optswarm("compare", "--time", "1ms", "bad.elf", good, status=None)
        assert done.returncode in (0, 1, 2) and "killed" not in done.stderr, done.stderr


@pytest.mark.parametrize("target", TARGETS)
def test_a_symbol_of_the_linker_may_stand_for_another_address(target):
    text = (
        "extern char end_of_image[]; char *volatile limit; void f(void) { limit = end_of_image; }"
    )
    first, second = (
        linked(name, text + more, target, "-Os", f"-Wl,--defsym=end_of_image={address}")
        for name, more, address in (("first", "", 0x912340), ("second", "int extra[9];", 0x912378))
    )
    assert verdicts(compared(first, second, 0))["f"] == "same"
