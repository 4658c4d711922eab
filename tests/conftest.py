import os

import pytest

os.environ["MUJOCO_GL"] = (
    "egl"  # for the plain Meta-World that tests compare with; `tests.support` keeps it from simwire
)
os.environ.pop("RSI_SIM_SERVER_TOKEN", None)

import mujoco  # noqa: F401 - imported now, so that it has its GL backend whatever a test does first
from hypothesis import settings

from simwire_node.spec.family import all_tracks

pytest_plugins = ["tests.browser"]

settings.register_profile("simwire", derandomize=True, deadline=None, database=None)
settings.load_profile("simwire")


def _new_home(folder, config):
    """A SIMWIRE_HOME with an empty ledger. All share one cache, so that a goal pool is drawn once."""
    (folder / "cache").symlink_to(config.cache.mkdir("simwire"))
    return str(folder)


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory, pytestconfig):
    os.environ["SIMWIRE_HOME"] = _new_home(tmp_path_factory.mktemp("home"), pytestconfig)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, pytestconfig, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SIMWIRE_HOME", _new_home(folder, pytestconfig))
    return folder


@pytest.fixture
def toy_family(monkeypatch):
    """Lets this process find the toy tracks, although it has looked for tracks before."""
    monkeypatch.setenv("SIMWIRE_FAMILIES", "tests.node.families.toy")
    all_tracks.cache_clear()
    yield
    all_tracks.cache_clear()
