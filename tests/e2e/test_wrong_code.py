"""Programs that a smaller link must not break: exceptions, reserved registers, shadow stacks,
atomic loops, and prologues that need registers of their own."""

import json
import re
from pathlib import Path

import pytest

from daemons import run
from programs import SYSTEM_CALL, optswarm, search, small

OWN = "#define OWN __attribute__((noinline)) static\n"
THUMB = ["--target=thumbv7em-none-eabi", "-mcpu=cortex-m4"]
RV32 = ["--target=riscv32-unknown-elf", "-march=rv32imac"]
RV64 = ["--target=riscv64-unknown-elf", "-march=rv64imac"]
START = """unsigned work(unsigned);
void _start(void) {
#ifdef __riscv
  static long shadow[256];
  __asm__ volatile("mv gp, %0" : : "r"(shadow));
#endif
  for (unsigned i = 0; i < 40; ++i) call(4, 1, (long)("0123456789abcdef" + work(i) % 16), 1);
  call(1, 0, 0, 0);
}"""


def repeated(text, count=12):
    """`text` with each number below `count` in the place of `#`."""
    return "\n".join(text.replace("#", str(i)) for i in range(count))


def work(call="f#(x, x >> 3)", count=12, first=""):
    steps = repeated(f"x = x * 5 + {call};", count)
    return f"\nunsigned work(unsigned x) {{ {first} {steps} return x ^ x >> 8 ^ x >> 16; }}\n"


def libgcc(target):
    flags = [target[1], "-mabi=ilp32" if target[0] == RV32[0] else "-mabi=lp64"]
    return run("riscv64-unknown-elf-gcc", *flags, "-print-libgcc-file-name").stdout.strip()


def firmware(target, *units):
    """The command that links `units`, each of which is a text and then its own flags."""
    clang = ["clang-22", "-w", "-Os", "-ffreestanding", "-fno-pic", *target]
    reserving = [flag for unit in units for flag in unit[1:] if flag.startswith("-ffixed")]
    run(*clang, *reserving, "-c", small("start.c", SYSTEM_CALL + START))
    for number, (text, *flags) in enumerate(units):
        run(*clang, *flags, "-flto", "-c", small(f"unit{number}.c", OWN + text))
    files = ["start.o", *(f"unit{number}.o" for number in range(len(units)))]
    if "riscv" in target[0]:
        files.append(libgcc(RV32 if target[0] == RV32[0] else RV64))
    return [*clang, "-flto", "-fuse-ld=lld", "-nostdlib", *files, "-o", "app"]


def improved(link, *options):
    run(*link)
    # These programs are too small for some of the choices under test to pay.
    options = ("--episodes", 2, "--without", "trimming", *options)
    (program,) = search("--link", *options, "--", *link)["programs"]
    assert program["status"] == "improved"
    return program


def output(qemu, file):
    return run(*qemu.split(), file, timeout=20).stdout


def runs_as_stock(qemu, file):
    expected = output(qemu, "app")
    assert len(set(expected)) > 4
    assert output(qemu, file) == expected


def code_of(file, *flags):
    return run("llvm-objdump-22", "-d", "--no-show-raw-insn", *flags, file).stdout


def relinked(link, program, change):
    """The file that the launcher makes of the program's recipe after `change`."""
    recipe = json.loads(Path(program["recipe"]).read_text())
    change(recipe)
    small("recipes/app.json", json.dumps(recipe))
    stock = Path("app").rename("stock")
    optswarm("cc", "--strict", "--recipes", "recipes", *link)
    changed = Path("app").rename("changed")
    stock.rename("app")
    return changed


