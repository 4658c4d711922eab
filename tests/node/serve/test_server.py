"""The node's rules, over its real sockets."""

import signal
import socket
import stat
import tempfile
from pathlib import Path

import msgpack
import numpy as np
import psutil
import pytest
import zmq

from simwire_bus.wire.codec import decode
from simwire_bus.wire.limits import MAX_PART_BYTES
from simwire_bus.wire.sockets import subscribe
from simwire_client import Client, NoReply, Refusal
from tests.support import (
    QUICK,
    REPOSITORY,
    descendants,
    events_of,
    finish,
    serve,
    simwire,
    start,
    summary_of,
    wait_until,
)

STILL = [0, 0, 0, 0]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    options = ["--renderer", "raster", "--max-steps", "12", "--max-policy-calls", "4"]
    with serve(*options, "--output-dir", tmp_path_factory.mktemp("run")) as served:
        yield served


@pytest.fixture
def actor(node):
    with node.actor() as client:
        yield client
        if client.describe()["active"]:
            with node.evaluator() as evaluator:
                evaluator.end_episode(evaluator.status()["playing"], "the test is over", "infrastructure")


def ask(node, *parts, **fields):
    """One request with plain pyzmq and msgpack."""
    with zmq.Context.instance().socket(zmq.REQ) as raw:
        raw.linger, raw.rcvtimeo = 0, 120_000
        raw.connect(node.endpoint)
        raw.send_multipart(list(parts) or [msgpack.packb({"v": 1, "key": node.key, **fields})])
        return raw.recv_multipart()


def code_of(reply):
    return decode(reply).get("error", {}).get("code")


def controls(node):
    with node.evaluator() as evaluator:
        return evaluator.status()["playing"]["controls"]


def test_the_policy_sees_the_instruction_and_one_frame_and_nothing_else(actor):
    description, started = actor.describe(), actor.reset()
    progress, last = actor.step(STILL), actor.stop()
    assert "evaluator" not in description and "4042" not in str({**description, "episode": ""})
    assert description["verbs"] == ["describe", "reset", "step", "stop", "abort"]
    assert set(started) == {
        "v",
        "ok",
        "episode",
        "next_seq",
        "seed",
        "phase",
        "episode_index",
        "task_spec",
        "observation",
    }
    assert set(progress) == {"v", "ok", "episode", "next_seq", "done", "executed", "step", "feedback", "observation"}
    assert started["seed"] != 4042 and progress["feedback"] == last["feedback"] == {}
    for observation in (started["observation"], progress["observation"]):
        assert set(observation) == {"instruction", "images"}
        assert {name: (image.shape, image.dtype) for name, image in observation["images"].items()} == {
            "corner2": ((480, 480, 3), np.uint8)
        }


def test_a_stop_is_one_call_no_control_and_a_failure_to_solve(node, actor):
    actor.reset()
    assert actor.stop()["done"]
    result = node.results()[-1]
    assert (result.success, result.end_reason, result.usage, result.provider) == (False, "stop", None, None)
    assert (result.counters.policy_calls, result.counters.action_decisions, result.counters.controls) == (1, 0, 0)
    assert (result.counters.setup_controls, result.counters.physics_ticks, result.counters.frames) == (1, 0, 1)


def test_chunks_are_cut_at_the_replan_interval_and_at_the_horizon(node, actor):
    actor.reset()
    replies = [actor.step([STILL] * 8, usage={"tokens": 7}, provider="model-a") for _ in range(3)]
    assert [(reply["executed"], reply["done"]) for reply in replies] == [(5, False), (5, False), (2, True)]
    result = node.results()[-1]
    assert (result.end_reason, result.counters.physics_ticks, result.counters.frames) == ("horizon", 60, 13)
    assert (result.usage, result.provider) == ({"tokens": 21}, "model-a")
    with pytest.raises(Refusal, match="has ended"):
        actor.step(STILL)


def test_the_call_cap_ends_the_episode(node, actor):
    actor.reset()
    assert [actor.step(STILL)["done"] for _ in range(4)] == [False, False, False, True]
    assert (node.results()[-1].end_reason, node.results()[-1].success) == ("call_cap", False)


@pytest.mark.parametrize("actions", [[STILL] * 6 + [[0, 0, 1.5, 0]], [STILL, [True, 0, 0, 0]], None])
def test_an_invalid_action_costs_a_call_runs_nothing_and_is_an_error(node, actor, actions):
    actor.reset()
    with pytest.raises(Refusal) as refused:
        actor.step(actions)
    assert (refused.value.code, refused.value.moved, refused.value.ended) == ("invalid_action", False, True)
    result = node.results()[-1]
    assert (result.success, result.end_reason, result.error.source) == (None, "policy_error", "policy")
    assert (result.counters.policy_calls, result.counters.controls) == (1, 0)
    assert result.final_state_sha256 == result.initial_state_sha256


