"""The pin check, on copies of the installed Meta-World that are first on the path."""

import importlib.metadata
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from simwire_bus.errors import Refusal
from simwire_node.families.metaworld import FAMILY
from tests.support import QUICK, environment, serve, simwire, spent_attempts

ASSET = "metaworld/assets/sawyer_xyz/sawyer_reach_v3.xml"


@pytest.fixture
def copy(tmp_path):
    installed = Path(importlib.metadata.distribution("metaworld").locate_file(""))
    for name in ("metaworld", "metaworld-3.1.1.dist-info"):
        shutil.copytree(installed / name, tmp_path / "site" / name)
    return tmp_path / "site"


def complaint(site):
    check = [sys.executable, "-c", "from simwire_pins.metaworld.package import verify_pins; verify_pins()"]
    return subprocess.run(check, env=environment(PYTHONPATH=site), capture_output=True, text=True).stderr


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_the_receipt_names_the_pin():
    receipt = FAMILY.check_pin()
    assert (receipt["files"], receipt["inventory_sha256"]) == (
        440,
        "768366070ab463f23539105601f530461ffb0523946f889749295a0a2c367454",
    )
    assert receipt["versions"] == {
        "metaworld": "3.1.1",
        "mujoco": "3.3.0",
        "gymnasium": "1.3.0",
        "numpy": "1.24.4",
        "packaging": "26.2",
    }


def test_changed_missing_and_extra_files_are_each_named(copy):
    assert complaint(copy) == ""
    edit(copy / ASSET, "mujoco", "mujocO")
    (copy / "metaworld/types.py").unlink()
    (copy / "metaworld/mine.py").touch()
    said = complaint(copy)
    assert f"{ASSET} is changed" in said and "types.py is missing" in said and "mine.py is extra" in said


def test_another_version_is_refused(copy):
    edit(copy / "metaworld-3.1.1.dist-info/METADATA", "Version: 3.1.1", "Version: 3.0.0")
    assert "metaworld is 3.0.0" in complaint(copy)


def test_a_changed_record_is_refused(copy):
    edit(copy / "metaworld-3.1.1.dist-info/RECORD", "metaworld/types.py", "metaworld/typos.py")
    assert "RECORD" in complaint(copy)


def test_a_copy_that_shadows_the_distribution_is_refused(copy):
    shutil.rmtree(copy / "metaworld-3.1.1.dist-info")
    assert "`import metaworld` leads to" in complaint(copy)


def test_a_changed_file_stops_a_run_before_it_is_imported(copy, tmp_path, home):
    edit(copy / "metaworld/__init__.py", "import abc", "raise SystemExit('imported')")
    run = ["eval", "--policy", "zero", *QUICK, "--profile", "p"]
    output = simwire(*run, status=1, cwd=tmp_path, env={"PYTHONPATH": copy})
    assert "metaworld/__init__.py is changed" in output and "--force-reinstall --no-deps metaworld==3.1.1" in output
    assert not spent_attempts(home)


def test_a_file_changed_under_a_running_node_spends_no_attempt(copy, tmp_path):
    with serve(*QUICK, "--output-dir", tmp_path / "run", env={"PYTHONPATH": copy}) as node, node.actor() as actor:
        edit(copy / ASSET, "mujoco", "mujocO")
        with pytest.raises(Refusal) as refused:
            actor.reset()
        assert (refused.value.code, node.results()) == ("unavailable", [])
