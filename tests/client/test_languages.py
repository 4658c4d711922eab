"""The Python, JavaScript and C++ clients, against the test vectors and against real nodes."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import zmq

from simwire_bus.stored.events import LoggedImage
from simwire_bus.wire import messages
from simwire_bus.wire.codec import decode_request
from simwire_bus.wire.log import as_stored, checked_log
from tests.client.builds import CLIENTS, build_cpp, build_js, run
from tests.node.families.toy.test_servo import SERVO
from tests.support import REPOSITORY, environment, events_of, serve, simwire, summary_of

PROBES = Path(__file__).with_name("probes")
VECTORS = json.loads((REPOSITORY / "bus" / "vectors.json").read_text())
ALL = pytest.mark.parametrize("language", ["python", "js", "cpp"])
OTHERS = pytest.mark.parametrize("language", ["js", "cpp"])
FIRST_RELEASE = "b416529"
OLD_PYTHON_POLICY = """
import contextlib, simwire_client
assert "/old/" in simwire_client.__file__
client = simwire_client.Client()
for _ in client.episodes():
    with contextlib.suppress(simwire_client.Refusal):
        client.step([[1, 0.1, -1, 1], [0.3, 1, 0, -0.0]] * 2), client.stop()
"""


@pytest.fixture(scope="module")
def js_project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("js")
    return folder, *build_js(folder, PROBES / "probe.js", CLIENTS / "js" / "example.js", packages=["typescript@5"])


@pytest.fixture(scope="module")
def probes(js_project, tmp_path_factory):
    cpp = build_cpp(tmp_path_factory.mktemp("probe"), PROBES / "probe.cpp")
    return {"python": [sys.executable, str(PROBES / "probe.py")], "js": js_project[1], "cpp": cpp}


@pytest.fixture(scope="module")
def examples(js_project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    run("cmake", "-S", CLIENTS / "cpp", "-B", folder)
    run("cmake", "--build", folder)
    return {"js": js_project[2], "cpp": [str(folder / "simwire_example")]}


def converse(command, replies):
    """Answer a probe's requests with `replies`, and return the requests and what the probe made of it all."""
    with zmq.Context() as context, context.socket(zmq.REP) as node:
        node.rcvtimeo, node.linger = 60_000, 0
        node.bind("tcp://127.0.0.1:*")
        variables = environment(SIMWIRE_ENDPOINT=node.last_endpoint.decode(), SIMWIRE_ACTOR_KEY="k\r\n")
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as probe:
            requests = []
            for reply in replies:
                requests.append([part.hex() for part in node.recv_multipart()])
                node.send_multipart([bytes.fromhex(part) for part in reply["parts"]])
            lines = probe.communicate(timeout=60)[0].splitlines()
    assert probe.returncode == 0
    return requests, [json.loads(line) for line in lines]


def meaning(vector):
    return json.loads(json.dumps(vector["value"]), object_hook=lambda d: {k: v for k, v in d.items() if k != "values"})


@ALL
def test_reads_every_reply_vector(probes, language):
    replies = VECTORS["replies"]
    _, read = converse([*probes[language], "describe", str(len(replies))], replies)
    assert read == [meaning(reply) for reply in replies]


@ALL
def test_refuses_every_malformed_vector(probes, language):
    replies = VECTORS["malformed"]
    _, read = converse([*probes[language], "describe", str(len(replies))], replies)
    assert read == ["SimwireError"] * len(replies)


@ALL
def test_sends_the_bytes_of_the_session_vector(probes, language):
    session = VECTORS["session"]
    requests, read = converse([*probes[language], "session"], [turn["reply"] for turn in session])
    if language == "python":  # it spells out the default source of an abort
        assert bytes.fromhex(requests[-1][0]).endswith(b"\xa6source\xa6policy")
        requests[-1] = ["86" + requests[-1][0][2:-28]]
    assert requests == [turn["request"]["parts"] for turn in session]
    assert read == [meaning(turn["reply"]) for turn in session[1:-1]] + ["episode_over"]


@ALL
def test_logs_numbers_texts_and_images(probes, language):
    (request,), _ = converse([*probes[language], "log"], [VECTORS["session"][2]["reply"]])
    assert as_stored(checked_log(decode_request(list(map(bytes.fromhex, request)))["log"])) == {
        "a": 0.5,
        "b": "é",
        "c": LoggedImage("float32", [1, 2], np.array([1, 2.5], "<f4").tobytes()),
        "d": LoggedImage("uint8", [1, 1, 3], bytes([0, 9, 255])),
    }


@ALL
def test_gives_up_on_a_silent_node(probes, language):
    assert converse([*probes[language], "silence", "1"], [])[1] == ["NoReply"]


def test_the_types_fit_the_example_and_the_declarations(js_project):
    options = ["--noEmit", "--strict", "--checkJs", "--module", "nodenext", "--target", "es2022", "--lib", "es2022"]
    run("node", "node_modules/typescript/bin/tsc", *options, "example.js", cwd=js_project[0])
    text = (CLIENTS / "js" / "simwire.d.ts").read_text()
    interfaces = dict(re.findall(r"export interface (\w+) \{\n(.*?)\n\}", text, re.DOTALL))
    assert {"Description", "Started", "Progress", "Observation"} <= interfaces.keys()
    for name, body in interfaces.items():
        declared = typing.get_type_hints(getattr(messages, name))
        assert set(re.findall(r"^  (\w+)\??:", body, re.MULTILINE)) == set(declared), name


