"""Choosing an OpenGL backend, and what is said when none works."""

import pytest

from simwire_bus.errors import SimwireError
from simwire_node.mujoco.native._gpus import Gpu, allowed_gpus
from simwire_node.mujoco.native.gl import choose_backend
from tests.support import events_of, simwire, spent_attempts, summary_of


def test_software_gl_is_recorded_and_advised_on_once(tmp_path):
    options = ["--tasks", "reach-v3", "--max-steps", 1, "--output-dir", tmp_path]
    output = simwire("eval", "--policy", "zero", *options, env={"MUJOCO_GL": " OSMesa"})
    assert events_of(tmp_path)[0]["provenance"]["renderer"]["gl"]["name"] == "osmesa"
    assert output.count("--renderer raster") == 1 and "raster" not in summary_of(tmp_path)["protocol_id"]


def test_a_fallback_to_osmesa_names_the_setting_that_broke_egl(tmp_path):
    output = simwire("doctor", env={"__EGL_VENDOR_LIBRARY_FILENAMES": tmp_path / "none.json"})
    assert "gl     osmesa" in output and "`unset __EGL_VENDOR_LIBRARY_FILENAMES`" in output


def test_a_device_that_is_not_there_is_named_and_spends_no_attempt(tmp_path, home):
    options, settings = ["--tasks", "reach-v3", "--profile", "mine"], {"MUJOCO_GL": "egl", "MUJOCO_EGL_DEVICE_ID": 99}
    output = simwire("eval", "--policy", "zero", *options, cwd=tmp_path, env=settings, status=1)
    assert "got 99" in output and "`unset MUJOCO_EGL_DEVICE_ID`" in output and "--renderer raster" in output
    assert "_context" not in output and "apt-get" not in output and not spent_attempts(home)


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"MUJOCO_GL": "cgl"}, "egl works: run `unset MUJOCO_GL`"),
        (
            {"MUJOCO_EGL_DEVICE_ID": "x", "MESA_GL_VERSION_OVERRIDE": "1.0", "LIBGL_DEBUG": "quiet"},
            "`unset MESA_GL_VERSION_OVERRIDE MUJOCO_EGL_DEVICE_ID`",
        ),
    ],
)
def test_every_setting_at_fault_is_named_and_no_other(monkeypatch, settings, fix):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SimwireError, match=fix):
        choose_backend()


def cards(*cuda_numbers):
    """NVIDIA's cards in EGL's order, each with the number that CUDA has for it in this process, if any."""
    return [Gpu(index, True, number) for index, number in enumerate(cuda_numbers)]


@pytest.mark.parametrize(
    ("visible", "gpus", "allowed"),
    [
        (None, cards(None, None, None), [0, 1, 2]),
        ("0", cards(None, None, 0), [2]),
        ("2,1", cards(None, 1, None, 0), [3, 1]),
        ("GPU-8932f937", [*cards(None, 0), Gpu(2, False, None)], [1]),
        ("", [*cards(None), Gpu(1, False, None)], [1]),
        ("0", [], []),
    ],
)
def test_workers_draw_only_on_the_cards_that_cuda_shows_this_job(monkeypatch, visible, gpus, allowed):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert allowed_gpus(gpus) == allowed


@pytest.mark.parametrize(("visible", "gpus"), [("", cards(0, 1)), ("-1", cards(None)), ("MIG-1f3a", cards(None))])
def test_a_job_with_no_card_draws_on_none(monkeypatch, visible, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(SimwireError, match=f"CUDA_VISIBLE_DEVICES='{visible}' .* MUJOCO_EGL_DEVICE_ID"):
        allowed_gpus(gpus)
