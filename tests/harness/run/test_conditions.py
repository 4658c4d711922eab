"""A run under every condition at once: played, broken, continued, verified and replayed."""

import json
import math

import pytest

from simwire_bus.stored.event_lines import events_in
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Run
from simwire_bus.stored.versioned import read_record
from simwire_evidence.check.agreement import run_contradictions, unkept_conditions
from simwire_evidence.manifest import read_manifest
from simwire_evidence.trace import read_trace
from tests.node.families.toy.test_toy import TOYS
from tests.support import events_of, simwire, summary_of, write_policy

POLICY = """
    import json, pathlib, time

    class Policy:
        def reset(self, task_spec):
            self.size, self.instruction = task_spec["action"]["size"], task_spec["instruction"]

        def act(self, observation, info):
            if info["step"] and (trap := pathlib.Path("trap")).exists():
                trap.unlink()
                raise RuntimeError("out of memory")
            time.sleep(0.06 * pathlib.Path("slow").exists())
            shapes = {name: image.shape for name, image in observation["images"].items()}
            told = {**info, "shapes": shapes, "task": self.instruction, "round": observation.get("round")}
            with open("told.jsonl", "a") as file:
                print(json.dumps(told), file=file)
            return [[(info["step"] + row) / 20] * self.size for row in range(1, 4)]
"""
LOOKS = ["--perturb", "camera,light:3", "--perturb", "texture,noise:1,wording", "--cameras", "above:32,aside:depth"]


def evaluate(folder, name, *options, status=0):
    common = ["--policy", write_policy(folder, POLICY), "--renderer", "raster", "--replan-interval", 1]
    return simwire("eval", *common, *options, "--output-dir", name, cwd=folder, env=TOYS, status=status)


def told_in(folder):
    return [json.loads(line) for line in (folder / "told.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def continued(tmp_path_factory):
    folder, options = (
        tmp_path_factory.mktemp("conditions"),
        ["--track", "toy", "--tasks", "nudge", "--delay", 3, *LOOKS],
    )
    (folder / "trap").touch()
    evaluate(folder, "run", *options, status=1)
    evaluate(folder, "run", *options, "--continue")
    return folder


def test_a_continued_episode_goes_on_with_the_rest_of_its_chunk_and_the_same_looks(continued):
    run = RunDirectory(continued / "run")
    broken, whole = (read_trace(run, run.episodes / f"nudge-{n}") for n in range(2))
    assert read_manifest(run, run.episodes / "nudge-0").start.claim.breaks
    assert broken.actions == whole.actions and broken.delayed == [True, True, True, False] * 3
    assert [round(20 * east) for east, _ in whole.actions] == [0, 0, 0, 1, 2, 3, 0, 5, 6, 7, 0, 9]
    assert "Verified" in simwire("verify", run.root)
    output = simwire("replay", run.root, "--pixels", "--workers", 1, env=TOYS)
    assert "Confirmed: 2 outcomes" in output and "78 of 78 pictures are identical" in output


def test_the_policy_is_told_the_delay_and_the_paraphrase_and_the_evidence_has_the_draws(continued):
    text, shapes = "Take the puck to the mark", {"above": [32, 32, 3], "aside": [64, 64, 3]}
    told = {"language_prompt": text, "task": text, "delay": 3, "shapes": shapes, "round": None}
    assert told_in(continued) == [told | {"step": n, "log": {}} for n in (0, 0, 4, 8, 0, 4, 8)]
    first, second = (events_of(continued / "run", f"nudge-{n}")[0]["provenance"]["perturbations"] for n in range(2))
    assert first["wording"] == {
        "level": 2,
        "original": "Drive the puck to the mark",
        "text": text,
        "written_by": "model",
    }
    assert first["light"]["level"] == 3 and first["light"] != second["light"]
    assert "+raster-v1+delay3+camera2-v1+light3-v1+" in summary_of(continued / "run")["protocol_id"]


def test_a_run_that_hides_a_condition_does_not_verify(continued, tmp_path):
    stated = json.loads((continued / "run/run.json").read_text())
    start = read_manifest(run := RunDirectory(continued / "run"), run.episodes / "nudge-1").start
    for hidden, belied in (({"delay": None}, "not as late"), ({"perturb": "light"}, "other perturbations")):
        (tmp_path / "run.json").write_text(json.dumps(stated | {"settings": stated["settings"] | hidden}))
        forged = read_record(tmp_path / "run.json", Run)
        assert "other conditions" in " ".join(run_contradictions(forged))
        assert belied in " ".join(unkept_conditions(forged.settings, start, events_in(run.episodes / "nudge-1")))


@pytest.mark.sweep
def test_a_measured_delay_is_recorded_continued_and_replayed_and_no_word_is_told(tmp_path):
    options = ["--track", "toy", "--tasks", "nudge", "--evidence", "actions"]
    options += ["--delay", "measured", "--perturb", "no-instruction"]
    (tmp_path / "slow").touch()
    (tmp_path / "trap").touch()
    evaluate(tmp_path, "run", *options, status=1)
    evaluate(tmp_path, "run", *options, "--continue")
    events = events_of(tmp_path / "run", "nudge-0")
    took, late = (
        [e[key] for e in events if e["kind"] == kind]
        for kind, key in (("decision", "latency_s"), ("delay", "controls"))
    )
    assert late == [math.ceil(20 * seconds) for seconds in took] and min(late) >= 2
    told = told_in(tmp_path)
    assert told[0]["delay"] == 0 and {(info["task"], info["language_prompt"]) for info in told} == {("", "")}
    assert " core" in events[0]["provenance"]["machine"]
    assert "Confirmed: 2 outcomes" in simwire("replay", tmp_path / "run", "--workers", 1, env=TOYS)
