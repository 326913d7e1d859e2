"""The proof of our passes on machine code: which faults it rejects, and what the checks cost."""

import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from daemons import OPTSWARM, Cluster, free_address, metric, run, until
from harness import on_each_core, report
from linked import Linked, programs
from shuffles import shuffle_attributes, shuffle_conventions

PLANTER = OPTSWARM.parent / "bench/plant_in_passes"
CHECKS = ("the behaviour check", "running the machine code", "the proof")


def plant(program: Linked, faults: int) -> tuple[list[list[str]], bool]:
    """Each fault's pass, verdict and text; and whether those that passed the proof did harm."""
    won = program.search("--episodes", "2", "--no-compare")["programs"][0]
    recipe = json.loads(Path(won["recipe"]).read_text())
    # So that every pass has work in many functions.
    chance = random.Random(0)
    shuffle_attributes(recipe, chance)
    shuffle_conventions(recipe, chance)
    file, bitcode, faulty = (program.home / f"planted.{end}" for end in ("json", "bc", "obj"))
    file.write_text(json.dumps(recipe))
    run(OPTSWARM, "apply", file, won["input"], "-o", bitcode)
    lines = run(PLANTER, bitcode, file, faults, faulty, timeout=None).stdout.splitlines()
    (program.home / "planted.txt").write_text("\n".join(lines))
    run(*program.command)
    expected = program.output(program.stock)
    own = [word for word in program.command if Path(word).parent == program.home]
    rest = [word for word in program.command if word not in own and word != "-o"]
    run(rest[0], faulty, *rest[1:], "-o", program.home / "planted")
    return [line.split("\t") for line in lines], program.output(
        program.home / "planted"
    ) != expected


def planted_in_passes(faults: int = 40) -> None:
    """`faults` for each pass and program. Those that the proof accepts are run, all at once."""
    chosen = [one for one in programs("m4", "rv32", "x86") if one.application.name != "duktape"]
    results = on_each_core(lambda program: plant(program, faults), chosen)
    counts = Counter((step, verdict) for lines, _ in results for step, verdict, *_ in lines)
    for step in sorted({step for step, _ in counts}):
        print(f"{step}: {counts[step, 'rejected']} rejected, {counts[step, 'accepted']} accepted")
    for program, (_, harmed) in zip(chosen, results, strict=True):
        if harmed:
            print(f"{program.home.name} goes wrong: see {program.home / 'planted.txt'}")
    report("faults planted", counts.total(), "", least=1000)
    report("programs that accepted faults harm", sum(harmed for _, harmed in results), "", most=0)


def share_of_checks(program: Linked, seconds: int) -> float:
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as farm:
        farm.coordinator()
        address = free_address()
        farm.worker("--metrics", address)
        words = ("--link", "--time", f"{seconds}s", "--out", f"{folder}/out")
        start = time.monotonic()
        where = ("--coordinator", farm.clients, *farm.flags)
        run(OPTSWARM, "search", *where, *words, "--", *program.command, timeout=None)
        taken = time.monotonic() - start
        # A worker reports its use with its next heartbeat.
        until(lambda: metric(address, 'pass_runs_total{pass="running the machine code"}'))
        each = [metric(address, f'pass_seconds_total{{pass="{one}"}}') for one in CHECKS]
    shares = (f"{name} {part / taken:.1%}" for name, part in zip(CHECKS, each, strict=True))
    print(f"{program.home.name}: {', '.join(shares)}", flush=True)
    return sum(each) / taken


def cost_in_links(seconds: int = 120) -> None:
    """On the largest program, where machine code is run, by the worker's metrics."""
    chosen = [one for one in programs("m4", "rv32") if one.application.name == "duktape"]
    shares = on_each_core(lambda program: share_of_checks(program, seconds), chosen)
    report("the checks' share of a search", 100 * max(shares), "%", most=20)
