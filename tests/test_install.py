"""Installing into clean environments outside the checkout, and the environments that a base install builds."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
import tomllib

from simwire.environments import contents
from simwire_node.spec.family import find_track
from tests.harness.run.test_cluster import on_loopback
from tests.support import REPOSITORY, environment, simwire, summary_of, wait_until, write_policy

POLICY = """
    import importlib.util, sys
    import numpy
    import on_the_callers_path
    class Policy:
        provider = f"Python {sys.version_info[0]}.{sys.version_info[1]}, NumPy {numpy.__version__}"
        def act(self, observation, info):
            assert not any(importlib.util.find_spec(name) for name in ("mujoco", "av", "click"))
            return numpy.full((2, 4), observation["state"]["native"].mean(), numpy.float32)
    """
STILL = """
    import sys, on_the_callers_path
    class Policy:
        provider = str(sys.version_info[:2])
        def act(self):
            return [0, 0, 0, 0]
    """
CALL = """
    import os, simwire, my_policy
    before = dict(os.environ)
    result = simwire.evaluate(my_policy.Policy(), track="metaworld-mt10", tasks="reach-v3", episodes=2, max_steps=10)
    assert dict(os.environ) == before
    print("Played", [episode.controls for episode in result.episodes])
    """
CONTINUED_AND_DELAYED = """
    import simwire
    mishaps = [RuntimeError("out of ink")]
    def model(observation, info):
        if info["step"] == 3 and mishaps:
            raise mishaps.pop()
        return [-1, 3]
    with simwire.Evaluator(track="plotter", episodes=1, max_steps=6, seed=7) as evaluator:
        try:
            evaluator.run(model, output_dir="continued")
        except RuntimeError:
            evaluator.run(model, output_dir="continued", continue_=True)
        evaluator.run(model, output_dir="late", delay=1, evidence="actions")
    """
ON_PIPER = """
    import numpy, simwire
    def model(observation, info):
        assert isinstance(observation["images"]["head"], numpy.ndarray)
        return None if info["step"] else numpy.zeros(7)
    result = simwire.evaluate(model, track="piper", tasks="pitch_pot", renderer="raster", evidence="actions")
    print(result.overall.points, "points in", len(result.episodes), "episodes, headline", result.score)
    """
ONE_TASK_PLAYED = "0.0 points in 45 episodes, headline None"
BRIEF = ["--track", "metaworld-mt10", "--tasks", "reach-v3", "--episodes", 1, "--max-steps", 10]
BUILDING = "Building the metaworld environment"


def begin(*command, cwd=None, **variables):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(list(map(str, command)), cwd=cwd, env=environment(**variables), **streams)


def output_of(process, status=0):
    output, _ = process.communicate()
    assert process.returncode == status, output
    return output


def run(*command, status=0, **options):
    return output_of(begin(*command, **options), status)


def python_of(version):
    """One that pyenv has, or else whichever uv finds or fetches."""
    return next(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), version)


def install(folder, python, *requirement):
    assert shutil.which("uv"), "these tests need uv: run them with ./quickstart test"
    run("uv", "venv", "--python", python, folder / "env")
    run("uv", "pip", "install", "--python", folder / "env/bin/python", *requirement, cwd=folder)
    return folder / "env/bin"


def as_a_user(folder):
    """A project with a policy, and a PYTHONPATH that the policy needs and that would break the simulator."""
    (path := folder / "path").mkdir()
    (path / "on_the_callers_path.py").touch()
    (path / "scipy.py").write_text("raise ImportError('this is the SciPy of the caller')")
    (folder / "uv.toml").write_text('override-dependencies = ["numpy<1"]')
    write_policy(folder, POLICY)
    return {"cwd": folder, "PYTHONPATH": path}


def layers(home, kind):
    return sorted(home.glob(f"environments/{kind}-*-[0-9][0-9][0-9]"))


def copy_of_checkout(folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "tests", "docs", "simwire-runs")
    return shutil.copytree(REPOSITORY, folder / "checkout", symlinks=True, ignore=ignored)


@pytest.fixture(scope="module", autouse=True)
def _one_cache():
    """Every home here shares this machine's cache, so that a package is downloaded once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_CACHE_DIR", run("uv", "cache", "dir").strip())
        yield


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--wheel", "--out-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def base(tmp_path_factory, wheel):
    """The programs of a base install in Python 3.13."""
    return install(tmp_path_factory.mktemp("base"), python_of("3.13"), wheel)


def test_an_environment_gets_all_of_the_wheel_and_the_node_extra_all_that_the_families_require():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert sorted(Path(package).name for package in packages) == sorted(contents.PACKAGES)
    extras = project["project"]["optional-dependencies"]
    families = {each for track in ("mt50", "piper") for each in find_track(track)[0].requirements}
    assert families == set(extras["node"]) - {"simwire[harness]"}
    assert contents.tested_versions() == (REPOSITORY / "pins/constraints.txt").read_text()


