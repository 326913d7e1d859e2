"""What each part of a link's search adds, and how the gain grows with time."""

import json
import random
import re
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

import corpus
import mine
from daemons import OPTSWARM, run
from harness import Json, geomean, object_size, on_each_core, report, with_error
from linked import TARGETS, Linked, least_gain, programs

PARTS: tuple[str, ...] = ("sharing", "registers", "blocks", "order", "nudges", "conventions")
PARTS += ("touches", "tables", "literals", "likeness", "rules", "mining", "unwinding")
# What other choices than the baseline's may come to call.
HELPERS = ["memcpy", "memmove", "memset", "memcmp", "bcmp"]
HELPERS += [f"__aeabi_mem{job}{n}" for job in ("cpy", "move", "set", "clr") for n in ("", 4, 8)]
BUDGETS = (30, 100, 300, 900)


def link_of(programs: Sequence[corpus.Program], flags: Sequence[str], name: str) -> list[str]:
    """The programs as one file, whose every function is needed."""
    module = mine.module_of(programs, (*flags, "-flto"), corpus.HOME / f"{name}.bc")
    kept = run("llvm-nm-22", "-gUj", module).stdout.split()
    link = ["clang-22", "-Oz", "-flto", *flags, "-fuse-ld=lld", "-nostdlib", str(module)]
    link += ["-Wl,-e0,--export-dynamic,--error-limit=0", *(f"-u{name}" for name in kept)]
    # The proof follows each call, so what the libraries would define needs an address.
    said = run(*link, "-o", "/dev/null", status=None).stderr
    missing = {*re.findall(r"undefined symbol: (\S+)", said), *HELPERS}
    missing |= {*run("llvm-nm-22", "-uj", module).stdout.split()}
    text = "".join(f"void {name}(void) {{}}\n" for name in sorted(missing))
    source = corpus.written(f"{module.stem}.c", text)
    library = source.with_suffix(".o")
    run("clang-22", "-w", "-Oz", "-fno-builtin", *flags, "-c", source, "-o", library)
    return [*link, str(library)]


def training_link(target: str, count: int) -> list[str]:
    programs = corpus.code_generator_training()[:count]
    return link_of(programs, corpus.TARGETS[target].compile, f"training-{target}-{count}")


def search_link(link: list[str], out: str, *options: str) -> Json:
    words = ("--json", "--workers", "1", "--out", out, *options, "--", *link, "-o", "app")
    won: Json = json.loads(run(OPTSWARM, "search", "--link", *words, timeout=None).stdout)
    first: Json = won["programs"][0]
    return first


def link_parts(seconds: int = 10, count: int = 4, place: int = 0, *parts: int) -> None:
    """Five seeds with every part, and without each. `place` chooses the target.
    A `count` of 0 takes Lua in place of the training programs, which have little code in common."""
    target = list(TARGETS)[place]
    link = training_link(target, count) if count else programs(target)[0].command

    def gain(trial: tuple[int, tuple[str, ...]]) -> float:
        with tempfile.TemporaryDirectory() as out:
            options = ("--time", f"{seconds}s", "--seed", str(trial[0]), *trial[1])
            return float(search_link(link, out, *options)["ratio"])

    arms = [(), *(("--without", PARTS[part]) for part in parts or range(len(PARTS)))]
    gains = on_each_core(gain, [(seed, arm) for arm in arms for seed in range(5)])
    for number, arm in enumerate(arms):
        own = gains[5 * number : 5 * number + 5]
        print(f"{' '.join(arm) or 'every part'}: {with_error(own)}", flush=True)


