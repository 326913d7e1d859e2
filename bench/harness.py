"""Running optswarm and the stock tools, and saying what was measured."""

import json
import math
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from corpus import Program
from daemons import OPTSWARM, children, stat_fields

Json = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")
missed: list[str] = []


def search_command(program: Program, out: str, options: Sequence[str]) -> list[str]:
    head = [str(OPTSWARM), "search", str(program.source), "--json", "--out", out]
    return [*head, *options, "--", *program.flags]


def search(program: Program, *options: str, out: Path | None = None) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        command = search_command(program, str(out or scratch), options)
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{program.name}: {done.stderr}")
    result: Json = json.loads(done.stdout)
    return result


def search_for_cpu_time(program: Program, seconds: float, *options: str) -> Json:
    """Interrupts a one-core search after so much CPU time, so that other load does not count.

    The times of its history are CPU times too.
    """
    with tempfile.TemporaryDirectory() as out:
        command = search_command(program, out, ["--workers", "1", "--time", "7d", *options])
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        start = time.monotonic()
        clock = [(0.0, 0.0)]
        while clock[-1][1] < seconds and process.poll() is None:
            time.sleep(0.2)
            clock.append((time.monotonic() - start, tree_cpu_seconds(process.pid)))
        process.send_signal(signal.SIGINT)
        result: Json = json.loads(process.communicate()[0])
    for point in result["programs"][0]["history"]:
        point["seconds"] = next((cpu for wall, cpu in clock if wall >= point["seconds"]), seconds)
    return result


def ratio(result: Json) -> float:
    return float(result["programs"][0]["ratio"])


def geomean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(values)


def with_error(gains: Sequence[float]) -> str:
    """Their mean, with its standard error."""
    return f"{geomean(gains):.4f}x ± {statistics.stdev(gains) / math.sqrt(len(gains)):.4f}"


def on_each_core(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Each piece of work gets one core to itself, with all that it starts."""
    cores = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(
        len(cores), initializer=lambda: os.sched_setaffinity(0, [cores.pop()])
    ) as pool:
        return list(pool.map(work, items))


def object_size(path: Path | str) -> int:
    text, data = subprocess.check_output(["llvm-size-22", path], text=True).split()[6:8]
    return int(text) + int(data)


def compiled_size(program: Program, compiler: str, *flags: str) -> int:
    with tempfile.NamedTemporaryFile(suffix=".o") as output:
        command = [compiler, "-w", "-c", *flags, *program.flags, str(program.source)]
        subprocess.run([*command, "-o", output.name], check=True)
        return object_size(output.name)


def cpu_seconds(pid: int) -> float:
    return sum(map(int, stat_fields(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def tree_cpu_seconds(pid: int) -> float:
    reaped = sum(map(int, stat_fields(pid)[13:15])) / os.sysconf("SC_CLK_TCK")
    return cpu_seconds(pid) + reaped + sum(map(tree_cpu_seconds, children(pid)))


def resident_mib(pid: int) -> float:
    return int(stat_fields(pid)[21]) * os.sysconf("SC_PAGESIZE") / 2**20


def report(
    what: str, value: float, unit: str, *, least: float | None = None, most: float | None = None
) -> None:
    """Prints a figure beside its target, if it has one."""
    line = f"{what}: {value:.4g}{unit}" if value < 1e4 else f"{what}: {value:,.0f}{unit}"
    if least is not None or most is not None:
        met = (least is None or value >= least) and (most is None or value <= most)
        target = f"at least {least:g}" if least is not None else f"at most {most:g}"
        line += f"  [target {target}: {'met' if met else 'MISSED'}]"
        if not met:
            missed.append(what)
    print(line, flush=True)
