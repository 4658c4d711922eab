"""The manual's links lead somewhere, and its SLURM script does what it says."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import REPOSITORY, environment, summary_of, wait_until, write_policy

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    *sorted([*REPOSITORY.glob("benchmarks/*.md"), *REPOSITORY.glob("docs/**/*.md")]),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"""(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)""", prose(page)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@pytest.mark.sweep
def test_the_slurm_script_requeues_only_its_own_element_and_then_finishes_its_shard(tmp_path):
    (script,) = re.findall(
        r"```sh\n(#!/bin/bash.*?)```", (REPOSITORY / "docs/guides/scaling.md").read_text(), re.DOTALL
    )
    script = script.replace("--track starvla", "--track starvla --tasks reach-v3 --renderer raster --max-steps 100")
    source = """
        import pathlib, time
        class Policy:
            def act(self, observation, info):
                pathlib.Path(f"step{info['step']}").touch()
                time.sleep(0.02)
                return [0.0] * 4
    """
    write_policy(tmp_path, source)
    (tmp_path / "scontrol").write_text('#!/bin/sh\necho "$@" > asked')
    (tmp_path / "scontrol").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    ids = ("SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID")  # one element has the ID of the whole array as its own
    job = {"cwd": tmp_path, "env": environment(PATH=path, SLURM_ARRAY_TASK_ID=3, **dict.fromkeys(ids, 77))}
    with subprocess.Popen(["bash", "-c", script], **job) as first:
        wait_until((tmp_path / "step5").exists)
        first.send_signal(signal.SIGUSR1)
    assert (tmp_path / "asked").read_text() == "requeue 77_3\n"
    assert subprocess.run(["bash", "-c", script], **job).returncode == 0
    summary = summary_of(tmp_path / "shards/3")
    assert (summary["complete"], summary["continued"], summary["shard"]) == (True, 1, "3/10")
