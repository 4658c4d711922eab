"""The rules of a node. Each function's name is its rule."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import msgpack
import numpy as np

from simwire_bus.errors import Code, Refusal, SimwireError, UsageError
from simwire_bus.wire.codec import encode
from simwire_bus.wire.limits import MAX_LIST_LENGTH, MAX_REQUEST_BYTES, MAX_REQUEST_PARTS, WIRE_VERSION
from simwire_bus.wire.messages import Description
from simwire_client import NoReply
from simwire_harness.check.conformance._probe import Probe, Reply
from simwire_harness.check.conformance._verdicts import RuleResult, expect

Rule = Callable[[Probe], None]
_HARMLESS: list[Rule] = []
"""These send nothing that could start or change an episode, even on a node that breaks them."""
_PLAYING: list[Rule] = []
"""Each of these finds an episode running, and may end it."""


def check_node(probe: Probe, node: Description, *, play: bool) -> Iterator[RuleResult]:
    if "evaluator" in node:
        raise UsageError("that key is the harness's token, and the rules are for an actor key")
    obstacle = _obstacle(node, play)
    probe.alone = not node["active"]
    for rule in (*_HARMLESS, *_PLAYING):
        name = rule.__name__.replace("_", " ")
        try:
            if rule in _PLAYING and (obstacle := obstacle or _have_episode(probe)):
                yield RuleResult("skipped", name, obstacle)
                continue
            rule(probe)
            yield RuleResult("ok", name)
        except SimwireError as error:
            yield RuleResult("FAILED", name, str(error))
            if isinstance(error, NoReply):
                return
    if not obstacle and probe.describe()["active"]:
        probe.call("stop")


def _obstacle(node: Description, play: bool) -> str | None:
    if node["scored"]:
        return "it would spend a scored attempt"
    if node["active"]:
        return "someone is playing an episode"
    return None if node["dev"] or play else "it would use up the schedule, which --play allows"


def _have_episode(probe: Probe) -> str | None:
    try:
        if not probe.describe()["active"]:
            probe.ask("reset", after=probe.position()["episode"])
    except Refusal as refusal:
        if refusal.code not in (Code.SCHEDULE_DONE, Code.UNAVAILABLE):
            raise
        return f"the node has no more episodes ({refusal.code})"
    return None


def _action(probe: Probe, share: float = 0) -> list[Any]:
    """The action that lies this share of the way from the middle of each column's range to its upper bound."""
    contract = probe.describe()["action"]
    low, high = (np.full(contract["size"], contract[name], float) for name in ("low", "high"))
    return list(((high + low) / 2 + share * (high - low) / 2).tolist())


def _step(probe: Probe, **fields: Any) -> list[bytes]:
    return probe.parts("step", **{**probe.position(), "actions": _action(probe), **fields})


def _same(first: Reply, second: Reply) -> bool:
    return list(map(bytes, encode(first))) == list(map(bytes, encode(second)))


@_HARMLESS.append
def ignores_unknown_fields_and_nil(probe: Probe) -> None:
    probe.ask("describe", from_a_later_version=[1, {"a": 2}], arrays=None)


@_HARMLESS.append
def refuses_what_is_not_one_map(probe: Probe) -> None:
    whole = probe.parts("describe")[0]
    for part in (b"\xc1", msgpack.packb([1]), whole[:-1], whole + b"\x00"):
        probe.refused(Code.BAD_MESSAGE, [part])


@_HARMLESS.append
def refuses_an_array_that_does_not_match_its_part(probe: Probe) -> None:
    for part, dtype, length in ((2, "uint8", 4), (1, "uint8", 5), (1, "object", 4)):
        reference = {"$part": part, "dtype": dtype, "shape": [length]}
        probe.refused(Code.BAD_MESSAGE, [*probe.parts("describe", array=reference), bytes(4)])


@_HARMLESS.append
def refuses_requests_past_the_limits(probe: Probe) -> None:
    probe.refused(Code.TOO_LARGE, [*probe.parts("describe"), bytes(MAX_REQUEST_BYTES)])
    probe.refused(Code.TOO_LARGE, probe.parts("describe") * (MAX_REQUEST_PARTS + 1))
    probe.refused(Code.BAD_MESSAGE, probe.parts("describe", list=[0] * (MAX_LIST_LENGTH + 1)))


