"""Remote workers against embedded ones, a coordinator under a fleet, and scraping."""

import asyncio
import os
import re
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import corpus
from daemons import BUILD, OPTSWARM, Cluster, free_address, get, metric, until
from harness import cpu_seconds, report, resident_mib, search
from speed import RANDOM, searching_rate


@contextmanager
def delayed(address: str, seconds: float) -> Iterator[str]:
    """A proxy that holds every message, in either direction, for so long."""
    loop = asyncio.new_event_loop()

    async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(1 << 20):
                loop.call_later(seconds, sink.write, data)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    loop.call_soon_threadsafe(server.close)


@contextmanager
def two_workers(delay: float) -> Iterator[tuple[Cluster, list[int]]]:
    """A cluster that is ready, and its daemons."""
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as farm:
        coordinator = farm.coordinator()
        join = farm.enter_context(delayed(farm.workers, delay)) if delay else farm.workers
        workers = [farm.worker("--join", join) for _ in range(2)]
        until(lambda: metric(farm.metrics, "workers") == 2)
        yield farm, [daemon.pid for daemon in (coordinator, *workers)]


def remote(seconds: int = 20, turns: int = 9) -> None:
    """The three take turns, because a shared machine's speed drifts by more than they differ."""
    program = corpus.stb("rect_pack")[0]

    def rate(*where: str) -> float:
        return searching_rate(search(program, *RANDOM, "--time", f"{seconds}s", *where))

    def remote_rate(delay: float) -> float:
        with two_workers(delay) as (farm, _):
            return rate("--coordinator", farm.clients)

    rows = [(remote_rate(0), rate("--workers", "2"), remote_rate(0.05)) for _ in range(turns)]
    for column, delay, least in ((0, 0, 95), (2, 50, 90)):
        shares = [100 * row[column] / row[1] for row in rows]
        print("each turn:", *(f"{share:.0f}%" for share in shares))
        report(
            f"two remote workers, {delay} ms of delay, against embedded, median",
            statistics.median(shares),
            "%",
            least=least,
        )
    with two_workers(0) as (farm, daemons):
        search(program, *RANDOM, "--episodes", "8", "--coordinator", farm.clients)
        before = [cpu_seconds(pid) for pid in daemons]
        time.sleep(5)
        used = max(cpu_seconds(pid) - was for pid, was in zip(daemons, before, strict=True))
    report("an idle daemon's CPU", 100 * used / 5, "%", most=1)


def fleet(seconds: int = 10) -> None:
    """Stand-in workers, whose episodes cost nothing."""
    compiler = re.split("[()]", subprocess.check_output([OPTSWARM, "--version"], text=True))[1]
    module = corpus.written("tiny.ll", "define void @f() { ret void }\n")
    first, *rest = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as farm:
        coordinator = farm.coordinator("--max-jobs", 1000)
        for thread in os.listdir(f"/proc/{coordinator.pid}/task"):
            os.sched_setaffinity(int(thread), [first])
        stand_ins = farm.start(BUILD / "bench/stand_ins", farm.workers, 1000, compiler, "5m")
        os.sched_setaffinity(stand_ins.pid, rest or [first])
        for episodes in (100_000, 1_000_000):
            farm.ask("search", module, *RANDOM, "--episodes", episodes, "--detach")
            farm.wait_for_jobs()
            with closing(sqlite3.connect(f"{folder}/state/state.db")) as store:
                (stored,) = store.execute(
                    "SELECT length(record) FROM searches ORDER BY rowid DESC"
                ).fetchone()
            memory = resident_mib(coordinator.pid)
            print(f"{episodes:,} episodes: {stored} bytes stored, {memory:.0f} MiB of memory")
        job = farm.ask("search", module, *RANDOM, "--time", "1h", "--detach")["job"]
        time.sleep(1)
        start, before = time.monotonic(), metric(farm.metrics, "episodes_total")
        time.sleep(seconds)
        rate = (metric(farm.metrics, "episodes_total") - before) / (time.monotonic() - start)
        report("stand-in workers", metric(farm.metrics, "workers"), "", least=1000)
        report("stand-in episode results a second, on one core", rate, "", least=50_000)
        report("the coordinator's memory", resident_mib(coordinator.pid), " MiB", most=512)
        farm.ask("cancel", job)


def scraping(jobs: int = 1000) -> None:
    module = corpus.bitcode(corpus.stb("rect_pack")[0])
    tiny = corpus.written("tiny.ll", "define void @f() { ret void }\n")
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as farm:
        coordinator = farm.coordinator()
        address = free_address()
        daemons = [coordinator.pid, farm.worker("--metrics", address).pid]
        farm.ask("search", module, "--time", "2s", "--out", f"{folder}/out")
        for _ in range(jobs):
            farm.ask("search", tiny, *RANDOM, "--episodes", 1, "--max-steps", 1, "--detach")
        farm.wait_for_jobs()
        before = sum(map(cpu_seconds, daemons))
        pages = [get(farm.metrics, "/metrics")[1] + get(address, "/metrics")[1] for _ in range(500)]
        report(
            "a scrape of both daemons each second, of one core",
            100 * (sum(map(cpu_seconds, daemons)) - before) / len(pages),
            "%",
            most=1,
        )
        report(
            f"series of both after {jobs} jobs",
            len(re.findall("^optswarm_", pages[-1], re.M)),
            "",
            most=2000,
        )
