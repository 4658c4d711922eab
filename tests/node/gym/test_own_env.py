"""A lab's own Gymnasium env, scored in one line, and held against the loop that the lab would write."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import simwire
from simwire_evidence.video import decode_video
from tests.client.bridges.model_servers import ModelServer
from tests.client.builds import build_cpp, build_js
from tests.commands import invoke
from tests.harness.report.helpers import read_csv, texts
from tests.node.gym import lab_envs
from tests.node.gym.plain_loop import outcomes_of, plain_loop
from tests.support import REPOSITORY, events_of, serve, summary_of
from tests.support import simwire as command

MODULE = "tests.node.gym.lab_envs"
SLIDE, SHAPED, VISITOR = f"{MODULE}:lab/Slide-v0", f"{MODULE}:lab/Shaped-v0", f"{MODULE}:Visitor"
VISITORS = {
    "visitor.js": """
        import { Client } from "simwire";
        const client = new Client();
        await client.play(({ raw }) => Array.from(raw.task[0].data, (goal) => (raw.task[1] < 4 ? goal : -goal)));
        client.close();
    """,
    "visitor.cpp": """
        #include <simwire.hpp>
        int main() {
          simwire::Client().play([](const simwire::Value& seen, std::int64_t step) {
            const simwire::Array goal = seen["raw"]["task"].items().at(0).array();
            const double sign = step < 4 ? 1 : -1;
            return std::optional(simwire::Chunk{{sign * goal.at<double>(0), sign * goal.at<double>(1)}});
          });
        }
    """,
}


@pytest.fixture(scope="module")
def evaluator():
    with simwire.Evaluator(episodes=2) as warm:
        yield warm


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def slider(observation):
    return lab_envs.visit_the_goal(observation["raw"])


def play(*options, env=SLIDE, status=0, **variables):
    options = ["eval", "--env", env, "--policy", VISITOR, "--episodes", 2, "--output-dir", "run", *options]
    return command(*options, status=status, env={"PYTHONPATH": REPOSITORY, **variables})


def test_it_has_the_outcomes_of_a_plain_loop_and_goes_through_every_command(evaluator):
    seen = []

    def model(observation, info):
        seen.append((observation, info["language_prompt"]))
        return slider(observation)

    options = {"env": SLIDE, "env_args": {"pixels": True}, "instruction": "Slide to the dot", "episodes": 4}
    result = evaluator.run(model, **options, profile="mine")
    plain = plain_loop("lab/Slide-v0", lab_envs.visit_the_goal, 4, pixels=True)
    assert outcomes_of(result) == plain and result.score == 0.5
    assert result.protocol_id.startswith("gym/tests/Slide-v0/pixels=true/control8/")
    assert " on Slide-v0." in (result.path / "report/tasks.md").read_text().splitlines()[0]
    (observation, prompt), own = seen[0], lab_envs.Slide(pixels=True).reset(seed=1000)[0]
    raw = observation["raw"]
    np.testing.assert_equal(raw, own)
    assert (prompt, type(raw["task"]), raw["position"].dtype) == ("Slide to the dot", tuple, np.float32)
    assert np.shares_memory(raw["pixels"]["top"], observation["images"]["top"]) and raw["position"].flags.writeable
    assert np.shares_memory(raw["position"], observation["state"]["position"])
    assert list(observation["state"]) == ["position", "task.0", "task.1"]
    source = events_of(result.path, "Slide-v0-0")[0]["provenance"]["source"]
    assert source["versions"].keys() == {"gymnasium", "numpy", "tests"} and source["files"] > 0
    assert "Verified: 4 episodes" in invoke("verify", result.path)
    assert "36 of 36 pictures are identical" in invoke("replay", result.path, "--pixels", "--workers", 1)
    invoke("export", result.path, "--scored-goals", "--privileged", "--output-dir", "dataset")
    features = json.loads(Path("dataset/meta/info.json").read_text())["features"]
    assert features["observation.image"]["shape"] == [18, 34, 3]
    late = evaluator.run(model, **options, delay=2)
    assert "This compares conditions" in invoke("compare", result.path, late.path)
    assert "Verified" in invoke("verify", late.path) and "Confirmed: 4" in invoke("replay", late.path, "--workers", 1)
    ran = [event["action"] for event in events_of(late.path, "Slide-v0-0", "native_start") if event["action"]]
    assert ran[:6] == [own["task"][0].astype(np.float32).tolist()] * 6  # the first is on time, and then it is repeated


def test_several_envs_are_tasks_and_are_played_in_batches_and_shards(evaluator):
    options = {"env": [SLIDE, f"{MODULE}:lab/ShortSlide-v0"], "env_args": {"key": "solved"}, "success_key": "solved"}
    for shard in "01":
        evaluator.run(
            lab_envs.Visitor(),
            **options,
            policy_args={"name": "visitor"},
            episodes=3,
            batch=2,
            shard=f"{shard}/2",
            output_dir=shard,
        )
    invoke("merge", "0", "1", "--output-dir", "whole")
    ids = ["lab/Slide-v0", "lab/ShortSlide-v0"]
    plain = [each for name in ids for each in plain_loop(name, lab_envs.visit_the_goal, 3, "solved", key="solved")]
    assert outcomes_of(simwire.load("whole")) == plain and any(success for success, *_ in plain)


def test_an_env_that_reports_no_success_is_scored_by_its_return_and_filmed_through_render(evaluator, visit):
    options = {"env": f"{MODULE}:lab/EndlessSlide-v0", "env_args": {"key": None, "luck": "global"}, "max_steps": 5}
    result = evaluator.run(slider, **options)
    returns = [episode.total_reward for episode in result.episodes]
    assert (result.measure, result.score) == ("return", pytest.approx(np.mean(returns))) and result.interval
    assert "success_rate" not in result.metrics() and "Solved" not in str(result)
    said = invoke("report", result.path, "--videos", "all")
    assert "Drew the videos of 2 episodes" in said and "The env reports no success" in said and "0/2" not in said
    frames = list(decode_video(next((result.path / "report/videos").iterdir()), 10))
    assert (len(frames), frames[0].width, frames[0].height) == (6, 100, 52)
    assert not {"solved", "rate"} & read_csv(result.path / "report/tasks.csv")[0].keys()
    page = visit(result.path / "report.html")
    assert not any(word in texts(page, "body")[0] for word in ("0/2", "0 of 2", "failure"))


@pytest.mark.parametrize(
    "options",
    [
        {"env": SLIDE, "env_args": {"key": "success", "key_at_end": True}},
        {"env": f"{MODULE}:lab/Cheering", "success_key": "hooray"},
    ],
)
def test_success_is_found_in_an_env_that_tells_only_at_the_end_or_only_on_success(evaluator, options):
    result = evaluator.run(lambda seen: seen["raw"]["task"][0], **options)
    assert (result.measure, result.score) == ("success", 1)


def test_a_named_key_alone_tells_of_success(evaluator):
    options = {"env": f"{MODULE}:lab/Lenient-v0", "episodes": 1}
    assert [evaluator.run(slider, **options, success_key=key).score for key in ("is_success", "success")] == [1, 0]


def test_a_fraction_is_no_success(evaluator):
    with pytest.raises(simwire.SimwireError, match=r"is 0\.25, and success must be true or false"):
        evaluator.run(slider, env=f"{MODULE}:lab/Lenient-v0", success_key="progress")


def test_a_rate_of_0_by_a_key_that_was_never_seen_is_not_silent(evaluator):
    result = evaluator.run(lambda: [0, 0], env=f"{MODULE}:lab/Cheering", success_key="hooray")
    assert result.score == 0 and "gave no info['hooray']" in summary_of(result.path)["warnings"][0]


def test_an_agent_with_predict_acts_in_the_shape_of_its_space(evaluator):
    class Agent:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return np.array([[1.0, 2.0], [3.0, 4.0]]), None

    assert evaluator.run(Agent(), env=SHAPED, env_args={"actions": "box"}, episodes=1).score == 3 * 10


@pytest.mark.parametrize(
    ("actions", "observations", "action", "gain"),
    [
        ("discrete", "tuple", np.int64(-1), -1),
        ("box", "planes", [0.1, 1e40, -1e40, 0.2], 0.2),
        pytest.param("multi", "cloud", [1, 4], 5, marks=pytest.mark.sweep),
        pytest.param("binary", "discrete", [1, 1], 2, marks=pytest.mark.sweep),
    ],
)
def test_each_kind_of_space_is_carried(evaluator, actions, observations, action, gain):
    seen, options = [], {"env": SHAPED, "env_args": {"actions": actions, "observations": observations}, "episodes": 1}
    result = evaluator.run(lambda observation: seen.append(observation) or action, **options)
    assert result.score == pytest.approx(3 * gain)
    np.testing.assert_equal(seen[0]["raw"], lab_envs.Shaped(actions, observations).reset(seed=1000)[0])
    if observations == "planes":
        assert np.array_equal(seen[0]["images"]["image"], seen[0]["raw"].transpose(1, 2, 0))
    assert evaluator.run("random", **options).complete


@pytest.mark.parametrize(("action", "said"), [(0.5, "must be a whole number"), (2, "first and last choices")])
def test_a_choice_that_does_not_exist_is_the_policys_error(evaluator, action, said):
    with pytest.raises(simwire.SimwireError, match=said):
        evaluator.run(lambda: action, env=SHAPED, env_args={"observations": "tuple"})


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"env": f"{MODULE}:lab/EndlessSlide-v0"}, "no time limit.*--max-steps"),
        ({"env": "no_such_module:Env-v0"}, "cannot import no_such_module with .*--env-python"),
        ({"env": f"{MODULE}:lab/Slid-v0"}, "has no env lab/Slid-v0.*Did you mean: `Slide`"),
        ({"env": SLIDE, "env_args": {"colour": 1}}, "unexpected keyword argument 'colour'"),
        ({"env": SLIDE, "success_key": "won"}, "gave no 'won'.*its info are: is_success"),
        ({"env": f"{MODULE}:lab/Cheering", "max_steps": 9}, "TimeLimit inside it ends each episode after 8"),
        ({"env": SHAPED, "env_args": {"actions": "dict"}}, "its action space is a Dict"),
        ({"env": SHAPED, "env_args": {"observations": "sequence"}}, "has a Sequence"),
        ({"env": [SLIDE, SHAPED]}, "evaluate them in separate runs"),
        ({"env": SLIDE, "cameras": "render"}, "leave out --cameras"),
        ({"env": SLIDE, "clip_actions": True}, "never clips"),
        ({"env": SLIDE, "track": "mt50"}, "leave out --track"),
        ({"env": SLIDE, "env_args": "pixels=true"}, "must be a JSON object"),
        ({"env": SLIDE, "env_args": {"api_key": "abc123"}}, "holds a credential"),
        ({"env": SLIDE, "env_python": "/no/such/python"}, "--env-python must name a Python"),
        ({"env": [SLIDE, SLIDE]}, "twice"),
        ({"instruction": "Push"}, "name that with --env"),
    ],
)
def test_what_cannot_be_played_is_refused_before_a_run_begins(evaluator, options, said):
    with pytest.raises(simwire.UsageError, match=said):
        evaluator.run("zero", **options, output_dir="run")
    assert not Path("run").exists()


def test_an_env_is_known_by_its_code_and_its_files_and_not_by_the_policy_beside_it(evaluator):
    Path("lab/assets").mkdir(parents=True)
    shutil.copy(lab_envs.__file__, "lab/envs.py")
    Path("lab/__init__.py").write_text("from lab import envs; open('gain.txt').read()")
    for name in ("gain.txt", "lab/assets/scene.xml", "lab/policy.py"):
        Path(name).write_text("1")
    first = evaluator.run(slider, env="lab/Slide-v0", episodes=1)
    Path("lab/policy.py").write_text("2")
    assert "Confirmed: 1" in invoke("replay", first.path, "--workers", 1)
    for name in ("gain.txt", "lab/assets/scene.xml"):
        Path(name).write_text("2")
        assert "is not the env that the run began with" in invoke("replay", first.path, status=1)
        Path(name).write_text("1")
    Path("lab/envs.py").write_text(Path("lab/envs.py").read_text().replace("-distance,", "-2 * distance,"))
    second = evaluator.run(slider, env="lab/Slide-v0", episodes=1)
    assert second.overall.total_reward == 2 * first.overall.total_reward  # no warm node kept the old module
    with pytest.raises(simwire.UsageError, match="cannot be compared: protocol is gym/lab/Slide-v0/"):
        simwire.compare(first, second)


def test_an_env_that_raises_is_an_infrastructure_error_with_its_traceback_and_is_continued():
    said = play(status=1, SLIDE_FAULT="raises")
    error = summary_of("run")["episodes"][0]["error"]
    assert error["source"] == "infrastructure" and "in _misbehave" in error["message"] and "in _misbehave" in said
    assert "RuntimeError: the cable snapped" in error["message"]
    play("--continue", "--env-python", sys.executable)
    assert outcomes_of(simwire.load("run")) == plain_loop("lab/Slide-v0", lab_envs.visit_the_goal, 2)


@pytest.mark.parametrize("fault", ["sleeps", pytest.param("locks", marks=pytest.mark.sweep)])
def test_an_env_that_hangs_is_an_infrastructure_error_with_its_traceback(fault):
    said = play("--episodes", 1, "--env-timeout", 5, status=1, SLIDE_FAULT=fault)
    assert summary_of("run")["episodes"][0]["end_reason"] == "infrastructure_error" and "in _misbehave" in said


def test_an_env_that_does_not_repeat_is_scored_and_compared_and_the_rest_say_why_not(evaluator):
    fickle = {"env": SLIDE, "env_args": {"luck": "fresh"}}
    first, second = evaluator.run(slider, **fickle), evaluator.run("zero", **fickle)
    assert first.complete and "Verified" in invoke("verify", first.path) and simwire.compare(first, second).complete
    for words in (["replay", first.path], ["report", first.path, "--videos", "all"]):
        assert "does not repeat" in invoke(*words, status=1)
    said = play("--env-args", '{"luck": "fresh"}', status=1, VISITOR_BREAKS=1)
    assert "Warning: lab/Slide-v0 does not repeat" in said
    assert "Cannot be continued: Slide-v0-0, Slide-v0-1: its env does not repeat" in said


@pytest.mark.sweep
def test_workers_other_languages_servers_and_the_other_ways_to_play_take_an_env(tmp_path):
    options = ["--env", SLIDE, "--env-args", '{"pixels": true}', "--instruction", "Slide", "--episodes", 2]
    user = {"env": {"PYTHONPATH": REPOSITORY}}

    def played(name, policy, *more):
        command("eval", "--policy", policy, *more, "--output-dir", name, **user)
        assert "Verified: 2 episodes" in invoke("verify", name)
        return outcomes_of(simwire.load(name))

    plain = plain_loop("lab/Slide-v0", lab_envs.visit_the_goal, 2)
    assert played("workers", VISITOR, *options, "--workers", 2) == plain
    assert played("again", VISITOR, "--manifest", "workers", "--perturb", "noise", "--delay", "measured") != plain
    assert "Confirmed: 2" in invoke("replay", "again", "--pixels")
    assert "Filmed 2 of 2" in invoke("replay", "workers", "--camera", "render")
    for name, source in VISITORS.items():
        (folder := tmp_path / name.partition(".")[2]).mkdir()
        (program := tmp_path / name).write_text(source)
        words = build_js(folder, program)[0] if program.suffix == ".js" else build_cpp(folder, program)
        assert played(f"by-{folder.name}", f"exec:{shlex.join(words)}", *options) == plain
    with ModelServer("openpi", tmp_path) as server:
        played("openpi", server.url, *options, "--policy-args", '{"action_columns": [0, 1]}')
    with serve(*options, "--output-dir", "served", **user) as node:
        user["env"]["RSI_SIM_SERVER_TOKEN"] = node.token
        command("eval", "--policy", VISITOR, "--connect", node.endpoint, **user)
    assert outcomes_of(simwire.load("served")) == plain
    assert "noise" in command("robustness", "--policy", VISITOR, *options, "--output-dir", "robust", **user)
