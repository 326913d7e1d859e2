"""What a smaller link costs those who live with it: instructions run, and a recipe to review."""

import json
import re
import subprocess
from pathlib import Path

import corpus
from daemons import OPTSWARM, run
from harness import geomean, object_size, on_each_core, report
from linked import Linked, programs
from linked_programs import DRIVERS

COUNTER = corpus.HOME / "count_instructions.so"


def instructions(program: Linked, file: Path | str) -> int:
    """Those of a whole run under QEMU, with the C library's."""
    qemu, *options = program.platform.run
    said = run(qemu, "-plugin", COUNTER, *options, file, stdin=subprocess.DEVNULL).stderr
    return int(re.findall(r"^instructions (\d+)$", said, re.MULTILINE)[-1])


def price_in_firmware(seconds: int = 120) -> None:
    """The instructions that a search's winner runs, and those of `cc --quick`."""
    corpus.HOME.mkdir(parents=True, exist_ok=True)
    run("clang-22", "-O2", "-shared", "-fPIC", DRIVERS / "count_instructions.c", "-o", COUNTER)

    def measure(program: Linked) -> dict[str, tuple[float, float]]:
        native = program.native_bytes()
        size, count = object_size(program.stock), instructions(program, program.stock)
        winner = program.winner(seconds)["linked"]
        run(OPTSWARM, "cc", "--quick", "--strict", *program.command)
        figures = {
            way: (
                (size - native) / (object_size(file) - native),
                instructions(program, file) / count,
            )
            for way, file in (("searched", winner), ("--quick", program.stock))
        }
        for way, (gain, price) in figures.items():
            print(f"{program.home.name} {way}: {gain:.3f}x smaller, {price - 1:+.1%}", flush=True)
        return figures

    for target in ("m4", "rv32"):
        figures = on_each_core(measure, programs(target))
        for way in figures[0]:
            report(f"{target} {way}: smaller by", geomean(one[way][0] for one in figures), "x")
            report("  more instructions", 100 * geomean(one[way][1] for one in figures) - 100, "%")


def recipe_size(seconds: int = 120) -> None:
    """NAME.recipe, against the same recipe as version 3 laid it out, with a value on each line."""

    def share(program: Linked) -> float:
        won = program.winner(seconds)
        before = json.dumps(json.loads(Path(won["recipe"]).read_text()), indent=1)
        after = Path(won["short_recipe"]).read_text()
        sizes = (f"{len(text)} bytes in {len(text.splitlines())} lines" for text in (before, after))
        print(f"{program.home.name}: {' -> '.join(sizes)}", flush=True)
        return 100 * len(after) / len(before)

    large = [one for one in programs("m4", "rv32") if one.application.name in ("lua", "duktape")]
    report("the largest share of its bytes", max(on_each_core(share, large)), "%", most=10)
