"""Stopping a run of 50,000 episodes, and the memory of `report`, `verify` and `compare` on runs of 25,000.

The two large runs are sound copies of one real episode of each task. Arguments, for a quick trial: the episodes a task,
and a folder in which the runs are kept from one trial to the next.
"""

import json
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from blake3 import blake3

from benchmarks.reporting import Scorecard
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory
from simwire_bus.stored.summary.file import write_summary
from simwire_bus.stored.versioned import write_record
from simwire_evidence.manifest import read_run
from simwire_harness.results.summary import read_summary, summarise
from simwire_node.spec.resolve import resolve
from tests.support import simwire, start, wait_until

MOST_MEGABYTES = 500
OPTIONS = ["--track", "metaworld", "--max-steps", 2, "--workers", 1]


def multiply(small, large, episodes):
    """Write a run in which each task's episodes are copies of its one episode in `small`."""
    small, large = RunDirectory(small), RunDirectory(large)
    run = resolve(replace(read_run(small).settings, episodes=episodes)).new_run()
    originals, rows = {row.task: row for row in read_summary(small).episodes}, []
    large.ledger.mkdir(parents=True)
    write_record(large.run_file, run)
    for slot in run.schedule:
        source, folder = small.episodes / f"{slot.task}-0", large.episodes / slot.name
        manifest = json.loads((source / MANIFEST).read_text())
        attempt = json.loads((small.ledger / f"{slot.task}-0.1.json").read_text())
        old_id, new_id = attempt["claim"]["episode_id"], secrets.token_hex(12)
        attempt["claim"] |= {"slot": msgspec.to_builtins(slot), "episode_id": new_id, "run_id": run.run_id}
        stated = {"claim": attempt["claim"], "settings": msgspec.to_builtins(run.settings)}
        first, rest = (source / EVENTS).read_text().replace(old_id, new_id).split("\n", 1)
        events = f"{json.dumps(json.loads(first) | stated)}\n{rest}".encode()
        manifest["start"] |= stated
        manifest["files"][EVENTS] = blake3(events).hexdigest()
        folder.mkdir(parents=True)
        (folder / EVENTS).write_bytes(events)
        (folder / MANIFEST).write_text(json.dumps(manifest).replace(old_id, new_id))
        (large.ledger / f"{slot.name}.1.json").write_text(json.dumps(attempt))
        rows.append(replace(originals[slot.task], episode=slot.episode, evidence=f"episodes/{slot.name}"))
    write_summary(large, summarise(run, rows))


def watch(process, status=0):
    """The seconds until it ends, its processor seconds in that time, and its peak resident memory in MB."""

    def processor_seconds():
        return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / 100

    began, before, used, peak = time.monotonic(), processor_seconds(), 0, 0
    while process.poll() is None:
        with suppress(OSError, IndexError):
            used = processor_seconds() - before
            peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        time.sleep(0.02)
    assert process.returncode == status, f"{process.args} ended with {process.returncode}"
    return time.monotonic() - began, used, peak


def quietly(*arguments):
    return start(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def stop(card, folder, episodes):
    process = quietly("eval", "--policy", "zero", *OPTIONS, "--episodes", episodes, "--output-dir", folder)
    wait_until(
        lambda: (
            process.poll() is not None
            or ((folder / "episodes").exists() and len(list((folder / "episodes").iterdir())) >= 100)
        ),
        1800,
    )
    process.send_signal(signal.SIGINT)
    seconds, used, peak = watch(process, status=1)
    figures = (
        f"{seconds:.1f} s ({used:.1f} s of processor), {peak:.0f} MB, a summary of {megabytes(folder / 'summary.json')}"
    )
    card.row(
        f"Stop after 100 of {50 * episodes:,} episodes",
        figures,
        f"10 s, {MOST_MEGABYTES} MB",
        seconds < 10 and peak < MOST_MEGABYTES,
    )


def megabytes(path):
    return f"{path.stat().st_size / 1e6:.1f} MB"


def main(episodes="500", kept=None):
    with tempfile.TemporaryDirectory() as scratch, Scorecard("Large runs") as card:
        scratch, folder = Path(scratch), Path(kept or scratch)
        for policy in ("zero", "random"):
            if not (folder / policy).exists():
                simwire("eval", "--policy", policy, *OPTIONS, "--episodes", 1, "--output-dir", scratch / f"{policy}-1")
                multiply(scratch / f"{policy}-1", folder / policy, int(episodes))
        a, b, pages = folder / "zero", folder / "random", folder / "pages"
        for command in (["report", a], ["verify", a], ["compare", a, b, "--output-dir", pages]):
            seconds, used, peak = watch(quietly(*command))
            figures = f"{peak:.0f} MB, {seconds:.0f} s ({used:.0f} s of processor)"
            card.row(
                f"{command[0]}, {50 * int(episodes):,} episodes", figures, f"{MOST_MEGABYTES} MB", peak < MOST_MEGABYTES
            )
        files = (a / "summary.json", a / "report.html", pages / "compare.html")
        card.note("Files", ", ".join(f"{path.name} {megabytes(path)}" for path in files))
        stop(card, scratch / "stopped", 2 * int(episodes))


if __name__ == "__main__":
    main(*sys.argv[1:])