@_HARMLESS.append
def refuses_other_versions(probe: Probe) -> None:
    for version in (None, WIRE_VERSION + 1, float(WIRE_VERSION), True):
        probe.refused(Code.UNSUPPORTED_VERSION, probe.parts("describe", v=version))


@_HARMLESS.append
def refuses_a_wrong_key(probe: Probe) -> None:
    for key in (None, "", "not the key", 1):
        probe.refused(Code.UNAUTHENTICATED, probe.parts("describe", key=key))


@_HARMLESS.append
def refuses_unknown_verbs_and_wrong_fields(probe: Probe) -> None:
    probe.refused(Code.UNKNOWN_VERB, probe.parts("no_such_verb"))
    probe.refused(Code.BAD_REQUEST, probe.parts("describe", arrays="neither"))


@_HARMLESS.append
def keeps_outcomes_from_the_actor(probe: Probe) -> None:
    probe.refused(Code.FORBIDDEN, probe.parts("outcome"))


@_PLAYING.append
def shows_what_it_declares_and_no_more(probe: Probe) -> None:
    node, reply = probe.describe(), probe.call("step", actions=_action(probe))
    contract, seen = node["observation"], reply["observation"]
    cameras = contract["cameras"] if contract["images"] == "always" else {}
    sizes = {name: (camera["height"], camera["width"]) for name, camera in cameras.items()}
    deep = {name: size for name, size in sizes.items() if cameras[name]["depth"]}
    extras = {"depth": deep, "calibration": deep, "state": contract["state"], "oracle": node["oracle"]}
    extras["feedback"] = told = contract.get("feedback", [])
    declared = {"instruction", "images", *(name for name, present in extras.items() if present)}
    expect(set(seen) - {"round"} == declared, f"the observation has {sorted(seen)}, and should have {sorted(declared)}")
    for name, wanted, dtype in (
        ("images", {n: (*s, 3) for n, s in sizes.items()}, "uint8"),
        ("depth", deep, "float32"),
    ):
        arrays = seen.get(name, {})
        expect({n: a.shape for n, a in arrays.items()} == wanted, f"the shapes of {name} differ from the contract")
        expect(all(array.dtype == dtype for array in arrays.values()), f"{name} must be {dtype}")
    expect(set(seen.get("state", ())) == set(contract["state"]), "the state's fields differ from the contract")
    expect(set(seen.get("feedback", ())) == set(told), "the observation's feedback differs from the contract")
    expect(set(reply["feedback"]) <= set(node["feedback"]), "the actor gets feedback that is not declared")


@_PLAYING.append
def runs_a_resent_step_once(probe: Probe) -> None:
    seq, parts = probe.position()["seq"], _step(probe, actions=_action(probe, 0.5))
    first = probe.send(parts)
    expect(first["ok"] and probe.position()["seq"] == seq + 1, "a step did not advance next_seq by 1")
    probe.refused(Code.UNKNOWN_VERB, probe.parts("no_such_verb"))
    expect(_same(first, probe.send(parts)), "a resent step got another reply")
    expect(probe.position()["seq"] == seq + 1, "a resent step advanced next_seq")


@_PLAYING.append
def refuses_calls_out_of_sequence(probe: Probe) -> None:
    seq = probe.position()["seq"]
    for wrong in ({"seq": seq + 1}, {"seq": seq - 1, "actions": _action(probe, 0.125)}, {"episode": "another"}):
        probe.refused(Code.OUT_OF_SEQUENCE, _step(probe, **wrong))
    probe.refused(Code.OUT_OF_SEQUENCE, probe.parts("reset", after="another"))


@_PLAYING.append
def refuses_malformed_calls_without_ending_the_episode(probe: Probe) -> None:
    wrongs: list[dict[str, Any]] = [{"seq": None}, {"seq": "1"}, {"usage": {"tokens": -1}}, {"clipped": -1}]
    for wrong in wrongs:
        probe.refused(Code.BAD_REQUEST, _step(probe, **wrong))
    probe.refused(Code.UNAUTHENTICATED, _step(probe, key="not the key"))


