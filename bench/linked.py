"""Gains in the linked file, against the best that stock flags give."""

import json
import random
import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import corpus
from daemons import OPTSWARM, run
from harness import Json, geomean, object_size, on_each_core, report
from linked_programs import Application, Platform, applications, crate, platform
from shuffles import add_nudges, shuffle_attributes, shuffle_conventions

SECTIONS = ("-ffunction-sections", "-fdata-sections")
# What a dynamic link needs whatever the code is.
FOR_THE_LOADER = re.compile(r"\.(interp|note|gnu|dyn|plt|got|rela\.plt|hash)")
TARGETS = {"m4": 1.18, "rv32": 1.22, "x86": 1.27, "wasm": 1.05}
# Those for searches of LONG_SECONDS and more.
LONG_TARGETS = {"m4": 1.21, "rv32": 1.25, "m0": 1.19}
LONG_SECONDS = 900
LENIENT = ("-w", "-Wno-implicit-function-declaration", "-Wno-int-conversion")
# Flags that make a file smaller on one target: for both compilers, and for clang alone.
TUNED = {
    "rv32": (("-msave-restore",), ("-Wl,--relax-gp",)),
    "x86": ((), ("-fno-omit-frame-pointer", "-Wl,-mllvm,-disable-lsr")),
}
# By folder: the seconds and the result of the search that is there.
WINNERS: dict[Path, tuple[int, Json]] = {}


@dataclass
class Linked:
    """A program's objects for one target, and its stock link."""

    application: Application
    target: str
    # For a target that `platform` does not know.
    given: Platform | None = None

    def __post_init__(self) -> None:
        self.platform = self.given or platform(self.target)
        self.home = corpus.HOME / "linked" / f"{self.application.name}-{self.target}"
        self.home.mkdir(parents=True, exist_ok=True)
        clang = [f"clang{self.application.suffix}-22", "-Oz", "-flto", *self.platform.compile]
        self.clang = clang
        objects = [self.home / f"{i}.o" for i in range(len(self.application.sources))]
        for source, output in zip(self.application.sources, objects, strict=True):
            if not output.exists():
                flags = (*LENIENT, *SECTIONS, *self.application.flags)
                run(*clang, *flags, "-c", source, "-o", output)
        self.stock = self.home / self.application.name
        self.command = [*clang, "-fuse-ld=lld", *map(str, objects), *self.platform.link]
        self.command += ["-Wl,--gc-sections", "-o", str(self.stock)]
        self.command += [] if self.platform.ship else ["-Wl,--icf=all"]

    def output(self, file: Path | str) -> str:
        done = run(*self.platform.run, file, stdin=subprocess.DEVNULL, status=None)
        return f"{done.returncode} {done.stdout}{done.stderr}"

    def native_bytes(self) -> int:
        """What the stock link did not compile from bitcode. wasm-opt leaves no way to tell."""
        rows = run(*self.command, "-Wl,-Map=-").stdout.splitlines()
        if self.platform.ship:
            return 0
        total, section = 0, ""
        for found in filter(
            None, (re.match(r" *(\w+) +\w+ +(\w+) +\d+ ( *)(.*)", r) for r in rows)
        ):
            _, size, indent, name = found.groups()
            if not indent:
                section = name
                total += int(size, 16) if FOR_THE_LOADER.match(name) else 0
            elif re.search(r"(\.a\(.*\)|crt[^/]*\.o):\(", name) and not FOR_THE_LOADER.match(
                section
            ):
                stored = not re.match(r"\.(t?bss|debug|comment|\w+\.attributes)", section)
                total += int(size, 16) if stored else 0
        return total

    def stock_bytes(self) -> dict[str, int]:
        """What clang and GCC give with the well-known flags for size. WebAssembly has none."""
        if not self.platform.gcc:
            return {}
        for_both, for_clang = TUNED.get(self.target, ((), ()))
        gcc = ("g++",) if self.application.suffix else self.platform.gcc
        common = (*LENIENT, *SECTIONS, *for_both, *self.application.flags)
        rest = (*self.application.sources, "-Wl,--gc-sections")
        commands = {
            "gcc": (*gcc, "-Os", *common, *rest, "-lm"),
            "gcc-lto": (*gcc, "-Os", "-flto", *common, *rest, "-lm"),
            "clang-tuned": (*self.clang, "-fuse-ld=lld", *common, *for_clang, *rest)
            + (*self.platform.link, "-Wl,--icf=all,-O2"),
        }
        for name, command in commands.items():
            if not (self.home / name).exists():
                run(*command, "-o", self.home / name)
        return {name: object_size(self.home / name) for name in commands}

    def search(self, *options: str, anew: bool = True) -> Json:
        out = self.home / "out"
        WINNERS.pop(self.home, None)
        if anew:
            run("rm", "-rf", out)
        ship = ("--ship", self.platform.ship) if self.platform.ship else ()
        words = ("--json", "--workers", "1", "--out", out, *ship, *options, "--", *self.command)
        result: Json = json.loads(run(OPTSWARM, "search", "--link", *words, timeout=None).stdout)
        (self.home / "result.json").write_text(json.dumps(result))
        return result

    def winner(self, seconds: int) -> Json:
        """Parts that run together share one search."""
        if self.home not in WINNERS or WINNERS[self.home][0] != seconds:
            result = self.search("--time", f"{seconds}s")
            print(f"{self.home.name}: a search of {seconds} s took {result['seconds']:.1f} s")
            WINNERS[self.home] = seconds, result["programs"][0]
        return WINNERS[self.home][1]


