"""How many cores one program can use, and what large, many and edited programs cost."""

import functools
import json
import math
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import corpus
import linked
from daemons import BUILD, OPTSWARM, ROOT, children, run
from harness import (
    Json,
    geomean,
    on_each_core,
    report,
    resident_mib,
    search,
    search_command,
    with_error,
)
from linked_programs import Application, applications

DAY = 86_400


def as_one_module(application: Application) -> corpus.Program:
    """Its units for Cortex-M4, joined before any pass has run."""
    flags = (*corpus.TARGETS["m4"].compile, *application.flags, "-c")
    parts = [corpus.HOME / f"{application.name}{i}.bc" for i in range(len(application.sources) - 1)]
    for source, part in zip(application.sources[1:], parts, strict=True):
        run(*corpus.FRONT_END, *flags, source, "-o", part)
    whole = corpus.HOME / f"{application.name}-whole.bc"
    run("llvm-link-22", *parts, "-o", whole)
    return corpus.Program(application.name, whole)


def replayed(
    what: Sequence[str | Path],
    workers: int,
    core_seconds: int = DAY,
    seconds: int = DAY,
    seed: int = 0,
    without: str = "",
    strategy: str = "auto",
) -> list[float]:
    """Takes a file or a link command. See fleet_replay.cc."""
    search = (workers, core_seconds, seconds, seed, strategy, without)
    command = (BUILD / "bench/fleet_replay", *search, *what)
    return list(map(float, run(*command, timeout=None).stdout.split()))


def usable_cores(core_seconds: int = 600, count: int = 2, workers: int = 256) -> None:
    """All of a search's work, over the longest chain of tasks that waited for each other."""
    modules = [as_one_module(application) for application in applications()[:count]]
    results = on_each_core(lambda one: replayed([one.source], workers, core_seconds), modules)
    for module, least, (work, fleet, chain, gain, *_) in zip(
        modules, (200, 500), results, strict=False
    ):
        print(f"{module.name}: {gain:.3f}x; {work:.0f} s of work, {chain:.1f} s in a row")
        report("  cores that it can use", work / chain, "", least=least)
        report(f"  {workers} simulated workers take", fleet, " s")
        report("  their efficiency", 100 * work / fleet / workers, "%", least=80)


def widening(workers: int = 32, seconds: int = 10, place: int = 2) -> None:
    """What a fleet gains on a Cortex-M4 link in a fixed time, with wide rounds and without."""
    link = [*linked.programs("m4")[place].command, "-o", "app"]
    for name, part in (("with it", ""), ("without it", "widening")):
        results = on_each_core(
            functools.partial(replayed, link, workers, DAY, seconds, without=part), range(5)
        )
        work, _, _, gains, _ = zip(*results, strict=True)
        print(f"{name}: {with_error(gains)}; {geomean(work):.0f} s of work")


def released_binary() -> Path:
    home = BUILD / "released-source"
    if not (home / "build/optswarm").exists():
        home.mkdir(exist_ok=True)
        run("git", "-C", ROOT, "archive", "-o", home / "source.tar", "c3afb5a")
        run("tar", "-xf", "source.tar", cwd=home)
        run("cmake", "--preset", "default", cwd=home)
        run("ninja", "-C", "build", "optswarm", cwd=home, timeout=None)
    return home / "build/optswarm"


def against_release(seconds: int = 400) -> None:
    """Release 0.1.0 and this build search Lua side by side, on a core each."""
    lua = as_one_module(applications()[0])

    def search_by(binary: Path) -> Json:
        with tempfile.TemporaryDirectory() as out:
            words = search_command(lua, out, ["--workers", "1", "--time", f"{seconds}s"])[1:]
            won: Json = json.loads(run(binary, *words, timeout=None).stdout)["programs"][0]
            return won

    old, new = on_each_core(search_by, [released_binary(), OPTSWARM])
    print(f"in {seconds} s: the release {old['ratio']:.4f}x, this build {new['ratio']:.4f}x")
    reached = [p["seconds"] for p in new["history"] if max(p["best"], new["best"]) <= old["best"]]
    report(
        "it reaches the release's result sooner by",
        seconds / min(reached, default=math.inf),
        "x",
        least=5,
    )


def cpu_seconds_of(work: Callable[[], object]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def large_module(copies: int = 11, seconds: int = 120) -> None:
    program = corpus.large(copies)
    plain = cpu_seconds_of(lambda: run("clang-22", "-Oz", "-c", program.source, "-o", "/dev/null"))
    with tempfile.TemporaryDirectory() as out:
        command = search_command(program, out, ["--time", f"{seconds}s"])
        with Path(out, "json").open("w") as output:
            process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        own = sandbox = 0.0
        while process.poll() is None:
            own = max(own, resident_mib(process.pid))
            sandbox = max([sandbox, *map(resident_mib, children(process.pid))])
            time.sleep(0.2)
        won: Json = json.loads(Path(out, "json").read_text())["programs"][0]
    gains = [point["seconds"] for point in won["history"] if point["best"] < won["baseline"]]
    first = min(gains, default=math.inf)
    print(f"{program.name}: {won['ratio']:.3f}x; clang takes {plain:.1f} s")
    report("its first gain, against one compile", first / plain, "x", most=3)
    report("the coordinator", own, " MiB", most=512)
    report("the largest sandbox, with whole-program steps", sandbox, " MiB")
    bitcode = corpus.Program(program.name, corpus.HOME / "large.bc")
    run(*corpus.FRONT_END, "-c", program.source, "-o", bitcode.source)
    report(
        "a sandbox that searches functions",
        replayed([bitcode.source], 1, seconds)[4],
        " MiB",
        most=200,
    )


def small_units(count: int = 1000, seconds: int = 60) -> None:
    text = "int f{0}(int *v, int n) {{\n  int s = {0};\n"
    text += "  for (int i = 0; i < n; ++i) s += v[i] % (i + {0}) ? v[i] : -s;\n  return s;\n}}\n"
    files = [corpus.written(f"units{count}/unit{i}.c", text.format(i)) for i in range(count)]
    plain = cpu_seconds_of(
        lambda: [run("clang-22", "-Oz", "-c", file, "-o", "/dev/null") for file in files]
    )
    folder = corpus.Program("units", files[0].parent)
    least = cpu_seconds_of(lambda: search(folder, "--episodes", "2"))
    report(
        f"{count} units through their seeds, against a plain build", least / plain, "x", most=1.5
    )
    result = search(folder, "--time", f"{seconds}s")
    report(f"  a search of {seconds} s takes", result["seconds"], " s", most=1.1 * seconds)
    report(
        "  units that it leaves unsearched",
        sum("needs_seconds" in one for one in result["programs"]),
        "",
    )


def edit(seconds: int = 60) -> None:
    """One function changes, and the search runs again in the same folder."""
    (library,) = corpus.stb("image_write")
    text = Path(library.source).read_text() + "\nint edited(int x) { return x * STEP; }\n"
    with tempfile.TemporaryDirectory() as out:

        def gain(step: int, *budget: str) -> Json:
            source = corpus.written("edited.c", text.replace("STEP", str(step)))
            return search(corpus.Program("edited", source, library.flags), *budget, out=Path(out))

        first, again = gain(3, "--time", f"{seconds}s"), gain(7, "--episodes", "1")
    saved = [one["baseline"] - one["best"] for one in (first, again)]
    report("the saved bytes that are back", 100 * saved[1] / saved[0], "%", least=99)
    report("  in this share of the time", 100 * again["seconds"] / first["seconds"], "%", most=5)
