"""Interrupt handlers, and what they call, get no slower."""

import re
from pathlib import Path

import pytest

from daemons import run
from links import alike, compiled
from programs import optswarm, search
from test_wrong_code import RV32, THUMB, code_of

VECTORS = """void tick(void) { port[3] = f1(port[0], port[1], port[2]); }
    __attribute__((section(".vectors"), used)) void (*const table[])(void) = {_start, tick};"""
ATTRIBUTE = """__attribute__((interrupt, used))
    void tick(void) { port[3] = f1(port[0], port[1], port[2]); }"""


def mnemonics(file, function):
    symbols = run("llvm-nm-22", "-S", file).stdout
    start, size = (int(word, 16) for word in re.findall(rf"(\w+) (\w+) . {function}\n", symbols)[0])
    code = code_of(file, f"--start-address={start}", f"--stop-address={start + size}")
    assert "OUTLINED_CODE" not in code
    return re.findall(r"^ +\w+:\s+([a-z]\w*)", code, re.MULTILINE)


@pytest.mark.parametrize(
    ("target", "handler"), [(THUMB, VECTORS), (RV32, ATTRIBUTE)], ids=["m4", "rv32"]
)
def test_they_stay_as_they_are_unless_the_user_says_otherwise(target, handler):
    text = alike() + "void _start(void) { port[0] = f_all(port[1]); }\n" + handler
    # So that the stock link has all of a function's instructions in that function.
    flags = [*target, "-ffreestanding", "-Os"]
    link = ["clang-22", *flags, "-flto", "-fuse-ld=lld", "-nostdlib"]
    link += [compiled("main.c", text, *flags), "-o", "app"]
    run(*link)
    stock = Path("app").rename("stock")
    options = ["--link", "--episodes", 2, "--workers", 1]
    (program,) = search(*options, "--", *link)["programs"]
    assert program["status"] == "improved"
    assert set(program["kept"]) == {"tick", "f1", "put"}
    assert program["kept"]["put"] == "the interrupt handler tick calls it"
    optswarm("cc", "--strict", "--recipes", "optswarm-out", *link)
    assert Path("app").read_bytes() == Path(program["linked"]).read_bytes()
    optswarm("cc", "--strict", "--quick", *link)
    for file in (program["linked"], "app"):
        assert "OUTLINED_CODE" in code_of(file)
        for function in program["kept"]:
            assert mnemonics(file, function) == mnemonics(stock, function) != []

    (free,) = search(*options, "--shrink-handlers", "--out", "free", "--", *link)["programs"]
    assert free["best"] < program["best"]
    assert "f1" not in free.get("kept", {})


def test_only_the_resets_handler_is_left_out():
    text = (
        alike()
        + """void _start(void) { port[0] = f_all(port[1]); }
        void first(void) { port[3] = 1; }
        void USB_Reset_IRQHandler(void) { port[3] = 2; }
        void boot(void) { port[3] = 3; }
        __attribute__((used)) void (*const isr_table[])(void) = {first};
        __attribute__((used)) void *const vectors[] = {(void *)4096, boot, USB_Reset_IRQHandler};"""
    )
    link = ["clang-22", *THUMB, "-flto", "-fuse-ld=lld", "-nostdlib"]
    link += [compiled("main.c", text, *THUMB), "-o", "app"]
    (program,) = search("--link", "--episodes", 1, "--workers", 1, "--", *link)["programs"]
    assert set(program["kept"]) == {"first", "USB_Reset_IRQHandler"}
