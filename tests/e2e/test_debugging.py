"""What a debugger, and `optswarm locate`, make of a result."""

import json
import re

import pytest

import debugging
from daemons import run
from links import THUMB, compiled
from programs import optswarm


@pytest.mark.parametrize("target", ["m4", "rv32"])
def test_single_stepping_shows_nothing_wrong(target, tmp_path):
    assert debugging.build(tmp_path, target, seed=1, count=12), "-g changes the code"
    seen = debugging.step(tmp_path / "app", target, debugging.true_values(tmp_path))
    assert seen.counts["shared"] > 20 and seen.counts["shown"] > 200
    assert seen.astray == seen.in_conditional_exit
    # LLVM says that this inlined argument outlives its register, in the stock link too.
    assert [one for one in seen.wrong_values if not one.startswith("a of turn ")] == []
    assert seen.counts["not named"] == seen.counts["too deep"] == 0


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
