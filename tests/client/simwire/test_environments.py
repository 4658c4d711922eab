"""Building an environment, from one small wheel on a mirror that is a folder, on the machines that clusters have."""

import fcntl
import os
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from simwire.environments import layers
from simwire.environments.layers import Environment
from simwire_bus.errors import SimwireError
from simwire_bus.processes import python_command

HERE = f"{sys.version_info[0]}.{sys.version_info[1]}"
TINY = Environment("the tiny environment", frozenset({"tiny>=2"}), (HERE,), setup="simwire setup --track tiny")


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """The user's uv.toml names it, beside settings that are about the user's own packages."""
    (folder := tmp_path / "mirror").mkdir()
    for version in (1, 2):
        with zipfile.ZipFile(folder / f"tiny-{version}-py3-none-any.whl", "w") as wheel:
            about = f"tiny-{version}.dist-info"
            wheel.writestr("tiny.py", f"import sys\ndef main(): print({version}, __debug__)\n" + "#" * 2**21)
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{about}/RECORD", "")
    (tmp_path / "uv").mkdir()
    (tmp_path / "uv/uv.toml").write_text(
        f'override-dependencies = ["tiny==1"]\nno-index = true\n[pip]\nfind-links = ["{folder}"]\ntarget = "/nowhere"\n'
    )
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    return folder


def tiny_in(python):
    return subprocess.run(python_command("tiny:main", python=str(python)), capture_output=True, text=True).stdout


def folders(home):
    return sorted(path.name.split("-")[0] for path in (home / "environments").iterdir() if path.is_dir())


def test_the_callers_settings_stay_out_and_all_that_is_written_is_in_the_home(home, tmp_path, monkeypatch):
    (tmp_path / "tiny.py").write_text("raise ImportError")
    (tmp_path / "constraints.txt").write_text("tiny<2")
    (user := tmp_path / "user").mkdir()
    variables = {"PYTHONHOME": tmp_path, "PYTHONPATH": tmp_path, "PYTHONOPTIMIZE": 1, "HOME": user, "UV_PYTHON": "3.4"}
    variables |= {"UV_CONSTRAINT": tmp_path / "constraints.txt", "UV_REQUIRE_HASHES": 1, "UV_LINK_MODE": "symlink"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert tiny_in(TINY.python()) == "2 True\n"
    assert folders(home) == ["packages", "simwire", "uv"] and not list(user.iterdir())
    assert not next(home.glob("environments/packages-*/lib/*/site-packages/tiny.py")).is_symlink()


def test_builds_that_no_lock_keeps_apart_end_in_one_environment(home, monkeypatch):
    together, install = threading.Barrier(3), Environment._install

    def install_together(*arguments):
        together.wait(60)
        install(*arguments)

    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    monkeypatch.setattr(Environment, "_install", install_together)
    with ThreadPoolExecutor(3) as pool:
        (python,) = set(pool.map(lambda _: TINY.python(), range(3)))
    assert tiny_in(python) == "2 True\n" and folders(home) == ["packages", "simwire", "uv"]


def test_a_machine_that_lacks_the_python_and_a_rebuild_leave_the_environment_to_those_who_use_it(home, mirror):
    first = TINY.python()
    (link,) = home.glob(f"environments/packages-*/{layers._STANDARD_LIBRARY}")
    link.unlink()
    link.symlink_to("/only/on/the/login/node")
    mirror.rename(hidden := mirror.with_name("hidden"))
    with pytest.raises(SimwireError, match=r"which this machine lacks.*`simwire setup --track tiny --python PATH`"):
        TINY.python()
    assert folders(home) == ["packages", "simwire", "uv"]

    hidden.rename(mirror)
    second, third = TINY.python(), TINY.python(rebuild=True)
    assert len({first, second, third}) == 3 and TINY.python() == third
    assert {tiny_in(python) for python in (first, second, third)} == {"2 True\n"}


def test_a_python_that_is_missing_is_named():
    with pytest.raises(SimwireError, match=r"needs Python 3.99, .* run `simwire setup --track tiny --python PATH`"):
        replace(TINY, pythons=("3.99",)).python()


def test_only_a_draft_that_was_left_a_day_ago_is_removed(home):
    for name in ("old", "new"):
        (home / f"environments/.draft-{name}").mkdir(parents=True)
    os.utime(home / "environments/.draft-old", (0, 0))
    TINY.python()
    assert [path.name for path in home.glob("environments/.draft-*")] == [".draft-new"]


@pytest.mark.parametrize(("options", "cause"), [("size=1m", "the disk is full"), ("ro", "it cannot be written")])
def test_a_full_disk_and_a_read_only_one_are_named(home, options, cause):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this user may not mount a file system of their own")
    script = f"from simwire.environments.layers import Environment; {TINY!r}.python()"
    mount = f'mount -t tmpfs -o {options} none "$SIMWIRE_HOME" && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", mount, "sh", sys.executable, "-c", script]
    error = subprocess.run(command, capture_output=True, text=True).stderr
    assert f"{home}/environments: {cause}" in error and "use a mirror" not in error
