"""The state machine with the real simulator, in process: under random requests, and with parts that fail."""

import threading
import time
from contextlib import ExitStack
from dataclasses import replace

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Settings
from simwire_bus.wire.codec import decode
from simwire_bus.wire.publishing import Publisher
from simwire_bus.wire.sockets import new_socket
from simwire_evidence.manifest import read_manifest
from simwire_evidence.record.ingest import ingest
from simwire_node.attempts.schedule import FixedSchedule
from simwire_node.episode.event_log import EventLog
from simwire_node.episode.machine import Context
from simwire_node.episode.runtime import Runtime
from simwire_node.families.metaworld.instances import from_goal_pool
from simwire_node.serve._dispatch import Node
from simwire_node.serve._gate import Gate
from simwire_node.serve._viewers import Viewers
from simwire_node.spec.camera import Picture
from simwire_node.spec.resolve import resolve
from tests.support import events_of

STILL = [0, 0, 0, 0]


class Rig:
    """A node wired as its process wires it, but with a renderer and an env builder of the test's choice."""

    def __init__(self, cleanup, folder, renderer=None, builder=None, verbs=None, **options):
        plan = resolve(Settings(**{"tasks": "reach-v3", "state_only_smoke": renderer is None, **options}))
        if verbs:
            plan = replace(plan, track=replace(plan.track, actions=replace(plan.track.actions, verbs=verbs)))
        if builder:
            plan = replace(plan, track=replace(plan.track, builder=f"{__name__}:{builder.__name__}"))
        self.directory, run = RunDirectory(folder), plan.new_run()
        publisher = Publisher(cleanup.enter_context(new_socket(zmq.XPUB)))
        log = self.log = EventLog(publisher, self.directory.journals, threading.Event())
        runtime = Runtime(plan)
        scenes = runtime.open_renderer(eager=False)
        scenes._new_renderer = lambda _: renderer
        context = Context(plan, run, runtime, scenes, log)
        self.schedule = FixedSchedule(run, plan, self.directory, ())
        gate = Gate("token", plan.track.actions.verbs, dev=False)
        self.key = gate.new_actor_key()
        self.node = Node(context, log, self.schedule, gate, {}, Viewers(plan, 0, publisher, bool))
        cleanup.callback(self.node.close, "the test is over")

    def ask(self, verb, **fields):
        return decode(self.node.answer([msgpack.packb({"v": 1, "verb": verb, "key": self.key, **fields})]))

    def result(self):
        return self.schedule.attempts()[-1].result

    def manifest(self):
        self.log.close()
        ingest(self.directory)
        return read_manifest(self.directory, self.directory.episodes / "reach-v3-0")


@pytest.fixture
def rig(tmp_path):
    with ExitStack() as cleanup:
        yield lambda **options: Rig(cleanup, tmp_path, **options)


class Flat:
    """Draws grey frames, except for one call."""

    def __init__(self, failing_call=None, failure=None):
        self.calls, self.failing_call, self.failure = 0, failing_call, failure

    def draw(self, scene, camera, turned):
        self.calls += 1
        if self.calls == self.failing_call:
            return self.failure()
        return Picture(np.full((camera.height, camera.width, 3), self.calls, np.uint8), None)

    def draw_all(self, requests):
        return [self.draw(*request) for request in requests]

    def close(self):
        pass


def lose_the_device():
    raise RuntimeError("device lost")


def tampered(spec, **attributes):
    simulator = from_goal_pool(spec)
    vars(simulator.env).update(attributes)
    return simulator


def succeeding_at(spec, control):
    def evaluate_state(*_):
        return 0.0, {"success": float(simulator.env.curr_path_length == control + 1)}

    simulator = tampered(spec, evaluate_state=evaluate_state)
    return simulator


def solved_by_setup(spec):
    return succeeding_at(spec, 0)


def solved_by_third_control(spec):
    return succeeding_at(spec, 3)


def with_another_frame_skip(spec):
    return tampered(spec, frame_skip=4)


def with_goal_iteration(spec):
    return tampered(spec, iterate_goal_position=lambda: None)


def failing_in_second_control(spec):
    def evaluate_state(*_):
        return lose_the_device() if simulator.env.curr_path_length == 3 else (0.0, {"success": 0.0})

    simulator = tampered(spec, evaluate_state=evaluate_state)
    return simulator


def failing_to_close(spec):
    simulator = from_goal_pool(spec)
    simulator.close = lose_the_device
    return simulator


