"""Seeded faults at random moments of a real run, and what must hold after them."""

import json
import random
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from simwire_bus.wire.sockets import subscribe
from tests.support import descendants, start, summary_of, wait_until

EPISODES, CONTROLS, FAULTS_A_RUN = 8, 55, 6
MARKS = {
    "node": "simwire_node.serve.launch",
    "recorder": "simwire_evidence.record.recorder",
    "policy": "unlucky_policy",
}
FAULTS = [
    *(("send", target, name) for target in (*MARKS, "harness") for name in ("SIGKILL", "SIGTERM", "SIGSTOP")),
    *(
        ("order", mishap)
        for mishap in ("lose_request", "lose_reply", "delay_request", "duplicate_request", "second_client")
    ),
    *(("refuse_writes", target) for target in ("node", "recorder")),
    *(("hinder_subscriber", how) for how in ("late", "slow", "stopped", "restarted")),
    ("kill_node_and_recorder",),
    ("attach_stuck_viewer",),
    ("tear_journal",),
    ("start_rival",),
]


class Campaign:
    """One scored run, taken up again with the same command whenever a fault ends it."""

    def __init__(self, folder, seed, cleanup):
        self.folder, self.run, self.random, self.cleanup = folder, folder / "run", random.Random(seed), cleanup
        policy = shlex.join([sys.executable, str(Path(__file__).with_name("unlucky_policy.py"))])
        schedule = ["--track", "starvla", "--tasks", "reach-v3", "--episodes", EPISODES, "--max-steps", CONTROLS]
        self.command = ["eval", "--policy", f"exec:{policy}", *schedule, "--renderer", "raster"]
        self.command += ["--profile", "chaos", "--continue", "--retry-interrupted", "--output-dir", self.run]
        (folder / "tmp").mkdir()
        (folder / "acknowledged").touch()
        self.log = cleanup.enter_context((folder / "log").open("a"))
        self.process, self.harmed = None, set()

    def launch(self, *command):
        streams = {"stdout": self.log, "stderr": subprocess.STDOUT}
        return start(*command, cwd=self.folder, env={"TMPDIR": self.folder / "tmp"}, **streams)

    def settle(self):
        if self.process:
            self.process.wait(600)
            wait_until(lambda: not descendants(self.process), 60)

    def acknowledged(self):
        return [line.split() for line in (self.folder / "acknowledged").read_text().splitlines()]

    def await_a_moment(self, target):
        """Mostly some controls on; sometimes as soon as the target exists. False once the schedule is used up."""
        goal = len(self.acknowledged()) + self.random.choice([0, 1, *range(2, 40, 3)])
        for _ in range(3):
            wait_until(lambda: self.process is None or self.process.poll() is not None or self.due(goal, target), 600)
            if self.process and self.process.poll() is None:
                time.sleep(self.random.random() * 0.05)
                return True
            self.settle()
            self.process = self.launch(*self.command)
        return False

    def due(self, goal, target):
        return len(self.acknowledged()) >= goal and self.find(target)

    def find(self, target):
        found = descendants(self.process, MARKS[target]) if target != "harness" else [self.process]
        return next((each for each in found if "simwire_harness" not in getattr(each, "cmdline", list)()), None)

    def send(self, target, name):
        victim = self.find(target)
        victim.send_signal(signal.Signals[name])
        if name == "SIGSTOP":
            time.sleep(self.random.uniform(0.1, 1.5))
            victim.send_signal(signal.SIGCONT)
        elif target == "harness":
            self.settle()

    def order(self, mishap):
        (self.folder / f"order-{mishap}").touch()

    def refuse_writes(self, target):
        victim = self.find(target)
        limits = victim.rlimit(psutil.RLIMIT_FSIZE)
        victim.rlimit(psutil.RLIMIT_FSIZE, (self.random.choice([0, 2000, 10**5]), limits[1]))
        time.sleep(self.random.uniform(0.1, 1.5))
        with suppress(psutil.NoSuchProcess):  # the fault may have ended it
            victim.rlimit(psutil.RLIMIT_FSIZE, limits)

    def hinder_subscriber(self, how):
        """The recorder, for as long as the policy takes for some more controls."""
        recorder, goal = self.find("recorder"), len(self.acknowledged()) + self.random.randint(10, 50)

        def is_enough():
            return len(self.acknowledged()) >= goal or self.process.poll() is not None

        if how in ("late", "restarted"):
            recorder.kill()
            if how == "restarted":
                return
            wait_until(lambda: self.process.poll() is not None or self.find("recorder") not in (None, recorder))
            recorder = self.find("recorder")  # which has yet to connect
        try:
            recorder.suspend()
            while how == "slow" and not is_enough():
                time.sleep(0.1)
                recorder.resume()
                time.sleep(0.005)
                recorder.suspend()
            wait_until(is_enough, 600)
        finally:
            recorder.resume()

    def kill_node_and_recorder(self):
        """Together, so that the frames which only they had must be drawn again."""
        victims = [self.find("recorder"), self.find("node")]
        for action in ("suspend", "kill"):
            for victim in victims:
                getattr(victim, action)()

    def attach_stuck_viewer(self):
        """The node listens on two ports, and publishes on the one that its policy does not use."""
        node, requests = self.find("node"), self.find("policy").environ()["SIMWIRE_ENDPOINT"]
        ports = [each.laddr.port for each in node.net_connections() if each.status == psutil.CONN_LISTEN]
        (events,) = {f"tcp://127.0.0.1:{port}" for port in ports} - {requests}
        self.cleanup.enter_context(subscribe(events, node.environ()["RSI_SIM_SERVER_TOKEN"], b""))

    def tear_journal(self):
        """As in a power cut: everything dies at once, and the journal loses its tail."""
        victims = [psutil.Process(self.process.pid), *descendants(self.process)]
        for action in ("suspend", "kill"):
            for victim in victims:
                with suppress(psutil.Error):
                    getattr(victim, action)()
        self.settle()
        for segment in self.run.glob("journal/*/*.open"):
            with segment.open("r+b") as file:
                file.truncate(self.random.randint(0, segment.stat().st_size))

    def start_rival(self):
        self.process.send_signal(signal.SIGSTOP)
        status = self.launch(*self.command).wait(600)
        self.process.send_signal(signal.SIGCONT)
        assert status in (0, 1)


