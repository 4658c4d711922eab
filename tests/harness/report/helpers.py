"""Reading pages as a user sees them, and making summaries from real ones."""

import csv
import hashlib
import io
import json
import secrets
import shutil
from dataclasses import replace

import numpy as np
from PIL import Image

from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Scoring
from simwire_bus.stored.versioned import write_record
from simwire_evidence.manifest import read_run
from simwire_harness.results.summary import read_summary, summarise
from tests.support import events_of, wait_until

GROUPED = Scoring(label="groups", cluster="group", uncounted_phases=("practice",))


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def choose(page, episode):
    before = page.query_selector(".pane")
    page.click(f"a.chip[href='#{episode}']")
    wait_until(lambda: not before.evaluate("pane => pane.isConnected"))


def shown_frames(page):
    """The index of the frame that each video shows, once all have settled."""
    videos = page.locator("video:not([controls])")
    wait_until(lambda: videos.evaluate_all("all => all.every(v => v.readyState > 1 && !v.seeking && v.currentTime)"))
    return videos.evaluate_all("all => all.map(video => Math.floor(video.currentTime * 80))")


def shown_picture(page, index=0):
    """A video's pixels at their own size, from a screenshot: a page may not read a file's pixels."""
    shown_frames(page)
    video = page.locator("video").nth(index)
    video.evaluate("v => v.style = 'position: fixed; inset: 0; z-index: 9; width: 480px; border-radius: 0'")
    picture = np.asarray(Image.open(io.BytesIO(video.screenshot())).convert("RGB"))
    video.evaluate("v => v.style = ''")
    return picture


def recorded_pictures(run, folder, camera="corner2"):
    hashes = [frame["images"][camera]["png"] for frame in events_of(run, folder, "frame")]
    return [np.asarray(Image.open(RunDirectory(run).image(digest))) for digest in hashes]


def nearest(picture, pictures):
    return int(np.argmin([np.square(picture[::2, ::2].astype(int) - each[::2, ::2]).sum() for each in pictures]))


def controls_of(run, folder, kind="native_start"):
    return [event for event in events_of(run, folder, kind) if event["call"] == "control"]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def fingerprint(root):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in root.rglob("*") if path.is_file()}


def resummarise(root, change=lambda rows: rows, **run):
    """The summary that the run would have had with other rows, or other fields in run.json."""
    return summarise(replace(read_run(RunDirectory(root)), **run), change(read_summary(RunDirectory(root)).episodes))


def variant(root, folder, change=lambda rows: rows, **run):
    """Such a run on disk, under an ID of its own and with no PNGs."""
    run = {"run_id": secrets.token_hex(8), **run}
    copy = RunDirectory(shutil.copytree(root, folder, ignore=shutil.ignore_patterns("frames", "report*")))
    write_record(copy.run_file, replace(read_run(copy), **run))
    write_record(copy.summary_file, resummarise(root, change, **run))
    return folder


def checkpoints(folder, solved, half_solved):
    """Three runs of one policy, in the order in which a shell lists them."""

    def at(step):
        policy = {"spec": "mine:Policy", "args": json.dumps({"step": step})}
        return lambda rows: [replace(row, policy=replace(row.policy, **policy)) for row in rows]

    steps = {10000: solved, 2000: half_solved, 500: half_solved}
    return [variant(run, folder / f"step-{step}", at(step)) for step, run in steps.items()]
