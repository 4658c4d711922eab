"""Full disks, stalled recorders, races and floods."""

import random
import shlex
import subprocess
import sys

import msgpack
import psutil
import pytest
import zmq

from simwire_bus.wire.channel import Channel
from simwire_client import NoReply, Refusal
from simwire_node.episode._kept_frames import BACKLOG_BYTES
from tests.support import (
    SIMWIRE,
    descendants,
    environment,
    events_of,
    finish,
    serve,
    simwire,
    start,
    summary_of,
    write_policy,
)

STILL = [0, 0, 0, 0]
HOARDER = """
    import contextlib, pathlib
    class Policy:
        def act(self, observation, info):
            if info["step"] == 3 and not pathlib.Path("filled").exists():
                pathlib.Path("filled").touch()
                with contextlib.suppress(OSError):
                    pathlib.Path("disk/hoard").write_bytes(bytes(150 * 2**20))
            return [0, 0, 1, 0]
    """
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.mark.sweep
def test_a_full_and_then_read_only_disk_is_named_and_the_run_resumes(tmp_path):
    if subprocess.run([*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", tmp_path], capture_output=True).returncode:
        pytest.skip("this user may not mount a private tmpfs")
    schedule = [
        "--track",
        "starvla",
        "--tasks",
        "reach-v3",
        "--episodes",
        "2",
        "--max-steps",
        "6",
        "--renderer",
        "raster",
    ]
    policy = ["--policy", write_policy(tmp_path, HOARDER), "--profile", "p", "--continue", "--retry-interrupted"]
    command = shlex.join([*SIMWIRE, "eval", *policy, *schedule, "--output-dir", "disk/run"])
    script = f"""
        mkdir disk && mount -t tmpfs -o size=120m none disk
        {command}; echo "===$?"
        rm disk/hoard && mount -o remount,ro,bind disk
        {command}; echo "===$?"
        mount -o remount,rw,bind disk
        {command} && {shlex.join(SIMWIRE)} verify disk/run; echo "===$?"
    """
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    output = subprocess.run([*OWN_MOUNTS, "sh", "-c", script], cwd=tmp_path, env=environment(), **streams).stdout
    full, read_only, resumed, status = output.split("===")
    assert "is full" in full and "infrastructure error" in full and "Traceback" not in output, output
    assert read_only.startswith("1") and "Read-only file system" in read_only, output
    assert resumed.startswith("1") and "Continued after an error" in resumed and status.strip() == "0", output


def fill_the_backlog(node, actor):
    (recorder,) = descendants(node.process, "simwire_evidence")
    recorder.suspend()
    draws = random.Random(0)  # equal frames would share a file
    for _ in actor.episodes():
        while not actor.step([[draws.uniform(-1, 1), draws.uniform(-1, 1), 1, 0] for _ in range(20)])["done"]:
            pass


LONG = ["--track", "starvla", "--tasks", "reach-v3", "--episodes", 3, "--renderer", "raster", "--evidence", "video"]


@pytest.mark.sweep
def test_a_stalled_recorder_holds_the_node_back_and_then_loses_nothing(tmp_path):
    def journal_bytes():
        return sum(path.stat().st_size for path in tmp_path.glob("journal/*/*"))

    class Stalled(Exception):
        pass

    def give_up_once_stalled():
        sizes.append(journal_bytes())
        if sizes[-1] > BACKLOG_BYTES and sizes[-10:] == [sizes[-1]] * 10:
            raise Stalled

    sizes = []
    with serve(*LONG, "--output-dir", tmp_path) as node, node.actor() as actor:
        actor._while_waiting = give_up_once_stalled
        with pytest.raises(Stalled):
            fill_the_backlog(node, actor)
        assert max(sizes) < 1.1 * BACKLOG_BYTES
        descendants(node.process, "simwire_evidence")[0].kill()
        assert len(node.results()) == 2
    rows = summary_of(tmp_path)["episodes"][:2]
    assert [(row["frames"] - row["controls"], row["evidence_problem"]) for row in rows] == [(1, None)] * 2


@pytest.mark.sweep
def test_a_recorder_that_never_returns_fails_the_episode_by_a_deadline(tmp_path):
    with serve(*LONG, "--output-dir", tmp_path) as node, node.actor() as actor:
        with pytest.raises((Refusal, NoReply)):
            fill_the_backlog(node, actor)
        assert "no recorder has stored" in node.results()[1].error.message


@pytest.mark.sweep
def test_two_runs_racing_for_a_profile_and_a_cold_cache_play_each_episode_once(tmp_path):
    options = ["--track", "lerobot", "--tasks", "reach-v3", "--episodes", 8, "--max-steps", 3, "--renderer", "raster"]
    command = ["eval", "--policy", "zero", *options, "--profile", "p", "--continue"]
    cold = {"SIMWIRE_HOME": tmp_path / "home"}
    for rival in [start(*command, "--output-dir", tmp_path / name, env=cold) for name in "ab"]:
        rival.wait()
        finish(rival, rival.returncode)
    stored = [(path.parent.parent, path.name) for path in tmp_path.glob("[ab]/episodes/*")]
    played = {(name, events_of(run, name)[0]["episode"]) for run, name in stored}
    assert sorted(name for name, _ in played) == [f"reach-v3-{episode}" for episode in range(8)]
    assert "Score:" in simwire(*command, "--output-dir", tmp_path / "a", env=cold)


@pytest.mark.parametrize("count", [5_000, pytest.param(100_000, marks=pytest.mark.sweep)])
def test_a_flood_of_bad_requests_leaves_the_episode_untouched(tmp_path, count):
    generator = random.Random(0)
    options = ["--tasks", "reach-v3", "--state-only-smoke", "--output-dir", tmp_path]
    with serve(*options) as node, node.actor() as actor, zmq.Context.instance().socket(zmq.REQ) as raw:
        (process,) = descendants(node.process, "simwire_node")
        step = {
            "v": 1,
            "verb": "step",
            "key": node.key,
            "episode": actor.reset()["episode"],
            "seq": 2,
            "actions": STILL,
        }
        junk = [
            None,
            True,
            -1,
            2**63,
            0.5,
            "",
            "x" * 99,
            b"\xff",
            [[]],
            {"$part": 1},
            {b"nd": True},
            msgpack.ExtType(1, b""),
        ]
        raw.linger, raw.rcvtimeo, memory = 0, 60_000, process.memory_info()
        process.rlimit(psutil.RLIMIT_AS, (memory.vms + 256 * 2**20,) * 2)
        raw.connect(node.endpoint)
        for _ in range(count):
            sound = msgpack.packb(step)
            raw.send(
                generator.choice(
                    [
                        generator.randbytes(generator.randint(0, 64)),
                        sound[: generator.randint(0, len(sound))],
                        msgpack.packb({**step, "seq": 1, "key": generator.choice(junk)}),
                        msgpack.packb({**step, generator.choice([*step, "usage", "arrays"]): generator.choice(junk)}),
                        b"\xdc\x08\x00" * generator.choice([1, 1, 1, 30]),
                    ]
                )
            )
            assert msgpack.unpackb(raw.recv())["ok"] is False
        assert process.memory_info().rss - memory.rss < 30 * 2**20
        actor.stop()
        (result,) = node.results()
    assert (result.counters.policy_calls, result.final_state_sha256) == (1, result.initial_state_sha256)


def test_paths_with_spaces_accents_and_great_length_work(tmp_path):
    folder = tmp_path.joinpath(*["données d'été [1] 100% " + "x" * 180] * 4)
    folder.mkdir(parents=True)
    options = ["--tasks", "reach-v3", "--renderer", "raster", "--max-steps", 2, "--profile", "été 2"]
    simwire("eval", "--policy", "zero", *options, cwd=folder, env={"TMPDIR": folder})
    (run,) = folder.glob("AgentPolicies/été 2/results/metaworld/raw/*")
    assert "3 PNGs" in simwire("verify", run)


def test_a_recorder_whose_harness_died_while_starting_it_ends_by_itself():
    channel, recorder = Channel.to_child(
        "simwire_evidence.record.recorder:main", sys.executable, None, subprocess.Popen
    )
    channel.close()
    assert recorder.wait(60) == 0
