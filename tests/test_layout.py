"""Rules of the source that the import contracts cannot state."""

import ast
import subprocess
import sys

from tests.support import REPOSITORY

SOURCES = {path: ast.parse(path.read_text()) for path in REPOSITORY.glob("*/simwire*/**/*.py")}


def test_a_module_with_an_underscore_is_imported_only_from_its_own_folder():
    for path, tree in SOURCES.items():
        folder = ".".join(path.parent.relative_to(REPOSITORY).parts[1:])
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("simwire"):
                for name in (f"{node.module}.{alias.name}" for alias in node.names):
                    assert "._" not in name or name.partition("._")[0] == folder, f"{path} imports {name}"


def run_without(packages, script):
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules |= dict.fromkeys({packages})\n{script}"], check=True
    )


def test_the_harness_and_the_recorder_load_and_plan_every_track_with_no_simulator():
    script = """
import importlib, pkgutil, simwire_evidence, simwire_harness
for package in (simwire_evidence, simwire_harness):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
from simwire_bus.stored.run import Settings
from simwire_node.spec.family import all_tracks
from simwire_node.spec.resolve import plan_of, resolve
for track in all_tracks():
    plan_of(resolve(Settings(track=track)).new_run())
"""
    run_without(["mujoco", "metaworld", "gymnasium", "numba", "OpenGL"], script)


def test_what_runs_in_a_familys_python_and_the_launcher_load_with_the_base_install_alone():
    script = """
import simwire_client._copies, simwire_client._host, simwire_harness.launcher, simwire_harness.policy.builtin
import simwire_harness.process.family_python, simwire_node.serve.launch
"""
    run_without(["av", "PIL", "click", "rich", "jinja2", "scipy", "mujoco", "numba"], script)


def test_a_run_and_its_report_need_no_scipy_which_is_slow_to_import(tmp_path):
    script = f"""
from simwire_harness.cli.main import cli
cli("eval --policy zero --tasks reach-v3 --max-steps 1 --state-only-smoke --output-dir {tmp_path / "run"}".split())
"""
    run_without(["scipy"], script)
    assert (tmp_path / "run" / "report.html").exists()