def programs(*targets: str) -> list[Linked]:
    pairs = [(one, target) for target in targets for one in applications() if target in one.targets]
    return on_each_core(lambda pair: Linked(*pair), pairs)


def least_gain(target: str, seconds: int, usual: float | None) -> float | None:
    return LONG_TARGETS.get(target, usual) if seconds >= LONG_SECONDS else usual


def seconds_of(*command: object) -> float:
    start = time.monotonic()
    run(*command)
    return time.monotonic() - start


def output_by_chance(program: Linked, recipe: Json) -> str:
    """With choices dealt out at random, since no check sees the code generator."""
    chance = random.Random(0)
    shuffle_attributes(recipe, chance)
    shuffle_conventions(recipe, chance)
    add_nudges(recipe, chance, 6)
    folder = program.home / "shuffled"
    folder.mkdir(exist_ok=True)
    (folder / f"{program.application.name}.json").write_text(json.dumps(recipe))
    run(OPTSWARM, "cc", "--strict", "--recipes", folder, *program.command)
    return program.output(program.stock)


def measure(program: Linked, seconds: int) -> dict[str, float]:
    native = program.native_bytes()
    expected = program.output(program.stock)
    won = program.winner(seconds)
    plain = seconds_of(*program.command)
    by_recipe = seconds_of(OPTSWARM, "cc", "--recipes", program.home / "out", *program.command)
    stock = program.stock_bytes()
    smallest = min([won["baseline"], *stock.values()])
    quick_time = seconds_of(OPTSWARM, "cc", "--quick", *program.command)
    quick = won["baseline"] if program.platform.ship else object_size(program.stock)
    recipe = json.loads(Path(won["recipe"]).read_text())
    proof = won["proof"]
    sizes = {function["name"]: function["best"] for function in won["functions"]}
    figures = {
        "own": (won["baseline"] - native) / (won["best"] - native),
        "whole": smallest / won["best"],
        "quick": smallest / quick,
        "differs": program.output(won["linked"]) != expected,
        "shuffled": output_by_chance(program, recipe) != expected,
        "beaten": smallest < won["best"],
        "time": by_recipe / plain,
        "compiled": proof["compiled_bytes"],
        "proved": proof["share"] * proof["compiled_bytes"],
        "saved": won["baseline"] - won["best"],
        # At most: a function that is taken back cannot have lost more bytes than it has.
        "lost": sum(sizes.get(name, won["best"]) for name in proof["taken_back"]),
    }
    print(
        f"{program.home.name}: {won['baseline']} -> {won['best']} bytes, {native} of them native; "
        f"{stock}; --quick {quick} in {quick_time / plain:.1f}x; {figures['own']:.3f}x; "
        f"link {figures['time']:.1f}x; "
        f"{proof['share']:.2%} proved, {proof['share_run']:.0%} run, "
        f"{won['comparison']['coverage']:.0%} of the IR's blocks run"
        + " WRONG"
        * bool(figures["differs"] or figures["shuffled"]),
        flush=True,
    )
    return figures