def step_once(node, actions):
    return node.ask("step", episode=node.ask("reset")["episode"], seq=1, actions=actions)


def test_the_last_frame_of_a_chunk_is_drawn_first_and_all_are_recorded_in_order(rig):
    renderer = Flat()
    node = rig(renderer=renderer)
    reply = step_once(node, [STILL] * 5)
    assert renderer.calls == reply["observation"]["images"]["corner2"].max() == 2
    node.ask("stop", episode=reply["episode"], seq=2)
    assert node.manifest().problems == []
    events = events_of(node.directory.root)
    assert [e["control"] for e in events if e["kind"] == "native_end" and e["call"] == "render"] == [0, 5, 1, 2, 3, 4]
    assert [e["control"] for e in events if e["kind"] == "frame"] == [0, 1, 2, 3, 4, 5]


def test_a_track_may_both_record_every_control_and_allow_restarts(rig):
    node = rig(renderer=Flat(), verbs=("describe", "reset", "step", "restart", "stop"))
    episode = step_once(node, [STILL] * 2)["episode"]
    for seq, verb in enumerate(("restart", "step", "stop"), 2):
        assert node.ask(verb, episode=episode, seq=seq, actions=STILL)["ok"]
    assert (node.manifest().problems, node.result().counters.frames) == ([], 5)


def test_success_in_mid_chunk_ends_the_episode_there(rig):
    node = rig(builder=solved_by_third_control)
    reply = step_once(node, [STILL] * 5)
    assert (reply["done"], reply["executed"], reply["feedback"]) == (True, 3, {})
    assert (node.result().success, node.result().end_reason) == (True, "success")


def test_a_deferred_frame_that_fails_turns_even_a_success_into_an_error(rig):
    renderer = Flat(failing_call=3, failure=lose_the_device)
    node = rig(renderer=renderer, builder=solved_by_third_control)
    assert step_once(node, [STILL] * 5)["error"]["code"] == "simulator_failed"
    assert (node.result().success, node.result().error.message) == (None, "RuntimeError: device lost")
    assert renderer.calls == 3 and "there are 1 frames, not 4" in node.manifest().problems


def test_a_deferred_frame_that_fails_stops_the_next_control(rig):
    node = rig(renderer=Flat(failing_call=3, failure=lose_the_device))
    episode = step_once(node, [STILL] * 2)["episode"]
    assert node.ask("step", episode=episode, seq=2, actions=STILL)["error"]["code"] == "episode_over"
    assert (node.result().end_reason, node.result().counters.controls) == ("infrastructure_error", 2)


def test_a_malformed_frame_is_an_error_and_is_not_drawn_again(rig):
    renderer = Flat(failing_call=2, failure=lambda: Picture(np.zeros((480, 480, 4), np.uint8), None))
    node = rig(renderer=renderer)
    assert step_once(node, STILL)["error"]["moved"]
    assert "malformed frame" in node.result().error.message and renderer.calls == 2


def test_a_failed_control_poisons_the_episode_and_stays_spent(rig):
    node = rig(builder=failing_in_second_control)
    assert step_once(node, [STILL] * 5)["error"]["code"] == "simulator_failed"
    assert (node.result().success, node.result().counters.controls) == (None, 1)
    assert node.ask("reset", after=node.ask("describe")["episode"])["error"]["code"] == "schedule_done"


@pytest.mark.parametrize(
    ("builder", "cause"),
    [
        (solved_by_setup, "initialisation error"),
        (with_another_frame_skip, "frame skip"),
        (with_goal_iteration, "iterate_goal_position"),
    ],
)
def test_an_env_that_is_not_the_protocols_is_an_error(rig, builder, cause):
    node = rig(builder=builder)
    assert node.ask("reset")["error"]["code"] == "simulator_failed"
    assert node.result().success is None and cause in node.result().error.message


def test_a_failed_clean_up_stays_visible_and_the_close_is_not_clean(rig):
    node = rig(builder=failing_to_close)
    node.ask("stop", episode=node.ask("reset")["episode"], seq=1)
    assert (node.result().success, node.result().cleanup_error) == (False, "RuntimeError: device lost")
    assert node.ask("close", key="token")["clean"] is False


def test_200_calls_of_5_stop_at_400_controls(rig):
    node = rig(max_policy_calls=200)
    episode, seq = node.ask("reset")["episode"], 1
    while not node.ask("step", episode=episode, seq=seq, actions=[STILL] * 5)["done"]:
        seq += 1
    assert (seq, node.result().counters.controls, node.result().end_reason) == (80, 400, "horizon")