def test_a_resent_request_gets_the_stored_reply_and_moves_nothing(node, actor):
    reset = {"verb": "reset", "after": actor.describe()["episode"]}
    started = ask(node, **reset)
    assert ask(node, **reset) == started
    step = {"verb": "step", "episode": decode(started)["episode"], "seq": 1, "actions": [1, 0, 0, 0]}
    first = ask(node, **step)
    assert ask(node, **step) == first and controls(node) == 1
    for stale in ({**step, "actions": STILL}, {**step, "seq": 3}, {**step, "seq": 2, "episode": "other"}, reset):
        assert code_of(ask(node, **stale)) == "out_of_sequence"
    assert code_of(ask(node, **{**step, "seq": 2})) is None
    assert code_of(ask(node, **step)) == "out_of_sequence" and controls(node) == 2


def test_the_client_resends_to_a_stalled_node_and_the_action_runs_once(node, actor):
    (process,) = descendants(node.process, "simwire_node")
    with node.actor(resend_after=0.01, timeout=0.3) as hasty:
        hasty._episode, hasty._seq = actor.reset()["episode"], 1
        process.suspend()
        try:
            with pytest.raises(NoReply):
                hasty.step(STILL)
        finally:
            process.resume()
    assert actor.step(STILL)["step"] == 1 and controls(node) == 1


def test_refused_requests_change_nothing_and_echo_nothing(node, actor):
    episode = actor.reset()["episode"]
    step = {"verb": "step", "episode": episode, "seq": 1, "actions": STILL}
    abort = {"verb": "abort", "episode": episode, "seq": 1}
    refusals = [
        (ask(node, b"\xc1 SECRET"), "bad_message"),
        (ask(node, b""), "bad_message"),
        (ask(node, bytes(300_000)), "too_large"),
        (ask(node, **{**step, "v": 2}), "unsupported_version"),
        (ask(node, **{**step, "v": True}), "unsupported_version"),
        (ask(node, **{**step, "key": "SECRET"}), "unauthenticated"),
        (ask(node, **{**step, "key": None}), "unauthenticated"),
        (ask(node, **{**step, "verb": "SECRET"}), "unknown_verb"),
        (ask(node, **{**step, "seq": True}), "bad_request"),
        (ask(node, **{**step, "usage": {"SECRET": float("nan")}}), "bad_request"),
        (ask(node, **{**step, "usage": {"SECRET": "SECRET"}}), "bad_request"),
        (ask(node, **{**abort, "source": "SECRET"}), "bad_request"),
        (ask(node, **{**abort, "source": "infrastructure"}), "forbidden"),
        (ask(node, **{**step, "key": node.token}), "forbidden"),
        (ask(node, verb="reset", after=episode), "episode_active"),
        (ask(node, verb="open", key=node.token), "episode_active"),
        *(
            (ask(node, **{**step, "verb": verb}), "forbidden")
            for verb in ("open", "outcome", "close", "observe", "restart")
        ),
    ]
    assert [code_of(reply) for reply, _ in refusals] == [code for _, code in refusals]
    assert not any(b"SECRET" in reply[0] for reply, _ in refusals)
    assert (actor.describe()["next_seq"], controls(node)) == (1, 0)


def test_a_new_client_can_abort_the_episode_that_another_left_running(node, actor):
    actor.reset(), actor.step(STILL)
    with node.actor() as successor:
        assert successor.abort("left running " * 10**5)["done"]
    assert node.results()[-1].error.code == "aborted"


def test_a_huge_part_is_dropped_unread_and_the_client_sends_none(node, actor):
    (process,) = descendants(node.process, "simwire_node")

    def peak_kib():
        return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])

    before = peak_kib()
    with zmq.Context.instance().socket(zmq.REQ) as raw, raw.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
        raw.linger = 0
        raw.connect(node.endpoint)
        raw.send_multipart([bytes(15_000_000)] * 40, copy=False)
        assert monitor.poll(60_000)
        raw.disable_monitor()
    assert peak_kib() - before < 15_000
    assert code_of(ask(node, bytes(MAX_PART_BYTES))) == code_of(ask(node, *[b"x"] * 1000)) == "too_large"
    with pytest.raises(Refusal) as refused:
        actor.step(np.zeros(MAX_PART_BYTES))
    assert refused.value.code == "too_large"


def test_a_policy_cannot_choose_its_episode(actor):
    with pytest.raises(Refusal, match="schedule is fixed"):
        actor.reset(task="reach-v3")