def linked(seconds: int = 120, *places: int) -> None:
    """`places` choose among the targets."""
    targets = [list(TARGETS)[place] for place in places] or list(TARGETS)
    chosen = programs(*targets)
    figures = on_each_core(lambda program: measure(program, seconds), chosen)
    for target in targets:
        own = [f for f, program in zip(figures, chosen, strict=True) if program.target == target]
        whole = geomean(f["whole"] for f in own)
        report(
            f"{target} in {seconds} s, the whole file against the smallest stock one", whole, "x"
        )
        report("  with the presets alone", geomean(f["quick"] for f in own), "x")
        compiled = geomean(f["own"] for f in own)
        least = least_gain(target, seconds, TARGETS[target])
        report("  the code that we compiled", compiled, "x", least=least)
        report("  its median", statistics.median(f["own"] for f in own), "x")
    report("programs whose output differs", sum(f["differs"] for f in figures), "", most=0)
    report("  with choices at random", sum(f["shuffled"] for f in figures), "", most=0)
    report("programs that stock flags make smaller", sum(f["beaten"] for f in figures), "", most=0)

    def percent(part: str, whole: str) -> float:
        return 100 * sum(f[part] for f in figures) / max(1, sum(f[whole] for f in figures))

    report("bytes that we compiled, proved", percent("proved", "compiled"), "%", least=99.5)
    report("saved bytes lost to the proof, at most", percent("lost", "saved"), "%", most=1)
    report("the slowest link by recipe", max(f["time"] for f in figures), "x", most=2.5)


def presets() -> None:
    """The starting recipes alone, with no search after them."""
    for target in TARGETS:

        def gain(program: Linked) -> float:
            native, won = program.native_bytes(), program.search("--episodes", "2")["programs"][0]
            return float((won["baseline"] - native) / (won["best"] - native))

        report(f"{target} without search", geomean(on_each_core(gain, programs(target))), "x")


def quick() -> None:
    """`cc --quick`, against the plain link."""

    def gain_and_time(program: Linked) -> tuple[float, float]:
        native = program.native_bytes()
        plain = seconds_of(*program.command)
        before, expected = object_size(program.stock), program.output(program.stock)
        taken = seconds_of(OPTSWARM, "cc", "--quick", "--strict", *program.command)
        if program.output(program.stock) != expected:
            raise SystemExit(f"{program.home.name} goes wrong")
        return (before - native) / (object_size(program.stock) - native), taken / plain

    for target, least in (("m4", 1.11), ("rv32", 1.14), ("x86", None)):
        gains, times = zip(*on_each_core(gain_and_time, programs(target)), strict=True)
        report(f"{target} with --quick", geomean(gains), "x", least=least)
        report("  its slowest link, against a plain one", max(times), "x", most=2.5)


def rust(seconds: int = 120) -> None:
    home = crate()
    run("rm", "-rf", home / "out")
    (home / "none").mkdir(exist_ok=True)
    run(OPTSWARM, "cc", "--recipes", "none", "cargo", "build", "--release", cwd=home)
    expected = run(home / "target/release/tally").stdout
    words = ("--cargo", "--json", "--workers", "1", "--time", f"{seconds}s", "--out", "out")
    won = json.loads(run(OPTSWARM, "search", *words, cwd=home).stdout)["programs"][0]
    print(f"tally: {won['baseline']} -> {won['best']} bytes")
    report(f"Rust in {seconds} s", won["ratio"], "x", least=1.10)
    report("its output differs", run(won["linked"]).stdout != expected, "", most=0)
