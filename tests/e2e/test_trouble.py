"""A machine's trouble is not the program's, and no scratch file outlives its job."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from daemons import OPTSWARM, children, free_address, metric, run, until
from disks import Disk
from programs import optswarm, search, small

FULL = "No space left on device"
FILL = "[ -e mended ] || head -c 101M /dev/zero >>disk/filler"
LINK = ("clang-22", "-Oz", "-flto", "-fuse-ld=lld", "main.o", "-o", "app")
JOB = ("--link", "--episodes", 4)
# A command that leaves a file, says so, and never ends.
STUCK = "mktemp && touch started && sleep 600 && test {}"


@pytest.fixture(autouse=True)
def tmp(in_scratch, monkeypatch):
    """An empty TMPDIR, beside a program on which four episodes gain."""
    functions = "".join(
        f"__attribute__((noinline)) static int g{i}(int a, int b, int c) {{"
        f'  int r = printf("g{i} %d %d\\n", a, b); r += printf("%d %d\\n", c, r + {i});'
        f"  return r * a + b * c + {i}; }}\n"
        for i in range(10)
    )
    calls = "".join(f"r += g{i}(x, r & 255, {i} + x);" for i in range(10))
    main = f"int main(int x, char **v) {{ int r = 0; {calls} return r == -1; }}"
    small("main.c", "int printf(const char *, ...);\n" + functions + main)
    run("clang-22", "-Oz", "-flto", "-c", "main.c")
    folder = Path("tmp").absolute()
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def worker_on(disk, cluster, *flags):
    return cluster.start(
        *(*disk.prefix, OPTSWARM, "worker", "--join", cluster.workers, "--slots", 1, *flags)
    )


def submit(cluster, *flags, status=0):
    words = (*JOB, "--coordinator", cluster.clients, *flags, "--", *LINK)
    return search(*words, status=status)["programs"][0]


def troubles(cluster):
    return [worker["trouble"] for worker in cluster.ask("workers")]


def test_a_search_leaves_no_file(tmp):
    littering = "mktemp && mkdir -m 0 $(mktemp -u) && test -s {}"
    search(*JOB, "--check", littering, "--ship", littering, "--", *LINK)
    optswarm("validate", "optswarm-out")
    optswarm("cc", "--strict", "--recipes", "optswarm-out", *LINK)
    assert os.listdir(tmp) == []


def test_a_worker_keeps_no_file_of_a_job_that_has_ended(cluster, tmp):
    cluster.coordinator()
    worker = cluster.worker()
    assert submit(cluster)["status"] == "improved"
    until(lambda: os.listdir(tmp) == [])
    cluster.ask("search", small(), "--time", "1h", "--detach")
    assert submit(cluster, "--out", "beside")["status"] == "improved"
    until(lambda: not any(files for _, _, files in os.walk(tmp)))
    cluster.stop(worker)
    assert os.listdir(tmp) == []


def test_the_files_of_killed_processes_go(cluster, tmp):
    cluster.coordinator()
    worker = cluster.worker("--allow-exec")
    detach = ("--coordinator", cluster.clients, "--detach", "--check", STUCK)
    job = search(*JOB, *detach, "--", *LINK)["job"]
    until(Path("started").exists)
    [first] = tmp.iterdir()
    Path("started").unlink()
    os.kill(children(worker.pid)[0], signal.SIGKILL)
    until(Path("started").exists)
    assert not first.exists()
    worker.kill()
    worker.wait()
    cluster.ask("cancel", job)
    assert len(os.listdir(tmp)) == 1
    (tmp / "optswarm-output").mkdir()
    cluster.worker()
    until(lambda: os.listdir(tmp) == ["optswarm-output"])


@pytest.mark.parametrize("signals", [["SIGINT"], ["SIGINT", "SIGTERM"], ["SIGHUP"]], ids="+".join)
def test_an_interrupted_search_leaves_no_file(cluster, tmp, signals):
    words = (OPTSWARM, "search", *JOB, "--check", STUCK, "--", *LINK)
    process = cluster.start("env", "--default-signal", *words)
    until(Path("started").exists)
    for name in signals:
        process.send_signal(signal.Signals[name])
    assert process.wait(120) != 0
    assert os.listdir(tmp) == []


def test_an_interrupted_launcher_leaves_no_file(cluster, tmp):
    search(small(), "--episodes", 4)
    compiler = small(
        "slow-cc",
        '#!/bin/sh\ncase "$*" in *small.o*) touch started; exec sleep 600;; esac\n'
        'exec clang-22 "$@"\n',
    )
    os.chmod(compiler, 0o755)
    command = ("./slow-cc", "-Oz", "-c", "small.c", "-o", "small.o")
    process = cluster.start(OPTSWARM, "cc", "--recipes", "optswarm-out", *command)
    until(Path("started").exists)
    assert os.listdir(tmp) != []
    process.terminate()
    assert process.wait(120) == -signal.SIGTERM
    assert os.listdir(tmp) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [("size=1m", FULL), ("size=3m", FULL), ("nr_inodes=18", FULL), ("ro", "Read-only")],
)
def test_work_goes_past_a_worker_in_trouble_until_it_is_mended(cluster, options, cause):
    disk = Disk(cluster, options)
    cluster.coordinator()
    address = free_address()
    worker_on(disk, cluster, "--metrics", address)
    until(lambda: len(troubles(cluster)) == 1)
    healthy = cluster.worker()
    until(lambda: len(troubles(cluster)) == 2)
    assert submit(cluster)["status"] == "improved"
    trouble, none = troubles(cluster)
    assert cause in trouble
    assert str(disk.path) in trouble
    assert none == ""
    assert trouble in optswarm("workers", "--coordinator", cluster.clients).stdout
    until(lambda: metric(cluster.metrics, "workers_in_trouble") == 1)
    assert metric(cluster.metrics, "worker_troubles_total") >= 1
    assert metric(address, "worker_in_trouble") == 1

    cluster.stop(healthy)
    disk.remount("rw,size=200m,nr_inodes=10000")
    until(lambda: troubles(cluster) == [""])
    assert submit(cluster, "--out", "mended")["status"] == "improved"
    assert metric(address, "worker_in_trouble") == 0


@pytest.mark.parametrize(("flag", "call"), [("--check", 1), ("--check", 2), ("--ship", 2)])
def test_a_full_disk_is_never_stored_as_no_gain(cluster, flag, call):
    disk = Disk(cluster, "size=100m")
    cluster.coordinator("--lease-timeout", "5s")
    worker_on(disk, cluster, "--allow-exec")
    # It does not say why it fails.
    command = f"echo >>calls; [ $(wc -l <calls) -lt {call} ] || {FILL} 2>/dev/null # {{}}"
    failed = submit(cluster, flag, command, status=1)
    assert failed["status"] == "failed"
    assert f"{disk.path}: {FULL}" in failed["error"]
    Path("mended").touch()
    disk.clear()
    until(lambda: troubles(cluster) == [""])
    resumed = submit(cluster, flag, command)
    assert (resumed["status"], resumed["crashes"]) == ("improved", 0)


def test_a_local_search_names_a_disk_that_fills_and_resumes(cluster):
    disk = Disk(cluster, "size=100m")
    check = FILL + " # {}"
    words = (*disk.prefix, OPTSWARM, "search", *JOB, "--check", check, "--", *LINK)
    errors = run(*words, status=1).stderr
    assert str(disk.path) in errors
    assert FULL in errors
    Path("mended").touch()
    disk.clear()
    run(*words)
    assert "improved" in Path("optswarm-out/winners.csv").read_text()


def test_scratch_files_that_vanish_cost_nothing(tmp):
    check = '[ -e once ] || { touch once; rm -r "$TMPDIR"; }; test -s {}'
    assert search(*JOB, "--check", check, "--", *LINK)["programs"][0]["status"] == "improved"
    assert Path("once").exists()


@pytest.mark.parametrize("cause", [FULL, "Read-only file system", "No such file or directory"])
def test_commands_name_the_folder_and_the_cause(cluster, tmp, cause):
    search(*JOB, "--", *LINK)
    if cause.startswith("No such"):
        prefix, folder = [], tmp
        shutil.rmtree(tmp)
    else:
        disk = Disk(cluster, "size=1m" if cause == FULL else "ro")
        prefix, folder = disk.prefix, disk.path
    for words in (
        ("search", *JOB, "--out", "other", "--", *LINK),
        ("validate", "optswarm-out"),
        ("cc", "--recipes", "optswarm-out", *LINK),
    ):
        errors = run(*prefix, OPTSWARM, *words, status=1).stderr
        assert str(folder) in errors
        assert cause in errors


def test_sessions_move_away_from_a_full_disk(cluster):
    if not os.environ.get("CI"):
        pytest.importorskip("gymnasium")
    from optswarm import CompilerEnv, ServiceError

    disk = Disk(cluster, "size=100m")
    cluster.coordinator()
    worker_on(disk, cluster)
    with CompilerEnv(small(), address=cluster.clients) as env:
        env.reset()
        env.step("sroa")
        before = env.observation["ir"]
        disk.fill()
        until(lambda: FULL in troubles(cluster)[0])
        with pytest.raises(ServiceError, match=FULL):
            env.step("gvn")
        cluster.worker()
        assert env.observation["ir"] == before
