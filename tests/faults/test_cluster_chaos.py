"""A cluster's faults at random moments of a scored run, which `--continue` must bring to the undisturbed score."""

import json
import random
import signal
import subprocess
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.client.bridges.model_servers import ModelServer
from tests.commands import invoke
from tests.faults.test_continue import FRAGILE, outcomes
from tests.node.families.toy.test_toy import TOYS
from tests.support import descendants, events_of, start, summary_of, wait_until, write_policy

SCHEDULE = ["--track", "toy", "--tasks", "nudge,cross", "--renderer", "raster", "--replan-interval", 1]
MARKS = {"node": "serve.launch", "recorder": "record.recorder", "policy": "simwire_client"}
SIGNALS = [("send", target, name) for target in (*MARKS, "harness") for name in ("SIGKILL", "SIGTERM")]
FAULTS = {
    "own": [*SIGNALS, ("preempt",), ("lose_host",), ("raise_",)],
    "served": [*SIGNALS, *[("take_server_away",)] * 3],
}
FAULTS_A_RUN, CALL_SECONDS = 11, 0.03
WRAPPER = "from {} import {} as Policy".format(*FRAGILE.split(":"))


class Job:
    """It is requeued, with --continue, whenever a fault ends it."""

    def __init__(self, folder, kind, cleanup, seed=0):
        self.folder, self.run, self.cleanup, self.random = folder, folder / "run", cleanup, random.Random(seed)
        self.log, self.process, self.server = cleanup.enter_context((folder / "log").open("a")), None, None
        cleanup.callback(lambda: self.process and self.process.kill())
        self.tally, policy, arguments = folder / "steps", write_policy(folder, WRAPPER), {"seconds": CALL_SECONDS}
        self.tally.touch()
        if kind == "served":
            self.serve()
            policy, arguments = self.server.url, {"size": 16, "actions_per_call": 1, "stateless": True}
        self.command = ["eval", "--policy", policy, "--policy-args", json.dumps(arguments), *SCHEDULE]
        self.command += ["--profile", folder.name, "--continue", "--output-dir", self.run]

    def serve(self, port=0):
        server = ModelServer("openpi", self.folder, port, width=2, by_image=True, seconds=CALL_SECONDS)
        self.server = self.cleanup.enter_context(server)

    def calls(self):
        return len(self.server.requests() if self.server else self.tally.read_text().split())

    def launch(self):
        streams = {"stdout": self.log, "stderr": subprocess.STDOUT}
        self.process = start(*self.command, cwd=self.folder, env={**TOYS, "ORDERS": self.folder}, **streams)

    def settle(self):
        self.process.wait(300)
        wait_until(lambda: not descendants(self.process), 60)

    def finish(self):
        for _ in range(2):
            self.launch()
            self.settle()
            if summary_of(self.run)["complete"]:
                return

    def await_a_moment(self):
        """Within a call or two of now. False once the run is complete."""
        goal = self.calls() + self.random.randint(1, 2)
        for _ in range(3):
            wait_until(lambda: self.process.poll() is not None or self.calls() >= goal, 300)
            if self.process.poll() is None:
                time.sleep(self.random.random() * 2 * CALL_SECONDS)
                return True
            self.settle()
            self.launch()
        return False

    def find(self, target):
        if target == "harness":
            return psutil.Process(self.process.pid)
        living = descendants(self.process, MARKS[target])
        children = [child for child in living if child.ppid() == self.process.pid]
        return children[0]

    def send(self, target, name):
        self.find(target).send_signal(signal.Signals[name])
        if target == "harness":
            self.settle()

    def preempt(self):
        self.find("policy").terminate()
        time.sleep(0.2)
        self.send("harness", "SIGTERM")

    def lose_host(self):
        self.find("harness").suspend()  # or it could start a process that the list lacks
        for victim in [psutil.Process(self.process.pid), *descendants(self.process)]:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        self.settle()

    def raise_(self):
        (self.folder / f"raise.{(int(self.tally.read_text().split()[-1]) + 2) % 12}").touch()

    def take_server_away(self):
        self.server.stop()
        time.sleep(self.random.uniform(0, 1.5))
        self.serve(self.server.port)

    def begin_with_a_typo(self):
        write_policy(self.folder, WRAPPER + "\nPolicy.act = lambda self, observation: obsrvation")
        self.launch()
        self.settle()
        assert self.process.returncode == 1
        write_policy(self.folder, WRAPPER)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    runs = {}

    def run_of(kind):
        if kind not in runs:
            with ExitStack() as cleanup:
                job = Job(tmp_path_factory.mktemp(kind), kind, cleanup)
                job.finish()
                runs[kind] = job.run
        return runs[kind]

    return run_of


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(68))
def test_a_requeued_run_ends_as_an_undisturbed_one(tmp_path, undisturbed, seed, record_property):
    kind, inflicted = "own" if seed % 4 else "served", 0
    with ExitStack() as cleanup:
        job = Job(tmp_path, kind, cleanup, seed)
        cleanup.callback(lambda: print((tmp_path / "log").read_text()))
        if kind == "own":
            job.begin_with_a_typo()
            inflicted += 1
        job.launch()
        for name, *arguments in job.random.sample(FAULTS[kind], FAULTS_A_RUN):
            if job.await_a_moment():
                print(name, *arguments, file=job.log, flush=True)
                with suppress(psutil.NoSuchProcess, IndexError):  # the target has just ended by itself
                    getattr(job, name)(*arguments)
                    inflicted += 1
        job.settle()
        job.finish()
    record_property("faults", inflicted)
    assert inflicted >= FAULTS_A_RUN - 2
    summary, calm = summary_of(job.run), undisturbed(kind)
    assert outcomes(job.run) == outcomes(calm) and summary["score"] == summary_of(calm)["score"]
    assert summary["continued"] and not summary["retried"] and not summary["mixed"]
    for row in summary["episodes"]:
        ran = [events_of(run, f"{row['task']}-{row['episode']}", "native_start") for run in (job.run, calm)]
        assert len({str([event.get("action") for event in each if event["call"] == "control"]) for each in ran}) == 1
    assert "Verified" in invoke("verify", job.run)
