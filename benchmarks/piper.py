"""The piper track: its speed and fidelity, the whole protocol, and what its scores depend on.

Run as `python -m benchmarks.piper [PART]...`, by default cost, real_time and fidelity.
Exits with 1 if a target is missed.
"""

import os

os.environ.setdefault("MUJOCO_GL", "egl")

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, product
from pathlib import Path
from statistics import fmean, median

import click
import numpy as np

from benchmarks._native import capture, native, psnr, worst_geom_error
from benchmarks._open_loop import best_list, points_of
from benchmarks._scenes import moments
from benchmarks.fidelity import GEOM_ERROR, MEDIAN_PSNR, WORST_PSNR
from benchmarks.reporting import SIGNIFICANCE, Scorecard, duration, sign_test
from simwire_node.families.piper.bank.recipe import draw_conditions
from simwire_node.families.piper.bank.record import shipped_bank
from simwire_node.families.piper.set_ups import HEIGHT, WIDTH
from simwire_node.families.piper.workbench.play import begin, control_seconds, play
from simwire_node.render.raster import RasterRenderer
from simwire_node.spec.adaptation import EPISODES, GROUP, PRACTICES

REPOSITORY = Path(__file__).parent.parent
BANK = shipped_bank()
EXAMS = [number for number in range(EPISODES) if number % GROUP >= PRACTICES]
TIMED_SECONDS = 15
FRESH_SEEDS = (2000, 2001, 2002)
MOST_WITHOUT_FEEDBACK = 80
"""Points, where exams differ: the least that a witness must earn."""


def simwire(*arguments):
    command = [sys.executable, "-m", "simwire_harness", *map(str, arguments)]
    inherited = {name: value for name, value in os.environ.items() if name != "MUJOCO_GL"}
    run = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, env=inherited)
    if run.returncode:
        raise SystemExit(run.stdout + run.stderr)
    return run.stdout


def evaluate(folder, *options):
    simwire("eval", "--track", "piper", "--output-dir", folder, *options)
    return json.loads(Path(folder, "summary.json").read_text())


def cost(card):
    for name in BANK:
        card.overhead(f"a control of {name}, against its bare steps", *control_seconds(begin(name, PRACTICES)), 1.5)


