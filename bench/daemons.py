"""Daemons on loopback, and what can be seen of them. The end-to-end tests use them too."""

import json
import os
import re
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("OPTSWARM_BUILD", ROOT / "build")).absolute()
OPTSWARM = BUILD / "optswarm"
Value = TypeVar("Value")
reserved: list[socket.socket] = []


def run(*words: object, status: int | None = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command, which must end with `status` unless that is None."""
    options.setdefault("timeout", 600)
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert status is None or done.returncode == status, f"{words}\n{done.stdout}\n{done.stderr}"
    return done


def until(condition: Callable[[], Value], seconds: float = 120) -> Value:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not come to pass"
        time.sleep(0.05)
    return value


def free_address() -> str:
    """It stays bound without listening, so the kernel gives it to nobody who does not name it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    reserved.append(holder)
    return f"127.0.0.1:{holder.getsockname()[1]}"


def get(address: str, path: str) -> tuple[int, str]:
    """The status and the body; 0 if nothing listens."""
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{address}{path}", timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return 0, ""


def metric(address: str, name: str) -> float:
    found = re.findall(rf"^optswarm_{name}(?:{{.*}})? (\S+)$", get(address, "/metrics")[1], re.M)
    return sum(map(float, found))


def stat_fields(pid: int) -> list[str]:
    """From the state on, so that field n of proc(5) is at n - 3. Zeros if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ["0"] * 50


def is_alive(pid: int) -> bool:
    return stat_fields(pid)[0] not in "0Z"


def children(pid: int) -> list[int]:
    others = (int(entry) for entry in os.listdir("/proc") if entry.isdigit())
    return [other for other in others if int(stat_fields(other)[1]) == pid]


class Process(subprocess.Popen[str]):
    """Its output goes to a pipe, and its errors to a file."""

    def __init__(self, words: list[str], log: Path, **options: Any) -> None:
        self.log = log.read_text
        with log.open("w") as errors:
            super().__init__(words, stdout=subprocess.PIPE, stderr=errors, text=True, **options)


class Cluster(ExitStack):
    """Processes that end with it. Their logs and the coordinator's state go to `folder`."""

    def __init__(self, folder: Path | str = ".") -> None:
        super().__init__()
        self.folder = Path(folder).absolute()
        self.binary = OPTSWARM
        self.clients, self.workers, self.metrics = (free_address() for _ in range(3))
        self.flags: list[str] = []
        self.started = 0

    def start(self, *words: object, **options: Any) -> Process:
        self.started += 1
        log = self.folder / f"process-{self.started}.log"
        process = self.enter_context(Process([str(word) for word in words], log, **options))
        self.callback(process.kill)
        return process

    def coordinator(self, *flags: object) -> Process:
        process = self.start(
            *(self.binary, "coordinator", "--listen", self.clients),
            *("--workers-listen", self.workers, "--state", self.folder / "state"),
            *("--metrics", self.metrics, *self.flags, *flags),
        )
        until(lambda: "listening" in process.log() or process.poll() is not None)
        assert process.poll() is None, process.log()
        return process

    def worker(self, *flags: object) -> Process:
        return self.start(
            self.binary, "worker", "--join", self.workers, "--slots", "1", *self.flags, *flags
        )

    def ask(self, *words: object, **options: Any) -> Any:
        """A client command's JSON; or its errors, if it has none."""
        done = run(
            self.binary, *words, "--json", "--coordinator", self.clients, *self.flags, **options
        )
        return json.loads(done.stdout) if done.stdout else done.stderr

    def wait_for_more_episodes(self) -> None:
        before = metric(self.metrics, "episodes_total")
        until(lambda: metric(self.metrics, "episodes_total") > before)

    def wait_for_jobs(self) -> None:
        until(lambda: all(job["state"] != "running" for job in self.ask("jobs")), 3600)

    @staticmethod
    def stop(process: Process, status: int = 0) -> None:
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == status, process.log()
