"""Runs that the report, comparison and export tests share, and a browser. No test may change them."""

import json
import shutil

import pytest

from tests.harness.report.policies import AWKWARD
from tests.support import REPOSITORY, simwire

_MATRIX = "--track starvla --tasks reach-v3,push-v3 --episodes 2 --oracle"


def _run(folders, name, options, arguments=None, status=0):
    root = folders.mktemp("runs") / name
    policy = ["--policy", f"tests.harness.report.policies:{name}", "--policy-args", json.dumps(arguments or {})]
    simwire(
        "eval", *policy, *options.split(), "--renderer", "raster", "--output-dir", root, cwd=REPOSITORY, status=status
    )
    return root


@pytest.fixture(scope="session")
def solved(tmp_path_factory):
    """The expert's four successes, with PNGs."""
    return _run(tmp_path_factory, "Expert", _MATRIX)


@pytest.fixture(scope="session")
def half_solved(tmp_path_factory):
    """The same schedule with only video. Both episodes of push-v3 stop early."""
    return _run(tmp_path_factory, "Quitter", f"{_MATRIX} --evidence video")


@pytest.fixture(scope="session")
def broken(tmp_path_factory):
    """A scored run with state: a failure, and then an error. Its policy says awkward things."""
    options = "--track lerobot --tasks reach-v3 --episodes 2 --max-steps 6 --profile awkward"
    return _run(tmp_path_factory, "Awkward", options, {"text": AWKWARD}, status=1)


@pytest.fixture(scope="session")
def searched(tmp_path_factory):
    """A control with four cameras, a restart, and frames only where the policy looked."""
    return _run(tmp_path_factory, "Searcher", "--track plus-privileged --tasks reach-v3")


@pytest.fixture
def copy(tmp_path):
    return lambda run: shutil.copytree(run, tmp_path / f"copy #1 of {run.name}é%20")
