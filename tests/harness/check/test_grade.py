"""`--track plus-privileged`, its hand-in, and `simwire grade`."""

import io
import json
import pickle
import shutil
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from simwire_bus.errors import UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Counters, Result
from simwire_bus.stored.trajectory import read_trajectory
from simwire_evidence.manifest import read_run
from simwire_evidence.video import decode_video
from simwire_harness.check.grade import TrajectoryToGrade, form_of, judge
from simwire_harness.results.summary import read_summary
from simwire_harness.run._hand_in import hand_in
from simwire_pins.metaworld.frozen import FROZEN
from tests.commands import invoke
from tests.plus_reference import holding, reference
from tests.support import events_of, simwire, summary_of, write_policy

TASK = "handle-press-v3"
GOOD = np.zeros((3, 4))
SEARCHER = """
    import numpy as np
    from simwire_client import OBSERVE, RESTART

    class Policy:
        def reset(self, **_):
            self.answers = iter([np.ones((500, 4)), OBSERVE, RESTART, np.load("solution.npy")])

        def act(self, observation, info):
            with open("seen.txt", "a") as file:
                print(info["step"], len(observation["images"]), observation["state"]["success"][0], file=file)
            return next(self.answers, None)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A policy that uses up one trajectory, looks, starts again and then solves the task."""
    folder, trace = tmp_path_factory.mktemp("privileged"), reference(TASK)
    np.save(folder / "solution.npy", trace.actions)
    options = ["--track", "plus-privileged", "--tasks", TASK, "--renderer", "raster", "--output-dir", "run"]
    output = simwire("eval", "--policy", write_policy(folder, SEARCHER), *options, cwd=folder)
    return SimpleNamespace(folder=folder, directory=folder / "run", trace=trace, output=output)


def test_a_policy_may_restart_at_the_horizon_and_gets_images_only_when_it_asks(run):
    seen = (run.folder / "seen.txt").read_text().splitlines()
    assert seen == ["0 0 0.0", "500 0 0.0", "500 4 0.0", "0 0 0.0", "41 0 1.0"]
    assert len(events_of(run.directory, f"{TASK}-0", "frame")) == 1


def test_the_last_trajectory_is_handed_in_confirmed_and_filmed(run):
    summary = summary_of(run.directory)
    (row,) = summary["episodes"]
    assert (row["success"], row["restarts"], row["final_state_sha256"]) == (True, 1, run.trace.states[-1])
    assert np.array_equal(np.load(run.directory / f"hand-in/{TASK}.npz")["actions"], run.trace.actions)
    grade = json.loads((run.directory / f"hand-in/{TASK}.json").read_text())
    assert (grade["success"], grade["final_state_sha256"]) == (True, run.trace.states[-1])
    assert len(list(decode_video(run.directory / row["video"], 80))) == 42
    assert summary["control_only"]
    assert "a control, not a score" in run.output


def test_an_outcome_that_the_replays_do_not_reach_is_not_confirmed(run, tmp_path):
    directory = RunDirectory(shutil.copytree(run.directory, tmp_path / "run"))
    (row,) = read_summary(directory).episodes
    (row,) = hand_in([replace(row, final_state_sha256="0" * 64)], directory, read_run(directory))
    assert "not confirmed: the replays end in another state" in row.evidence_problem


@pytest.mark.sweep
def test_replay_follows_restarts_and_notices_a_swapped_hand_in(run, tmp_path):
    assert "Confirmed: 1 outcome with the exact final state, in 541 controls" in invoke("replay", run.directory)
    copy = shutil.copytree(run.directory, tmp_path / "run")
    (copy / f"hand-in/{TASK}.npz").unlink()
    assert "hand-in is not confirmed" in simwire("verify", copy, status=1)
    np.savez(copy / f"hand-in/{TASK}.npz", actions=GOOD)
    assert "is not the episode's last trajectory" in invoke("replay", copy, status=1)


