"""Our own passes on Thumb-1 and AArch64, in links that then run."""

import random
import re

import pytest

from daemons import run
from programs import SYSTEM_CALL, optswarm, small
from shuffles import shuffle_conventions
from test_machine_code import CALLS, firmware, functions, relink, searched

ARM64 = ["--target=aarch64-linux-gnu", "-w", "-Oz", "-flto"]
QEMU_ARM64 = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]
# A frame too large for one `sub sp`, literals, and calls of libgcc.
LARGE = """
OWN unsigned roomy(struct state *s, unsigned a) {
  volatile unsigned v[500]; v[a % 500] = get(s, a) ^ 0x12345678;
  return v[a % 500] / (a | 1) + get(s, 1); }
"""


def code_of(file):
    return run("llvm-objdump-22", "-d", "--no-show-raw-insn", file).stdout


def proved(link, *options):
    program = searched(link, *options)
    assert (program["proof"]["share"], program["proof"]["taken_back"]) == (1, [])
    return program


@pytest.mark.parametrize(
    ("triple", "cpu"),
    [
        ("thumbv6m", "cortex-m0"),
        ("thumbv8m.base", "cortex-m23"),
    ],
)
def test_thumb1_gains_by_stubs_and_conventions(triple, cpu):
    start = """unsigned work(unsigned);
void _start(void) {
  for (unsigned i = 0; i < 99; ++i) call(4, 1, (long)("0123456789abcdef" + work(i) % 16), 1);
  call(1, 0, 0, 0);
}
void __aeabi_memcpy4(char *a, char *b, unsigned n) { while (n--) a[n] = b[n]; }"""
    clang = [
        "clang-22",
        "-w",
        "-Oz",
        "-ffreestanding",
        f"--target={triple}-none-eabi",
        f"-mcpu={cpu}",
    ]
    extra = LARGE + CALLS.replace("return x + same", "return roomy(s, x) + same")
    run(*clang, "-c", small("start.c", SYSTEM_CALL + start))
    run(*clang, "-flto", "-c", small("work.c", functions(5, extra=extra)))
    libgcc = run("arm-none-eabi-gcc", f"-mcpu={cpu}", "-print-libgcc-file-name").stdout.strip()
    link = [*clang, "-flto", "-fuse-ld=lld", "-nostdlib", "start.o", "work.o", libgcc]
    link += ["-o", "app"]
    run(*link)
    expected = run("qemu-arm", "app").stdout
    assert len(set(expected)) > 8
    program = proved(link)
    assert run("qemu-arm", program["linked"]).stdout == expected
    assert program["proof"]["share_run"] > 0.5
    assert program["ratio"] > 1.05
    # A stub jumps to the function that it stands before.
    assert re.search(r"\tb\t0x\w+ <(mix|get|many)>", code_of(program["linked"]))
    chance = random.Random(0)
    for _ in range(2):
        assert (
            relink(link, program, lambda one: shuffle_conventions(one, chance)) != program["best"]
        )
        assert run("qemu-arm", "app").stdout == expected


def on_linux(*flags):
    """An exception passes through a function of each kind, and a thread-local variable counts."""
    main = """#include <cstdio>
extern "C" unsigned work(unsigned);
thread_local unsigned total;
struct Counts { unsigned n; ~Counts() { total = total * 3 + n; } };
[[gnu::noinline]] static void check(unsigned a, int b, int c) { if (a % 5 == b + c) throw a; }
template <int n> [[gnu::noinline]] static unsigned tried(unsigned a) {
  check(a, 1, 2); Counts counts{a + n}; check(a + 1, 1, 2); return a * n; }
int main() {
  for (unsigned i = 0; i < 99; ++i) {
    try { total += tried<2>(work(i)) + tried<3>(i) + tried<4>(total) + tried<5>(i * i); }
    catch (unsigned a) { total ^= a; }
    std::printf("%x", total % 16);
  }
}"""
    run("clang++-22", *ARM64, *flags, "-c", small("main.cc", main))
    run("clang-22", *ARM64, *flags, "-c", small("work.c", functions(5, extra=CALLS)))
    link = ["clang++-22", *ARM64, *flags, "-fuse-ld=lld", "main.o", "work.o", "-o", "app"]
    run(*link)
    expected = run(*QEMU_ARM64, "app").stdout
    assert len(set(expected)) > 8
    program = proved(link)
    assert run(*QEMU_ARM64, program["linked"]).stdout == expected
    return link, program, expected


def test_aarch64_gains_by_stubs_and_conventions_and_spares_x18():
    link, program, expected = on_linux("-ffixed-x18")
    code = code_of(program["linked"])
    assert ("OUTLINED_CODE" in code, re.search(r"\b[xw]18\b", code)) == (True, None)
    assert program["ratio"] > 1.05
    chance = random.Random(0)
    for _ in range(2):
        assert (
            relink(link, program, lambda one: shuffle_conventions(one, chance)) != program["best"]
        )
        assert run(*QEMU_ARM64, "app").stdout == expected


def test_aarch64_keeps_its_landing_pads_and_signed_returns():
    _, program, _ = on_linux("-mbranch-protection=standard")
    code = code_of(program["linked"])
    assert "OUTLINED_CODE" not in code
    for name in ("main", "pointed"):
        assert re.search(rf"<{name}>:\n.*\t(paciasp|bti\tc)\n", code), name


@pytest.mark.parametrize("target", ["thumbv6m-none-eabi", "thumbv7m-none-eabi"])
def test_a_store_of_several_words_leaves_an_argument_in_a_preserved_register(target):
    """LLVM would step the pointer past the words, since the function has no further use for it."""
    text = """struct three { int a, b, c; } all[2], *volatile some = all;
volatile int port = 5;
__attribute__((noinline)) static void fill(struct three *t, int a, int b, int c) {
  t->a = a; t->b = b; t->c = c; }
void _start(void) {
  struct three *t = some;
  fill(t, port, port, port); fill(t, port + 1, port, port);
  call(1, t->a + 2 * all[1].a, 0, 0);
}"""
    clang = ["clang-22", "-w", "-Oz", "-flto", "-ffreestanding", f"--target={target}"]
    # The assembly stays out of the link's bitcode, since its caller would have no conventions.
    run(*clang, "-fno-lto", "-c", small("call.c", SYSTEM_CALL.replace("static ", "")))
    run(*clang, "-c", small("fill.c", "void call(long, long, long, long);\n" + text))
    link = [*clang, "-fuse-ld=lld", "-nostdlib", "call.o", "fill.o", "-o", "app"]

    def in_r4(recipe):
        recipe["calls"] = [{"callee": "fill", "convention": "A012"}]

    relink(link, searched(link), in_r4)
    assert re.search(r"<fill>:\n.*\tst\w+(\.w)?\t.*r4", code_of("app"))
    run("qemu-arm", "app", status=6)


def test_big_endian_code_goes_without_our_machine_passes_and_without_warnings():
    link = firmware("qemu-arm", 1, "-mbig-endian")
    assert optswarm("cc", "--quick", *link).stderr == ""
    assert "OUTLINED_CODE" not in run("llvm-nm-22", "app").stdout
