"""The bus cost of a step from JavaScript and C++, against Python's. Run `python -m benchmarks.clients`.

A stand-in node answers each step at once with a 480x480 frame over loopback TCP, so that no physics or drawing hides
the clients' cost. Each figure is the median round trip, and the clients take turns over several rounds.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import zmq

from benchmarks.reporting import Scorecard
from simwire_bus.wire.codec import encode
from tests.client.builds import build_cpp, build_js
from tests.support import environment

STEPS, ROUNDS = 2000, 5

PYTHON = f"""
import time
from simwire_client import Client
client, seconds = Client(), []
for _ in range({STEPS}):
    began = time.perf_counter()
    client.step([[0.1, 0.2, 0.3, 1]])["observation"]["images"]["corner2"]
    seconds.append(time.perf_counter() - began)
print(*seconds)
"""

JS = f"""
import {{ Client }} from "simwire";
const [client, seconds] = [new Client(), []];
for (let i = 0; i < {STEPS}; i++) {{
  const began = performance.now();
  (await client.step([[0.1, 0.2, 0.3, 1]])).observation.images.corner2.data;
  seconds.push((performance.now() - began) / 1000);
}}
console.log(seconds.join(" "));
client.close();
"""

CPP = f"""
#include <simwire.hpp>
int main() {{
  simwire::Client client;
  for (int i = 0; i < {STEPS}; ++i) {{
    const auto began = std::chrono::steady_clock::now();
    client.step({{{{0.1, 0.2, 0.3, 1}}}})["observation"]["images"]["corner2"].array();
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() << ' ';
  }}
}}
"""


def build(folder):
    for name, source in (("js/steps.js", JS), ("cpp/steps.cpp", CPP)):
        (folder / name).parent.mkdir()
        (folder / name).write_text(source)
    build_js(folder / "js")
    return {
        "Python": [sys.executable, "-c", PYTHON],
        "JavaScript": ["node", str(folder / "js" / "steps.js")],
        "C++": build_cpp(folder / "cpp", folder / "cpp" / "steps.cpp", "-O2"),
    }


def round_trips(command):
    image = np.random.default_rng(0).integers(0, 256, (480, 480, 3), np.uint8)
    progress = {"episode": "0" * 24, "next_seq": 2, "done": False, "executed": 1, "step": 1, "feedback": {}}
    seen = {"instruction": "Reach a goal position", "images": {"corner2": image}}
    reply = encode({"v": 1, "ok": True, **progress, "observation": seen})
    with zmq.Context.instance().socket(zmq.REP) as node:
        node.rcvtimeo = 60_000
        node.bind("tcp://127.0.0.1:*")
        variables = environment(SIMWIRE_ENDPOINT=node.last_endpoint.decode(), SIMWIRE_ACTOR_KEY="k" * 32)
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as client:
            for _ in range(STEPS):
                node.recv_multipart()
                node.send_multipart(reply, copy=False)
            return [float(word) for word in client.communicate()[0].split()]


def main():
    with tempfile.TemporaryDirectory() as folder, Scorecard("The bus cost of a step") as card:
        commands = build(Path(folder))
        seconds = {language: [] for language in commands}
        for _ in range(ROUNDS):
            for language, command in commands.items():
                seconds[language] += round_trips(command)
        baseline = statistics.median(seconds.pop("Python"))
        for language, samples in seconds.items():
            card.overhead(f"{language}, against Python", statistics.median(samples), baseline, 1.5)


if __name__ == "__main__":
    main()
