"""The proof of our passes on machine code, as a user meets it."""

import json
from pathlib import Path

import pytest

import test_wrong_code as wrong
from daemons import run
from programs import optswarm, small
from test_wrong_code import RV32, RV64, THUMB, firmware, improved, output, runs_as_stock, work


@pytest.mark.parametrize(
    ("qemu", "target"), [("qemu-arm", THUMB), ("qemu-riscv32", RV32), ("qemu-riscv64", RV64)]
)
def test_a_right_winner_is_proved_whole(qemu, target):
    link = firmware(target, (wrong.PLAIN + work(),))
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
    Path(program["recipe"]).write_text(recipe)
    assert "fails the proof" in optswarm("validate", "out", status=1).stderr
