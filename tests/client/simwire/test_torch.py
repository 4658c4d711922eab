"""Real torch modules and Hydra's containers. `just check-torch` installs them and runs this."""

import pytest

import simwire
from simwire_bus.options import Options
from simwire_client._modules import evaluation_mode
from tests.client.simwire.test_live_models import QUICK, modes, weights

pytestmark = pytest.mark.sweep


@pytest.fixture
def torch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def evaluator():
    with simwire.Evaluator(**QUICK) as evaluator:
        yield evaluator


@pytest.fixture
def group(torch, tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/group", rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@pytest.fixture
def agent(torch):
    class Agent(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())
            self.chosen = set()

        def forward(self, observation, t0=False):
            assert t0 is False
            action = self.layers(torch.eye(4))[0].tanh()
            self.chosen.add(tuple(action.tolist()))
            return action

    return Agent()


@pytest.mark.parametrize("wrapper", ["none", "DataParallel", "DistributedDataParallel", "compiled", "closure"])
def test_dropout_is_off_and_batch_norm_learns_nothing(torch, group, evaluator, agent, wrapper):
    wrappers = {
        "none": lambda module: module,
        "compiled": lambda module: torch.compile(module, backend="eager"),
        "closure": lambda module: torch.no_grad()(lambda observation: module(observation)),
    }
    agent.layers[0].eval()
    before = weights(agent), modes(agent)
    evaluator.run((wrappers.get(wrapper) or getattr(torch.nn.parallel, wrapper))(agent))
    assert len(agent.chosen) == 1 and (weights(agent), modes(agent)) == before


def test_an_activation_named_act_is_refused_by_name(torch, evaluator, agent):
    for model, activation in [
        (agent, torch.nn.Tanh()),
        (type(agent)(), torch.tanh),
        (type(agent)(), torch.nn.functional.gelu),
    ]:
        model.act = activation
        with pytest.raises(simwire.UsageError, match="`act` is the activation"):
            evaluator.run(model)


def test_the_digest_sees_a_change_in_a_tensor_of_any_kind(torch, group):
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

    kinds = [
        *(
            lambda t, dtype=dtype: t.to(dtype)
            for dtype in (torch.bfloat16, torch.float8_e4m3fn, torch.bool, torch.cfloat)
        ),
        lambda t: t.T[1, 1],
        lambda t: t.to_sparse(),
        lambda t: torch.quantize_per_tensor(t, 0.1, 0, torch.qint8),
        lambda t: distribute_tensor(t, init_device_mesh("cpu", (1,)), [Shard(0)]),
        lambda t: t.repeat(2100, 2100).T,
    ]
    for kind in kinds:
        modules = [torch.nn.Identity() for _ in range(3)]
        for module, value in zip(modules, [0.0, 0.0, 1.0], strict=True):
            module.register_buffer("held", kind(torch.full((2, 2), value)))
        first, same, other = map(weights, modules)
        assert first == same != other


def test_modules_with_no_data_or_a_fixed_mode_are_taken_as_they_are(torch):
    linear = torch.nn.Linear(2, 2)
    exported = torch.export.export(linear, (torch.zeros(2),)).module()
    frozen = torch.jit.freeze(torch.jit.script(torch.nn.Linear(2, 2)).eval())
    meta, lazy = torch.nn.Linear(2**16, 2**16, device="meta"), torch.nn.LazyLinear(2)
    with evaluation_mode([exported, frozen, meta, lazy]):
        assert not (meta.training or lazy.training)
    assert weights(exported) == weights(linear) and weights(meta) and weights(lazy) and weights(frozen) is None


def test_a_tensor_with_a_state_is_refused_by_name(torch, evaluator):
    with pytest.raises(simwire.SimwireError, match=r"tuple of \(Tensor, Tensor\)"):
        evaluator.run(lambda: (torch.zeros(4), torch.zeros(1, 64)))


def test_hydras_lists_and_dicts_are_options(evaluator, tmp_path):
    text = "{step: 5, eval: {tasks: [push-v3], perturb: [], policy_args: {step: '${step}', sizes: [1, {a: 2}]}}}"
    config = pytest.importorskip("omegaconf").OmegaConf.create(text)
    result = evaluator.run(lambda: None, **config.eval, output_dir=tmp_path)
    assert list(result.tasks) == ["push-v3"]
    assert Options().updated(config.eval).policy_args == '{"step": 5, "sizes": [1, {"a": 2}]}'
