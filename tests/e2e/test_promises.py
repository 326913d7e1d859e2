"""What the source and its flags promise still holds in the winner. tests/faults has the inputs."""

import json
import re
from pathlib import Path

import pytest

import generator
from daemons import ROOT, run
from programs import SAMPLE, optswarm, search, small

FAULTS = ROOT / "tests/faults"
RV32 = ["--target=riscv32-unknown-elf", "-march=rv32imc", "-ffreestanding"]
M0 = ["--target=thumbv6m-none-eabi", "-mcpu=cortex-m0plus", "-ffreestanding"]


def won(source, *flags, options=()):
    words = ["--episodes", 150, "--seed", 1, *options, "--", *flags]
    return search(FAULTS / source, *words)["programs"][0]


def code(path, name):
    text = run("llvm-objdump-22", "-dr", f"--disassemble-symbols={name}", path).stdout
    return text[text.index(f"<{name}>:") :]


def handlers(program):
    text = run("llvm-dis-22", program["bitcode"], "-o", "-").stdout
    groups = re.findall(r'^attributes (#\d+) .*"interrupt"', text, re.M)
    defined = re.findall(r"^define .*@([\w.]+)\(.* (#\d+) ", text, re.M)
    return {name for name, group in defined if group in groups}


def symbols(path):
    return {
        row.split()[-1] for row in run("llvm-nm-22", "--defined-only", path).stdout.splitlines()
    }


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("own_address", "left right armed"),
        ("wrapping_index", "0,85,-86 100,-71,14 -100,-15,70"),
        ("deep_recursion", "0"),
    ],
)
def test_ordinary_c_prints_what_it_should(name, right):
    # The guards alone must do, without the behaviour check behind them.
    program = won(f"{name}.c", options=["--no-compare"])
    run("clang-22", program["object"], FAULTS / f"{name}_main.c", "-o", "program")
    assert run("./program").stdout.strip() == right


# Raises the software interrupt once for each handler, under `qemu-system-riscv32 -M virt`.
INTERRUPTS = r"""
volatile unsigned claim, complete, pending, depth, trace, events, served;
void on_uart(void), on_timer(void), on_pins(void);
#define PENDING (*(volatile unsigned *)0x2000000)
void wake(void) {}
void serve_uart(void) { PENDING = 0; served += 1; }
void serve_timer(int n) { PENDING = 0; served += n; }
void serve_pins(int a, int b) { PENDING = 0; served += 10 * a + b; }
void start(void) {
  void (*handlers[])(void) = {on_uart, on_timer, on_pins};
  for (int i = 0; i < 3; ++i) {
    unsigned before = served;
    __asm__ volatile("csrw mtvec, %0; csrs mie, 8; csrs mstatus, 8" : : "r"(handlers[i]));
    PENDING = 1;
    for (int wait = 0; wait < 100000 && served == before; ++wait) {}
  }
  *(volatile unsigned *)0x100000 = served == 1032 && depth == 0 ? 0x5555 : 0x13333;
}
__attribute__((naked, section(".text.first"))) void _start(void) {
  __asm__("li sp, 0x80100000; j start");
}
"""


def test_handlers_return_from_their_own_interrupts():
    flags = [*RV32, "-falign-functions=4"]
    program = won("handlers_outlined.c", *flags)
    assert handlers(program) == {"on_uart", "on_timer", "on_pins"}
    sections = "*(.text.first) *(.text*) *(.rodata*)"
    script = small("virt.ld", f"SECTIONS {{ . = 0x80000000; .text : {{ {sections} }} }}")
    run(
        "clang-22",
        *flags,
        "-O1",
        "-fuse-ld=lld",
        "-nostdlib",
        "-T",
        script,
        small("start.c", INTERRUPTS),
        program["object"],
    )
    run(
        "timeout",
        60,
        "qemu-system-riscv32",
        "-M",
        "virt",
        "-bios",
        "none",
        "-display",
        "none",
        "-kernel",
        "a.out",
    )