def test_grade_takes_what_eval_handed_in(run):
    grade = json.loads(simwire("grade", run.directory / f"hand-in/{TASK}.npz", "--task", TASK.upper(), "--json"))
    assert (grade["success"], grade["actions"], grade["final_state_sha256"]) == (True, 41, run.trace.states[-1])


def test_a_success_that_is_lost_does_not_count(run, tmp_path):
    np.savez_compressed(tmp_path / "held.npz", actions=np.float32(run.trace.actions + holding(run.trace.actions)))
    assert "not solved after 51 actions" in invoke("grade", tmp_path / "held.npz", "--task", TASK)


def test_replays_that_disagree_give_no_grade():
    first = Result(True, "stop", Counters(), final_state_sha256="a")
    grade = judge(TrajectoryToGrade("plus-privileged", TASK, []), first, replace(first, final_state_sha256="b"))
    assert grade.success is None
    assert "disagree" in grade.problem


def test_a_refusal_is_bad_usage(tmp_path):
    np.savez(tmp_path / "long.npz", actions=np.zeros((501, 4)))
    assert "501 actions, and the limit is 500" in invoke("grade", tmp_path / "long.npz", "--task", TASK, status=2)


def npz(save=np.savez, **arrays):
    data = io.BytesIO()
    save(data, **arrays)
    return data.getvalue()


def claiming(shape):
    header, data = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("actions.npy", header.getvalue())
    return data.getvalue()


REFUSED = {
    r"shape \(4,\)": npz(actions=np.zeros(4)),
    r"shape \(4, 10\)": npz(actions=np.zeros((4, 10))),
    "value 2 of action 1 is nan": npz(actions=[[0, 0, 0, 0], [0, 0, np.nan, 0]]),
    "is inf": npz(actions=[[np.inf, 0, 0, 0]]),
    "dtype bool": npz(actions=GOOD > 0),
    "dtype complex": npz(actions=GOOD + 1j),
    "it is a pickle": pickle.dumps({"actions": GOOD}),
    "actions.npy is a pickle": npz(actions=GOOD.astype(object)),
    "notes.npy is a pickle": npz(actions=GOOD, notes={"a": 1}),
    "too large": npz(actions=GOOD, padding=np.zeros(2**18)),
    "1 MiB, packed or unpacked": npz(np.savez_compressed, actions=np.zeros((2**16, 4))),
    "the limit is 1 MiB": claiming((10**12, 4)),
    "it is damaged": claiming((3, 4)),
    "not a .npz file": npz(np.save, arr=GOOD),
    "or it is damaged": npz(actions=GOOD)[:-30],
    "np.savez": b"",
    r"no array named actions \(it has arr_0\)": npz(arr_0=GOOD),
    f"another instance: that of push-v3, not of {TASK}": npz(actions=GOOD, instance_sha256=FROZEN["push-v3"][1]),
    "that of no pinned task": npz(actions=GOOD, instance_sha256=[1, 2]),
    "format_version is not 1": npz(actions=GOOD, format_version=2),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_by_name(tmp_path, message):
    (tmp_path / "file").write_bytes(REFUSED[message])
    with pytest.raises(UsageError, match=message):
        read_trajectory(tmp_path / "file", form_of("plus-privileged", TASK))


@pytest.mark.parametrize("dtype", ["float16", "float32", ">f8", "int8", "int64", "uint8"])
def test_floats_and_integers_are_read_as_float64_and_clipped(tmp_path, dtype):
    label = f" {FROZEN[TASK][1].upper()}\n".encode()
    (tmp_path / "file").write_bytes(
        npz(actions=np.array([[0, 1, 2, 0]] * 500, dtype, order="F"), instance_sha256=label)
    )
    actions = read_trajectory(tmp_path / "file", form_of("plus-privileged", TASK))
    assert (actions.dtype, actions.tolist()) == (np.float64, [[0, 1, 1, 0]] * 500)
