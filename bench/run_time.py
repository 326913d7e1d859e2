"""Gains in run time, on inputs that no search or profile has seen; and what size costs in time."""

import json
import math
import statistics
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

import corpus
from daemons import OPTSWARM, run
from harness import Json, geomean, report
from linked_programs import DRIVERS, Application, applications

# Each program makes its data from a seed. The search holds the last of these back to decide.
SEEN = ("11", "222")
UNSEEN = ("3333", "44444", "5555")
LAPS = 12


def programs() -> list[Application]:
    lua, duktape, image, documents = applications()
    home = DRIVERS / "speed"
    stb = [
        Application(work, (home / "stb.c",), (*image.flags, f"-DWORK={work}"))
        for work in ("decode", "encode", "resize", "compress", "noise")
    ]
    return [
        replace(one, sources=(home / one.sources[0].name, *one.sources[1:]))
        for one in (lua, duktape, documents)
    ] + stb


@dataclass
class Build:
    """A program's objects under some flags, and its link."""

    application: Application
    label: str
    flags: tuple[str, ...]

    def __post_init__(self) -> None:
        self.home = corpus.HOME / "run_time" / self.application.name / self.label
        self.file = self.home / self.application.name
        clang = [f"clang{self.application.suffix}-22", "-w", "-flto", *self.flags]
        objects = [str(self.home / f"{i}.o") for i in range(len(self.application.sources))]
        self.command = [*clang, "-fuse-ld=lld", *objects, "-lm", "-o", str(self.file)]
        if self.file.exists():
            return
        self.home.mkdir(parents=True, exist_ok=True)
        for source, output in zip(self.application.sources, objects, strict=True):
            run(*clang, *self.application.flags, "-c", source, "-o", output)
        run(*self.command)

    def search(self, *options: str) -> Json:
        run("rm", "-rf", self.home / "out")
        runs = [word for seed in SEEN for word in ("--run", f"{{}} {seed}")]
        words = ("--link", "--json", "--out", self.home / "out", *runs, *options)
        won: Json = json.loads(run(OPTSWARM, "search", *words, "--", *self.command).stdout)
        program: Json = won["programs"][0]
        return program


def with_profile(application: Application) -> Build:
    counts = corpus.HOME / "run_time" / application.name / "counts"
    if not counts.exists():
        counting = Build(application, "counting", ("-O3", f"-fprofile-generate={counts}"))
        for seed in SEEN:
            run(counting.file, seed)
        run("llvm-profdata-22", "merge", *counts.glob("*.profraw"), "-o", counts / "all")
    return Build(application, "profile", ("-O3", f"-fprofile-use={counts}/all"))


def speedups(baseline: Path | str, others: list[Path | str]) -> list[tuple[float, float]]:
    """For each of `others`: its speed-up on unseen inputs, and the top of its 95% interval."""
    files = [baseline, *others]
    logs: list[list[float]] = [[] for _ in files]
    for lap, seed in enumerate(UNSEEN * LAPS):
        outputs = set()
        for turn in range(len(files)):
            which = (turn + lap) % len(files)
            start = time.perf_counter()
            outputs.add(subprocess.check_output([files[which], seed]))
            logs[which].append(math.log(time.perf_counter() - start))
        if len(outputs) != 1:
            raise SystemExit(f"{files} print different things for {seed}")
    gains = [[a - b for a, b in zip(logs[0], own, strict=True)] for own in logs[1:]]
    return [
        (math.exp(middle), math.exp(middle + 2.5 * statistics.stdev(own) / math.sqrt(len(own))))
        for own in gains
        for middle in [statistics.median(own)]
    ]


def run_time(seconds: int = 180, *chosen: int) -> None:
    """`chosen` are places in the list of programs."""
    plain_gains, profile_gains, slower = [], [], 0
    for application in [programs()[place] for place in chosen] or programs():
        plain, profiled = Build(application, "plain", ("-O3",)), with_profile(application)
        won = plain.search("--objective", "runtime", "--time", f"{seconds}s")
        rivals = [profiled.file, *([won["linked"]] if "linked" in won else [])]
        # Without a gain, the baseline is the result.
        (theirs, _), (ours, top), *_ = [*speedups(plain.file, rivals), (1.0, 1.0)]
        print(
            f"{application.name}: {ours:.3f}x, with clang's profile {theirs:.3f}x; "
            f"the search said {won['ratio']:.3f}x after {won['episodes']} episodes",
            flush=True,
        )
        plain_gains.append(ours)
        profile_gains.append(ours / theirs)
        slower += top < 1
    report("against -O3 -flto", geomean(plain_gains), "x", least=1.12)
    report("  the median", statistics.median(plain_gains), "x")
    report("against the same with a profile", geomean(profile_gains), "x", least=1.03)
    report("programs slower than -O3", slower, "", most=0)


def price_of_size(seconds: int = 120, *places: int) -> None:
    """Lua and Duktape, searched for size without a bound on their time, and with one."""
    for application in [programs()[place] for place in places or (0, 1)]:
        plain = Build(application, "small", ("-Oz",))
        saved = []
        for bound in ((), ("--max-slowdown", "5%")):
            won = plain.search("--time", f"{seconds}s", *bound)
            ((speedup, _),) = speedups(plain.file, [won["linked"]])
            what = (
                f"{application.name} {' '.join(bound)}: {won['ratio']:.3f}x smaller, and slower by"
            )
            report(what, 100 / speedup - 100, "%", most=5 if bound else None)
            saved.append(won["baseline"] - won["best"])
        report("  the saved bytes that the bound keeps", 100 * saved[1] / saved[0], "%", least=70)
