"""`simwire robustness` and `simwire.robustness`: the clean run, the conditions, and the paired loss under each."""

import shlex

import pytest

import simwire as api
from simwire_bus.stored.conditions import read_conditions
from simwire_harness.results.labels import conditions_in, label_of
from tests.commands import invoke
from tests.harness.report.helpers import read_csv
from tests.node.families.toy.simulator import Homing
from tests.node.families.toy.test_toy import TOYS
from tests.support import simwire, summary_of, write_policy

POLICY = """
    import pathlib
    from tests.node.families.toy.simulator import Homing

    class Policy(Homing):
        def act(self, observation, info):
            if "delay" in info and (trap := pathlib.Path("trap")).exists():
                trap.unlink()
                raise RuntimeError("out of memory")
            return super().act(observation) * bool(info["language_prompt"])
"""
SCHEDULE = ["--track", "toy", "--tasks", "cross", "--oracle", "--renderer", "raster"]


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        ("clean", {}),
        (" Light ", {"perturb": "light:2"}),
        ("DELAY = 100 ms, noise:1 ,camera", {"delay": "100ms", "perturb": "camera,noise:1"}),
        ("delay:3,cameras:above:32,aside:depth", {"delay": "3", "cameras": "above:32,aside:depth"}),
    ],
)
def test_conditions_are_read_as_typed_and_as_their_label_has_them(typed, options):
    assert conditions_in(typed) == read_conditions(**options) == conditions_in(label_of(conditions_in(typed)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--under", "light", "--under", "fog"], "no kind 'fog'"),
        (["--under", "delay:1,delay:2"], "one run's conditions"),
        (["--under", "cameras:nowhere"], "no camera 'nowhere'"),
        (["--under", "delay:0"], "nothing but the clean run"),
        (["--delay", "3"], "leave out --delay"),
        (["--cameras", "corner2:64", "--under", "cameras:corner2:64"], "nothing but the clean run"),
        (["--shard", "0/2"], "leave out --shard"),
    ],
)
def test_a_condition_that_cannot_be_played_is_refused_before_any_is(tmp_path, options, cause):
    assert cause in invoke("robustness", "--policy", "zero", *options, "--output-dir", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_the_command_goes_on_after_an_error_and_shows_the_loss_under_each_condition(tmp_path):
    command = ["robustness", "--policy", write_policy(tmp_path, POLICY), *SCHEDULE]
    (tmp_path / "trap").touch()
    said = simwire(*command, "--under", "delay:12", "--under", "no-instruction", cwd=tmp_path, env=TOYS, status=1)
    again = next(line for line in said.splitlines() if line.startswith("To finish the run: simwire robustness"))
    said = simwire(*shlex.split(again.partition("simwire ")[2]), cwd=tmp_path, env=TOYS)
    (root,) = (tmp_path / "simwire-runs").iterdir()
    rows = [(row["run"], row["difference"]) for row in read_csv(root / "compare/runs.csv")]
    assert rows == [("clean", ""), ("delay:12", "-1.0"), ("no-instruction", "-1.0")]
    assert "This compares conditions" in said and (root / "compare/chart.svg").is_file()
    assert summary_of(root / "delay12")["continued"] == 1 and summary_of(root / "clean")["episodes"][0]["retained"]


def test_the_call_plays_a_live_model_with_its_cameras_in_every_run(tmp_path, monkeypatch):
    for name, value in TOYS.items():
        monkeypatch.setenv(name, str(value))
    schedule = {"track": "toy", "tasks": "cross", "oracle": True, "renderer": "raster"}
    result = api.robustness(Homing(), ["light:1", "delay:12"], **schedule, cameras=["aside:32"], output_dir=tmp_path)
    folders = [tmp_path / name for name in ("clean", "light1-v1", "delay12")]
    assert all(api.load(folder).protocol_id.endswith("+cameras-aside.32x32.rgb") for folder in folders)
    assert (result.varies, result.baseline.label, result.baseline.mean) == ("conditions", "clean", 1)
    assert (result["light:1"].difference, result["delay:12"].difference) == (0, -1)


@pytest.mark.sweep
def test_no_old_run_outlives_an_overwrite_that_stopped_early(tmp_path):
    command = ["robustness", *SCHEDULE, "--under", "light", "--output-dir", tmp_path / "out"]
    simwire(*command, "--policy", "zero", env=TOYS)
    broken = write_policy(tmp_path, "class Policy:\n    def act(self, observation):\n        raise ValueError")
    simwire(*command, "--policy", broken, "--overwrite", cwd=tmp_path, env=TOYS, status=1)
    assert [path.parent.name for path in (tmp_path / "out").glob("*/summary.json")] == ["clean"]
