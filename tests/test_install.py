"""Installing into clean environments outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import QUICK, REPOSITORY, environment, simwire, summary_of, write_policy

POLICY = """
    import importlib.util, sys
    import numpy
    class Policy:
        provider = f"Python {sys.version_info[0]}.{sys.version_info[1]}, NumPy {numpy.__version__}"
        def act(self, observation, info):
            assert not any(importlib.util.find_spec(name) for name in ("mujoco", "msgspec", "PIL", "click"))
            return numpy.full((2, 4), observation["images"]["corner2"].mean() / 255, numpy.float32)
    """


def run(*command, cwd=None, status=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment(), capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def python_of(version):
    """One that pyenv has, or else whichever uv finds or fetches."""
    return next(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), version)


def install(folder, python, requirement):
    assert shutil.which("uv"), "these tests need uv: run them with ./quickstart test"
    run("uv", "venv", "--python", python, folder / "env")
    run("uv", "pip", "install", "--python", folder / "env/bin/python", requirement, cwd=folder)
    return folder / "env/bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--wheel", "--out-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("version", ["3.13", pytest.param("3.10", marks=pytest.mark.sweep)])
def test_the_base_install_plays_a_policy_and_names_the_extra_that_the_command_needs(tmp_path, wheel, version):
    programs = install(tmp_path, python_of(version), wheel)
    assert " '.[node]'" in run(programs / "simwire", "demo", status=1)
    policy = ["--policy", write_policy(tmp_path, POLICY), "--policy-python", programs / "python"]
    simwire("eval", *policy, *QUICK, "--output-dir", "run", cwd=tmp_path)
    (row,) = summary_of(tmp_path / "run")["episodes"]
    assert row["controls"] == 10 and row["provider"].startswith(f"Python {version}, NumPy 2.")


@pytest.mark.sweep
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_node_extra_runs_the_demo_and_an_evaluation(tmp_path, wheel, source):
    location, python = (
        (wheel.as_uri(), python_of("3.10")) if source == "wheel" else (f"git+{REPOSITORY.as_uri()}", sys.executable)
    )
    command = install(tmp_path, python, f"simwire[node] @ {location}") / "simwire"
    assert "4/4 episodes succeeded" in run(command, "demo", cwd=tmp_path)
    run(
        command,
        "eval",
        "--policy",
        "random",
        "--tasks",
        "reach-v3",
        "--max-steps",
        3,
        "--output-dir",
        "run",
        cwd=tmp_path,
    )
    assert "Verified" in run(command, "verify", "run", cwd=tmp_path) and (tmp_path / "run/report.html").exists()
    assert " '.[ray]'" in run(command, "eval", "--policy", "zero", "--ray", "auto", cwd=tmp_path, status=1)
    assert " '.[export]'" in run(command, "export", "run", "--format", "lerobot", cwd=tmp_path, status=1)
