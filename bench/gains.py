"""What searches gain: on the corpus, against random search, by each part, and on large modules."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import corpus
from daemons import children
from harness import (
    Json,
    compiled_size,
    geomean,
    on_each_core,
    ratio,
    report,
    resident_mib,
    search,
    search_command,
    search_for_cpu_time,
)

TARGETS = {
    ("size", 10): 1.07,
    ("size", 60): 1.11,
    ("instructions", 10): 1.15,
    ("instructions", 60): 1.19,
}
PARTS = [
    "attributes",
    "flags",
    "calls",
    "learned",
    "caches",
    "head",
    "endings",
    "exits",
]


def on_one_core(programs: list[corpus.Program], seconds: int, *options: str) -> list[Json]:
    return on_each_core(
        lambda p: search(p, "--workers", "1", "--time", f"{seconds}s", *options), programs
    )


def gains(*budgets: int) -> None:
    programs = corpus.main()
    for (objective, seconds), target in TARGETS.items():
        if budgets and seconds not in budgets:
            continue
        results = on_one_core(programs, seconds, "--objective", objective)
        ratios = [ratio(result) for result in results]
        print(
            *(
                f"{program.name} {value:.3f}"
                for program, value in zip(programs, ratios, strict=True)
            ),
            sep=", ",
        )
        report(f"{objective} in {seconds} s, geomean", geomean(ratios), "x", least=target)
        report("  median", statistics.median(ratios), "x")
        report(
            "  the longest run",
            max(result["seconds"] for result in results),
            " s",
            most=seconds * 1.1,
        )
        if objective == "size":
            beside_compilers(programs, [result["programs"][0] for result in results])


def beside_compilers(programs: list[corpus.Program], winners: list[Json]) -> None:
    pairs = list(zip(programs, winners, strict=True))
    report(
        "  GCC's -Oz",
        geomean(w["baseline"] / compiled_size(p, "gcc", "-Oz") for p, w in pairs),
        "x",
    )
    report(
        "  the least gain on clang -Os",
        min(compiled_size(p, "clang-22", "-Os") / w["best"] for p, w in pairs),
        "x",
        least=1,
    )


def without_unwind_tables(seconds: int = 10) -> None:
    """On x86-64 much of the gain is in .eh_frame, which firmware seldom has."""
    programs = [
        corpus.Program(p.name, p.source, (*p.flags, "-fno-asynchronous-unwind-tables"))
        for p in corpus.main()
    ]
    report(
        f"size in {seconds} s without unwind tables",
        geomean(map(ratio, on_one_core(programs, seconds))),
        "x",
    )


def gain_by(results: list[Json], seconds: float) -> float:
    """Along the way scores are estimates, so none counts as better than the checked one."""
    programs = [result["programs"][0] for result in results]
    reached = [
        min(
            [
                p["baseline"],
                *(point["best"] for point in p["history"] if point["seconds"] <= seconds),
            ]
        )
        for p in programs
    ]
    return geomean(
        p["baseline"] / max(best, p["best"]) for p, best in zip(programs, reached, strict=True)
    )


def strategies(random_seconds: int = 300) -> None:
    """`auto` in 10 s against `random` in 300 s, with a chart in the corpus's folder."""
    import matplotlib.pyplot as plot

    budgets = {"auto": 10, "greedy": 10, "random": random_seconds}
    figure, panels = plot.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
    for panel, (title, programs) in zip(
        panels,
        [("corpus", corpus.main()), ("development corpus", corpus.development())],
        strict=True,
    ):
        reached = {}
        for strategy, seconds in budgets.items():

            def run(
                program: corpus.Program, strategy: str = strategy, seconds: int = seconds
            ) -> Json:
                return search_for_cpu_time(program, seconds, "--strategy", strategy)

            results = on_each_core(run, programs)
            reached[strategy] = geomean(map(ratio, results))
            report(f"{title}: {strategy} in {seconds} s", reached[strategy], "x")
            times = [0.3 * (seconds / 0.3) ** (i / 60) for i in range(61)]
            panel.plot(times, [gain_by(results, at) for at in times], label=strategy)
        report(f"{title}: auto against random", reached["auto"] / reached["random"], "x", least=1)
        panel.set(title=title, xscale="log", xlabel="CPU seconds for each program")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("bytes of -Oz / bytes of the best")
    panels[0].legend()
    plot.rcParams["svg.fonttype"] = "none"
    figure.savefig(corpus.HOME / "gain.svg", metadata={"Date": None, "Creator": None})


def parts(seconds: int = 5) -> None:
    """On every other program of the corpus, and the first development one."""
    programs = corpus.main()[::2] + corpus.development()[:1]
    report(
        f"size in {seconds} s with every part",
        geomean(map(ratio, on_one_core(programs, seconds))),
        "x",
    )
    for part in PARTS:
        report(
            f"  without {part}",
            geomean(map(ratio, on_one_core(programs, seconds, "--without", part))),
            "x",
        )


def growth() -> None:
    """The first result is that of one episode, with its final checks."""
    measured = []
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as out:
            command = search_command(
                corpus.large(copies), out, ["--workers", "1", "--episodes", "1"]
            )
            process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            start, peak = time.monotonic(), 0.0
            while process.poll() is None:
                peak = max([peak, *map(resident_mib, children(process.pid))])
                time.sleep(0.1)
            measured.append((time.monotonic() - start, peak))
            gain = Path(out, "winners.csv").read_text().splitlines()[1].split(",")[4]
            print(f"{copies} x stb_image.h: {measured[-1][0]:.1f} s, {peak:.0f} MiB, {gain}x")
    report("ten times the module: time", measured[1][0] / measured[0][0], "x", most=13)
    report("ten times the module: memory", measured[1][1] / measured[0][1], "x", most=13)
