"""What simwire does with a model's modules, shown on one that is shaped like torch's. test_torch.py has real ones."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import simwire
from simwire_client._modules import evaluation_mode
from simwire_client.live import LiveHost
from tests.support import write_policy

QUICK = {
    "track": "starvla",
    "tasks": "reach-v3",
    "episodes": 2,
    "max_steps": 3,
    "state_only_smoke": True,
    "evidence": "actions",
}
STILL = [0.0] * 4


class Module:
    def __init__(self, *children, size=4):
        self.training, self.inner, self.weight = True, children, np.zeros(size, np.float32)

    def children(self):
        return self.inner

    def modules(self):
        return [self, *(module for child in self.inner for module in child.modules())]

    def state_dict(self):
        return {str(number): module.weight for number, module in enumerate(self.modules())}

    def train(self, mode=True):
        for module in self.modules():
            module.training = mode

    def forward(self, observation):
        return STILL


class DataParallel(Module):
    module = property(lambda self: self.inner[0])


NETWORK = Module()


def modes(network):
    return [module.training for module in network.modules()]


def weights(model):
    return LiveHost(model, batched=False, seeded=False, pdb=False).weights


@pytest.fixture(scope="module")
def evaluator():
    with simwire.Evaluator(**QUICK) as evaluator:
        yield evaluator


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "holding",
    [
        lambda network: network.forward,
        lambda network: lambda observation: network.forward(observation),
        lambda network: functools.partial(Module.forward, network),
        lambda network: SimpleNamespace(act=print, parts={"heads": [network]}),
        lambda network: lambda observation: NETWORK.forward(observation),
    ],
)
def test_a_module_is_found_wherever_the_model_keeps_it(holding):
    model = holding(NETWORK)
    before = weights(model)
    with evaluation_mode(model):
        assert not NETWORK.training
    assert NETWORK.training and weights(model) == before
    NETWORK.weight[3] += 1
    assert weights(model) != before


def test_every_tensor_of_a_large_model_counts_and_a_model_with_none_has_no_digest():
    large = Module(small := Module(), size=2**24)
    digests = {weights(large.forward)}
    for module in (small, large):
        module.weight += 1
        digests.add(weights(large.forward))
    assert len(digests) == 3 and weights(lambda: STILL) is None


def test_a_training_loop_that_is_named_train_is_not_run():
    class Agent(Module):
        def train(self, replay_buffer):
            raise AssertionError

    with evaluation_mode(agent := Agent(Module())):
        assert modes(agent) == [False, False]
    assert modes(agent) == [True, True]


def test_a_module_that_two_evaluations_share_is_restored_by_the_last():
    first, second = evaluation_mode(network := Module()), evaluation_mode(network)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert not network.training
    assert network.training


@pytest.mark.parametrize("ending", [None, KeyError, KeyboardInterrupt])
def test_a_model_plays_in_evaluation_mode_and_each_module_gets_its_own_mode_back(evaluator, ending):
    class Agent(Module):
        def act(self, observation, t0=False):
            seen.append((*modes(self), t0))
            if ending:
                raise ending
            return STILL

    seen, agent = [], Agent(frozen := Module(), Module())
    frozen.train(False)
    if ending:
        with pytest.raises(ending):
            evaluator.run(agent)
    else:
        evaluator.run(DataParallel(agent))
    assert set(seen) == {(False,) * 4} and modes(agent) == [True, False, True]


def test_a_factorys_model_plays_in_evaluation_mode(evaluator, tmp_path):
    source = """
        class Policy:
            training = True
            def train(self, mode=True): self.training = mode
            def modules(self): return [self]
            children = state_dict = dict
            def act(self): assert not self.training
        """
    assert evaluator.run(write_policy(tmp_path, source)).complete


@pytest.mark.parametrize("hook", ["reset", "begin_episode", "end_episode"])
def test_a_batch_refuses_a_hook_that_is_not_told_its_env(evaluator, hook):
    model = SimpleNamespace(act_batch=lambda observations: pytest.fail("it played"), **{hook: lambda: None})
    with pytest.raises(simwire.UsageError, match=f"{hook} takes no `env`"):
        evaluator.run(model, batch=2)


def test_an_action_that_comes_with_a_state_is_refused_by_name(evaluator):
    with pytest.raises(simwire.SimwireError, match=r"act returned a tuple of \(ndarray, None\): return only"):
        evaluator.run(lambda: (np.zeros(4), None))
    pair = SimpleNamespace(act_batch=lambda observations: (np.zeros((len(observations), 4)), None))
    with pytest.raises(simwire.SimwireError, match="act_batch returned a tuple"):
        evaluator.run(pair, batch=2)
    assert evaluator.run(lambda: (np.zeros(4), (0, 0, 0.5, 0))).complete


def test_seeded_models_in_two_threads_draw_what_each_would_alone(evaluator):
    def play(evaluator, start):
        drawn = []

        def model():
            drawn.append(np.random.uniform(-1, 1, 4).tolist())
            return drawn[-1]

        start()
        evaluator.run(model, seed_policy=True, max_steps=40)
        return drawn

    with simwire.Evaluator(**QUICK) as other, ThreadPoolExecutor(2) as threads:
        alone = play(evaluator, int)
        assert play(other, int) == alone
        together = threads.map(play, [evaluator, other], [threading.Barrier(2).wait] * 2)
        assert list(together) == [alone, alone]
