"""The adapt track: how long its smoke run takes, whether its hidden physics matter, and whether a policy can learn.

Run as `python -m benchmarks.adapt [smoke] [fresh] [physics] [learning] [luck]`. Exits with 1 if a target is missed.
"""

import os

os.environ["MUJOCO_GL"] = "disable"

import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path

import click
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

from benchmarks.reporting import SIGNIFICANCE, Scorecard, duration, sign_test
from examples.adaptive_policy import Policy
from simwire_bus.stored.run import Settings
from simwire_node.families.metaworld.bank.env import hide, new_env, start, steered
from simwire_node.families.metaworld.bank.record import shipped_bank
from simwire_node.spec.adaptation import STRATA
from simwire_node.spec.family import find_track
from simwire_node.spec.resolve import resolve

HORIZON = find_track("adapt")[1].clock.horizon
SMOKE_SECONDS = 300
OTHER_SEEDS = 200
FRESH_SEEDS = (2000, 2001, 2002)
REPOSITORY = Path(__file__).parent.parent


def play(task, instance, episode, hidden, actions=None):
    """Each action and whether it left a success, up to the horizon: the expert's actions, or else the given ones."""
    env = new_env(task.name)
    observation = start(env, task.instances[instance].placement, episode.hand_start)
    hide(env, hidden)
    env, expert = steered(env, hidden), ENV_POLICY_MAP[task.name]()
    for step in range(HORIZON):
        action = actions[step] if actions else np.clip(expert.get_action(observation), -1, 1).astype(np.float32)
        observation, _, _, _, info = env.step(action)
        yield action, info["success"] == 1


def solves(*arguments):
    return any(success for _, success in play(*arguments))


def evaluate(*arguments):
    """The rows of a state-only run of the real command."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "simwire_harness", "eval", "--track", "adapt", "--state-only-smoke"]
        run = subprocess.run([*command, "--output-dir", folder, *arguments], cwd=REPOSITORY, capture_output=True)
        if run.returncode:
            raise SystemExit(run.stderr.decode())
        return json.loads(Path(folder, "summary.json").read_text())["episodes"]


def smoke(card):
    began, cpu_before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    rows = evaluate("--policy", "expert")
    seconds, cpu = time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before
    began = time.perf_counter()
    plain = [solves(task, n, episode, episode.hidden) for task in shipped_bank().tasks for n, episode in task.episodes]
    baseline = time.perf_counter() - began
    figures = f"{duration(seconds)} ({duration(cpu)} of CPU) for {sum(row['controls'] for row in rows):,} controls"
    card.row(f"smoke run of {len(rows)} episodes", figures, f"under {SMOKE_SECONDS} s", seconds < SMOKE_SECONDS)
    card.note("the same episodes in one process", f"{duration(baseline)}; the run is {seconds / baseline:.2f}x as long")
    agreed = sum(row["success"] == success for row, success in zip(rows, plain, strict=True))
    card.row("outcomes that agree", f"{agreed}/{len(rows)}", "all", agreed == len(rows))
    card.note("the expert is a witness for", f"{sum(plain)}/{len(rows)} episodes")
    unsolved = defaultdict(list)
    for row in rows:
        if not row["success"]:
            unsolved[row["task"]].append(str(row["episode"]))
    for task, episodes in unsolved.items():
        card.note(f"no witness in {task}", ", ".join(episodes))


def fresh(card):
    """The expert on the first exam of each instance that a few seeds draw."""
    for seed in FRESH_SEEDS:
        plan = resolve(Settings(track="adapt", seed=seed))
        slots = [slot for slot in plan.slots if slot.phase == "exam" and slot.phase_index == 0]
        unsolved = [slot.name for slot in slots if not expert_solves(plan, slot)]
        card.note(f"the expert under seed {seed}", f"{len(slots) - len(unsolved)}/{len(slots)}, and not {unsolved}")


def expert_solves(plan, slot):
    simulator, expert = plan.build(slot, plan.seed), ENV_POLICY_MAP[slot.task]()
    simulator.reset()
    actions = (np.clip(expert.get_action(simulator.observation.copy()), -1, 1) for _ in range(HORIZON))
    return any(simulator.step(action.astype(np.float32)).success for action in actions)


def physics(card):
    """The open-loop solution is the expert's whole horizon from the same start, in the middle of the domain."""
    for task in (task for task in shipped_bank().tasks if task.domains):
        middle = {name: domain.at(0.5) for name, domain in task.domains.items()}
        recorded, closed, opened = [], [], []
        for instance, episode in task.episodes:
            actions, successes = zip(*play(task, instance, episode, middle), strict=True)
            recorded.append(any(successes))
            closed.append(solves(task, instance, episode, episode.hidden))
            opened.append(solves(task, instance, episode, episode.hidden, actions))
        p = sign_test(closed, opened)
        figures = f"closed loop {sum(closed)}/{len(closed)}, open loop {sum(opened)}/{len(opened)}, p = {p:.1g}"
        card.row(f"{task.name}, {', '.join(task.domains)}", figures, f"p < {SIGNIFICANCE}", p < SIGNIFICANCE)
        by_stratum = np.bincount([episode.stratum for _, episode in task.episodes], opened, STRATA).astype(int)
        card.note("open loop", f"{by_stratum.tolist()} by stratum, {sum(recorded)}/{len(recorded)} where recorded")


