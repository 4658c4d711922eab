"""`simwire eval` on a model server that is overloaded, or goes away."""

import json
import time

import numpy as np
import pytest

from tests.client.bridges.model_servers import ModelServer, chunk
from tests.client.bridges.test_bridges_eval import executed
from tests.support import QUICK, finish, start, summary_of, wait_until


def begin(server, output, *options, **settings):
    policy = ["--policy", server.url, "--policy-args", json.dumps({"size": 8, **settings})]
    return start("eval", *QUICK, "--track", "starvla", *policy, "--output-dir", output, *options)


def attempts(output):
    return [(row["attempts"], row["success"]) for row in summary_of(output)["episodes"]]


def test_a_server_that_stays_away_ends_the_run_with_its_attempts_unspent(tmp_path):
    output = tmp_path / "out"
    with ModelServer("openpi", tmp_path, faults={1: {"then_exit": True}}) as server:
        said = finish(begin(server, output, "--episodes", 3, "--max-steps", 5, "--policy-timeout", 3), status=1)
    assert attempts(output) == [(1, False), (0, None), (0, None)]
    assert "Waiting up to" in said and f"{server.url} went away, and was not back in 2.7 s" in said
    assert "did not answer" not in said and "to spend no more attempts" in said


@pytest.mark.sweep
def test_a_server_that_goes_after_its_last_reply_is_not_waited_for(tmp_path):
    with ModelServer("openpi", tmp_path, faults={1: {"then_exit": True}}) as server:
        said = finish(begin(server, tmp_path / "out", "--episodes", 1, "--max-steps", 5))
    assert "went away" not in said and "Warning: the policy" not in said


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("kind", "options"),
    [("starvla", []), ("starvla", ["--batch", 2]), ("openpi", []), ("groot-n1.7", []), ("vla-eval", [])],
)
def test_a_server_that_is_away_for_10_s_costs_nothing(tmp_path, kind, options):
    output, schedule = tmp_path / "out", ["--episodes", 10, "--evidence", "actions", *(options or ["--workers", 2])]
    with ModelServer(kind, tmp_path, seconds=0.2, faults={6: {"die": True}}) as server:
        process = begin(server, output, *schedule, actions_per_call=5, stateless=True)
        wait_until(lambda: server.process.poll() is not None or process.poll() is not None, 600)
    claimed = len(list(output.glob("attempts/*.json")))
    time.sleep(10)
    assert len(list(output.glob("attempts/*.json"))) <= claimed + 1  # a claim may have been under way
    with ModelServer(kind, tmp_path, server.port):
        assert "Waiting up to" in finish(process)
    assert attempts(output) == [(1, False)] * 10


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("kind", "workers", "seconds", "episodes", "calls"), [("starvla", 8, 2.5, 93, 1), ("openpi", 4, 11, 12, 2)]
)
def test_a_server_that_blocks_with_the_default_limits_loses_nothing(tmp_path, kind, workers, seconds, episodes, calls):
    output = tmp_path / "out"
    schedule = ["--episodes", episodes, "--max-steps", 2 * calls, "--workers", workers, "--evidence", "actions"]
    with ModelServer(kind, tmp_path, seconds=seconds) as server:
        finish(begin(server, output, *schedule, actions_per_call=2))
    assert attempts(output) == [(1, False)] * episodes
    print(f"{len(server.requests())} requests on {server.events().count('connected')} connections")
    replies = {chunk(call)[:2].clip(-1, 1).tobytes() for call in range(len(server.requests()))}
    run = [part.tobytes() for episode in range(episodes) for part in np.split(executed(output, episode), calls)]
    assert len(set(run)) == len(run) and set(run) <= replies
