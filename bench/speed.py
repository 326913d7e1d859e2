"""Steps a second against two baselines; scaling; what the coordinator and an idle process cost."""

import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

import corpus
from daemons import BUILD, OPTSWARM, children
from harness import (
    Json,
    cpu_seconds,
    geomean,
    on_each_core,
    report,
    resident_mib,
    search,
    search_command,
)

RANDOM = ("--strategy", "random", "--objective", "instructions")


def action_space() -> list[str]:
    listed = json.loads(subprocess.check_output([OPTSWARM, "actions", "--json"]))
    return [action["pipeline"] for action in listed]


def opt_per_step(module: Path, actions: list[str], steps: int) -> float:
    """Steps a second with one stock `opt` for each. Its count comes from that same process."""
    choose = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        state = module
        start = time.monotonic()
        for step in range(steps):
            after = Path(scratch, f"{step % 2}.bc")
            passes = f"-passes={choose.choice(actions)},function(instcount)"
            subprocess.run(["opt-22", passes, state, "-o", after], check=True)
            state = after
        return steps / (time.monotonic() - start)


def searching_rate(result: Json, key: str = "steps") -> float:
    """Over the whole command: loading, the baseline and the final checks count against it."""
    return float(result[key] / result["seconds"])


def steps(seconds: int = 20) -> None:
    actions = action_space()
    listing = corpus.written("actions.txt", "\n".join(actions))

    def measure(program: corpus.Program) -> tuple[float, list[float], Json]:
        module = corpus.bitcode(program)
        loop = [str(word) for word in (BUILD / "bench/plain_loop", module, listing, seconds / 4)]
        plain = [
            float(subprocess.check_output(loop, env=env))
            for env in ({"LD_PRELOAD": ""}, {"LD_PRELOAD": "libmimalloc.so.2"})
        ]
        ours = search(
            corpus.Program(program.name, module), *RANDOM, "--workers", "1", "--time", f"{seconds}s"
        )
        return opt_per_step(module, actions, len(actions) * 5 // 4), plain, ours

    programs = corpus.main()
    rows = on_each_core(measure, programs)
    print(
        f"{'steps a second':14} {'opt':>6} {'plain':>7} {'optswarm':>9} "
        f"{'computed':>9} {'remembered':>11}"
    )
    for program, (opt, plain, ours) in zip(programs, rows, strict=True):
        rates = [
            searching_rate(ours, key) for key in ("steps", "computed_steps", "remembered_steps")
        ]
        print(
            f"{program.name:14} {opt:6.1f} {plain[0]:7.0f} {rates[0]:9.0f} "
            f"{rates[1]:9.0f} {rates[2]:11.0f}"
        )
    report(
        "against an opt process a step",
        geomean(searching_rate(r[2]) / r[0] for r in rows),
        "x",
        least=30,
    )
    report(
        "against a plain in-process loop",
        geomean(searching_rate(r[2]) / r[1][0] for r in rows),
        "x",
        least=1.5,
    )
    report(
        "  if that too runs on mimalloc", geomean(searching_rate(r[2]) / r[1][1] for r in rows), "x"
    )


def scaling(seconds: int = 30) -> None:
    program = corpus.stb("rect_pack")[0]
    options = [*RANDOM, "--time", f"{seconds}s"]
    one = search(program, *options, "--workers", "1")
    with tempfile.TemporaryDirectory() as out:
        command = search_command(program, out, [*options, "--workers", "2"])
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        own = boxes = 0.0
        while process.poll() is None:
            own = max(own, cpu_seconds(process.pid))
            boxes = max(boxes, sum(map(cpu_seconds, children(process.pid))))
            time.sleep(0.25)
        two = json.loads(process.communicate()[0])
    report("two workers against one", searching_rate(two) / searching_rate(one), "x", least=1.8)
    report("CPU outside the sandboxes", 100 * own / (own + boxes), "%", most=2)


def memory(seconds: int = 600) -> None:
    with tempfile.TemporaryDirectory() as out:
        options = ["--workers", "1", "--time", f"{seconds}s"]
        process = subprocess.Popen(
            search_command(corpus.stb("image")[0], out, options),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        peaks = [0.0] * 5
        start = time.monotonic()
        while process.poll() is None:
            fifth = min(4, int(5 * (time.monotonic() - start) / seconds))
            peaks[fifth] = max([peaks[fifth], *map(resident_mib, children(process.pid))])
            time.sleep(0.5)
    print("a sandbox's peak in each fifth of the run, MiB:", *(f"{peak:.0f}" for peak in peaks))
    report(f"a sandbox on stb_image.h over {seconds} s", max(peaks), " MiB", most=512)
