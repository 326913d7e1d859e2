"""Steps from Python, against `opt`, against C++, and against ZeroMQ's own round trip."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import zmq

import corpus
import optswarm
from daemons import BUILD, OPTSWARM, ROOT, children
from harness import geomean, report, resident_mib
from speed import action_space, opt_per_step

ECHO = """
import zmq
s = zmq.Context().socket(zmq.REP)
print(s.bind_to_random_port("tcp://127.0.0.1"), flush=True)
while True: s.send(s.recv())
"""
EPISODES = 5


def typical(work: Callable[[], object], times: int) -> float:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def bare_round_trip() -> float:
    with subprocess.Popen([sys.executable, "-c", ECHO], stdout=subprocess.PIPE, text=True) as echo:
        assert echo.stdout
        line = zmq.Context.instance().socket(zmq.REQ)
        line.connect(f"tcp://127.0.0.1:{int(echo.stdout.readline())}")

        def trip() -> None:
            line.send(b"x")
            line.recv()

        seconds = typical(trip, 3000)
        line.close(0)
        echo.kill()
    return seconds


STEPPER = """
import random, sys, time, optswarm
with optswarm.CompilerEnv(sys.argv[1], address=sys.argv[2]) as env:
    choose, start = random.Random(0), time.perf_counter()
    for _ in range(20):
        env.reset()
        for _ in range(200):
            env.step(choose.randrange(len(env.action_names) - 1))
    print(4000 / (time.perf_counter() - start))
"""


def released_client(turns: int = 7) -> None:
    """This Python package and that of release 0.1.0 take turns on one server."""
    with tempfile.TemporaryDirectory() as old, optswarm.Server(binary=str(OPTSWARM)) as server:
        package = subprocess.check_output(["git", "-C", ROOT, "archive", "c3afb5a", "python"])
        subprocess.run(["tar", "-x", "-C", old], input=package, check=True)

        def rate(home: str) -> float:
            command = [sys.executable, "-c", STEPPER, f"{ROOT}/examples/lzpack.c", server.address]
            path = f"{home}/python:{os.environ['PYTHONPATH']}"
            return float(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": path}))

        ratios = [rate(str(ROOT)) / rate(old) for _ in range(turns)]
    report("steps a second, against the released package", statistics.median(ratios), "x")


def measure(program: corpus.Program, address: str, pipelines: list[str]) -> tuple[float, ...]:
    """Seconds for a step by opt, Python and C++; and for a clone, a reset and a fork."""
    module = corpus.bitcode(program)
    choose = random.Random(0)
    actions = [choose.randrange(len(pipelines)) for _ in range(100)]
    with optswarm.CompilerEnv(module, address=address) as env:
        episodes = []
        for _ in range(EPISODES):
            env.reset()
            episodes.append(
                typical(lambda: [env.step(action) for action in actions], 1) / len(actions)
            )
        reset = typical(env.reset, 30)
        forks: list[optswarm.CompilerEnv] = []
        fork = typical(lambda: forks.append(env.fork()), 30)
        for other in forks:
            other.close()
    words = [str(word) for word in (BUILD / "bench/step_cost", module, EPISODES, *actions)]
    native, clone = map(float, subprocess.check_output(words).split())
    return (
        1 / opt_per_step(module, pipelines, len(actions)),
        min(episodes),
        native,
        clone,
        reset,
        fork,
    )


def sessions(cycles: int = 10_000) -> None:
    floor = bare_round_trip()
    with optswarm.Server(binary=str(OPTSWARM)) as server:
        print(
            f"{'microseconds':12}",
            *(f"{title:>8}" for title in ("opt", "Python", "C++", "clone", "reset", "fork")),
        )
        rows = []
        for program in corpus.main():
            rows.append(measure(program, server.address, action_space()))
            print(f"{program.name:12}", *(f"{1e6 * seconds:8.0f}" for seconds in rows[-1]))
        report("a bare ZeroMQ round trip from Python", 1e6 * floor, " us")
        report(
            "a step against an opt process", geomean(row[0] / row[1] for row in rows), "x", least=15
        )
        report(
            "a step's cost over C++, median",
            statistics.median((row[1] - row[2]) / floor for row in rows),
            " round trips",
            most=3,
        )
        for title, column in (("reset", 4), ("fork", 5)):
            report(
                f"{title} against two clones and three round trips",
                geomean(row[column] / (2 * row[3] + 3 * floor) for row in rows),
                "x",
                most=1,
            )
        with optswarm.CompilerEnv(corpus.bitcode(corpus.main()[0]), address=server.address) as env:
            sizes = []
            for _ in range(5):
                typical(env.reset, cycles // 5)
                sizes.append(sum(map(resident_mib, [server.pid, *children(server.pid)])))
        report(
            f"the server's growth over the last four fifths of {cycles} cycles",
            sizes[-1] - sizes[0],
            " MiB",
            most=8,
        )