def test_no_more_actions_count_as_clipped_than_were_sent(rig):
    node = rig()
    episode = node.ask("reset")["episode"]
    node.ask("step", episode=episode, seq=1, actions=[[1, 0, 0, 0]] * 2, clipped=900)
    node.ask("stop", episode=episode, seq=2)
    assert node.result().counters.clipped_actions == 2


@pytest.mark.parametrize("waiting", [False, True])
def test_a_policys_time_includes_the_drawing_that_it_overlapped_or_is_unknown(rig, waiting):
    class Slow(Flat):
        def draw(self, scene, camera, turned):
            time.sleep(0.02)
            return super().draw(scene, camera, turned)

    node = rig(renderer=Slow())
    episode = node.ask("reset")["episode"]
    node.ask("step", episode=episode, seq=1, actions=[STILL] * 5, latency_s=0)
    node.node.catch_up()
    if not waiting:
        node.node.heard_silence()
    node.ask("stop", episode=episode, seq=2)
    latency = node.result().latency
    assert latency is None if waiting else latency.max_s >= 4 * 0.02


def test_actions_run_as_float32(rig):
    node = rig()
    node.ask("stop", episode=step_once(node, [0.1, 0, 0, 1])["episode"], seq=2)
    node.manifest()
    (control,) = [e for e in events_of(node.directory.root, kind="native_start") if e["call"] == "control"]
    assert control["action"] == [float(np.float32(0.1)), 0, 0, 1]


def test_no_order_of_requests_runs_an_action_twice_or_miscounts(tmp_path_factory):
    class Machine(RuleBasedStateMachine):
        """A model of what each episode should have counted, beside the node."""

        def __init__(self):
            super().__init__()
            self.cleanup = ExitStack()
            self.rig = Rig(self.cleanup, tmp_path_factory.mktemp("run"), track="starvla", episodes=99, max_steps=14)
            self.episode, self.active, self.sent, self.counts = None, False, [], []

        def send(self, verb, **fields):
            reply = self.rig.ask(verb, **fields)
            self.sent.append((verb, fields, reply))
            return reply

        def call(self, verb, **fields):
            self.counts[-1][0] += 1
            return self.send(verb, episode=self.episode, seq=self.counts[-1][0], **fields)

        @precondition(lambda self: not self.active)
        @rule()
        def reset(self):
            self.episode, self.active = self.send("reset", after=self.episode)["episode"], True
            self.counts.append([0, 0])

        @precondition(lambda self: self.active)
        @rule(length=st.integers(1, 6), value=st.floats(-1, 1))
        def step(self, length, value):
            self.counts[-1][1] = min(self.counts[-1][1] + length, 14)
            self.active = self.counts[-1][1] < 14
            reply = self.call("step", actions=[[value, 0, 0, 0]] * length)
            assert (reply["step"], reply["done"]) == (self.counts[-1][1], not self.active)

        @precondition(lambda self: self.active and self.counts[-1][0] > 1)
        @rule(verb=st.sampled_from(["stop", "abort", "step"]))
        def end(self, verb):
            self.active = False
            assert self.call(verb, actions=[2, 0, 0, 0])["ok"] == (verb != "step")
            assert self.rig.result().success is (False if verb == "stop" else None)

        @precondition(lambda self: self.sent)
        @rule(back=st.integers(0, 4))
        def resend(self, back):
            verb, fields, first = earlier = self.sent[max(len(self.sent) - 1 - back, 0)]
            reply = self.rig.ask(verb, **fields)
            assert reply == first if earlier is self.sent[-1] else not reply["ok"]

        @precondition(lambda self: self.counts)
        @rule(ahead=st.sampled_from([-1, 0, 2, 50]))
        def out_of_turn(self, ahead):
            reply = self.rig.ask("step", episode=self.episode, seq=self.counts[-1][0] + ahead, actions=[0, 1, 0, 0])
            assert reply["error"]["code"] == ("out_of_sequence" if self.active else "episode_over")

        @invariant()
        def the_node_agrees(self):
            playing = self.rig.ask("outcome", key="token")["playing"]
            assert (playing and [playing["next_seq"] - 1, playing["controls"]]) == (
                self.counts[-1] if self.active else None
            )

        def teardown(self):
            self.cleanup.close()
            counters = [attempt.result.counters for attempt in self.rig.schedule.attempts()]
            assert [[each.policy_calls, each.controls] for each in counters] == self.counts

    run_state_machine_as_test(Machine, settings=settings(max_examples=10, stateful_step_count=30))
