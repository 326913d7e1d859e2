"""An environment never shows another state than its own."""

import copy
import os
import pickle
import resource
import signal

import numpy as np
import pytest

from daemons import OPTSWARM, ROOT, free_address, is_alive, until
from programs import SAMPLE, search, small

if not os.environ.get("CI"):
    pytest.importorskip("gymnasium")
import gymnasium  # noqa: E402

import optswarm  # noqa: E402


@pytest.fixture
def env():
    with optswarm.CompilerEnv(small(), render_mode=None) as made:
        made.reset()
        made.step("sroa")
        yield made


def test_an_old_environment_cannot_reach_a_new_session(cluster):
    address = free_address()

    def serve():
        process = cluster.start(OPTSWARM, "serve", "--listen", address)
        process.stdout.readline()
        return process

    server = serve()
    service = optswarm.service.Service(address, None, 60)
    with optswarm.CompilerEnv(small(), service=service) as old:
        old.reset()
        cluster.stop(server)
        serve()
        with optswarm.CompilerEnv(SAMPLE, service=service) as new:
            new.reset()
            with pytest.raises(optswarm.NotFoundError):
                old.step("sroa")


def test_an_interrupted_step_never_happened(env, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = env.commandline(), env.observation["ir"]
    with monkeypatch.context() as patch:
        patch.setattr(optswarm.connection.Connection, "receive", interrupt)
        with pytest.raises(KeyboardInterrupt):
            env.step("default<Oz>")
    assert (env.commandline(), env.observation["ir"]) == before
    assert env.step("sroa")[1] == 0
    assert len(env.actions) == 2


def test_a_forked_process_has_a_state_of_its_own(env):
    before = env.observation["instructions"]
    if (child := os.fork()) == 0:
        try:
            signal.alarm(120)
            same = env.observation["instructions"] == before and env.step("default<Oz>")[1] > 0
            env.close()
            os._exit(0 if same else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert env.observation["instructions"] == before


def test_a_thousand_forks_fit_the_usual_limit_of_descriptors(env):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        forks = [env.fork() for _ in range(1023)]
        assert len({fork.step("instcombine")[1] for fork in forks}) == 1
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    for fork in forks:
        fork.close()


def test_reset_replaces_its_own_dead_server(env):
    pid = env._service.server.pid
    os.kill(pid, signal.SIGKILL)
    until(lambda: not is_alive(pid))
    env.reset()
    assert env.step("sroa")[1] > 0


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_by_itself(env, duplicate):
    before = env.observation["ir"]
    with duplicate(env) as other:
        assert other.observation["ir"] == before
        other.step("default<Oz>")
        assert other.episode_reward > env.episode_reward
    assert env.observation["ir"] == before


def test_an_action_is_a_whole_number(env):
    with pytest.raises(optswarm.BadRequestError, match="3.7"):
        env.step(3.7)
    env.step(np.int64(3))
    assert env.actions[1:] == [3]


def test_a_vector_takes_seeds_and_a_mask(monkeypatch):
    monkeypatch.delattr(gymnasium.vector, "AutoresetMode")  # As in Gymnasium 1.0.
    with optswarm.VectorEnv(2, benchmark=small()) as envs:
        first, _ = envs.reset(seed=[1, 2])
        stepped = envs.step(["sroa", "sroa"])[0]
        mixed, _ = envs.reset(options={"reset_mask": np.array([True, False])})
    assert mixed.tolist() == [first[0].tolist(), stepped[1].tolist()] != first.tolist()


def test_autophase_follows_its_definitions():
    text = (ROOT / "tests/faults/autophase.ll").read_text()
    text += "define void @g(i32 %x) {\nswitch i32 %x, label %a [i32 1, label %a]\na: ret void\n}\n"
    with optswarm.CompilerEnv(small("phis.ll", text)) as env:
        features = dict(zip(env.observation.labels("autophase"), env.reset()[0], strict=True))
    assert [features[name] for name in ("BeginPhi", "returnInt", "numConstOnes")] == [1, 0, 2]


def test_a_session_has_the_searchs_choices():
    with optswarm.CompilerEnv(small(), reward_space="size") as env:
        env.reset()
        choices = env.choices()
        assert {"caller": "sum", "callee": "gcd", "sites": 1} in choices["calls"]
        start = env.observation["size"]
        rewards = [
            env.step_function("gcd", "sroa,instcombine")[1],
            env.set_inlining("sum", "gcd")[1],
        ]
        assert env.observation["ir"].count("call i32 @gcd") == 1
        rewards += [env.set_attribute("main", "frame-pointer=all")[1]]
        assert min(rewards[0], rewards[2]) > 0
        assert sum(rewards) == start - env.observation["size"]
        assert {function["verdict"] for function in env.compare()["functions"]} == {"same"}
        with pytest.raises(optswarm.BadRequestError, match="no function"):
            env.step_function("nothing", "sroa")


def test_pandas_reads_a_searchs_choices():
    import pandas

    program = search(small(), "--episodes", 20)["programs"][0]
    table = pandas.read_csv("optswarm-out/choices.csv")
    assert table.best.sum() == sum(function["best"] for function in program["functions"])
    assert "frame-pointer=all" in table.set_index("function").attributes["main"]
