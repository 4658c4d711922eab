"""LIBERO's own environment, and its pin."""

import subprocess
import textwrap

import pytest

from simwire_harness.process.family_python import family_python
from simwire_node.families.libero.assets import ASSETS
from simwire_pins.libero.files import pinned
from tests.support import environment


def in_its_python(script, **variables):
    command = [family_python("libero"), "-c", textwrap.dedent(script)]
    done = subprocess.run(
        command, env=environment(**variables), stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return done.stdout + done.stderr


def test_it_loads_in_silence_with_no_torch_no_gl_and_no_shared_file(installed, tmp_path):
    script = """
        import importlib.util, logging, os, sys
        import mujoco
        before = dict(os.environ)
        import simwire_node.families.libero.episodes
        assert not any(map(importlib.util.find_spec, ["torch", "transformers", "wandb", "hydra"]))
        assert not any(isinstance(each, logging.FileHandler) for each in logging.getLogger("robosuite_logs").handlers)
        assert "OpenGL" not in sys.modules and os.environ == before
    """
    gpus = {"CUDA_VISIBLE_DEVICES": "2", "MUJOCO_EGL_DEVICE_ID": "0"}  # robosuite refuses these
    notebook = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    assert in_its_python(script, HOME=tmp_path, TMPDIR=tmp_path, MUJOCO_GL="disable", **gpus, **notebook) == ""
    assert not list(tmp_path.iterdir())


def test_a_changed_asset_and_another_copy_of_libero_are_named(installed, tmp_path):
    changed, *others = pinned("assets")
    folder = tmp_path / "assets" / ASSETS.name
    for path in (changed, *others):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
    for path in others:
        (folder / path).symlink_to(ASSETS.folder / path)
    (folder / changed).write_text("other")
    check = "from simwire_node.families.libero.pin import check_pin; check_pin()"
    assert f"differ from their pin: {changed} is changed. Delete" in in_its_python(check, SIMWIRE_HOME=tmp_path)
    (tmp_path / "libero").mkdir()
    (tmp_path / "libero" / "__init__.py").touch()
    said = in_its_python(f"import sys; sys.path.insert(0, {str(tmp_path)!r}); {check}")
    assert f"the libero package in {tmp_path / 'libero'} differs from its pin: __init__.py is changed" in said


BUILDING = """
        import re
        from simwire_bus.stored.run import Settings
        from simwire_node.spec.resolve import resolve

        def first_episode(task):
            plan = resolve(Settings(track="libero", tasks=task))
            return plan.build(plan.slots[0], plan.seed)
"""


@pytest.mark.sweep
def test_a_reset_draws_again_only_if_an_object_found_no_room_and_not_for_ever(installed):
    script = """
        first_episode("libero_object/0").close()
        from robosuite.utils.errors import RandomizationError
        from robosuite.utils.placement_samplers import SequentialCompositeSampler

        sample = SequentialCompositeSampler.sample
        for errors in ([RandomizationError()], [KeyError("fault")], [RandomizationError()] * 1000):
            def failing(*arguments, **keywords):
                if errors:
                    raise errors.pop()
                return sample(*arguments, **keywords)

            simulator, SequentialCompositeSampler.sample = first_episode("libero_object/0"), failing
            try:
                print(simulator.reset())
            except Exception as error:
                print(repr(error))
            simulator.close()
    """
    again, fault, for_ever = in_its_python(BUILDING + script, MUJOCO_GL="disable").splitlines()
    assert (again, fault) == ("{'goal': [0.0]}", "KeyError('fault')") and "found no room" in for_ever


@pytest.mark.sweep
def test_each_scene_of_libero_90_plays_from_the_pinned_files_and_has_its_geometry(installed):
    script = """
        from simwire_pins.libero.catalog import ROWS

        scenes = {re.match(r".*SCENE[0-9]+", name)[0]: name for name, row in ROWS.items() if row.suite == "libero_90"}
        for name in scenes.values():
            simulator = first_episode(name)
            simulator.reset()
            simulator.settle()
            places = {each["id"]: each["position"] for each in simulator.geometry()["entities"]}
            for thing, pose in zip(ROWS[name].things, simulator.observation[8:64].reshape(8, 7)):
                assert abs(places[f"{thing}_main"] - pose[:3]).max() < 0.005, (name, thing)
            simulator.close()
        print(len(scenes))
    """
    assert in_its_python(BUILDING + script, MUJOCO_GL="disable") == "20\n"
