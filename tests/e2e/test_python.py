import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import programs
from daemons import BUILD, OPTSWARM, ROOT, children, free_address, is_alive, metric, run, until
from programs import small

if not os.environ.get("CI"):
    pytest.importorskip("gymnasium")
import gymnasium  # noqa: E402
from gymnasium.utils.env_checker import check_env  # noqa: E402

import optswarm  # noqa: E402

os.environ["OPTSWARM_BINARY"] = str(OPTSWARM)


@pytest.fixture(params=["llvm", "rpn", "cluster"])
def any_env(request, cluster):
    """The same conformance tests run on each backend, and through a coordinator."""
    if request.param == "rpn":
        with (
            optswarm.Server(binary=str(BUILD / "rpn")) as server,
            optswarm.CompilerEnv(
                ROOT / "examples/backend/sum.rpn",
                "length",
                "length",
                address=server.address,
                extra_actions=(),
            ) as env,
        ):
            yield env, ["fold", "commute"]
        return
    if request.param == "cluster":
        cluster.coordinator()
        cluster.worker()
    address = cluster.clients if request.param == "cluster" else None
    with gymnasium.make("optswarm/llvm-v0", benchmark=small(), address=address) as env:
        yield env, ["sroa", "inline"]


def test_passes_gymnasiums_own_check(any_env):
    check_env(any_env[0], skip_render_check=True)


def test_a_fork_is_equal_and_independent(any_env):
    env, (first, second) = any_env
    start, _ = env.reset()
    after, reward, *_, info = env.step(first)
    assert reward > 0
    assert not info["action_had_no_effect"]
    with env.fork() as fork:
        assert np.array_equal(fork.multistep([])[0], after)
        assert not fork.step(second)[4]["action_had_no_effect"]
    assert np.array_equal(env.multistep([])[0], after)
    assert env.multistep([])[4]["action_had_no_effect"]
    assert np.array_equal(env.reset()[0], start)
    with pytest.raises(optswarm.BadRequestError, match="no action 999"):
        env.step(999)


@pytest.mark.parametrize("reward", ["instructions_Oz", "size_Oz"])
def test_oz_scores_exactly_one_and_nothing_is_left_behind(reward):
    with gymnasium.make("optswarm/llvm-v0", benchmark=small(), reward_space=reward) as env:
        env.reset()
        assert env.step("default<Oz>")[1] == 1.0
        assert "define" in env.observation["ir"]
        assert env.observation["graph"]["edges"].shape[1] == 2
        assert (
            env.observation["size_O0"]
            > env.observation["size_Oz"]
            == programs.stock_size(env.write_bitcode("out.bc"))
        )
        assert "-passes='default<Oz>'" in env.commandline()
        (server,) = children(os.getpid())
        family = [server, *children(server)]
    assert not any(map(is_alive, family))


def test_a_crash_ends_one_step_and_no_session():
    with (
        optswarm.Server(["--slots", "1"]) as server,
        optswarm.CompilerEnv(
            small(), address=server.address, extra_actions=["trigger-crash-module"]
        ) as env,
    ):
        env.reset()
        env.step("sroa")
        before = env.observation["ir"]
        with env.fork() as other:
            with pytest.raises(
                optswarm.CompilerCrashError, match="trigger-crash-module was killed by SIG"
            ):
                env.multistep(["instcombine", "trigger-crash-module"])
            assert env.observation["ir"] == other.observation["ir"] == before


def test_a_session_on_a_lost_worker_is_rebuilt(cluster):
    cluster.coordinator()
    worker = cluster.worker()
    with optswarm.CompilerEnv(small(), address=cluster.clients) as env:
        env.reset()
        env.multistep(["sroa", "simplifycfg"])
        before = env.observation["ir"]
        worker.kill()
        cluster.worker()
        assert env.observation["ir"] == before


