"""Tries the flags of clang's own table on each target: is each followed, refused, or lost?"""

import collections
import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from daemons import OPTSWARM, ROOT, run
from harness import on_each_core, report

# These write other files, or no object.
OTHER_WORK = re.compile(
    r"syntax|emit|module|time|save|dump|print|lto|embed|driver|crash|stat|index|plugin|trace|profile|coverage|split|usage"
)
TARGETS = (
    "--target=x86_64-linux-gnu",
    "--target=aarch64-linux-gnu",
    "--target=thumbv7em-none-eabi -mcpu=cortex-m4",
    "--target=riscv32-unknown-elf",
    "--target=wasm32-wasi",
)


def table() -> list[str]:
    rows = run("clang-22", "--autocomplete=-").stdout.splitlines()
    flags = (row.split("\t")[0] for row in rows)
    return sorted(
        {f for f in flags if re.fullmatch(r"-[fm][\w.+-]+", f) and not OTHER_WORK.search(f)}
    )


def clangs_object(source: Path, flags: Sequence[str]) -> bytes | None:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["clang-22", "-Oz", "-w", "-c", str(source), "-o", "out.o", *flags]
        subprocess.run(command, cwd=scratch, capture_output=True)
        return Path(scratch, "out.o").read_bytes() if Path(scratch, "out.o").exists() else None


def effective(source: Path, target: Sequence[str], flags: Sequence[str]) -> list[str]:
    """The flags that change clang's object, found by halving."""
    plain = clangs_object(source, target)

    def among(some: Sequence[str]) -> list[str]:
        made = clangs_object(source, [*target, *some])
        if made == plain or len(some) == 1:
            return list(some) if made and made != plain else []
        return among(some[: len(some) // 2]) + among(some[len(some) // 2 :])

    return [flag for first in range(0, len(flags), 4) for flag in among(flags[first : first + 4])]


def content(path: Path | str) -> str:
    return run("llvm-objdump-22", "-h", "-r", "-d", path).stdout.split("\n", 2)[2]


def fate(source: Path, flags: Sequence[str]) -> str:
    """With every function fenced off, stock llc must write clang's object from the result."""
    with tempfile.TemporaryDirectory() as scratch:
        words = ["--episodes", "1", "--keep-function", "*", "--out", scratch, "--json"]
        done = run(OPTSWARM, "search", source, *words, "--", *flags, status=None)
        if done.returncode != 0:
            return "refused" if done.returncode == 2 else "lost"
        program = json.loads(done.stdout)["programs"][0]
        pic = "PIC Level" in run("llvm-dis-22", program["bitcode"], "-o", "-").stdout
        stock = ["llc-22", "-O2", "-filetype=obj", *["--relocation-model=pic"] * pic]
        run(*stock, *program.get("llc_flags", []), program["bitcode"], "-o", f"{scratch}/llc.o")
        # From the same IR, since `opt` and clang order a few passes otherwise.
        again = ["-Xclang", "-disable-llvm-passes", "-x", "ir", program["bitcode"]]
        run("clang-22", "-Oz", "-w", "-c", *flags, *again, "-o", f"{scratch}/clang.o")
        return (
            "followed" if content(f"{scratch}/llc.o") == content(f"{scratch}/clang.o") else "lost"
        )


def flags() -> None:
    source = ROOT / "tests/faults/back_end_options.c"

    def sweep(target: str) -> list[str]:
        fates = []
        for flag in effective(source, target.split(), table()):
            fates.append(fate(source, [*target.split(), flag]))
            if fates[-1] != "followed":
                print(f"  {target} {flag}: {fates[-1]}", flush=True)
        return fates

    counts = collections.Counter(one for fates in on_each_core(sweep, TARGETS) for one in fates)
    report(
        f"of {counts.total()} flags, with {counts['refused']} refused, lost",
        counts["lost"],
        "",
        most=0,
    )
