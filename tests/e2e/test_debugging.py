"""What a debugger, and `optswarm locate`, make of a result."""

import json
import re

import pytest

import debugging
from daemons import run
from links import THUMB, compiled
from programs import optswarm, small


@pytest.mark.parametrize("target", ["m4", "rv32", "aarch64", "x86"])
def test_single_stepping_shows_nothing_wrong(target, tmp_path):
    # So small a program gains only if the stock link has libgcc's prologues too.
    flags = ["-msave-restore"] * (target == "rv32")
    assert debugging.build(tmp_path, target, 1, 12, *flags), "-g changes the code"
    assert "OUTLINED_CODE" in run("llvm-nm-22", tmp_path / "app").stdout
    seen = debugging.step(tmp_path / "app", target, debugging.true_values(tmp_path))
    assert seen.counts["shared"] > 20 and seen.counts["shown"] > 200
    assert seen.astray == seen.in_conditional_exit
    # LLVM says that this inlined argument outlives its register, in the stock link too. At any
    # `ret` of x86-64, gdb shows stale registers.
    wrong = [one for one in seen.wrong_values if not one.startswith("a of turn ")]
    assert target == "x86" or wrong == []
    assert seen.counts["not named"] == seen.counts["too deep"] == 0


def test_tables_of_lines_alone_give_the_same_code(tmp_path):
    (tmp_path / "app.c").write_text(debugging.source(1, 6))
    platform = debugging.PLATFORMS["m4"][0]
    (tmp_path / "runtime.c").write_text("\n".join(debugging.runtime(platform)))
    images = set()
    for level in ("-g0", "-gline-tables-only"):
        link = debugging.link_command(tmp_path, platform, level)
        run(debugging.OPTSWARM, "cc", "--quick", "--strict", *link, cwd=tmp_path)
        images.add(debugging.loaded_bytes(tmp_path / "app"))
    assert len(images) == 1


def test_a_function_that_the_linker_removed_is_not_taken_for_code_near_address_0():
    text = "volatile int port;\nvoid gone(void) {" + "port += 3;" * 50 + "}\n"
    text += "static void set(void) { port = 1; }\nvoid reset(void) {\nfor (;;) set(); }\n"
    flags = [*THUMB, "-Os", "-g", "-ffunction-sections"]
    run("clang-22", *flags, "-c", small("app.c", text))
    run(
        "ld.lld-22",
        "--gc-sections",
        "--image-base=0",
        "-Ttext=0x40",
        "-e",
        "reset",
        "app.o",
        "-o",
        "app",
    )
    (pc,) = re.findall(r"(\w+):.*\tstr", run("llvm-objdump-22", "-d", "app").stdout)[:1]
    shown = optswarm("locate", "app", pc).stdout
    assert re.match(r"set at \S*app\.c:3\n  inlined in reset at \S*app\.c:5\n", shown)


def test_a_frame_pointer_holds_within_a_conditional_epilogue():
    text = """.syntax unified; .thumb; .globl _start; .type _start, %function
        _start: push {r7, lr}; mov r7, sp; sub sp, #8; bl _start
        itt mi; addmi sp, #8; popmi {r7, pc}; add sp, #8; pop {r7, pc}\n"""
    run("clang-22", *THUMB, "-fuse-ld=lld", "-nostdlib", small("code.s", text), "-o", "app")
    (pc,) = re.findall(r"(\w+):.*popmi", run("llvm-objdump-22", "-d", "app").stdout)
    assert "the return address is in [r7+4]" in optswarm("locate", "app", pc).stdout


def test_a_far_jump_from_stub_to_stub_is_followed():
    functions = {
        "_start": "j OUTLINED_CODE_0",
        "OUTLINED_CODE_0": "tail OUTLINED_CODE_1",
        "OUTLINED_CODE_1": "sw a0, 0(a0); ret",
    }
    text = "".join(f".type {name}, @function; {name}: {body}\n" for name, body in functions.items())
    flags = ["--target=riscv32-unknown-elf", "-mno-relax", "-fuse-ld=lld", "-nostdlib"]
    run("clang-22", *flags, small("code.s", ".globl _start\n" + text), "-o", "app")
    (pc,) = re.findall(r"(\w+):.*\tsw", run("llvm-objdump-22", "-d", "app").stdout)
    assert optswarm("locate", "app", pc).stdout.startswith("_start\n")


def test_a_fault_in_shared_code_has_the_line_that_it_ran_for():
    body = (
        "p[0] = p[1] + p[2];\np[3] = p[4] ^ p[5];\np[6] = p[7] * p[8];\nsink(p, {0});\np[9] = {0};"
    )
    text = "__attribute__((noinline)) void sink(volatile int *p, int n) { p[n] = 0; }\n"
    for i in range(8):
        text += f"__attribute__((noinline)) static void f{i}(volatile int *p) {{\n"
        text += body.format(i) + "\n}\n"
    calls = "".join(f"f{i}(*(int *volatile *)4096);" for i in range(8))
    main = compiled("main.c", text + f"void _start(void) {{ {calls} }}", *THUMB, "-g")
    link = ["clang-22", *THUMB, "-flto", "-fuse-ld=lld", "-nostdlib", main, "-o", "app"]
    optswarm("cc", "--quick", "--strict", *link)
    listing = run("llvm-objdump-22", "-d", "--no-show-raw-insn", "app").stdout
    functions = dict(re.findall(r"(?s)<(\w+)>:\n(.*?)\n\n", listing + "\n"))
    back, stub = re.search(r"bl\t\w+ <(OUTLINED_\w+)>.*\n +(\w+):", functions["f5"]).group(2, 1)
    (pc,) = re.findall(r"(\w+):\s+mul", functions[stub])

    assert re.search(r"main\.c:[1-9]", run("llvm-addr2line-22", "-e", "app", f"0x{pc}").stdout)
    # Thumb's bit is set in a return address.
    shown = optswarm("locate", "app", pc, hex(int(back, 16) + 1)).stdout
    assert re.match(rf"f5 at .*main\.c:{2 + 5 * 7 + 3}\n", shown)
    assert f"shared code, {stub}" in shown and "the return address is in lr" in shown
    (fault,) = json.loads(optswarm("locate", "--json", "app", pc).stdout)["faults"]
    assert {(place[0]["function"], place[0]["line"]) for place in fault["places"]} == {
        (f"f{i}", 2 + i * 7 + 3) for i in range(8)
    }
    assert "in none of its functions" in optswarm("locate", "app", "0x4", status=2).stderr
    assert "no address" in optswarm("locate", "app", "main", status=2).stderr
