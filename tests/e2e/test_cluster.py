import json
import os
import random
import resource
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest
import zmq

from daemons import BUILD, OPTSWARM, ROOT, children, free_address, get, is_alive, metric, run, until
from programs import SAMPLE, optswarm, search, small, winner

JOB = (SAMPLE, "--episodes", 120, "--seed", 3)


def test_an_address_is_never_handed_out_twice():
    addresses = [free_address() for _ in range(500)]
    assert len(set(addresses)) == len(addresses)


def test_faults_leave_the_embedded_winner(cluster):
    optswarm("keygen", "keys")
    cluster.flags = ["--keys", "keys"]
    killed, frozen, stopped = (cluster.worker() for _ in range(3))
    coordinator = cluster.coordinator("--lease-timeout", "2s")
    client = cluster.start(
        OPTSWARM, "search", *JOB, "--json", "--coordinator", cluster.clients, *cluster.flags
    )
    cluster.wait_for_more_episodes()
    boxes = until(lambda: children(killed.pid) + children(stopped.pid))
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)
    cluster.wait_for_more_episodes()
    cluster.stop(stopped)
    until(lambda: not any(map(is_alive, boxes)))
    until(lambda: metric(cluster.metrics, "workers") == 0)
    frozen.send_signal(signal.SIGCONT)
    cluster.wait_for_more_episodes()
    assert client.poll() is None, "the job ended before the last fault"
    coordinator.kill()
    coordinator.wait()
    cluster.coordinator()
    remote = json.loads(client.communicate(timeout=300)[0])
    assert winner(remote) == winner(search(*JOB, "--out", "local"))
    assert {path.name for path in Path("optswarm-out").rglob("*")} == {
        path.name for path in Path("local").rglob("*")
    }
    optswarm("validate", "optswarm-out")


def test_a_partition_leaves_the_embedded_winner():
    if (
        subprocess.run(
            ["unshare", "-rn", "ip", "link", "add", "name", "near", "type", "veth"],
            capture_output=True,
        ).returncode
        != 0
    ):
        pytest.skip("network namespaces are not permitted here")
    script = Path(__file__).with_name("partition.py")
    there = ["unshare", "-rn", "env", f"PYTHONPATH={ROOT}/bench", sys.executable]
    remote = json.loads(run(*there, script, *JOB).stdout)
    assert winner(remote) == winner(search(*JOB, "--out", "local"))


def test_jobs_can_be_detached_listed_cancelled_fetched_and_deleted(cluster):
    cluster.coordinator()
    worker = cluster.worker()
    job = cluster.ask("search", small(), "--time", "1h", "--detach")["job"]
    until(lambda: cluster.ask("jobs")[0]["episodes"] > 2)
    assert cluster.ask("workers")[0]["slots"] == 1
    assert "cancel it first" in cluster.ask("delete", job, status=2)
    assert cluster.ask("cancel", job)["state"] == "cancelled"
    cluster.stop(worker)
    assert cluster.ask("fetch", job, "--out", "fetched")["programs"][0]["status"] == "improved"
    cluster.ask("delete", job)
    assert cluster.ask("jobs") == []
    assert f"no job {job}" in cluster.ask("fetch", job, status=1)


def test_only_a_worker_that_allows_it_runs_commands(cluster):
    cluster.coordinator()
    cluster.worker()
    job = cluster.ask("search", small(), "--episodes", 2, "--check", "touch ran {}", "--detach")[
        "job"
    ]
    cluster.ask("search", small(), "--episodes", 2)
    assert not Path("ran").exists()
    cluster.worker("--allow-exec")
    cluster.ask("fetch", job, "--out", "checked")
    assert Path("ran").exists()


def test_peers_without_the_keys_get_nothing(cluster):
    for name in ("keys", "others"):
        optswarm("keygen", name)
    assert "keys already" in optswarm("keygen", "keys", status=2).stderr
    cluster.coordinator("--keys", "keys")
    # These know the coordinator's public halves, so only its own checks stop them.
    for public in ("ca.pem", "server.public"):
        Path("others", public).write_bytes(Path("keys", public).read_bytes())
    for flags in ([], ["--keys", "others"]):
        stranger = cluster.worker(*flags)
        until(lambda stranger=stranger: "did not accept" in stranger.log())
        assert "did not answer" in cluster.ask("jobs", *flags, status=1)
    assert cluster.ask("workers", "--keys", "keys") == []
    cluster.worker("--keys", "keys")
    until(lambda: cluster.ask("workers", "--keys", "keys"))


def test_nothing_starts_off_loopback_without_keys():
    for words in (
        ["coordinator", "--listen"],
        ["coordinator", "--workers-listen"],
        ["serve", "--listen"],
        ["worker", "--join"],
    ):
        assert "needs keys" in optswarm(*words, "0.0.0.0:0", status=2).stderr


