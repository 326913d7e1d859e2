"""Remote workers against embedded ones, a coordinator under a fleet, scraping, and a soak."""

import asyncio
import json
import os
import random
import re
import signal
import socket
import sqlite3
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import corpus
from harness import BUILD, OPTSWARM, children, cpu_seconds, report, resident_mib, search
from speed import RANDOM, searching_rate

Process = subprocess.Popen[bytes]


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def scrape(address: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}/metrics", timeout=10) as response:
        return str(response.read().decode())


class Farm(ExitStack):
    """A coordinator on loopback, and whatever else is started beside it."""

    def __init__(self, *flags: str) -> None:
        super().__init__()
        self.state = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.clients, self.workers, self.metrics = (free_address() for _ in range(3))
        self.flags = flags
        self.coordinator = self.start_coordinator()

    def start(self, *words: object) -> Process:
        process = subprocess.Popen([str(word) for word in words], stderr=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def start_coordinator(self) -> Process:
        process = self.start(
            OPTSWARM,
            "coordinator",
            "--listen",
            self.clients,
            "--workers-listen",
            self.workers,
            "--state",
            self.state,
            "--metrics",
            self.metrics,
            *self.flags,
        )
        time.sleep(0.5)
        return process

    def worker(self, *flags: str) -> Process:
        return self.start(OPTSWARM, "worker", "--slots", 1, "--join", self.workers, *flags)

    def ask(self, *words: object) -> Any:
        command = [str(OPTSWARM), *map(str, words), "--json", "--coordinator", self.clients]
        return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))

    def wait_for_jobs(self) -> None:
        while any(job["state"] == "running" for job in self.ask("jobs")):
            time.sleep(0.2)

    def metric(self, name: str) -> float:
        return sum(map(float, re.findall(rf"^optswarm_{name} (\S+)$", scrape(self.metrics), re.M)))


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


def remote(seconds: int = 30) -> None:
    program = corpus.stb("rect_pack")[0]
    job = [*RANDOM, "--time", f"{seconds}s"]
    embedded = searching_rate(search(program, *job, "--workers", "2"))
    for delay, least in ((0, 95), (0.05, 90)):
        with Farm() as farm:
            join = farm.enter_context(delayed(farm.workers, delay)) if delay else farm.workers
            workers = [farm.worker("--join", join) for _ in range(2)]
            time.sleep(1)
            rate = searching_rate(search(program, *job, "--coordinator", farm.clients))
            report(
                f"two remote workers, {1000 * delay:.0f} ms of delay, against embedded",
                100 * rate / embedded,
                "%",
                least=least,
            )
            if not delay:
                daemons = [farm.coordinator.pid, workers[0].pid]
                before = [cpu_seconds(pid) for pid in daemons]
                time.sleep(5)
                report(
                    "an idle daemon's CPU",
                    max(
                        100 * (cpu_seconds(pid) - was) / 5
                        for pid, was in zip(daemons, before, strict=True)
                    ),
                    "%",
                    most=1,
                )


def fleet(seconds: int = 10) -> None:
    """Stand-in workers, whose episodes cost nothing."""
    compiler = re.split("[()]", subprocess.check_output([OPTSWARM, "--version"], text=True))[1]
    module = corpus.written("tiny.ll", "define void @f() { ret void }\n")
    first, *rest = sorted(os.sched_getaffinity(0))
    with Farm("--max-jobs", "1000") as farm:
        for thread in os.listdir(f"/proc/{farm.coordinator.pid}/task"):
            os.sched_setaffinity(int(thread), [first])
        stand_ins = farm.start(BUILD / "bench/stand_ins", farm.workers, 1000, compiler, "5m")
        os.sched_setaffinity(stand_ins.pid, rest or [first])
        for episodes in (100_000, 1_000_000):
            farm.ask("search", module, *RANDOM, "--episodes", episodes, "--detach")
            farm.wait_for_jobs()
            with closing(sqlite3.connect(farm.state / "state.db")) as store:
                (stored,) = store.execute(
                    "SELECT length(record) FROM searches ORDER BY rowid DESC"
                ).fetchone()
            memory = resident_mib(farm.coordinator.pid)
            print(f"{episodes:,} episodes: {stored} bytes stored, {memory:.0f} MiB of memory")
        job = farm.ask("search", module, *RANDOM, "--time", "1h", "--detach")["job"]
        time.sleep(1)
        start, before = time.monotonic(), farm.metric("episodes_total")
        time.sleep(seconds)
        rate = (farm.metric("episodes_total") - before) / (time.monotonic() - start)
        report("stand-in workers", farm.metric("workers"), "", least=1000)
        report("stand-in episode results a second, on one core", rate, "", least=50_000)
        report("the coordinator's memory", resident_mib(farm.coordinator.pid), " MiB", most=512)
        farm.ask("cancel", job)


def scraping(jobs: int = 1000) -> None:
    module = corpus.bitcode(corpus.stb("rect_pack")[0])
    tiny = corpus.written("tiny.ll", "define void @f() { ret void }\n")
    with Farm() as farm:
        address = free_address()
        daemons = [farm.coordinator.pid, farm.worker("--metrics", address).pid]
        with tempfile.TemporaryDirectory() as out:
            farm.ask("search", module, "--time", "2s", "--out", out)
        for _ in range(jobs):
            farm.ask("search", tiny, *RANDOM, "--episodes", 1, "--max-steps", 1, "--detach")
        farm.wait_for_jobs()
        before = sum(map(cpu_seconds, daemons))
        pages = [scrape(farm.metrics) + scrape(address) for _ in range(500)]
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


def soak(seconds: int = 1800) -> None:
    """Jobs, with a kill, freeze or stop every few seconds. Each must "
    "end as the embedded run does."""
    job = [corpus.ROOT / "examples/lzpack.c", "--episodes", 60]
    chance = random.Random(0)
    with Farm("--lease-timeout", "2s") as farm, tempfile.TemporaryDirectory() as out:
        expected = search(corpus.Program("lzpack", str(job[0])), "--episodes", "60")
        workers = [farm.worker() for _ in range(2)]
        end = time.monotonic() + seconds
        wrong = jobs = 0
        while time.monotonic() < end:
            name = farm.ask("search", *job, "--detach")["job"]
            time.sleep(chance.uniform(0.3, 2))
            victim = workers.pop(0)
            number = chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
            victim.send_signal(number)
            workers.append(farm.worker())
            result = farm.ask("fetch", name, "--out", f"{out}/{name}")
            victim.kill()
            victim.wait()
            farm.ask("delete", name)
            jobs += 1
            wrong += (
                any(result[key] != expected[key] for key in ("episodes", "steps"))
                or result["programs"][0]["best"] != expected["programs"][0]["best"]
            )
            if jobs & (jobs - 1) == 0:
                boxes = sum(len(children(worker.pid)) for worker in workers)
                print(
                    f"job {jobs}: {resident_mib(farm.coordinator.pid):.0f} MiB, "
                    f"{farm.metric('open_descriptors'):.0f} descriptors, {boxes} "
                    "sandboxes",
                    flush=True,
                )
        report(f"of {jobs} jobs under faults, ended otherwise", wrong, "", most=0)