def test_with_the_node_extra_nothing_is_built(home):
    assert "nothing to build" in simwire("setup")
    assert " '.[ray]'" in simwire("setup", "--with", " Ray,", status=2)
    assert not (home / "environments").exists()


def test_help_and_version_build_nothing(base, home):
    assert "simwire, version 0." in run(base / "simwire", "--version")
    assert "simwire setup" in run(base / "simwire", "eval", "--help")
    assert "'exprot' is none of export" in run(base / "simwire", "setup", "--with", "exprot", status=2)
    assert not (home / "environments").exists()


def test_what_a_build_lacks_is_named_with_its_fix(base, home, tmp_path):
    command, offline = [base / "simwire", "tasks"], {"UV_OFFLINE": 1, "UV_CACHE_DIR": tmp_path / "cache"}
    assert "is Python 3.13" in run(base / "simwire", "setup", "--python", base.parent, status=2)
    assert "unknown track 'nope'" in run(base / "simwire", "setup", "--track", "nope", status=2)
    assert "has no network" in run(base / "simwire", "setup", "--python", sys.executable, status=1, **offline)
    assert "Set SIMWIRE_HOME" in run(*command, status=1, SIMWIRE_HOME=base / "python")
    assert not layers(home, "*")


def test_a_family_with_requirements_of_its_own_goes_through_every_command_from_a_base_install(base, home, tmp_path):
    user = as_a_user(tmp_path) | {"SIMWIRE_FAMILIES": "tests.node.families.numpy2"}
    user["PYTHONPATH"] = f"{user['PYTHONPATH']}:{REPOSITORY}"
    do = partial(run, base / "simwire", **user)
    said = run(base / "python", "-c", textwrap.dedent(CONTINUED_AND_DELAYED), **user)
    assert said.count("Building") == 2 and said.count("Fetching") == 1 and "Building the numpy2 environment" in said
    (row,) = summary_of(tmp_path / "continued")["episodes"]
    assert row["controls"] == 6 and len(row["breaks"]) == 1
    assert "Verified" in do("verify", "continued")
    assert "7 of 7 pictures are identical" in do("replay", "continued", "--pixels")
    assert "Drew the videos of 1 episode" in do("report", "late", "--videos", "all")
    assert "This compares conditions" in do("compare", "continued", "late")
    assert "2/2 episodes succeeded" in do("eval", "--track", "plotter", "--policy", "expert")
    assert "numpy 2.1.3; 1 files match" in do("doctor", "--track", "plotter")
    assert len(layers(home, "packages")) == 2

    do("setup", "--with", "export", "--track", "plotter")
    assert "Exported 1 episode, 6 frames" in do("export", "continued", "--privileged")
    assert not any(home.glob("environments/packages-*/lib/*/site-packages/mujoco"))


@pytest.mark.sweep
def test_the_first_command_builds_the_simulators_environment_and_plays_in_the_callers(base, tmp_path):
    user = as_a_user(tmp_path) | {"PATH": f"{Path(sys.executable).parent}:{environment()['PATH']}"}
    assert BUILDING in run(base / "simwire", "eval", "--policy", "my_policy:Policy", *BRIEF, "--output-dir=run", **user)
    (row,) = summary_of(tmp_path / "run")["episodes"]
    assert row["controls"] == 10 and row["provider"].startswith("Python 3.13, NumPy 2.")
    refusal = run(base / "simwire", "export", "run", "--format", "lerobot", status=1, UV_OFFLINE=1, **user)
    assert refusal == "Error: this needs pandas. Run: simwire setup --with export\n"


@pytest.mark.sweep
def test_a_killed_build_and_jobs_that_start_together_end_in_one_whole_environment(base, home, tmp_path):
    user, before = as_a_user(tmp_path), sorted(base.parent.rglob("*.py"))
    killed = begin(base / "simwire", "setup", **user)
    wait_until(lambda: any(home.glob("environments/.draft-*/lib/*/site-packages/*.dist-info")))
    killed.kill()
    output_of(killed, -signal.SIGKILL)
    assert not layers(home, "simwire")

    jobs = [begin(base / "python", "-c", textwrap.dedent(CALL), **user) for _ in range(3)]
    outputs = [output_of(job) for job in jobs]
    assert all("Played [10, 10]" in output for output in outputs)
    assert sum(BUILDING in output for output in outputs) == 1
    assert len(layers(home, "packages")) == len(layers(home, "simwire")) == 2
    installed = [run("uv", "pip", "freeze", "--quiet", "--python", each) for each in layers(home, "packages")]
    own, simulator = sorted(installed, key=lambda packages: "mujoco" in packages)
    assert "websockets" in own and "numba" not in own and "click" not in simulator
    assert set((own + simulator).split()) <= set(contents.tested_versions().split())
    assert ONE_TASK_PLAYED in run(base / "python", "-c", textwrap.dedent(ON_PIPER), **user)
    assert sorted(base.parent.rglob("*.py")) == before