class Playback:
    """A policy that costs nothing: it sends saved actions one at a time, and notes when it was first asked."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def begin_episode(self, *, episode_index):
        self.actions = iter(np.load(self.folder / f"{episode_index}.npy"))

    def act(self, observation):
        if not (began := self.folder / "began").exists():
            began.touch()
        return next(self.actions, None)


def real_time(card):
    """From the first observation until the last video is stored, resets included."""
    for name, saved in BANK.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder, hz, controls, episodes = Path(scratch), saved.declared.hz, 0, 0
            while controls < TIMED_SECONDS * hz and episodes < PRACTICES:
                actions = list(islice(play(begin(name, episodes)), TIMED_SECONDS * hz))
                np.save(folder / f"{episodes}.npy", actions)
                controls, episodes = controls + len(actions), episodes + 1
            policy = ["--policy", "benchmarks.piper:Playback", "--policy-args", json.dumps({"folder": scratch})]
            schedule = ["--tasks", name, "--instances", 0, "--episodes", episodes]
            evaluate(folder / "run", *policy, *schedule, "--renderer", "raster", "--evidence", "video")
            stored = max(path.stat().st_mtime for path in folder.glob("run/episodes/*/manifest.json"))
            card.speedup(f"{name}, against real time", stored - (folder / "began").stat().st_mtime, controls / hz, 1)


def fidelity(card):
    ratios, errors = {}, {}
    for name in BANK:
        scenes = []
        for task in moments(name, (0, 0.4, 0.8)):
            scenes += [(capture(task.model, task.data, camera), camera) for camera in task.SET_UP.cameras]
        renderer = RasterRenderer(task.model)
        with native(task.model, WIDTH, HEIGHT) as reference:
            for index, (scene, camera) in enumerate(scenes):
                ours, theirs = renderer.draw(scene, camera).rgb, reference.draw(scene, camera).rgb
                ratios[name, camera.name, index] = psnr(ours, theirs)
                errors[name, camera.name, index] = worst_geom_error(ours, theirs, reference.geom_ids(scene, camera))
    middle, worst, geom = median(ratios.values()), min(ratios, key=ratios.get), max(errors, key=errors.get)
    card.row(f"median PSNR of {len(ratios)} frames", f"{middle:.1f} dB", MEDIAN_PSNR, middle >= MEDIAN_PSNR)
    card.row("worst PSNR", f"{ratios[worst]:.1f} dB, in {worst}", WORST_PSNR, ratios[worst] >= WORST_PSNR)
    card.row("worst geom", f"{errors[geom]:.1f} levels, in {geom}", f"under {GEOM_ERROR}", errors[geom] < GEOM_ERROR)


def protocol(card):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        summary = evaluate(folder, "--policy", "expert", "--state-only-smoke", "--workers", 2)
        seconds, rows = time.perf_counter() - began, summary["episodes"]
        figures = f"{duration(seconds)} for {summary['totals']['controls']:,} controls"
        card.row(f"the witness's {len(rows)} episodes", figures, "an hour", seconds <= 3600)
        for name, tally in summary["tasks"].items():
            exams = [row for row in rows if row["task"] == name and row["phase"] == "exam"]
            solved = {row["group"] for row in exams if row["success"]}
            figures = f"{tally['points']:.1f} points, {tally['successes']}/{len(exams)}, on {len(solved)} instances"
            card.row(name, figures, "80 points, and 3 instances", tally["points"] >= 80 and len(solved) == 3)
        for command in (["verify"], ["replay", "--workers", 2]):
            began = time.perf_counter()
            said = next(
                line for line in simwire(*command, folder).splitlines() if line.startswith(("Verif", "Confirm"))
            )
            card.note(f"{command[0]}, in {duration(time.perf_counter() - began)}", said)


def _points(name, policy, number, /, **changes):
    task = begin(name, number, **changes)
    for _ in play(task, policy):
        pass
    return task.points


def blind(card):
    """On all the exams."""
    with ProcessPoolExecutor(2) as pool:
        for name, policy in product(BANK, ("zero", "random")):
            points = fmean(pool.map(_points, *zip(*product([name], [policy], EXAMS), strict=True)))
            card.row(f"{policy} on {name}", f"{points:.1f} points", "at most 10", points <= 10)


def fresh(card):
    """The witness on one exam of each task under a few seeds, each on another instance."""
    for name in BANK:
        numbers = [GROUP * instance + PRACTICES for instance in range(len(FRESH_SEEDS))]
        points = [_fresh_points(name, number, seed) for number, seed in zip(numbers, FRESH_SEEDS, strict=True)]
        card.note(f"the witness on {name}", f"{', '.join(f'{each:.4g}' for each in points)} under {FRESH_SEEDS}")


def _fresh_points(name, number, seed):
    return _points(name, "expert", number, **draw_conditions(name, number, seed).drawn)


def no_feedback(card, names=BANK):
    """One list of actions for each instance, chosen in its practices and sent unchanged in its exams."""
    firsts = range(0, EPISODES, GROUP)
    for name in names:
        if any(episode.drawn for episode in BANK[name].episodes):
            lists = [best_list(name, range(first, first + PRACTICES)) for first in firsts]
            points = np.reshape([points_of(name, number, lists[number // GROUP]) for number in EXAMS], (len(lists), -1))
            figures = f"{points.mean():.1f} points, by instance {points.mean(axis=1).round(1).tolist()}"
            card.row(name, figures, f"at most {MOST_WITHOUT_FEEDBACK}", points.mean() <= MOST_WITHOUT_FEEDBACK)
        else:  # one exam stands for all five
            lists = [list(play(begin(name, first))) for first in firsts]
            points = np.array([[points_of(name, first + PRACTICES, each) for first in firsts] for each in lists])
            figures = f"{points.diagonal().mean():.1f} points, or {points.mean(axis=1).max():.1f} with one list for all"
            card.note(f"{name}, whose episodes start alike", figures)


def _closed_and_open(name, number):
    """The open loop is the witness's episode with all the same draws, but in the middle of each hidden domain."""
    middle = {key: domain.at(0.5) for key, domain in BANK[name].declared.hidden.items()}
    recorded, blindfolded = begin(name, number, **middle), begin(name, number)
    space = recorded.spec.task.actions
    opened = {gripper.column: gripper.open for gripper in space.grippers}
    hold = np.array([opened.get(column, 0.0) for column in space.columns])
    actions = list(play(recorded))
    for action in actions + [hold] * 6 * recorded.HZ:
        if blindfolded.reason is None:
            blindfolded.step(action)
    return _points(name, "expert", number), blindfolded.points, recorded.points


