"""The proof of our passes on machine code, as a user meets it."""

import json
from pathlib import Path

import pytest

import test_wrong_code as wrong
from daemons import run
from links import alike
from programs import optswarm, small
from test_wrong_code import (
    RV32,
    RV64,
    THUMB,
    firmware,
    improved,
    output,
    repeated,
    runs_as_stock,
    work,
)


@pytest.mark.parametrize(
    ("qemu", "target"), [("qemu-arm", THUMB), ("qemu-riscv32", RV32), ("qemu-riscv64", RV64)]
)
def test_a_right_winner_is_proved_whole(qemu, target):
    link = firmware(target, (wrong.ATOMICS,))
    program = improved(link, "--no-compare", "--out", "out")
    assert (program["proof"]["share"], program["proof"]["taken_back"]) == (1, [])
    runs_as_stock(qemu, program["linked"])
    verdict = "Proved: our passes and the linked bytes, for all inputs, in 100% of the "
    verdict += f"{program['proof']['compiled_bytes']} bytes"
    assert verdict in optswarm("validate", "out").stdout
    assert verdict in Path("out/report.html").read_text()


def without_guards(link, **changes):
    """Searches, and links by the recipe with its guards off. Returns what the launcher said."""
    recipe = json.loads(Path(improved(link, "--no-compare")["recipe"]).read_text())
    small("recipes/app.json", json.dumps({**recipe, "unguarded": True, **changes}))
    Path("app").rename("stock")
    return optswarm("cc", "--recipes", "recipes", *link).stderr


@pytest.mark.parametrize("target", [wrong.ARM_LINUX, wrong.RISCV_LINUX], ids=["arm", "riscv"])
def test_a_call_that_loses_its_entry_for_exceptions_is_taken_back(target):
    qemu, *flags = target
    clang = ["clang++-22", *flags, "-Os", "-flto"]
    run(*clang, "-c", small("throws.cc", wrong.EXCEPTIONS))
    said = without_guards([*clang, "-fuse-ld=lld", "throws.o", "-o", "app"])
    assert "has no entry in its table" in said
    assert output(qemu, "./app") == output(qemu, "./stock")


@pytest.mark.parametrize(
    ("unit", "reason"),
    [
        ((wrong.PLAIN + work(), "-fsanitize=shadow-call-stack"), "past its shadow stack"),
        ((wrong.LATE_PROLOGUE,), "its prologue overwrites x6"),
        ((wrong.ATOMICS,), "LR_W"),
    ],
    ids=["shadow stack", "late prologue", "atomic loop"],
)
def test_what_a_guard_would_have_stopped_is_taken_back(unit, reason):
    said = without_guards(firmware(RV32, unit))
    assert "f3 goes without our passes" in said
    assert reason in said
    assert output("qemu-riscv32", "app") == output("qemu-riscv32", "stock")


def test_a_search_says_so_if_the_proof_has_cost_all_gain():
    link = firmware(RV32, (wrong.PLAIN + work(), "-fsanitize=shadow-call-stack"))
    options = ("--episodes", 2, "--without", "guards", "--without", "trimming", "--no-compare")
    done = optswarm("search", "--link", *options, "--", *link)
    assert "no gain" in done.stdout
    assert "it has no gain left" in done.stderr


def test_a_prologue_that_overwrites_an_argument_is_taken_back():
    said = without_guards(wrong.board_with_lanes(), calls=[{"callee": "pick", "convention": "A1"}])
    assert "pick goes without our passes" in said
    assert "its prologue overwrites r4" in said


def test_each_command_takes_back_the_reload_of_a_reserved_register():
    flag = "-ffixed-x18"
    link = firmware(RV32, (wrong.counter("x18"), flag), (wrong.COUNTS, flag))
    program = improved(link, "--without", "guards", "--no-compare", "--out", "out")
    runs_as_stock("qemu-riscv32", program["linked"])
    optswarm("validate", "out")
    folders = list(Path("out/crashes").glob("*-proof-*"))
    assert len(folders) == len(program["proof"]["taken_back"]) > 0

    reproducer = next(Path("out/crashes").glob("*-proof-*/machine-code.txt")).parent
    assert "which is reserved" in (reproducer / "report.txt").read_text()
    assert "__riscv_restore" in (reproducer / "machine-code.txt").read_text()
    recipe = (reproducer / "recipe.json").read_text()
    small("recipes/app.json", recipe)
    assert "goes without our passes" in optswarm("cc", "--recipes", "recipes", *link).stderr
    assert Path("app").read_bytes() == Path(program["linked"]).read_bytes()
    applied = optswarm("apply", "recipes/app.json", program["input"], "-o", "best.o")
    assert "goes without our passes" in applied.stderr
    assert Path("best.o").read_bytes() == Path(program["object"]).read_bytes()
    Path(program["recipe"]).write_text(recipe)
    assert "fails the proof" in optswarm("validate", "out", status=1).stderr


