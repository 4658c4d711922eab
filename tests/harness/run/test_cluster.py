"""`--ray` on a real cluster of two Ray nodes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from simwire_bus.errors import SimwireError
from tests.bus.stored.test_presence import on_another_host
from tests.support import descendants, environment, finish, simwire, start, summary_of, wait_until, write_policy

CLUSTER = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster()
small = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 80 * 2**20}
cluster.add_node(include_dashboard=False, **small)
second = cluster.add_node(**small)
print(cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
GATED = """
    import os, pathlib, time
    class Policy:
        def act(self, observation, info):
            pathlib.Path(f"playing-{os.getpid()}").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "unset"))
            while info["step"] == 2 and not pathlib.Path("go").exists():
                time.sleep(0.02)
            return [0.3, -0.2, 0.1, 1]
    """


def on_loopback(folder):
    """The variables of a Ray that keeps to this folder and to this machine."""
    # Without this file in its HOME, Ray asks cloud metadata services where it is, even with usage statistics off.
    Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {"HOME": folder, "RAY_TMPDIR": folder, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0, "RAY_USAGE_STATS_ENABLED": 0}


@pytest.fixture
def cluster():
    with tempfile.TemporaryDirectory() as folder:
        notices_soon = {"RAY_health_check_period_ms": 1000, "RAY_health_check_initial_delay_ms": 0}
        hides_gpus_as_of_old = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": 1, "CUDA_VISIBLE_DEVICES": 3}
        variables = {**on_loopback(folder), **notices_soon, **hides_gpus_as_of_old}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            [sys.executable, "-c", CLUSTER], env=environment(**variables, TEST_MARK=folder), **pipes
        )
        process.mark = folder
        try:
            address, second = process.stdout.readline().split()
            yield address, psutil.Process(int(second)), variables
            wait_until(lambda: not descendants(process, "simwire_"), 60)
        finally:
            process.communicate(timeout=120)
            for leftover in descendants(process):
                with suppress(psutil.Error):
                    leftover.kill()


@pytest.mark.sweep
def test_a_run_survives_the_loss_of_a_ray_node_with_the_same_results(cluster, tmp_path):
    address, second_node, variables = cluster
    schedule = ["--track", "starvla", "--tasks", "reach-v3,push-v3", "--episodes", 2, "--max-steps", 6]
    command = ["eval", "--policy", write_policy(tmp_path, GATED), *schedule, "--renderer", "raster"]
    remote = ["--ray", address, "--workers", 2, "--retry-interrupted", "--profile", "mine", "--output-dir", "ray"]
    process = start(*command, *remote, cwd=tmp_path, env=variables)
    wait_until(lambda: len(list(tmp_path.glob("playing-*"))) == 2 or process.poll() is not None, 300)
    assert process.poll() is None, process.communicate()
    victims = [second_node, *second_node.children(recursive=True)]
    for number in (signal.SIGSTOP, signal.SIGKILL):  # as when a machine dies, none sees another go
        for victim in victims:
            with suppress(ProcessLookupError):
                os.kill(victim.pid, number)
    (tmp_path / "go").touch()
    assert "Playing once more" in finish(process)
    assert {path.read_text() for path in tmp_path.glob("playing-*")} == {"3"}

    simwire(*command, "--output-dir", "local", cwd=tmp_path)
    on_ray, local = summary_of(tmp_path / "ray"), summary_of(tmp_path / "local")
    assert (on_ray["complete"], on_ray["retried"]) == (True, 1)
    assert [row["final_state_sha256"] for row in on_ray["episodes"]] == [
        row["final_state_sha256"] for row in local["episodes"]
    ]
    assert "is incomplete: the episode has no end event" in simwire("verify", tmp_path / "ray")


def test_a_worker_that_cannot_see_the_commands_lock_says_so(tmp_path):
    from simwire_harness.run.cluster import _beacons, _Worker

    with _beacons([tmp_path]) as beacons, on_another_host(), pytest.raises(SimwireError, match="localflock"):
        _Worker().enter(str(tmp_path), str(tmp_path), beacons)
    assert not list(tmp_path.iterdir())


def test_an_absent_cluster_is_named(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        output = simwire("eval", "--policy", "zero", "--ray", address, cwd=tmp_path, status=1)
    assert f"cannot join a Ray cluster at {address}" in output