def hidden(card):
    with ProcessPoolExecutor(2) as pool:
        for name in (name for name, saved in BANK.items() if saved.declared.hidden):
            closed, opened, recorded = np.transpose([*pool.map(_closed_and_open, [name] * EPISODES, range(EPISODES))])
            p = sign_test(closed, opened)
            figures = f"closed loop {closed.mean():.1f} points, open loop {opened.mean():.1f}, p = {p:.1g}"
            card.row(name, figures, f"p < {SIGNIFICANCE}", p < SIGNIFICANCE)
            strata = np.array([draw_conditions(name, number).stratum for number in range(EPISODES)])
            by_stratum = [round(opened[strata == stratum].mean()) for stratum in sorted(set(strata))]
            card.note("open loop", f"{by_stratum} by stratum, {recorded.mean():.1f} where recorded")


def learning(card):
    """The example looks at no image, so a state-only run gives the outcomes of a run with images."""
    options = ["--tasks", "curling_push", "--policy", "examples.curling_policy:Policy", "--state-only-smoke"]
    solved = []
    for wipe in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            rows = evaluate(folder, *options, "--policy-args", json.dumps({"wipe_memory": wipe}), "--workers", 2)
        solved.append([row["success"] for row in rows["episodes"]])
        blocks = np.reshape(solved[-1], (3, 3, -1)).sum(axis=(0, 2)).tolist()
        card.note("wiped" if wipe else "with memory", f"of 15 each, in practices 1-5, 6-10 and the exams: {blocks}")
    kept, wiped = np.array(solved)[:, EXAMS]
    p = sign_test(kept, wiped)
    figures = f"{kept.sum()}/{len(kept)} with memory, {wiped.sum()}/{len(wiped)} wiped, p = {p:.1g}"
    card.row("the example's exams on curling_push", figures, f"p < {SIGNIFICANCE}", p < SIGNIFICANCE)


def delay(card):
    """On the first two episodes of each instance."""
    for name, controls in product(("button_indicator_matching", "conveyor_grasp"), (0, 1, 2, 4, 8)):
        options = ["--policy", "expert", "--tasks", name, "--episodes", 2, "--state-only-smoke", "--workers", 2]
        with tempfile.TemporaryDirectory() as folder:
            rows = evaluate(folder, *options, "--delay", controls)["episodes"]
        figures = (
            f"{fmean(row['points'] for row in rows):.1f} points, in {fmean(r['controls'] for r in rows):.0f} controls"
        )
        card.note(f"{name}, {controls} controls late", figures)


PARTS = {
    p.__name__: p for p in (cost, real_time, fidelity, protocol, blind, fresh, no_feedback, hidden, learning, delay)
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    with Scorecard("The piper track") as card:
        for part in parts or ("cost", "real_time", "fidelity"):
            PARTS[part](card)


if __name__ == "__main__":
    main()
