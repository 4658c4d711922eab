"""The policy host, with the habits of real policies."""

import contextlib
import functools
import json
import random
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from simwire_bus.errors import UsageError
from simwire_bus.wire.hosting import HostConfig, start_host
from simwire_client import Refusal
from simwire_client._hooks import Hooks
from simwire_client._host import load_policy
from tests.support import environment, serve, simwire, write_policy

RESET = {"seed": 7, "task_spec": "spec"}
ACT = {"observation": "seen", "info": "info"}


def decorator(change=lambda keywords: keywords):
    """A decorator whose signature does not tell what it does with the keywords."""

    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **keywords):
            return function(*args, **change(keywords))

        return wrapper

    return decorate


@contextlib.contextmanager
def no_grad():
    yield


async def awaitable(self):
    pass


def hooks_of(name, method):
    return Hooks(type("Policy", (), {name: method})())


@pytest.mark.parametrize(
    ("name", "method", "received"),
    [
        ("reset", lambda self: "nothing", "nothing"),
        ("reset", lambda self, seed: seed, 7),
        ("reset", lambda self, seed, /: seed, 7),
        ("reset", lambda self, task_spec, env=None: (task_spec, env), ("spec", None)),
        ("reset", lambda self, *args, **keywords: (args, keywords), ((), RESET)),
        ("reset", staticmethod(dict), RESET),
        ("reset", None, None),
        ("reset", no_grad()(lambda self, seed: seed), 7),
        ("reset", decorator()(lambda self, seed: seed), 7),
        ("reset", decorator(lambda given: {"rng": given["seed"] + 1})(lambda self, rng: rng), 8),
        ("reset", decorator(lambda given: {} if given == RESET else None)(lambda self: "nothing"), "nothing"),
        ("act", lambda self, obs: obs, "seen"),
        ("act", lambda self, info, observation: (info, observation), ("seen", "info")),
        ("act", lambda self, obs, *, info: (obs, info), ("seen", "info")),
        ("act", lambda self, *args, **keywords: (args, keywords), (("seen", "info"), {})),
        ("act", decorator()(lambda self, obs: obs), "seen"),
        ("act", lambda self, o, i: (o, i), ("seen", "info")),
        ("act", lambda self, obs, step_info=None: step_info, "info"),
        ("act", lambda self, obs, t0=False: t0, False),
        ("act", lambda self, obs, t0=False, *more: (t0, more), (False, ())),
        ("act", lambda self, obs, t0=False, info=None: (t0, info), (False, "info")),
        ("act", no_grad()(lambda self, obs, t0=False: t0), False),
        ("act", decorator()(lambda self, obs, t0=False: t0), False),
    ],
)
def test_a_method_gets_the_arguments_that_it_takes(name, method, received):
    hooks, offered = hooks_of(name, method), RESET if name == "reset" else ACT
    hooks.check(name, list(offered))
    assert [hooks.call(name, **offered) for _ in range(2)] == [received] * 2


@pytest.mark.parametrize(
    ("method", "problem"),
    [
        (lambda self, env: None, "requires env"),
        (no_grad()(lambda self, seed, env: None), "requires env"),
        (lambda: None, "lacks `self`"),
        (True, "is a bool"),
        (awaitable, "async def"),
        (no_grad()(awaitable), "async def"),
    ],
)
def test_what_cannot_be_called_is_refused_with_a_signature_that_works(method, problem):
    with pytest.raises(UsageError, match=rf"{problem}.*def reset\(self, seed, task_spec\)"):
        hooks_of("reset", method).check("reset", list(RESET))


def test_a_methods_own_type_error_does_not_run_it_twice():
    calls = []
    method = decorator(lambda given: {})(lambda self: calls.append(1) + 1)
    with pytest.raises(TypeError, match="unsupported operand"):
        hooks_of("reset", method).call("reset", **RESET)
    assert calls == [1]


@pytest.mark.parametrize(
    ("spec", "message"),
    [("json:Policy", "After the colon"), ("json:__name__", "is a str, which cannot"), ("absent:Policy", "the folder")],
)
def test_a_factory_that_cannot_be_had_gets_the_advice_that_fits(monkeypatch, spec, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(UsageError, match=message):
        load_policy(spec, {})


HABITS = """
    import json, os, random, sys, time, types
    import numpy as np

    drawn, torch_seeds = [random.random()], []
    sys.modules["torch"] = types.SimpleNamespace(manual_seed=torch_seeds.append)

    class Lazy:
        '''A tensor that is computed only when it is read.'''
        def __init__(self, array): self.array, self.shape = array, array.shape
        def __getitem__(self, index): return Lazy(self.array[index])
        def tolist(self): return time.sleep(0.2) or self.array.tolist()

    class Policy:
        def __init__(self):
            self.answers = [np.zeros((1, 8, 4)), Lazy(np.zeros((1, 8, 4))), [[np.zeros(4)] * 8], np.zeros((2, 8, 4))]
        def set_action_dim(self): pass
        def reset(self): drawn.append([random.random(), np.random.rand()])
        def begin_episode(self, seed): self.seed = seed
        def end_episode(self): print(json.dumps([self.seed, drawn, torch_seeds]), file=open("log.json", "w"))
        def act(self, observation): return self.answers.pop(0)
    """


def test_short_hooks_a_batch_of_one_and_the_global_generators(tmp_path):
    schedule = ["--tasks", "reach-v3,push-v3", "--state-only-smoke", "--max-steps", 15]
    with serve(*schedule, "--output-dir", tmp_path / "run") as node:
        variables = {"SIMWIRE_ENDPOINT": node.endpoint, "SIMWIRE_ACTOR_KEY": node.key}
        config = HostConfig(write_policy(tmp_path, HABITS), seeded=True)
        start = partial(subprocess.Popen, cwd=tmp_path, env=environment(**variables))
        assert start_host(config, sys.executable, start).wait() == 0
        played, refused = node.results()
    assert (played.end_reason, played.counters.controls) == ("horizon", 15) and played.latency.max_s >= 0.2
    assert "not (2, 8, 4): send one chunk" in refused.error.message
    seed, drawn, torch_seeds = json.loads((tmp_path / "log.json").read_text())
    assert drawn == [random.Random(0).random(), [random.Random(seed).random(), np.random.RandomState(seed).rand()]]
    assert torch_seeds == [0, seed]


def test_feedback_that_the_track_does_not_give_is_refused_before_any_attempt(tmp_path, home):
    policy = write_policy(tmp_path, "class Policy:\n  def act(self): pass\n  def end_episode(self, success): pass")
    options = ["--tasks", "reach-v3", "--renderer", "raster", "--profile", "p", "--output-dir", "run"]
    output = simwire("eval", "--policy", policy, *options, cwd=tmp_path, status=2)
    assert (
        "requires success" in output and "def end_episode(self)" in output and not list(home.glob("ledger/**/*.json"))
    )


def test_the_client_steps_by_a_batch_of_one_and_by_any_tensor():
    tensor = SimpleNamespace(shape=(2, 4), tolist=lambda: [[0] * 4] * 2)
    with serve("--dev", "--state-only-smoke") as node, node.actor() as client:
        client.reset()
        chunks = [np.zeros((1, 2, 4)), [[[0] * 4] * 2], [tensor], tensor]
        assert [client.step(chunk)["executed"] for chunk in chunks] == [2] * 4
        with pytest.raises(Refusal, match=r"not \(2, 8, 4\): send one chunk"):
            client.step([[np.zeros(4)] * 8] * 2)