def test_a_vanished_clients_sessions_are_reaped_and_the_limit_holds(cluster):
    address = free_address()
    with optswarm.Server(
        ["--session-timeout", "2s", "--max-sessions", "2", "--metrics", address]
    ) as server:
        script = (
            f"import optswarm, time\nenv = optswarm.CompilerEnv({small()!r}, "
            f"address={server.address!r})\nenv.reset()\ntime.sleep(600)"
        )
        client = cluster.start(sys.executable, "-c", script)
        with optswarm.CompilerEnv("small.c", address=server.address) as env:
            env.reset()
            until(lambda: metric(address, "sessions_open") == 2)
            with pytest.raises(optswarm.LimitError, match="2 sessions"):
                env.fork()
            client.send_signal(signal.SIGKILL)
            until(lambda: metric(address, "sessions_leaked_total") == 1)
            assert env.step("sroa")[1] > 0


def test_datasets():
    run(
        "clang-14",
        "-O1",
        "-Xclang",
        "-disable-llvm-passes",
        "-c",
        "-emit-llvm",
        small(),
        "-o",
        "typed.bc",
    )
    small("folder/a.c"), small("folder/b.c")
    with optswarm.CompilerEnv("folder") as env:
        assert {env.reset(seed=seed)[1]["benchmark"] for seed in range(8)} == {
            "folder/a.c",
            "folder/b.c",
        }
        for benchmark in ("typed.bc", "generator://csmith/1", "generator://llvm-stress/1"):
            env.reset(benchmark=benchmark)
            assert env.step("default<Oz>")[1] == 1.0
        with pytest.raises(optswarm.BadRequestError, match="missing.c: No such file"):
            env.reset(benchmark="missing.c")


def test_only_the_size_fails_where_code_generation_does():
    text = (
        "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\ndefine i32 @f() {\n%x "
        "= call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\nret i32 %x\n}"
    )
    with optswarm.CompilerEnv(small("foreign.ll", text)) as env:
        env.reset()
        with pytest.raises(optswarm.ObservationError, match="Cannot select"):
            env.observation["size"]
        env.step("instcombine")
        assert env.observation["instructions"] == 2


def test_vector_environment():
    with gymnasium.make_vec("optswarm/llvm-v0", 3, benchmark=small(), max_episode_steps=1) as envs:
        first, _ = envs.reset(seed=0)
        names = envs.envs[0].action_names
        actions = [names.index(name) for name in ("sroa", "default<Oz>", "lower-switch")]
        _, rewards, _, truncated, infos = envs.step(actions)
        assert list(rewards[1:]) == [1, 0]
        assert list(infos["action_had_no_effect"]) == [False, False, True]
        assert truncated.all()
        assert np.array_equal(envs.step(actions)[0], first)


def test_result_files_are_written_and_validated():
    with optswarm.CompilerEnv(small()) as env:
        env.reset()
        env.multistep(["mem2reg", "gvn"])
        state = env.state
    old = state._replace(commandline="opt -mem2reg -gvn input.bc -o output.bc")
    optswarm.write_results("results.csv", [state, old])
    assert Path("results.csv").read_text().startswith("benchmark,reward,walltime,commandline\n")
    programs.optswarm("validate", "results.csv")
    optswarm.write_results(
        "bad.csv", [state._replace(reward=2), old._replace(commandline="opt -mem2reg -constprop")]
    )
    errors = programs.optswarm("validate", "bad.csv", status=1).stderr
    assert "rewards differ" in errors
    assert "no longer exist, and were left out: -constprop" in errors


def test_jobs_client_with_keys(cluster):
    programs.optswarm("keygen", "keys")
    cluster.flags = ["--keys", "keys"]
    cluster.coordinator()
    cluster.worker()
    with optswarm.Jobs(cluster.clients, "keys") as jobs:
        job = jobs.submit(small(), episodes=3)
        assert jobs.wait(job, 120)["episodes"] == 3
        assert jobs.fetch(job, "out")["programs"][0]["name"] == "small"
        jobs.delete(job)
        with pytest.raises(optswarm.NotFoundError):
            jobs.status(job)


def test_the_example_learns():
    lines = run(
        sys.executable, ROOT / "examples/policy_gradient.py", small(), 300
    ).stdout.splitlines()
    chance, learned = (float(line.split()[1]) for line in lines)
    assert learned > chance + 0.2


def test_the_packaged_descriptors_are_current():
    run("protoc", "-I", ROOT, "--include_imports", "-o", "api.desc", ROOT / "proto/api.proto")
    assert Path("api.desc").read_bytes() == (ROOT / "python/optswarm/api.desc").read_bytes()