def test_a_message_with_no_delimiter_does_not_block_the_node(node, actor):
    with zmq.Context.instance().socket(zmq.DEALER) as dealer:
        dealer.connect(node.endpoint)
        dealer.send(b"no delimiter")
        dealer.send_multipart([b"", b"junk"])
        assert dealer.poll(60_000)
    assert actor.describe()["track"] == "mt50"


def test_only_the_token_may_subscribe(node, actor):
    with (
        subscribe(node.events_endpoint, node.token, b"") as evaluator,
        subscribe(node.events_endpoint, node.key, b"") as policy,
        zmq.Context.instance().socket(zmq.SUB) as anonymous,
    ):
        anonymous.linger = 0
        anonymous.subscribe(b"")
        anonymous.connect(node.events_endpoint)
        for _ in range(5):
            actor.reset()
            actor.stop()
            if evaluator.poll(200):
                break
        assert "number" in decode(evaluator.recv_multipart(zmq.NOBLOCK)[1:])
        assert not policy.poll(200) and not anonymous.poll(0)


def test_open_replaces_the_actor_key(node):
    old = node.key
    with node.evaluator() as evaluator:
        assert evaluator.open() == node.key != old
    assert code_of(ask(node, verb="describe", key=old)) == "unauthenticated"
    assert stat.S_IMODE(node.key_file.stat().st_mode) == 0o600


def test_the_node_listens_on_loopback_and_keeps_its_token_out_of_argv(node):
    (process,) = descendants(node.process, "simwire_node")
    assert {link.laddr.ip for link in process.net_connections() if link.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert not any(node.token in " ".join(child.cmdline()) for child in descendants(node.process))


def test_the_example_file_serves_over_ipc_with_a_recorder_run_apart(tmp_path):
    with tempfile.TemporaryDirectory() as sockets:
        options = ["--parameters", REPOSITORY / "examples/reach.json", "--renderer", "raster", "--ipc", sockets]
        with serve(*options, "--no-recorder", "--output-dir", tmp_path) as node, node.actor() as actor:
            assert "another node is listening" in simwire("serve", "--dev", "--ipc", sockets, status=1)
            with node.evaluator() as evaluator, Client(node.endpoint, evaluator.open()) as actor:
                limits = actor.describe()["limits"]
                assert (limits["max_steps"], limits["max_policy_calls"], limits["replan_interval"]) == (400, 200, 5)
                assert not (tmp_path / "journal").exists(), "describe and open built a simulator"
                actor.reset()
                actor.step(STILL)
                actor.stop()
                assert list(actor.episodes()) == [] and not (tmp_path / "episodes").exists()
                late = start("record", "--connect", node.endpoint, env={"RSI_SIM_SERVER_TOKEN": node.token})
                wait_until((tmp_path / "episodes/reach-v3-0/manifest.json").exists)
                late.send_signal(signal.SIGTERM)
                finish(late)
                assert evaluator.close_node()
            assert node.process.wait(60) == 0
        assert list(Path(sockets).iterdir()) == [] and not node.key_file.exists()
    assert len(events_of(tmp_path, kind="frame")) == 2 and summary_of(tmp_path)["complete"]


def test_a_socket_never_replaces_a_file():
    with tempfile.TemporaryDirectory() as sockets:
        Path(sockets, "requests").write_text("mine")
        assert "is not a socket" in simwire("serve", "--dev", "--ipc", sockets, status=2)
        assert Path(sockets, "requests").read_text() == "mine"


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        output = simwire("serve", *QUICK, "--port", port, "--output-dir", tmp_path, status=1)
    assert f"127.0.0.1:{port}" in output and "another --port" in output


def test_a_development_node_resets_freely_and_tells_only_the_token_the_reward():
    with serve("--dev", "--state-only-smoke") as node, node.actor() as actor, node.evaluator() as evaluator:
        for verb in ("step", "stop", "abort"):
            for idle in ({}, {"episode": None, "seq": 0}, {"episode": "", "seq": 1}):
                assert code_of(ask(node, verb=verb, **idle)) == "out_of_sequence"
        with pytest.raises(Refusal, match="latest episode"):
            actor.abort("there is none")
        assert actor.reset(task="Push-V3", index=3)["task_spec"]["instruction"] == "Push the puck to a goal"
        assert actor.step(STILL)["feedback"] == {}
        evaluator.reset(task="reach-v3")
        assert evaluator.step(STILL)["feedback"]["reward"] > 0
        with pytest.raises(Refusal, match="Did you mean reach-v3"):
            actor.reset(task="reech-v3")
