"""Short runs that end in good order. scripts/check runs these on each of its builds."""

import os
from pathlib import Path

import pytest

import optswarm
from daemons import BUILD, OPTSWARM, metric, run, until
from programs import search, small


def test_a_busy_cluster_stops_clean(cluster):
    run(OPTSWARM, "keygen", "keys")
    cluster.flags = ["--keys", "keys"]
    coordinator = cluster.coordinator("--lease-timeout", "60s")
    workers = [cluster.worker(), cluster.worker()]
    result = cluster.ask("search", small(), "--episodes", 30)
    assert (result["episodes"], result["crashes"]) == (30, 0)
    run(OPTSWARM, "validate", "optswarm-out")
    cluster.ask("search", "small.c", "--time", "1h", "--strategy", "random", "--detach")
    with optswarm.CompilerEnv(benchmark="small.c", address=cluster.clients, keys="keys") as env:
        env.reset()
        with env.fork() as fork:
            fork.step(0)
            assert all(fork.observation[name] is not None for name in fork.observation)
        until(lambda: metric(cluster.metrics, "sessions_open") == 1)
    cluster.wait_for_more_episodes()
    for process in (workers[0], coordinator, workers[1]):
        cluster.stop(process)
        assert "stopped with 0 sessions open" in process.log()


@pytest.mark.parametrize("strategy", ["auto", "greedy"])
def test_a_local_search_stops_clean(strategy):
    result = search(small(), "--episodes", 6, "--scope", "module", "--strategy", strategy)
    assert (result["episodes"], result["crashes"]) == (6, 0)


def test_random_episodes_on_llvm_stress_kill_no_worker(cluster, monkeypatch):
    # Passes do crash on these modules. That is for the sandbox to report, not for a sanitizer.
    for name in {"ASAN_OPTIONS", "TSAN_OPTIONS"} & set(os.environ):
        monkeypatch.setenv(name, os.environ[name] + ":handle_segv=0")
    cluster.coordinator("--lease-timeout", "60s")
    worker = cluster.worker()
    modules = [f"generator://llvm-stress/{seed}" for seed in range(4)]
    options = ["--strategy", "random", "--objective", "instructions", "--episodes", 2]
    assert cluster.ask("search", *modules, *options)["episodes"] == 8
    cluster.stop(worker)


@pytest.mark.parametrize(
    ("leak", "status", "words"),
    [
        ("nothing", 0, "stopped with 0 sessions open"),
        ("session", 4, "of the backend's sessions outlived their program"),
        ("memory", 4, "LeakSanitizer: detected memory leaks"),
    ],
)
def test_a_leak_in_a_sandbox_fails_its_worker(cluster, monkeypatch, leak, status, words):
    if leak == "memory":
        if "ASAN_OPTIONS" not in os.environ:
            pytest.skip("only scripts/check asan can see it")
        monkeypatch.delenv("ASAN_OPTIONS")
        monkeypatch.delenv("UBSAN_OPTIONS")
    cluster.binary = BUILD / "leaking_backend"
    cluster.coordinator()
    worker = cluster.worker()
    Path("program").write_text(leak)
    cluster.ask("search", "program", "--episodes", 1, "--strategy", "random")
    cluster.stop(worker, status)
    assert words in worker.log()