def test_no_handler_calls_a_handler():
    program = won("handlers_merged.c", *RV32)
    for one, other in (("rx_isr", "timeout_isr"), ("timeout_isr", "rx_isr")):
        assert one in handlers(program)
        assert other not in code(program["object"], one)


def test_a_ram_function_stays_in_its_section():
    sizes = run("llvm-size-22", "-A", won("ram_function.c", *M0)["object"]).stdout
    assert re.search(r"^\.ramfunc +[1-9]", sizes, re.M)
    assert not re.search(r"^\.text\S* +[1-9]", sizes, re.M)


def test_plain_code_reaches_no_instruction_of_another_cpu():
    path = won("cpu_dispatch.c")["object"]
    plain = code(path, "f_plain")
    reached = [code(path, name) for name in symbols(path) - {"f_plain"} if name in plain]
    assert "mul" in plain + "".join(reached)
    assert not re.search(r"\tv(mul|div|add|mov)", plain + "".join(reached))


def test_naked_twins_leave_the_rest_its_gain():
    program = won("naked_twins.c")
    assert program["ratio"] > 1.05
    assert program["crashes"] == 0


def test_a_fenced_function_is_the_baselines_while_the_rest_gains():
    fences = ["--keep-function", "lz_un*", "--keep-section", ".nowhere"]
    done = optswarm(
        "search", SAMPLE, "--episodes", 40, "--json", *fences, "--", "-ffunction-sections"
    )
    program = json.loads(done.stdout)["programs"][0]
    assert '".nowhere"' in done.stderr
    assert (program["status"], list(program["kept"])) == ("improved", ["lz_unpack"])
    run("clang-22", "-Oz", "-ffunction-sections", "-c", SAMPLE, "-o", "plain.o")
    optswarm(
        "cc", "--recipes", "optswarm-out", "clang-22", "-Oz", "-ffunction-sections", "-c", SAMPLE
    )
    for result in (program["object"], "lzpack.o"):
        assert code(result, "lz_unpack") == code("plain.o", "lz_unpack")
        assert code(result, "lz_pack") != code("plain.o", "lz_pack")
    whole = search(SAMPLE, "--episodes", 20, "--keep-file", "examples/*.c", "--out", "whole")
    assert whole["programs"][0]["status"] == "no_gain"


def test_no_frame_grows_past_its_limit():
    program = search(SAMPLE, "--episodes", 60, "--max-stack-growth", 0)["programs"][0]
    frames = [(f["baseline_frame"], f["best_frame"]) for f in program["functions"] if f["baseline"]]
    assert program["status"] == "improved"
    assert max(frames)[0] > 0
    assert all(after <= before for before, after in frames)


def test_a_guard_overrules_a_released_recipe_and_says_so():
    recipe = json.loads((ROOT / "tests/stored/v1/recipe.json").read_text())
    recipe |= {"scope": "module", "pipeline": "default<Oz>,mergefunc", "functions": []}
    recipe["llc_flags"] = ["-machine-outliner-reruns=2"]
    Path("recipe.json").write_text(json.dumps(recipe))
    done = optswarm("apply", "recipe.json", FAULTS / "own_address.c", "-o", "old.o")
    assert "poll_left is not outlined or merged, because it uses its own address" in done.stderr
    assert "as unsafe: -machine-outliner-reruns=2" in done.stderr
    run("clang-22", "old.o", FAULTS / "own_address_main.c")
    assert run("./a.out").stdout == "left right armed\n"


@pytest.mark.parametrize("seed", range(4))
def test_generated_programs_behave_as_before(seed):
    program = search(small(text=generator.program(seed)), "--episodes", 60)["programs"][0]
    assert program["status"] == "improved"
    run("clang-22", "-w", "-fsanitize=undefined", "-fsanitize-trap=all", "small.c", "-o", "before")
    run("clang-22", program["object"], "-o", "after")
    assert run("./after").stdout == run("./before").stdout