# Between two ranges with clean-ups, each function has a call that throws for one of its arguments.
EXCEPTIONS = (
    OWN
    + """extern "C" int printf(const char *, ...);
struct Guard { int n; ~Guard() { printf("%d ", n); } };
volatile int turn;
OWN void tick(int v) { if (v == -77) throw 1.0; }
OWN void ask(int a, int b, int c, int d) { if (turn-- == 0) throw a + b + c + d; }
void (*volatile hook)(int, int, int, int) = ask;
OWN int calm(int v) noexcept {
  try { ask(v, 54321, 65432, 76543); } catch (int e) { v = e; } return v; }
"""
    + repeated("""OWN int f#(int v) {
  { Guard g{v}; tick(v); } ask(turn, 54321, 65432, 76543);
  { Guard g{#}; ask(v + #, 54321, 65432, 76543); } hook(87654, 98765, 45678, 56789);
  Guard last{calm(v)}; tick(v * #); return v + #; }""")
    + """
int main(int count, char **) {
  for (int i = 0; i < 50; ++i) try { turn = i; """
    + repeated("count = f#(count) % 9;")
    + """ } catch (int code) { printf("caught %d\\n", code); }
}"""
)
ARM_LINUX = ("qemu-arm -L /usr/arm-linux-gnueabihf", "--target=arm-linux-gnueabihf", "-mthumb")
RISCV_LINUX = ("qemu-riscv64 -L /usr/riscv64-linux-gnu", "--target=riscv64-linux-gnu")


@pytest.mark.parametrize("tables", ["-fasynchronous-unwind-tables", "-fno-unwind-tables"])
@pytest.mark.parametrize("target", [ARM_LINUX, RISCV_LINUX, ("env",)], ids=["arm", "riscv", "x86"])
def test_exceptions_pass_through_stubs(target, tables):
    qemu, *flags = target
    clang = ["clang++-22", *flags, "-Os", "-flto", "-fno-asynchronous-unwind-tables", tables]
    run(*clang, "-c", small("throws.cc", EXCEPTIONS))
    linked = improved([*clang, "-fuse-ld=lld", "throws.o", "-o", "app"])["linked"]
    assert "OUTLINED_CODE" in code_of(linked, "--disassemble-symbols=_ZL2f3i")
    expected = run(*qemu.split(), "./app", timeout=20).stdout
    assert expected.count("caught") > 30
    assert output(qemu, linked) == expected


def test_exceptions_pass_callees_that_have_no_frame():
    text = """extern "C" int printf(const char *, ...);
      #define OWN __attribute__((noinline)) static
      volatile int left;
      OWN void spend(int a, int b, int c, int d) { if (left-- == 0) throw a ^ b ^ c ^ d; }
      OWN void first(int a, int b, int c) { spend(a, b, c, 1); }
      OWN void second(int a, int b, int c) { spend(a, b, c, 2); }
      OWN void third(int a, int b, int c) { spend(a, b, c, 3); }
      """
    calls = "first(50001, 60002, v); second(10003, 20004, v); third(4005, 5006, v);"
    text += repeated("OWN int f#(int v) { " + calls + " return v * (# + 2) + left; }")
    text += "int main(int v, char **) { for (int i = 0; i < 6; ++i) try { left = i; "
    text += repeated("v = f#(v) % 9;") + " first(v, v, 1); second(v, v, 2); third(v, v, 3); }"
    text += ' catch (int code) { printf("caught %d\\n", code); } }'
    qemu, *flags = ARM_LINUX
    clang = ["clang++-22", *flags, "-mcpu=cortex-m55", "-Os", "-flto"]
    run(*clang, "-c", small("throws.cc", text))
    linked = improved([*clang, "-fuse-ld=lld", "throws.o", "-o", "app"])["linked"]
    expected = run(*qemu.split(), "./app", timeout=20).stdout
    assert expected.count("caught") == 6
    assert output(qemu, linked) == expected


def counter(register):
    """A unit that counts in a reserved register."""
    if register == "r9":
        return """unsigned count(unsigned keep) {
  unsigned n; __asm__ volatile("mov %0, r9" : "=r"(n));
  n = n * keep + 1; __asm__ volatile("mov r9, %0" : : "r"(n)); return n; }"""
    return f"""register unsigned long n __asm__("{register}");
__attribute__((noinline)) unsigned count(unsigned keep) {{ return n = n * keep + 1; }}"""


COUNTS = (
    "unsigned count(unsigned); volatile unsigned sink;\n"
    + repeated("OWN unsigned f#(unsigned a) { sink = a ^ 99; sink = 7777; return count(1) + #; }")
    + "\nOWN unsigned all(void) { "
    + repeated("sink = f#(sink);")
    + " return count(1); }\n"
    + "unsigned work(unsigned x) { count(0); sink = x; return all() + sink + x; }"
)


