"""The worst-case stack of linked files, and --max-stack."""

import json
from pathlib import Path

import pytest

from daemons import run
from links import THUMB, alike, compiled
from programs import optswarm, search, small

LINK = ["-fuse-ld=lld", "-nostdlib", "-static"]
RV32 = ["--target=riscv32-unknown-elf", "-march=rv32imac"]
# `top` holds 16 bytes, calls a stub that ends in `leaf`, and leaves by a stub that jumps to `big`.
BY_HAND = {
    "thumb": (
        THUMB,
        {
            "top": "push {r4, lr}; sub sp, #8; bl OUTLINED_CODE_0; b OUTLINED_CODE_1",
            "OUTLINED_CODE_0": "movs r0, #1; b leaf",
            "OUTLINED_CODE_1": "add sp, #8; pop {r4, lr}",
            "big": "sub sp, #40; add sp, #40; bx lr",
            "leaf": "str lr, [sp, #-32]!; ldr pc, [sp], #32",
        },
    ),
    "riscv": (
        RV32,
        {
            "top": "jal t0, OUTLINED_CODE_0; call leaf; j OUTLINED_CODE_1",
            "OUTLINED_CODE_0": "addi sp, sp, -16; sw ra, 12(sp); jr t0",
            "OUTLINED_CODE_1": "lw ra, 12(sp); addi sp, sp, 16; tail big",
            "big": "li t1, 40; sub sp, sp, t1; add sp, sp, t1; ret",
            "leaf": "addi sp, sp, -32; addi sp, sp, 32; ret",
        },
    ),
    "aarch64": (
        ["--target=aarch64-none-elf"],
        {
            "top": "stp x29, x30, [sp, #-16]!; bl OUTLINED_CODE_0; b OUTLINED_CODE_1",
            "OUTLINED_CODE_0": "mov w0, #1; b leaf",
            "OUTLINED_CODE_1": "ldp x29, x30, [sp], #16; b big",
            "big": "sub sp, sp, #40; add sp, sp, #40; ret",
            "leaf": "str x19, [sp, #-32]!; ldr x19, [sp], #32; ret",
        },
    ),
    "x86": (
        [],
        {
            "top": "call OUTLINED_CODE_0; call leaf; jmp OUTLINED_CODE_1",
            "OUTLINED_CODE_0": "pop %r11; push %rbp; mov %rsp, %rbp; push %r11; ret",
            "OUTLINED_CODE_1": "leave; jmp big",
            "big": "sub $40, %rsp; add $40, %rsp; ret",
            "leaf": "lea -32(%rsp), %rsp; add $32, %rsp; ret",
        },
    ),
}
FIRMWARE = """
#define APART __attribute__((noinline))
volatile int port;
void (*volatile hook)(void);
APART void fill(volatile char *bytes) { bytes[port] = 1; }
APART void down(int n) { if (n) { down(n - 1); port = n; } }
APART void grows(int n) { fill(__builtin_alloca(n)); }
APART void dispatch(void) { hook(); port = 0; }
APART void choose(int n) {
  switch (n) { case 0: port = 9; break; case 1: down(2); break; case 2: port ^= 3; break;
    case 3: grows(port); break; case 4: dispatch(); break; case 5: port += 7; }
  port = 1;
}
void task(void) { char bytes[1000]; fill(bytes); }
void on_tick(void) { char bytes[200]; fill(bytes); }
void reset(void) { hook = task; for (;;) choose(port); }
__attribute__((used, section(".vectors"))) void *const vectors[] = {
    (void *)0x20001000, reset, [15] = on_tick};
"""


def stack(*words):
    entries = json.loads(optswarm("stack", "--json", *words).stdout)["stack"]
    return {entry["function"]: entry for entry in entries}