@pytest.fixture(scope="module")
def python_states(tmp_path_factory):
    """The final states of the examples' policy and of the probes' rough one, when Python plays them."""

    def centre(mask):
        return np.argwhere(mask).sum(axis=0) / mask.sum()

    def follow(observation):
        r, g, b = np.moveaxis(observation["images"]["corner2"], 2, 0)
        finger, box = centre((r < 80) & (g > 150) & (b > 150)), centre((r > 150) & (g > 100) & (b < 40))
        return np.clip([0, (box[1] - finger[1]) / 20, (finger[0] - (box[0] - 50)) / 20, 1], -1, 1), abs(box - finger)[1]

    folder = tmp_path_factory.mktemp("python")
    schedule = ["--track", "starvla", "--tasks", "button-press-topdown-v3", "--episodes", "3", "--max-steps", "30"]
    with serve(*schedule, "--renderer", "raster", "--output-dir", folder) as node, node.actor() as client:
        progress, gaps = {**client.reset(), "done": False}, []
        while not progress["done"]:
            action, gap = follow(progress["observation"])
            progress, gaps = client.step(action), [*gaps, gap]
        assert gaps[-1] < gaps[0] / 2
        client.reset(), client.stop(), client.reset()
        client.step([[1, 0.1, -1, 1], [0.3, 1, 0, -0.0]] * 2), client.stop()
        return [result.final_state_sha256 for result in node.results()]


def evaluate(command, folder, *options, status=0):
    common = ["--tasks", "button-press-topdown-v3", "--renderer", "raster", "--max-steps", "30", "--output-dir", folder]
    simwire("eval", "--policy", f"exec:{shlex.join(command)}", *common, *options, status=status)
    return summary_of(folder)["episodes"]


@OTHERS
def test_the_example_steers_by_the_pixels_to_the_same_state_as_python(examples, python_states, language, tmp_path):
    (episode,) = evaluate(examples[language], tmp_path)
    assert (episode["controls"], episode["final_state_sha256"]) == (30, python_states[0])


@OTHERS
def test_play_survives_errors_and_clips_like_the_python_host(probes, python_states, language, tmp_path):
    episodes = evaluate([*probes[language], "rough"], tmp_path, "--track", "starvla", "--episodes", "3", status=1)
    assert [episode["end_reason"] for episode in episodes] == ["policy_error", "policy_error", "stop"]
    assert "no plan" in json.dumps(episodes[0]) and "has 3 values" in json.dumps(episodes[1])
    assert (episodes[2]["clipped_actions"], episodes[2]["final_state_sha256"]) == (2, python_states[2])


@OTHERS
def test_play_clips_each_column_to_its_own_bounds(probes, language, tmp_path):
    policy, options = f"exec:{shlex.join([*probes[language], 'rough'])}", ["--episodes", 3, "--state-only-smoke"]
    simwire("eval", "--track", "servo", "--policy", policy, *options, "--output-dir", tmp_path, status=1, env=SERVO)
    ran = [event["action"] for event in events_of(tmp_path, "PlacePuck-v0-2", "native_start")]
    assert ran[-3:-1] == np.float32([[0.7, 0.1, -1, 0.3], [0.3, 0.9, 0, 0]]).tolist()


@pytest.mark.sweep
def test_all_three_clients_conform(examples):
    python = [sys.executable, "-c", "import simwire_client as s\nc = s.Client()\nfor _ in c.episodes():\n"]
    python[-1] += " try: c.step([0] * 4), c.stop()\n except s.Refusal: pass"
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(lambda c: simwire("conformance", "--client", shlex.join(c)), [python, *examples.values()])
        assert all(" 0 failed" in output for output in outputs)


def test_importing_the_python_client_loads_no_simulator_and_no_gymnasium():
    heavy = "{'mujoco', 'metaworld', 'gymnasium', 'PIL', 'msgspec', 'simwire_node'}"
    run(sys.executable, "-c", f"import sys, simwire_client; assert not {heavy} & set(sys.modules)")


@pytest.mark.sweep
@ALL
def test_the_first_releases_client_conforms_and_reaches_the_same_state(python_states, language, tmp_path):
    run("git", "archive", "--output", tmp_path / "old.tar", FIRST_RELEASE, "bus", "client", cwd=REPOSITORY)
    shutil.unpack_archive(tmp_path / "old.tar", old := tmp_path / "old")
    if language == "python":
        command = ["env", f"PYTHONPATH={old / 'bus'}:{old / 'client'}", sys.executable, "-c", OLD_PYTHON_POLICY]
    elif language == "js":
        (command,) = build_js(tmp_path, old / "client/js/example.js", clients=old / "client")
    else:
        run("cmake", "-S", old / "client/cpp", "-B", tmp_path / "build")
        run("cmake", "--build", tmp_path / "build")
        command = [str(tmp_path / "build/simwire_example")]
    assert " 0 failed" in simwire("conformance", "--client", shlex.join(command))
    episodes = evaluate(command, tmp_path / "run", "--track", "starvla", "--episodes", "3")
    same = 2 if language == "python" else 0
    assert episodes[same]["final_state_sha256"] == python_states[same]