@pytest.mark.parametrize(
    ("qemu", "target", "register", "everywhere"),
    [
        *(("qemu-riscv32", RV32, register, False) for register in ("x5", "x6", "x18")),
        *(("qemu-riscv32", RV32, register, True) for register in ("x5", "x6", "x9", "x18")),
        ("qemu-riscv64", RV64, "x9", True),
        ("qemu-arm", THUMB, "r9", False),
    ],
)
def test_a_reserved_register_keeps_its_value(qemu, target, register, everywhere):
    flag = f"-ffixed-{register}"
    link = firmware(target, (counter(register), flag), (COUNTS, *[flag] * everywhere))
    program = improved(link)
    runs_as_stock(qemu, program["linked"])
    if "riscv" in qemu:

        def share_prologues(recipe):
            for function in recipe["functions"]:
                function["attributes"].append("optswarm-use-save-restore")

        runs_as_stock(qemu, relinked(link, program, share_prologues))


PLAIN = "volatile unsigned sink; OWN void note(unsigned v) { sink += v; }\n" + repeated(
    "OWN unsigned f#(unsigned a, unsigned b) { note(a); note(b + #); return a * b + sink; }"
)


def test_shared_prologues_stay_where_they_spare_the_reserved_register():
    linked = improved(firmware(RV32, (PLAIN + work(), "-ffixed-x27")))["linked"]
    assert "__riscv_restore" in code_of(linked)
    runs_as_stock("qemu-riscv32", linked)


def test_zcmp_pops_no_range_with_a_reserved_register():
    busy = """OWN unsigned busy(unsigned a, unsigned b, unsigned c, unsigned d) {
  note(a); note(b); note(c); note(d); return a + b * c - d; }"""
    text = PLAIN + busy + work("f#(x, busy(x, x + #, x >> 1, x >> 2))")
    target = [RV32[0], "-march=rv32ima_zca_zcmp"]
    linked = improved(firmware(target, (text, "-ffixed-x18")))["linked"]
    code = code_of(linked, "--disassemble-symbols=busy,work,f3")
    assert set(re.findall(r"cm\.pop\w*\t\{ra, s0-(s\d+)", code)) == {"s1"}


@pytest.mark.parametrize(
    ("march", "flag", "pop"),
    [
        ("rv32imac", "-fsanitize=shadow-call-stack", r"lw\tra, -0x4\(gp\)"),
        ("rv32imac_zicfiss1p0", "-fcf-protection=return", "sspopchk"),
    ],
)
def test_returns_go_through_the_shadow_stack(march, flag, pop):
    target = [RV32[0], f"-march={march}", "-menable-experimental-extensions"]
    linked = improved(firmware(target, (PLAIN + work(), flag)))["linked"]
    code = code_of(linked)
    assert "__riscv_restore" not in code
    # Each reload of the return address from the ordinary stack is overruled before the return.
    exits = re.findall(
        r"\tlw\tra, \w+\(sp\).*?\t(?:ret|jr|j)\b",
        code.split("<_start>")[1].split("\n\n", 1)[1],
        re.S,
    )
    assert exits
    assert all(re.search(pop, one) for one in exits)


ATOMICS = (
    "unsigned char bytes[8]; unsigned words[8];\n"
    + repeated("""OWN unsigned f#(unsigned a, unsigned b) {
  unsigned char old = b & 1;
  unsigned won = __atomic_compare_exchange_n(bytes + (a & 7), &old, b >> 1 & 1, 0, 5, 5);
  won += __atomic_fetch_nand(words + (b & 7), a, 5);
  return won + __atomic_fetch_add(bytes + (b & 7), a, 0) + #; }""")
    + work()
)


@pytest.mark.parametrize(
    ("qemu", "target", "without"),
    [
        ("qemu-riscv32", RV32, []),
        ("qemu-riscv64", RV64, []),
        ("qemu-arm", THUMB, []),
        # LLVM's own outliner then takes its turn.
        ("qemu-arm", THUMB, ["--without", "sharing"]),
    ],
)
def test_no_call_comes_into_an_atomic_loop(qemu, target, without):
    link = firmware(target, (ATOMICS,))
    linked = improved(link, *without)["linked"]
    runs_as_stock(qemu, linked)
    if not without:
        assert "OUTLINED_CODE" in code_of(linked, "--disassemble-symbols=f3")

    def loops(file):
        """What each function has from a reserving load to the next conditional store."""
        found = re.findall(r"\t(?:lr\.|ldrex).*?(?:\t(?:sc\.|strex)|\n\n|\Z)", code_of(file), re.S)
        return [bool(re.search(r"\t(bl|jalr?)\t|\n\n", loop)) for loop in found]

    assert len(loops(linked)) >= 36
    assert not any(loops(linked))