@pytest.mark.parametrize("target", BY_HAND)
def test_stubs_jumps_and_running_on_are_counted(target):
    flags, functions = BY_HAND[target]
    text = ".syntax unified; .thumb\n" * (target == "thumb") + ".globl top\n"
    for name, body in functions.items():
        text += f".type {name}, %function\n{name}: {body}\n.size {name}, . - {name}\n"
    run("clang-22", *flags, *LINK, "-Wl,-e,top", small("code.s", text), "-o", "app")
    (entry,) = stack("app").values()
    assert (entry["kind"], entry["bytes"], entry["path"]) == ("entry", 48, ["top", "leaf"])
    assert entry["recursive"] == entry["indirect"] == entry["dynamic"] == []
    # Its frame is gone by then, so it shows only once it is the deeper one.
    run("clang-22", *flags, *LINK, "-Wl,-e,top", small("code.s", text.replace("40", "64")))
    assert (stack("a.out")["top"]["bytes"], stack("a.out")["top"]["path"]) == (64, ["top", "big"])
    assert stack("a.out", "--before", "app")["top"]["baseline"] == 48


@pytest.mark.parametrize("cpu", ["cortex-m0", "cortex-m4"])
def test_handlers_and_tasks_have_rows_and_what_is_not_counted_is_named(cpu):
    flags = ["--target=thumb-none-eabi", f"-mcpu={cpu}", "-Os", "-fstack-usage"]
    run("clang-22", *flags, "-c", small("app.c", FIRMWARE))
    run("ld.lld-22", "-e", "reset", "app.o", "-o", "app")
    rows = (line.split("\t") for line in Path("app.su").read_text().splitlines())
    frames = {row[0].rpartition(":")[2]: int(row[1]) for row in rows}
    found = stack("app")
    kinds = {name: entry["kind"] for name, entry in found.items()}
    assert kinds == {"reset": "entry", "on_tick": "handler", "task": "uncalled"}
    for name in ("on_tick", "task"):
        assert found[name]["bytes"] == frames[name] + frames["fill"]
    named = [found["reset"][key] for key in ("recursive", "indirect", "dynamic")]
    assert named == [["down"], ["dispatch"], ["grows"]]

    failed = optswarm("stack", "app", "--max-stack", 512, status=1)
    assert "task needs" in failed.stderr and "on_tick" not in failed.stderr
    assert "Recursive, and counted once: down" in failed.stdout
    optswarm("stack", "app", "--max-stack", 512, "--function", "on_tick")


FRAMES = """
#define APART __attribute__((noinline))
volatile int port;
int (*volatile hook)(int);
APART void fill(volatile char *bytes) { bytes[port] = 1; }
APART int big(int n) { char bytes[400]; fill(bytes); return n; }
APART int small(int n) { port = n; return port; }
// Its tail calls look like the jump through its table, and have another frame.
int dispatch(int n) {
  switch (small(n)) { case 0: return hook(n); case 1: port = big(n) + n; break;
    case 2: port ^= n; break; case 3: return hook(n + 3); case 4: port = small(4) + n; break;
    case 5: port += 7; break; case 6: port = 9 * n; }
  return port + 1;
}
void huge(void) { char bytes[70000]; fill(bytes); }
void aligned(void) { _Alignas(64) char bytes[40]; fill(bytes); }
"""


@pytest.mark.parametrize(
    "flags",
    [
        THUMB,
        ["--target=thumbv6m-none-eabi"],
        ["--target=armv7a-none-eabi"],
        ["--target=riscv64-linux-gnu", "-fstack-clash-protection"],
        ["--target=aarch64-linux-gnu", "-fstack-clash-protection"],
        ["--target=x86_64-linux-gnu", "-fstack-clash-protection"],
    ],
    ids=lambda flags: flags[0].partition("=")[2],
)
def test_no_figure_is_below_the_compilers(flags):
    run("clang-22", *flags, "-Os", "-fstack-usage", "-c", small("app.c", FRAMES))
    run("ld.lld-22", "-e", "dispatch", "app.o", "-o", "app")
    rows = (line.split("\t") for line in Path("app.su").read_text().splitlines())
    frames = {row[0].rpartition(":")[2]: int(row[1]) for row in rows}
    found = stack("app")
    assert 0 <= found["dispatch"]["bytes"] - frames["dispatch"] - frames["big"] <= 16
    assert 0 <= found["huge"]["bytes"] - frames["huge"] <= 16
    assert found["aligned"]["bytes"] > frames["aligned"] + 32
    assert found["dispatch"]["dynamic"] == found["aligned"]["dynamic"] == []


