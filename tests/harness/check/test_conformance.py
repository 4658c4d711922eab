"""`simwire conformance` passes what is right, fails what is wrong, and spends nothing that counts."""

import shlex
import sys
import threading

import msgpack
import pytest
import zmq

from tests.support import QUICK, serve, simwire

RAW_CLIENT = """
import os, sys, msgpack, zmq
fault = sys.argv[1]
socket = zmq.Context().socket(zmq.DEALER)
socket.connect(os.environ["SIMWIRE_ENDPOINT"])
def ask(verb, **fields):
    for attempt in range(99):
        extra = {"attempt": attempt} if fault == "encodes_again" else {}
        request = {"v": 1, "verb": verb, "key": os.environ["SIMWIRE_ACTOR_KEY"], **fields, **extra}
        socket.send_multipart([b"", msgpack.packb(request)])
        if socket.poll(None if fault == "never_resends" else 1000):
            return msgpack.unpackb(socket.recv_multipart()[1])
while (reply := ask("reset", after=ask("describe")["episode"]))["ok"]:
    while reply["ok"] and not reply.get("done"):
        reply = ask("step", episode=reply["episode"], seq=reply["next_seq"], actions=[0, 0, 0, 0])
"""


def check(node, *options, endpoint=None, status=0):
    variables = {"SIMWIRE_ACTOR_KEY": node.key}
    return simwire("conformance", "--node", endpoint or node.endpoint, *options, env=variables, status=status)


def test_our_own_node_keeps_every_rule():
    assert "0 failed, 0 skipped" in simwire("conformance")


def test_a_scored_attempt_is_never_spent(tmp_path):
    with serve(*QUICK, "--profile", "p", "--output-dir", tmp_path) as node:
        assert "it would spend a scored attempt" in check(node, "--play")
        assert node.results() == []


@pytest.mark.sweep
def test_an_unscored_schedule_is_played_only_on_request(tmp_path):
    with serve("--track", "plus-privileged", "--renderer", "raster", "--output-dir", tmp_path) as node:
        assert "which --play allows" in check(node)
        assert node.results() == []
        assert "0 failed, 0 skipped" in check(node, "--play")
        assert all(node.results())


def test_a_node_that_forgets_resends_and_leaks_reward_fails():
    def misbehave(front, back, done):
        count = 0
        while not done.is_set():
            if front.poll(50):
                first, *rest = front.recv_multipart()
                if b"\xa4step" in first:  # no two steps have the same bytes
                    first = msgpack.packb({**msgpack.unpackb(first), "count": (count := count + 1)})
                back.send_multipart([first, *rest])
                first, *rest = back.recv_multipart()
                front.send_multipart([first.replace(b"\xa8feedback\x80", b"\xa8feedback\x81\xa6reward\x01"), *rest])

    context, done = zmq.Context.instance(), threading.Event()
    with serve("--dev", *QUICK) as node, context.socket(zmq.REP) as front, context.socket(zmq.REQ) as back:
        port = front.bind_to_random_port("tcp://127.0.0.1")
        back.connect(node.endpoint)
        thread = threading.Thread(target=misbehave, args=(front, back, done))
        thread.start()
        try:
            output = check(node, endpoint=f"tcp://127.0.0.1:{port}", status=1)
        finally:
            done.set()
            thread.join()
    assert "FAILED  runs a resent step once" in output and "feedback that is not declared" in output


@pytest.mark.parametrize(
    ("fault", "finding"),
    [("never_resends", "did not resend"), ("encodes_again", "other bytes"), ("keeps_late_replies", "out_of_sequence")],
)
def test_a_faulty_client_fails(fault, finding):
    command = shlex.join([sys.executable, "-c", RAW_CLIENT, fault])
    assert finding in simwire("conformance", "--client", command, "--timeout", "4", status=1)


IDLE_CLIENT = """
import contextlib, simwire_client
with simwire_client.Client() as client:
    for _ in client.episodes():
        with contextlib.suppress(simwire_client.Refusal):
            client.stop()
"""


@pytest.mark.sweep
def test_a_client_that_never_acts_fails():
    command = shlex.join([sys.executable, "-c", IDLE_CLIENT])
    assert "never sent an action" in simwire("conformance", "--client", command, status=1)