# A lane that is picked at run time goes through a slot which the code generator would align.
LANES = """typedef unsigned lanes __attribute__((vector_size(16)));
struct bank { lanes v; unsigned n; };
static struct bank one = {{3, 5, 7, 9}, 2}, *volatile unknown = &one;
OWN void turn(struct bank *b) { b->n = b->n * 3 + 1; }
OWN unsigned pick(struct bank *b, unsigned i) {
  turn(b); lanes t = b->v + b->v; t[i % 4] = b->n; b->v ^= t; turn(b); return b->v[2] + b->n; }
"""
BOARD = """unsigned work(unsigned);
static void host(long request, const void *argument) {
  register long r0 __asm__("r0") = request; register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory"); }
void _start(void) {
  *(volatile unsigned *)0xE000ED88 = 15 << 20;  // Grants access to the vector unit.
  __asm__ volatile("isb" ::: "memory");
  for (unsigned i = 0; i < 40; ++i) host(3, "0123456789abcdef" + work(i) % 16);
  host(0x18, (void *)0x20026); }
__attribute__((section(".vectors"))) void *const vectors[] = {(void *)0x20004000, _start};
"""
BOARD_SCRIPT = """SECTIONS { .text 0 : { KEEP(*(.vectors)) *(.text* .rodata*) }
  .data 0x20000000 : { *(.data*) } /DISCARD/ : { *(.ARM.exidx*) } }"""


def board_with_lanes():
    """The command that links it."""
    target = ["--target=thumbv8.1m.main-none-eabihf", "-mcpu=cortex-m55"]
    clang = ["clang-22", *target, "-Os", "-ffreestanding"]
    text = OWN + LANES + work("pick(b, x + #)", first="struct bank *b = unknown;")
    run(*clang, "-flto", "-c", small("lanes.c", text))
    run(*clang, "-c", small("board.c", BOARD))
    script = small("board.ld", BOARD_SCRIPT)
    files = ["-T", script, "board.o", "lanes.o"]
    return [*clang, "-flto", "-fuse-ld=lld", "-nostdlib", *files, "-o", "app"]


def test_a_prologue_leaves_an_argument_in_a_preserved_register_alone():
    link = board_with_lanes()
    program = improved(link)
    assert "mov\tr4, sp" in code_of("app", "--disassemble-symbols=pick")
    into_r4 = {"callee": "pick", "convention": "A1"}
    changed = relinked(link, program, lambda recipe: recipe["calls"].append(into_r4))
    code = code_of(changed, "--mcpu=cortex-m55", "--disassemble-symbols=pick")
    assert ("[r4" in code, "mov\tr4, sp" in code) == (True, False)
    board = "qemu-system-arm -M mps3-an547 -display none -nic none -semihosting -kernel"
    expected, found = (run(*board.split(), file, timeout=20).stderr for file in ("app", changed))
    assert len(set(expected)) > 4
    assert found == expected


# A value is in t1 across an early return, past which LLVM would move the prologue.
LATE_PROLOGUE = (
    "volatile unsigned sink; OWN unsigned far(unsigned v) { return sink = sink * 3 + v; }\n"
    + repeated("""OWN unsigned f#(unsigned x, unsigned y) {
  register unsigned held __asm__("t1");
  __asm__ volatile("xori %0, %1, #" : "=r"(held) : "r"(y));
  if (__builtin_expect(x % 4 == 0, 1)) return x;
  __asm__ volatile("addi %0, %0, 1" : "+r"(held));
  unsigned a = far(held), b = far(a), c = far(b), d = far(c), e = far(d);
  return far(e) + a * b + c * d + e; }""")
    + work()
)


@pytest.mark.parametrize(("qemu", "target"), [("qemu-riscv32", RV32), ("qemu-riscv64", RV64)])
def test_a_late_prologue_overwrites_no_value(qemu, target):
    linked = improved(firmware(target, (LATE_PROLOGUE,)))["linked"]
    assert "__riscv_save" in code_of(linked, "--disassemble-symbols=f3")
    runs_as_stock(qemu, linked)