@pytest.mark.sweep
def test_an_upgrade_is_followed_with_no_network_and_keeps_the_extras(home, tmp_path, wheel):
    programs, checkout = install(tmp_path, python_of("3.13"), wheel), copy_of_checkout(tmp_path)
    run(programs / "simwire", "setup", "--with", "view")
    project = checkout / "pyproject.toml"
    project.write_text(project.read_text().replace('\nversion = "', '\nversion = "9', 1))
    run("uv", "pip", "install", "--python", programs / "python", "--editable", checkout)
    offline = {"UV_OFFLINE": 1, "UV_CACHE_DIR": tmp_path / "cache", "cwd": tmp_path}
    assert BUILDING not in run(programs / "simwire", "eval", "--policy=zero", *BRIEF, "--output-dir=run", **offline)
    start = json.loads((tmp_path / "run/episodes/reach-v3-0/manifest.json").read_text())["start"]
    assert start["provenance"]["runtime"]["simwire"].startswith("9")

    catalog = checkout / "pins/simwire_pins/metaworld/catalog.tsv"
    catalog.write_text(catalog.read_text().replace("Dunk the", "Edited: dunk the"))
    assert "Edited: dunk" in run(programs / "simwire", "tasks", **offline)
    assert len(layers(home, "simwire")) == 5 and len(layers(home, "packages")) == 2
    assert any(home.glob("environments/packages-*/lib/*/site-packages/pygame"))


@pytest.mark.sweep
def test_the_manuals_steps_for_ray_work_from_a_base_install(base, tmp_path):
    command, user = base / "simwire", as_a_user(tmp_path)
    assert run(command, "ray", "status", status=1, **user).endswith("Run: simwire setup --with ray\n")
    run(command, "setup", "--with", "ray", **user)
    with tempfile.TemporaryDirectory() as folder, socket.socket() as unused, ExitStack() as nodes:
        user |= on_loopback(folder)
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        unused.close()
        run(command, "ray", "get-auth-token", "--generate", **user)
        head = ["--head", f"--port={port}", "--node-ip-address=127.0.0.1", "--include-dashboard=false", "--block"]
        small = ["--num-cpus=2", "--object-store-memory=80000000"]
        node = nodes.enter_context(begin(command, "ray", "start", *head, *small, **user))
        nodes.callback(node.terminate)
        assert any("--block" in line for line in node.stdout), "Ray did not start"
        schedule = ["--track=starvla", "--tasks=reach-v3", "--episodes=2", "--max-steps=4", "--state-only-smoke"]
        playing = [command, "eval", *schedule, "--workers=2", "--ray=auto"]
        run(*playing, "--policy", write_policy(tmp_path, STILL), "--output-dir=run", **user)
        assert [row["provider"] for row in summary_of(tmp_path / "run")["episodes"]] == ["(3, 13)"] * 2
        run(command, "setup", "--with", "view", **user)
        assert "`simwire ray stop`" in run(*playing, "--policy=zero", status=1, **user)


@pytest.mark.sweep
def test_a_damaged_environment_names_the_command_that_rebuilds_it(base, home):
    run(base / "simwire", "setup")
    next(home.glob("environments/packages-*/lib/*/site-packages/metaworld/wrappers.py")).unlink()
    playing = [base / "simwire", "eval", "--policy", "zero", *BRIEF]
    assert run(*playing, cwd=home, status=1).endswith("Restore it with: simwire setup --track mt50 --rebuild\n")
    run(base / "simwire", "setup", "--rebuild")
    run(*playing, cwd=home)


@pytest.mark.sweep
def test_a_base_install_from_git_works_with_python_3_10_alone(home, tmp_path):
    programs, user = install(tmp_path, python_of("3.10"), f"git+{REPOSITORY.as_uri()}"), as_a_user(tmp_path)
    alone = {"PATH": programs, "UV_PYTHON_INSTALL_DIR": tmp_path / "none"}
    assert "Played [10, 10]" in run(programs / "python", "-c", textwrap.dedent(CALL), **user, **alone)
    assert any(home.glob("environments/packages-*/lib/python3.10/site-packages/mujoco/__pycache__"))
    assert "4/4 episodes succeeded" in run(programs / "simwire", "demo", **user)
    assert ONE_TASK_PLAYED in run(programs / "python", "-c", textwrap.dedent(ON_PIPER), **user)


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