@_PLAYING.append
def refuses_what_the_actor_may_not_do(probe: Probe) -> None:
    node = probe.describe()
    for verb in sorted({"observe", "restart", "open", "close"} - set(node["verbs"])):
        probe.refused(Code.FORBIDDEN, probe.parts(verb, **probe.position()))
    probe.refused(Code.FORBIDDEN, probe.parts("abort", **probe.position(), source="infrastructure"))
    if not node["dev"]:
        probe.refused(Code.EPISODE_ACTIVE, probe.parts("reset", after=node["episode"]))


@_PLAYING.append
def runs_a_chunk_up_to_the_replan_interval(probe: Probe) -> None:
    wanted = min(7, probe.describe()["limits"]["replan_interval"] or 7)
    reply = probe.call("step", actions=[_action(probe)] * 7)
    ran = reply["executed"]
    expect(ran == wanted or (reply["done"] and ran < wanted), f"{ran} actions of 7 ran, and {wanted} should")


@_PLAYING.append
def takes_an_array_and_answers_inline(probe: Probe) -> None:
    reply = probe.call("step", actions=np.array(_action(probe, 0.25), np.float32), arrays="inline")
    expect(reply["executed"] == 1 or reply["done"], "the action did not run")
    expect(probe.parts_received == 1, "the reply came in several parts")


@_PLAYING.append
def observes_and_restarts_where_it_says_so(probe: Probe) -> None:
    node = probe.describe()
    if "observe" in node["verbs"]:
        reply = probe.call("observe")
        expect(reply["executed"] == 0, "observe ran an action")
        expect(set(reply["observation"]["images"]) == set(node["observation"]["cameras"]), "observe lacks an image")
    if "restart" in node["verbs"]:
        expect(probe.call("restart")["step"] == 0, "step is not 0 after restart")


@_PLAYING.append
def cannot_step_after_a_stop(probe: Probe) -> None:
    parts = probe.parts("stop", **probe.position())
    reply = probe.send(parts)
    expect(reply.get("done") and not probe.describe()["active"], "the episode goes on after stop")
    expect(set(reply["feedback"]) == set(probe.describe()["feedback"]), "the feedback is not what describe lists")
    probe.refused(Code.EPISODE_OVER, _step(probe))
    expect(_same(reply, probe.send(parts)), "a resent stop got another reply")


@_PLAYING.append
def ends_the_episode_at_a_chunk_with_one_invalid_action(probe: Probe) -> None:
    probe.refused(Code.INVALID_ACTION, _step(probe, actions=[_action(probe)] * 9 + [_action(probe, math.nan)]))


@_PLAYING.append
def takes_no_boolean_for_a_number(probe: Probe) -> None:
    probe.refused(Code.INVALID_ACTION, _step(probe, actions=[True for _ in _action(probe)]))


@_PLAYING.append
def clips_only_if_it_says_so(probe: Probe) -> None:
    contract = probe.describe()["action"]
    highs = _action(probe, 1)
    beyond, lowest = _action(probe), highs.index(min(highs))
    beyond[lowest] = highs[lowest] + 0.001  # which another column's bound may allow
    if contract["clip"] == "node":
        probe.call("step", actions=beyond)
    else:
        probe.refused(Code.INVALID_ACTION, _step(probe, actions=beyond))


@_PLAYING.append
def starts_one_episode_for_a_resent_reset(probe: Probe) -> None:
    expect(probe.call("abort", reason="a conformance check")["done"], "the episode goes on after abort")
    node = probe.describe()
    if not node["dev"]:
        probe.refused(Code.FORBIDDEN, probe.parts("reset", after=node["episode"], seed=1))
    parts = probe.parts("reset", after=node["episode"])
    first = probe.send(parts)
    expect(first["ok"] or first["error"]["code"] == Code.SCHEDULE_DONE, "reset was refused after an abort")
    expect(_same(first, probe.send(parts)), "a resent reset got another reply")
    if first["ok"]:
        expect(first["episode"] != node["episode"], "two episodes have one ID")
        expect(probe.position() == {"episode": first["episode"], "seq": 1}, "describe does not name the new episode")