def learning(card):
    """The example looks at no image, so a state-only run gives the outcomes of a run with images."""
    policy = ["--tasks", "drawer-open-v3", "--policy", "examples.adaptive_policy:Policy"]
    runs = {"with memory": evaluate(*policy), "wiped": evaluate(*policy, "--policy-args", '{"wipe_memory": true}')}
    kept, wiped = ([row["success"] for row in rows if row["phase"] == "exam"] for rows in runs.values())
    p = sign_test(kept, wiped)
    figures = f"{sum(kept)}/{len(kept)} with memory, {sum(wiped)}/{len(wiped)} wiped, p = {p:.1g}"
    card.row("the example's exams on drawer-open-v3", figures, f"p < {SIGNIFICANCE}", p < SIGNIFICANCE)
    for name, rows in runs.items():
        blocks = np.reshape([row["success"] for row in rows], (-1, 3, STRATA)).sum(axis=2)
        card.note(name, f"successes in each instance's three blocks of five: {blocks.tolist()}")


def luck(card):
    """The example under other seeds than the node's. A guess has one outcome in an episode, so each is played once."""
    task = shipped_bank().task("drawer-open-v3")

    @cache
    def outcome(number, guess):
        instance, episode = task.episodes[number]
        env = new_env(task.name)
        observation = start(env, task.instances[instance].placement, episode.hand_start)
        hide(env, episode.hidden)
        for _ in range(HORIZON):
            if (action := policy.act({"state": {"hand_pos": observation[:3]}}, {})) is None:
                break
            observation, _, _, _, info = env.step(action.astype(np.float32))
            if info["success"] == 1:
                return True
        return False

    for name, wipe in (("with memory", False), ("wiped", True)):
        exams = np.zeros(OTHER_SEEDS, int)
        for run, (number, (_, episode)) in product(range(OTHER_SEEDS), enumerate(task.episodes)):
            if (episode.phase, episode.index) == ("practice", 0):
                policy = Policy(wipe)
            policy.begin_episode(phase=episode.phase, episode_index=episode.index, seed=[run, number], task_spec={})
            success = outcome(number, policy.guess)
            policy.end_episode(success=success, controls=0)
            exams[run] += success and episode.phase == "exam"
        card.note(f"{name}, {OTHER_SEEDS} other seeds", f"{exams.mean():.1f}/15, from {exams.min()} to {exams.max()}")


PARTS = {part.__name__: part for part in (smoke, fresh, physics, learning, luck)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    warnings.filterwarnings("ignore", message="Constant.s. may be too high")
    with Scorecard("The adapt track") as card:
        for part in parts or PARTS:
            PARTS[part](card)


if __name__ == "__main__":
    main()
