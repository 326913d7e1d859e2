"""A cluster under faults for a long time: nothing is lost, no daemon dies, and nothing grows."""

import os
import random
import signal
import statistics
import tempfile
import time
from pathlib import Path

import corpus
import optswarm
from daemons import ROOT, Cluster, Process, children, is_alive, metric, until
from harness import Json, report, resident_mib, search

SAMPLE = ROOT / "examples/lzpack.c"
JOB = ["--episodes", "30"]
FAULTS = [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP]
# How much the last third of the run may lie above the middle one. The first is for warming up.
SLACK = {"MiB": 1.1, "descriptors": 1.1, "processes": 1.0, "sessions": 1.0}


def outcome(result: Json) -> tuple[int, int, bytes]:
    bitcode = Path(result["programs"][0]["bitcode"]).read_bytes()
    return result["episodes"], result["steps"], bitcode


def usage(process: Process) -> dict[str, float]:
    return {
        "MiB": resident_mib(process.pid),
        "descriptors": len(os.listdir(f"/proc/{process.pid}/fd")),
        "processes": 1 + len(children(process.pid)),
    }


def disturb(farm: Cluster, victim: Process, steady: Process, chance: random.Random) -> None:
    """Does one fault to `victim` or to a sandbox of `steady`, and waits until both can go on."""
    boxes = children(victim.pid)
    if chance.random() < 0.25 and (others := children(steady.pid)):
        os.kill(chance.choice(others), signal.SIGKILL)
    victim.send_signal(number := chance.choice(FAULTS))
    if number == signal.SIGSTOP:
        until(lambda: metric(farm.metrics, "workers") == 1)
        victim.kill()
    expected = 0 if number == signal.SIGTERM else -signal.SIGKILL
    assert victim.wait() == expected, f"{victim.returncode} after {number!r}: {victim.log()}"
    victim.communicate()
    until(lambda: not any(map(is_alive, boxes)))


def stress(seconds: int = 600) -> None:
    """Random episodes on llvm-stress's modules. Sandboxes may die of them; the worker may not."""
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as farm:
        farm.coordinator()
        worker = farm.worker()
        end = time.monotonic() + seconds
        modules = episodes = crashes = 0
        while time.monotonic() < end and worker.poll() is None:
            result = farm.ask(
                "search",
                *(f"generator://llvm-stress/{modules + i}" for i in range(10)),
                *("--strategy", "random", "--objective", "instructions", "--episodes", 5),
                *("--out", f"{folder}/{modules}"),
                status=None,
            )
            modules += 10
            episodes += result["episodes"]
            crashes += result["crashes"]
        print(f"{modules} modules, {episodes} episodes, {crashes} crashes of passes")
        report("workers lost", worker.log().count("trying again") + bool(worker.poll()), "", most=0)
        farm.stop(worker)


def soak(seconds: int = 1800) -> None:
    """The coordinator and one worker live throughout; each job loses another worker."""
    chance = random.Random(0)
    samples: list[dict[tuple[str, str], float]] = []
    wrong = 0
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as farm:
        alone = Path(folder, "alone")
        program = corpus.Program("lzpack", SAMPLE)
        # Every job starts from the first one's snapshot, and adds to the coordinator's memory.
        remembering = (*JOB, "--memory", f"{folder}/state/memory")
        search(program, *remembering)
        first = search(program, *remembering, out=alone)
        expected, memory = outcome(first), first["programs"][0]["memory"]
        assert memory["started_from"] == "lzpack"
        daemons = {
            "coordinator": farm.coordinator("--lease-timeout", "2s"),
            "worker": farm.worker(),
        }
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            victim = farm.worker()
            job = farm.ask("search", SAMPLE, *JOB, "--snapshot", memory["snapshot"], "--detach")[
                "job"
            ]
            with optswarm.CompilerEnv(benchmark=str(SAMPLE), address=farm.clients) as env:
                env.reset()
                time.sleep(chance.uniform(0.2, 1.5))
                disturb(farm, victim, daemons["worker"], chance)
                env.step(chance.randrange(20))
            wrong += outcome(farm.ask("fetch", job, "--out", f"{folder}/{job}")) != expected
            farm.ask("delete", job)
            samples.append(
                {(who, what): n for who in daemons for what, n in usage(daemons[who]).items()}
            )
            samples[-1]["coordinator", "sessions"] = metric(farm.metrics, "sessions_open")
        report("errors of the memory", metric(farm.metrics, "memory_errors_total"), "", most=0)
        for process in reversed(daemons.values()):
            farm.stop(process)
    report(f"of {len(samples)} jobs with a fault each, ended otherwise", wrong, "", most=0)
    third = len(samples) // 3
    for who, what in samples[0]:
        middle, last = (
            statistics.median(sample[who, what] for sample in part)
            for part in (samples[third:-third], samples[-third:])
        )
        report(f"the {who}'s {what}, after {middle:.0f}", last, "", most=middle * SLACK[what])
