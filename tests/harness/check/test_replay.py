"""`simwire replay`, on honest runs and on forged ones."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from simwire_bus.stored.event_lines import read_events
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory
from simwire_bus.stored.versioned import write_record
from simwire_evidence.audit import audit_events
from simwire_evidence.manifest import file_hash, read_manifest, read_run
from simwire_evidence.video import decode_video
from simwire_harness.process.children import Children
from simwire_harness.process.family_python import replay_in, start_replay_process
from simwire_harness.report.run_page import write_report
from simwire_harness.results.rows import result_row
from simwire_harness.results.summary import read_summary, summarise
from simwire_node.replay.jobs import ConfirmEpisode, ReplaySetup
from tests.commands import invoke
from tests.support import events_of, serve, simwire, write_policy

POLICY = """
    class Policy:
        def act(self, observation, info):
            if info["step"] and "Kick" in info["language_prompt"]:
                raise RuntimeError("out of memory")
            if info["step"] and "Dunk" in info["language_prompt"]:
                return [9, 0, 0, 0]
            return [[0.1 * row, 0.3, -0.2, 1] for row in range(7)]
"""
ONE = ["--workers", 1]


def forge_success(events):
    last_control(events)["success"] = True
    events[-1]["result"] |= {"success": True, "end_reason": "success"}


def forge_action(events):
    native(events, "native_start")[2]["action"][0] = -1.0


def forge_range(events):
    native(events, "native_start")[2]["action"][3] = 3.0


def forge_reward(events):
    last_control(events)["reward"] += 1


def forge_state(events):
    events[-1]["result"]["final_state_sha256"] = "0" * 64


def forge_chunk(events):
    """Fewer policy calls than the replan interval allows."""
    events.remove([event for event in events if event["kind"] == "decision"][1])
    for counter in ("policy_calls", "action_decisions"):
        events[-1]["result"]["counters"][counter] -= 1


FORGERIES = {
    "reach-v3": (forge_success, "control 8 states success True, and the replay gives False"),
    "push-v3": (forge_action, "control 3 states reward"),
    "door-open-v3": (forge_range, "a recorded action is invalid"),
    "drawer-open-v3": (forge_reward, "control 8 states reward"),
    "sweep-v3": (forge_state, "the result states final_state_sha256 0000"),
    "hammer-v3": (forge_chunk, "the record has control 6, and the replay ended before it"),
}


def native(events, kind):
    return [event for event in events if event["kind"] == kind and event["call"] == "control"]


def last_control(events):
    return native(events, "native_end")[-1]


def forge(root, task, change):
    """Change an episode's events, and make every number, hash and total agree with them."""
    directory, events = RunDirectory(root), events_of(root, f"{task}-0")
    folder = directory.episodes / f"{task}-0"
    change(events)
    rewards = [event["reward"] for event in native(events, "native_end")]
    events[-1]["result"] |= {"latency": None, "total_reward": sum(rewards), "max_reward": max(rewards)}
    shutil.rmtree(directory.ledger, ignore_errors=True)
    (folder / EVENTS).write_text("".join(json.dumps({**event, "number": n}) + "\n" for n, event in enumerate(events)))
    audit, manifest = audit_events(read_events(folder / EVENTS)), read_manifest(directory, folder)
    files = {**manifest.files, EVENTS: file_hash(folder / EVENTS)}
    write_record(folder / MANIFEST, replace(manifest, result=audit.result, counters=audit.counters, files=files))
    forged, summary = result_row(audit.start.claim.slot, audit.result), read_summary(directory)
    kept = ("policy", "attempts", "evidence", "video")
    rows = [
        replace(forged, **{name: getattr(row, name) for name in kept}) if row.task == task else row
        for row in summary.episodes
    ]
    write_record(directory.summary_file, summary := summarise(read_run(directory), rows))
    write_report(summary, root)


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Six outcomes and two policy errors, with video for evidence. It was zipped, and unzipped elsewhere."""
    folder = tmp_path_factory.mktemp("replay")
    options = ["--tasks", ",".join([*FORGERIES, "soccer-v3", "basketball-v3"]), "--max-steps", 8, "--output-dir", "old"]
    policy = write_policy(folder, POLICY)
    simwire("eval", "--policy", policy, "--renderer", "raster", "--evidence", "video", *options, cwd=folder, status=1)
    shutil.unpack_archive(shutil.make_archive(folder / "run", "zip", folder / "old"), folder / "new run")
    shutil.rmtree(folder / "old")
    before = contents(folder / "new run")
    yield folder / "new run"
    assert contents(folder / "new run") == before, "a command changed the evidence"


@pytest.fixture
def copy(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "copy")


def test_a_moved_run_replays_with_its_errors(recorded):
    output = simwire("replay", recorded, "--workers", 2)
    assert "Confirmed: 6 outcomes with the exact final state, in 58 controls" in output
    assert "ended in an error, as far as they ran: 2" in output
    assert "INCOMPLETE" in output


def test_forgeries_that_verify_do_not_replay(copy):
    for task, (change, _) in FORGERIES.items():
        forge(copy, task, change)
    assert "Verified" in invoke("verify", copy)
    output = invoke("replay", copy, *ONE, status=1)
    for task, (_, message) in FORGERIES.items():
        assert f"FAILED: {task}-0: {message}" in output
    assert "NOT CONFIRMED: 6 of 8" in output
    assert "Lower bound" not in output


def test_a_summary_that_the_evidence_does_not_support_fails(copy):
    directory = RunDirectory(copy)
    first, *others = read_summary(directory).episodes
    write_record(directory.summary_file, summarise(read_run(directory), [replace(first, success=True), *others]))
    assert "summary.json differs from the evidence" in invoke("replay", copy, "--tasks", "reach-v3", status=1)


@pytest.mark.sweep
def test_dropped_pngs_are_restored_in_a_copy_that_verifies(recorded, tmp_path):
    output = invoke("replay", recorded, "--restore-frames", "--output-dir", tmp_path / "whole", *ONE)
    assert "66 of 66 pictures are identical" in output
    assert "66 PNGs" in invoke("verify", tmp_path / "whole")
    assert "have their PNGs already" in invoke("replay", tmp_path / "whole", "--restore-frames", status=2)


def test_other_pixels_from_the_same_renderer_fail_apart_from_the_outcome(copy):
    def forge_picture(events):
        next(event for event in events if event.get("index") == 4)["images"]["corner2"]["pixels"] = "0" * 64

    forge(copy, "reach-v3", forge_picture)
    output = invoke("replay", copy, "--pixels", "--tasks", "reach-v3", status=1)
    assert "first frame 4 of corner2, though the renderer is the same" in output
    assert "Confirmed: 1 outcome" in output


def test_pixels_of_another_renderer_are_measured(recorded):
    output = invoke("replay", recorded, "--pixels", "--renderer", "native", "--tasks", "soccer-v3")
    assert "0 of 6 pictures are identical" in output
    assert 0 < float(output.split("from the lossy video by ")[1].split()[0]) < 5


def test_an_episode_is_filmed_from_another_camera(recorded, tmp_path):
    invoke("replay", recorded, "--camera", "TopView", "--tasks", "push-v3", "--episode", 0, "--output-dir", tmp_path)
    stills = [np.asarray(Image.open(path), float) for path in sorted(tmp_path.glob("push-v3-0/topview/*.png"))]
    filmed = [frame.to_ndarray(format="rgb24") for frame in decode_video(tmp_path / "push-v3-0/topview.mp4", 80)]
    original = next(decode_video(recorded / "episodes/push-v3-0/corner2.mp4", 80)).to_ndarray(format="rgb24")
    assert len(stills) == len(filmed) == 9
    assert np.abs(stills[0] - filmed[0]).mean() < 5 < 20 < np.abs(stills[0] - original).mean()
    assert not np.array_equal(stills[0], stills[-1])


def test_what_cannot_be_replayed_gets_a_clear_message(recorded, copy, tmp_path):
    assert "not a simwire run" in invoke("replay", tmp_path, status=2)
    assert "choose one of corner," in invoke("replay", recorded, "--camera", "up", status=2)
    assert "inside a run" in invoke("replay", recorded, "--restore-frames", "--output-dir", recorded / "x", status=2)
    assert "no episode to replay" in invoke("replay", recorded, "--episode", 3, status=2)
    (copy / "summary.json").unlink()
    assert "the run was cut short" in invoke("replay", copy, "--restore-frames", status=1)
    (copy / "run.json").write_text('{"format_version": 99}')
    assert "upgrade" in invoke("replay", copy, status=1)


@pytest.mark.sweep
def test_an_interrupted_attempt_and_its_retry_both_replay(tmp_path):
    options = ["--track", "lerobot", "--tasks", "reach-v3", "--episodes", 1, "--renderer", "raster", "--max-steps", 4]
    with serve(*options, "--output-dir", tmp_path) as node, node.actor() as actor:
        actor.reset()
        actor.step([[1, 0, 0, 0]] * 2)
    simwire("eval", "--policy", "random", *options, "--output-dir", tmp_path, "--continue", "--retry-interrupted")
    output = invoke("replay", tmp_path, *ONE)
    assert "Confirmed: 1 outcome with the exact final state, in 6 controls; attempts that ended in an error" in output

    directory, folder = RunDirectory(tmp_path), tmp_path / "episodes/reach-v3-0-attempt2"
    manifest, setup = read_manifest(directory, folder), ReplaySetup(read_run(directory).settings)
    seen = [frame["state"]["agent_pos"] for frame in events_of(tmp_path, "reach-v3-0-attempt2", "frame")]
    with Children() as children:
        job = ConfirmEpisode(setup, folder, manifest.start, manifest.result, with_observations=True)
        observations = replay_in(start_replay_process("lerobot", children), job).observations
    assert [observation[:4].tolist() for observation in observations] == seen[:-1]


def test_hidden_physics_replays_also_from_a_development_node(tmp_path):
    options = ["--track", "adapt", "--dev", "--renderer", "raster", "--output-dir", tmp_path]
    with serve(*options) as node, node.actor() as actor:
        for index in (3, 12):
            actor.reset(task="push-v3", index=index)
            for _ in range(5):
                actor.step([1, 0.5, -1, 0])
        actor.stop()
    output = invoke("replay", tmp_path, "--pixels", *ONE)
    assert "Confirmed: 2 outcomes" in output
    assert "24 of 24 pictures are identical" in output
