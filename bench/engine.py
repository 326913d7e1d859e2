"""How many cores one program can use, and what large, many and edited programs cost."""

import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import corpus
from daemons import children, run
from harness import Json, report, resident_mib, search, search_command
from linked_programs import Application, applications


def as_one_module(application: Application) -> corpus.Program:
    """Its units for Cortex-M4, joined before any pass has run."""
    flags = (*corpus.TARGETS["m4"].compile, *application.flags, "-c")
    parts = [corpus.HOME / f"{application.name}{i}.bc" for i in range(len(application.sources) - 1)]
    for source, part in zip(application.sources[1:], parts, strict=True):
        run(*corpus.FRONT_END, *flags, source, "-o", part)
    whole = corpus.HOME / f"{application.name}-whole.bc"
    run("llvm-link-22", *parts, "-o", whole)
    return corpus.Program(application.name, whole)


def usable_cores(core_seconds: int = 600, count: int = 2) -> None:
    """All of a search's work, over the longest chain of tasks that waited for each other."""
    for application, least in zip(applications()[:count], (200, 500), strict=False):
        options = ("--workers", "2", "--time", f"{core_seconds / 2}s")
        won = search(as_one_module(application), *options)["programs"][0]
        work, chain = won["work_seconds"], won["chain_seconds"]
        print(
            f"{application.name}: {won['ratio']:.3f}x; {work:.0f} s of work, {chain:.1f} s in a row"
        )
        report("  cores that it can use", work / chain, "", least=least)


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
    first = next(point["seconds"] for point in won["history"] if point["best"] < won["baseline"])
    print(f"{program.name}: {won['ratio']:.3f}x; clang takes {plain:.1f} s")
    report("its first gain, against one compile", first / plain, "x", most=3)
    report("the coordinator", own, " MiB", most=512)
    report("the largest sandbox, with whole-program steps", sandbox, " MiB")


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