# Each function spins on a path that needs no frame, and a signal's handler asks where it is.
SPINS = (
    "volatile unsigned sink, a, b; int puts(const char *);\n"
    + repeated(
        """OWN void f#(unsigned n) {
  if (n < 99) for (;; n += # + 1) {
    sink = n; a = n * n; b = n ^ sink; sink = a - n; a = b * sink; b = a | n; a = sink + (b & a); }
  puts("late"); sink = #; }""",
        24,
    )
    + "\nvoid spin(int turn) { switch (turn) { "
    + repeated("case #: f#(turn + sink);", 24)
    + " } }"
)
WATCHES = """#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
void spin(int);
extern volatile unsigned sink;
static void look(int number) {
  void *frames[32];
  if (sink == 0) return;
  printf("%d frames\\n", backtrace(frames, 32)); fflush(stdout); _exit(0); }
int main(int count, char **words) { signal(SIGALRM, look); ualarm(9000, 9000); spin(count); }"""


def test_a_path_without_a_frame_can_be_unwound():
    qemu, target = wrong.RISCV_LINUX
    clang = ["clang-22", target, "-w", "-Os"]
    run(*clang, "-c", small("watches.c", WATCHES))
    run(*clang, "-flto", "-c", small("spins.c", wrong.OWN + SPINS))
    link = [*clang, "-flto", "-fuse-ld=lld", "watches.o", "spins.o", "-o", "app"]
    program = improved(link, "--no-compare")
    assert program["proof"]["taken_back"] == []
    assert "OUTLINED_CODE" in wrong.code_of(program["linked"], "--disassemble-symbols=f1")
    # In a stub there is one frame more.
    stock, ours = (int(output(qemu, file).split()[0]) for file in ("./app", program["linked"]))
    assert ours - stock in (0, 1)


PUSHES_AND_FENCES = (
    """struct Guard { ~Guard(); }; volatile long sink;
void many(long, long, long, long, long, long, long, long);
"""
    + repeated("long f#(long v) { Guard g; many(v, 1, 2, 3, 4, 5, v, #); return v * sink; }")
    + repeated("""void g#(long v) { sink = v * 77771; sink = v * 88881; sink = v * 99991;
  __atomic_thread_fence(5); sink = #; }""")
)


@pytest.mark.parametrize("case", ["pushes and fences", "cm.popret"])
def test_right_code_is_not_taken_back(case):
    if case == "cm.popret":
        link = firmware([RV32[0], "-march=rv32ima_zca_zcmp"], (wrong.PLAIN + work(),))
    else:
        clang = ["clang++-22", "-Os", "-flto", "-fPIC"]
        run(*clang, "-c", small("many.cc", PUSHES_AND_FENCES))
        link = [*clang, "-shared", "-fuse-ld=lld", "many.o", "-o", "app"]
    proof = improved(link, "--no-compare")["proof"]
    assert (proof["share"], proof["taken_back"]) == (1, [])


def test_a_log_that_is_never_loaded_is_not_taken_for_the_flash_at_its_address():
    log = """__attribute__((section(".log"), used)) const char message = 77;
      volatile unsigned sent; void _start(void) { for (;;) sent = f_all((unsigned)&message); }"""
    run("clang-22", *THUMB, "-Oz", "-flto", "-c", small("main.c", alike() + log))
    script = "SECTIONS { .text 0 : { *(.text*) } .bss : { *(.bss*) }"
    script += " .log 1 (INFO) : { *(.log) } /DISCARD/ : { *(.ARM.exidx*) } }"
    link = ["ld.lld-22", "main.o", "-T", small("log.ld", script), "-o", "app"]
    proof = improved(link, "--no-compare")["proof"]
    assert (proof["share"], proof["taken_back"]) == (1, [])