def ranking(pairs: int = 100, place: int = 0) -> None:
    """Two recipes differ in one function. Is the smaller function also the smaller file?"""
    link = training_link(list(TARGETS)[place], 8)
    with tempfile.TemporaryDirectory() as out:
        recipe = json.loads(Path(search_link(link, out, "--time", "10s")["recipe"]).read_text())
    attributes = sorted({one for f in recipe["functions"] for one in f.get("attributes", [])})

    def sizes(function: int, attribute: str) -> tuple[int, int]:
        """Without sharing between functions, and with it."""
        made = []
        for shares in (False, True):
            trial = json.loads(json.dumps(recipe))
            entry = trial["functions"][function]
            entry["attributes"] = sorted({*entry.get("attributes", [])} ^ {attribute} - {""})
            steps = trial["final_pipeline"].split(",")
            trial["final_pipeline"] = ",".join(s for s in steps if shares or "optswarm" not in s)
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "app.json").write_text(json.dumps(trial))
                run(OPTSWARM, "cc", "--strict", "--recipes", folder, *link, "-o", f"{folder}/app")
                made.append(object_size(f"{folder}/app"))
        return made[0], made[1]

    chance = random.Random(0)
    first = sizes(0, "")
    trials = [
        (chance.randrange(len(recipe["functions"])), chance.choice(attributes))
        for _ in range(pairs)
    ]
    changes = [
        (alone - first[0], shared - first[1])
        for alone, shared in on_each_core(lambda trial: sizes(*trial), trials)
        if alone != first[0]
    ]
    wrong = sum(alone * shared < 0 for alone, shared in changes)
    report(f"of {len(changes)} pairs that differ, ranked wrongly", 100 * wrong / len(changes), "%")


def curve_of(program: Linked) -> dict[str, float]:
    """One search that goes on with ever larger budgets. Each point is a checked result."""
    native, expected = program.native_bytes(), program.output(program.stock)

    def gain(won: Json, size: int) -> float:
        return float((won["baseline"] - native) / (size - native))

    won = program.search("--episodes", "2")["programs"][0]
    gains = {"presets": gain(won, won["best"]), "gcc": gain(won, program.stock_bytes()["gcc-lto"])}
    for seconds in (*BUDGETS, 1000) if program.application.name == "lua" else BUDGETS:
        won = program.search("--time", f"{seconds}s", anew=seconds == BUDGETS[0])["programs"][0]
        gains[str(seconds)] = gain(won, won["best"])
        if program.output(won["linked"]) != expected:
            raise SystemExit(f"{program.home.name} prints something else after {seconds} s")
        print(
            program.home.name,
            seconds,
            f"s: {won['best']} bytes, {gains[str(seconds)]:.4f}x",
            flush=True,
        )
    (program.home / "curve.json").write_text(json.dumps(gains))
    return gains


def draw(curves: dict[str, dict[str, float]], target: str) -> None:
    import matplotlib.pyplot as plot

    figure, (panels,) = plot.subplots(
        1, len(curves), figsize=(9, 3), sharey=True, squeeze=False, layout="constrained"
    )
    for panel, (name, gains) in zip(panels, curves.items(), strict=True):
        panel.plot(BUDGETS, [gains[str(at)] for at in BUDGETS], "o-", label="optswarm")
        panel.axhline(gains["presets"], color="C2", linestyle="--", label="its presets alone")
        panel.axhline(1, color="black", linewidth=1, label="clang -Oz -flto")
        panel.axhline(gains["gcc"], color="C1", linestyle=":", label="gcc -Os -flto")
        panel.set(title=name, xscale="log", xlabel="core-seconds")
        panel.set_xticks(BUDGETS, map(str, BUDGETS))
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("times smaller than clang's")
    panels[0].legend(loc="lower right")
    plot.rcParams["svg.fonttype"] = "none"
    figure.savefig(corpus.HOME / f"curve-{target}.svg", metadata={"Date": None, "Creator": None})


def curve(place: int = 0, count: int = 4) -> None:
    """Fifteen core-minutes for each of a target's first programs, and its picture."""
    target = list(TARGETS)[place]
    chosen = programs(target)[:count]
    names = [program.application.name for program in chosen]
    curves = dict(zip(names, on_each_core(curve_of, chosen), strict=True))
    last = [gains[str(BUDGETS[-1])] for gains in curves.values()]
    least = least_gain(target, BUDGETS[-1], TARGETS[target])
    report(f"{target} in 15 minutes", geomean(last), "x", least=least)
    report("  the median", statistics.median(last), "x")
    more = curves["lua"]["1000"] - curves["lua"]["100"]
    report("Lua in 1,000 s, beyond 100 s", 100 * more, " points", least=2)
    draw(curves, target)
