"""Running optswarm and the stock tools as a user would."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OPTSWARM_BUILD", ROOT / "build"))
OPTSWARM = BUILD / "optswarm"
SAMPLE = ROOT / "examples/lzpack.c"
SMALL = """\
int printf(const char *, ...);
static int gcd(int a, int b) { while (b) { int r = a % b; a = b; b = r; } return a; }
int sum(const int *v, int n) {
  int s = 0;
  for (int i = 0; i < n; ++i) s += gcd(v[i], 360);
  return s;
}
int main(void) {
  int v[6] = {12, 35, 48, 77, 90, 121};
  for (int n = 1; n <= 6; ++n) printf("%d %d %d %d\\n", n, 1, sum(v, n), gcd(n, 4));
  return 0;
}
"""


def run(*words, status=0, **options):
    done = subprocess.run(
        [str(word) for word in words], capture_output=True, text=True, timeout=600, **options
    )
    assert status is None or done.returncode == status, f"{words}\n{done.stdout}\n{done.stderr}"
    return done


def optswarm(*words, **options):
    return run(OPTSWARM, *words, **options)


def search(*words, **options):
    return json.loads(optswarm("search", "--json", *words, **options).stdout)


def small(name="small.c", text=SMALL):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def tool(name):
    """A program from scripts/tools, or else the test is skipped; in CI it must be there."""
    found = shutil.which(name, path=f"{ROOT}/build/tools/bin:{os.environ['PATH']}")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def size_of(path):
    text, data = run("llvm-size-22", path).stdout.split()[6:8]
    return int(text) + int(data)


def stock_size(bitcode, flags=()):
    pic = "PIC Level" in run("llvm-dis-22", bitcode, "-o", "-").stdout
    model = ["--relocation-model=pic"] if pic else []
    run("llc-22", "-O2", "-filetype=obj", *model, *flags, bitcode, "-o", "stock.o")
    return size_of("stock.o")


def winner(result):
    return (
        [Path(program["bitcode"]).read_bytes() for program in result["programs"]],
        result["episodes"],
        result["steps"],
    )


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not come to pass"
        time.sleep(0.05)
    return value


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def get(address, path):
    """The status and the body; 0 if nothing listens."""
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{address}{path}", timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return 0, ""


def metric(address, name):
    found = re.findall(rf"^optswarm_{name}(?:{{.*}})? (\S+)$", get(address, "/metrics")[1], re.M)
    return sum(map(float, found))


def children(pid):
    return [
        int(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in path.read_text().split()
    ]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Cluster:
    """Processes that end with the test."""

    def __init__(self):
        self.binary = OPTSWARM
        self.clients, self.workers, self.metrics = (free_address() for _ in range(3))
        self.flags = []
        self.processes = []

    def start(self, *words, **options):
        log = Path(f"process-{len(self.processes)}.log").absolute()
        with log.open("w") as errors:
            process = subprocess.Popen(
                [str(word) for word in words],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                **options,
            )
        process.log = log.read_text
        self.processes.append(process)
        return process

    def coordinator(self, *flags):
        process = self.start(
            self.binary,
            "coordinator",
            "--listen",
            self.clients,
            "--workers-listen",
            self.workers,
            "--state",
            "state",
            "--metrics",
            self.metrics,
            *self.flags,
            *flags,
        )
        until(lambda: "listening" in process.log() or process.poll() is not None)
        assert process.poll() is None, process.log()
        return process

    def worker(self, *flags):
        return self.start(
            self.binary, "worker", "--join", self.workers, "--slots", "1", *self.flags, *flags
        )

    def ask(self, *words, **options):
        done = run(
            self.binary, *words, "--json", "--coordinator", self.clients, *self.flags, **options
        )
        return json.loads(done.stdout) if done.stdout else done.stderr

    def wait_for_more_episodes(self):
        before = metric(self.metrics, "episodes_total")
        until(lambda: metric(self.metrics, "episodes_total") > before)

    @staticmethod
    def stop(process):
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0, process.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
            process.stdout.close()