def test_another_compiler_is_refused_by_name(cluster):
    cluster.coordinator()
    errors = run(BUILD / "rpn", "worker", "--join", cluster.workers, status=1).stderr
    assert "the worker has rpn 1, and the coordinator LLVM 22" in errors


def test_a_coordinator_that_is_not_there_is_said_so(cluster):
    assert "Connection refused" in cluster.ask("search", small(), status=1)


@pytest.mark.parametrize("keys", [False, True])
def test_garbage_leaves_the_daemon_serving(cluster, keys):
    if keys:
        optswarm("keygen", "keys")
        cluster.flags = ["--keys", "keys"]
    coordinator = cluster.coordinator()
    noise = random.Random(0)
    for address in (cluster.clients, cluster.workers):
        host, port = address.split(":")
        for message in (
            noise.randbytes(3000),
            b"\0\0",
            struct.pack(">I", 2**32 - 1),
            struct.pack(">I", 9) + b"\xff" * 9,
            b"",
        ):
            with socket.create_connection((host, int(port))) as connection:
                connection.sendall(message)
    if not keys:
        with zmq.Context() as context, context.socket(zmq.REQ) as client:
            client.linger, client.rcvtimeo = 0, 30_000
            client.connect(f"tcp://{cluster.clients}")
            for message, answer in (
                (b"\xff\xff", b"not an optswarm"),
                (b"\x08\x09", b"protocol 9"),
                (b"\x08\x01", b"empty"),
            ):
                client.send(message)
                assert answer in client.recv()
            client.send(bytes(513 << 20))
            assert client.poll(1000) == 0
    cluster.worker()
    assert cluster.ask("search", small(), "--episodes", 2)["episodes"] == 2
    cluster.stop(coordinator)


def catches_sigterm(pid):
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return (
        int(status["SigCgt"], 16) >> signal.SIGTERM - 1 & 1
        or int(status["SigBlk"], 16) >> signal.SIGTERM - 1 & 1
    )


@pytest.mark.parametrize("delay", [0, 0.005, 0.02, 0.3])
def test_sigterm_during_start_up_ends_a_daemon_with_0(cluster, delay):
    for words in (
        ["coordinator", "--listen", cluster.clients, "--workers-listen", cluster.workers],
        ["worker", "--join", cluster.workers],
        ["serve", "--listen", cluster.clients],
    ):
        process = cluster.start(OPTSWARM, *words)
        while not catches_sigterm(process.pid):
            pass
        time.sleep(delay)
        cluster.stop(process)


def test_a_worker_without_a_coordinator_is_healthy_but_not_ready(cluster):
    address, cluster.metrics = cluster.metrics, "127.0.0.1:0"
    cluster.worker("--metrics", address)
    until(lambda: get(address, "/healthz")[0] == 200)
    assert get(address, "/readyz")[0] == 503
    cluster.coordinator()
    until(lambda: get(address, "/readyz")[0] == 200)


def test_a_worker_as_pid_1_passes_sigterm_on(cluster):
    if subprocess.run(["unshare", "-rpf", "true"], capture_output=True).returncode != 0:
        pytest.skip("process namespaces are not permitted here")
    wrapper = cluster.start(
        "unshare",
        "-rpf",
        "--kill-child",
        OPTSWARM,
        "worker",
        "--join",
        cluster.workers,
        "--log-format",
        "json",
    )
    until(lambda: "trying again" in wrapper.log())
    os.kill(children(wrapper.pid)[0], signal.SIGTERM)
    assert wrapper.wait(60) == 0
    assert {json.loads(line)["level"] for line in wrapper.log().splitlines()} == {"info", "warning"}


def test_another_backend_gets_the_cluster_for_free(cluster):
    cluster.binary = BUILD / "rpn"
    cluster.coordinator()
    cluster.worker()
    result = cluster.ask("search", ROOT / "examples/backend/sum.rpn", "--episodes", 200)
    assert Path(result["programs"][0]["bitcode"]).read_text() == "x 10 * 10 +\n"


def test_a_coordinators_full_disk_is_waited_out(cluster):
    coordinator = cluster.coordinator()
    cluster.worker()
    remote = ["--coordinator", cluster.clients]
    client = cluster.start(OPTSWARM, "search", small(), "--episodes", 10**9, *remote)
    cluster.wait_for_more_episodes()

    def limit(size):
        resource.prlimit(coordinator.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(20_000)
    until(lambda: "the coordinator's disk" in client.log())
    assert "error: cannot save" in coordinator.log().replace("[error]", "error:")
    limit(resource.RLIM_INFINITY)
    until(
        lambda: (
            optswarm("cancel", cluster.ask("jobs")[0]["id"], *remote, status=None).returncode == 0
        )
    )
    assert client.wait(120) == 1
    assert "was cancelled" in client.log()

    cluster.ask("search", "small.c", "--episodes", 10**9, "--detach")
    limit(20_000)
    cluster.wait_for_more_episodes()
    cluster.stop(coordinator, status=1)