def inflict(campaign, faults):
    count = 0
    for name, *arguments in faults:
        awaited = "policy" if name == "attach_stuck_viewer" else "recorder"
        target = arguments[0] if name in ("send", "refuse_writes") else awaited
        if campaign.await_a_moment(target):
            print(name, *arguments, file=campaign.log, flush=True)
            with suppress(psutil.NoSuchProcess, AttributeError):  # the target has just ended by itself
                getattr(campaign, name)(*arguments)
                count += 1
                campaign.harmed.add((name, *arguments[:1]))
    campaign.settle()
    campaign.process = campaign.launch(*campaign.command)
    campaign.settle()
    return count


def check_evidence(campaign, home):
    run, log = campaign.run, (campaign.folder / "log").read_text()
    attempts = [json.loads(path.read_text()) for path in sorted((home / "ledger").rglob("*.json"))]
    parts = [*run.glob("episodes/*/manifest.json"), *run.glob("broken/**/manifest.json")]
    manifests = {path.parent: json.loads(path.read_text()) for path in parts}
    actions = {}
    for folder, manifest in manifests.items():
        events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
        ran = [e["action"][:2] for e in events if e["kind"] == "native_start" and e["call"] == "control"]
        serials = [round(serial * 1000) for serial, _ in ran]
        assert serials == list(range(1, len(ran) + 1)), "an action ran twice, or out of order"
        starts, ends = (sum(e["kind"] == kind for e in events) for kind in ("native_start", "native_end"))
        assert starts == ends or any("uncertain" in problem for problem in manifest["problems"])
        if events:
            actions[events[0]["episode"]] = ([who for _, who in ran], manifest)
    ended = {a["claim"]["episode_id"] for a in attempts if a["result"]}
    for episode, step, serial, who in campaign.acknowledged():
        ran, manifest = actions.get(episode, ([], {"problems": episode not in ended}))
        assert step == serial and (ran[int(step) - 1 : int(step)] == [int(who)] or manifest["problems"])
        assert manifest["problems"] or manifest["counters"]["frames"] > int(step)

    settled = [a for a in attempts if a["result"] and a["result"]["end_reason"] != "infrastructure_error"]
    latest = Counter(attempt["claim"]["slot"]["episode"] for attempt in attempts)
    assert all(a["claim"]["attempt"] == latest[a["claim"]["slot"]["episode"]] for a in settled), "an episode ran again"
    assert len(settled) == EPISODES, "the same command did not finish the run"
    assert not any("are lost" in problem for each in manifests.values() for problem in each["problems"]), "a frame"
    deadly = {("send", "node"), ("tear_journal",), ("refuse_writes", "node"), ("send", "harness")}
    if not campaign.harmed & {*deadly, ("kill_node_and_recorder",)}:
        assert not any(manifest["problems"] for manifest in manifests.values()), "evidence was lost"

    rows = summary_of(run)["episodes"]
    allowed = {(False, "horizon")} | ({(None, "policy_error")} if ("send", "policy") in campaign.harmed else set())
    assert {(row["success"], row["end_reason"]) for row in rows} <= allowed
    lacking = any(row["success"] is not None and row["evidence_problem"] for row in rows)
    assert campaign.launch("verify", run).wait(600) == int(lacking)
    assert "simwire_harness/" not in log and "simwire_node/" not in log and "simwire_evidence/" not in log, (
        "a traceback"
    )
    leftovers = [
        *run.rglob("*.tmp"),
        *run.glob("journal"),
        *(home / "ledger").rglob("*.tmp"),
        *campaign.folder.glob("tmp/*"),
    ]
    assert leftovers == []


def faults_of(seed):
    """Consecutive seeds deal out one shuffled deck after another, so that every kind comes up equally often."""
    deck = [fault for round_ in range(seed + 1) for fault in random.Random(round_).sample(FAULTS, len(FAULTS))]
    return deck[seed * FAULTS_A_RUN : (seed + 1) * FAULTS_A_RUN]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(1, 41))])
def test_nothing_runs_twice_and_nothing_is_lost_silently(tmp_path, home, seed, record_property):
    with ExitStack() as cleanup:
        campaign = Campaign(tmp_path, seed, cleanup)
        cleanup.callback(lambda: print((tmp_path / "log").read_text()))
        cleanup.callback(lambda: campaign.process.kill())
        record_property("faults", inflicted := inflict(campaign, faults_of(seed)))
        assert inflicted >= FAULTS_A_RUN - 1
        check_evidence(campaign, home)