@pytest.mark.parametrize(
    ("flags", "body"),
    [
        (RV32, ".insn r 0x0b, 7, 0x7f, a0, a0, a0; addi sp, sp, -48; addi sp, sp, 48; ret"),
        (
            [*RV32, "-march=rv32imac_zba"],
            "li t0, -6; sh3add sp, t0, sp; li t0, 6; sh3add sp, t0, sp; ret",
        ),
        ([], "hlt; sub $48, %rsp; add $48, %rsp; ret"),
    ],
    ids=["a vendor's instruction", "zba", "hlt"],
)
def test_rarer_instructions_hide_no_frame(flags, body):
    text = f".globl top; .type top, %function; top: {body}; .size top, . - top\n"
    run("clang-22", *flags, *LINK, "-Wl,-e,top", small("code.s", text), "-o", "app")
    assert stack("app")["top"]["bytes"] == 48


def test_bad_files_are_refused_by_name():
    run("clang-22", *THUMB, "-c", small("app.c", FIRMWARE))
    run("ld.lld-22", "-e", "reset", "app.o", "-o", "app")
    run("llvm-strip-22", "app", "-o", "stripped")
    Path("cut").write_bytes(Path("app").read_bytes()[:300])
    causes = {"app.c": "not an ELF", "app.o": "an object", "stripped": "no symbols"}
    for file, cause in {**causes, "cut": "damaged"}.items():
        complaint = optswarm("stack", file, status=2).stderr
        assert f"{file}: " in complaint and cause in complaint
    assert "no function gone" in optswarm("stack", "app", "--function", "gone", status=2).stderr


def test_a_search_reports_the_stack_and_its_recipe_keeps_the_bound():
    fills = " ".join(f"kept[{i % 10}] = port[{i % 3}] * a;" for i in range(20))
    text = f"static int spread(int a) {{ volatile int kept[10]; {fills} return kept[a & 7]; }}\n"
    text += "void _start(void) { for (;;) port[0] = spread(f_all(spread(port[3]))); }"
    main = compiled("main.c", alike() + text, *THUMB)
    link = ["clang-22", *THUMB, "-flto", *LINK, main, "-o", "app"]
    options = ("--link", "--episodes", 2, "--workers", 1, "--max-stack", 0)
    (program,) = search(*options, "--", *link)["programs"]
    run(*link)
    assert program["status"] == "improved"
    assert program["stack"] == list(stack(program["linked"], "--before", "app").values())
    before = program["stack"][0]["baseline"]
    assert program["stack"][0]["bytes"] <= before

    def depth_by(recipe):
        small("recipes/app.json", json.dumps(recipe))
        done = optswarm("cc", "--strict", "--recipes", "recipes", *link)
        return stack("app")["_start"]["bytes"], done.stderr

    # Inlined, its array is on the stack during the deeper calls too.
    recipe = json.loads(Path(program["recipe"]).read_text())
    recipe["calls"] = [{"callee": "spread", "inlined": True}]
    bounded, warnings = depth_by(recipe)
    assert bounded <= before and f"and its limit is {before}" in warnings
    del recipe["max_stack"]
    assert depth_by(recipe)[0] > before


def test_su_files_cover_stubs_and_need_no_recipe():
    text = alike() + "void _start(void) { for (;;) port[0] = f_all(port[3]); }"
    link = ["clang-22", *THUMB, "-flto", *LINK, compiled("main.c", text, *THUMB), "-o", "app"]
    Path("none").mkdir()

    def frames(*flags):
        optswarm("cc", *flags, *link, "-fstack-usage")
        rows = (line.split("\t") for line in Path("app.su").read_text().splitlines())
        return {row[0].rpartition(":")[2]: int(row[1]) for row in rows}

    assert frames("--recipes", "none")["f3"] > 0
    with_stubs = frames("--quick", "--strict")
    symbols = run("llvm-nm-22", "-j", "app").stdout.split()
    stubs = {name for name in symbols if name.startswith("OUTLINED_")}
    assert stubs and stubs <= with_stubs.keys()
