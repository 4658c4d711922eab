"""Choosing an OpenGL backend, and what is said when none works."""

from tests.support import events_of, simwire, summary_of


def test_software_gl_is_recorded_and_advised_on_once(tmp_path):
    options = ["--tasks", "reach-v3", "--max-steps", 1, "--output-dir", tmp_path]
    output = simwire("eval", "--policy", "zero", *options, env={"MUJOCO_GL": " OSMesa"})
    assert events_of(tmp_path)[0]["provenance"]["renderer"]["gl"]["name"] == "osmesa"
    assert output.count("--renderer raster") == 1 and "raster" not in summary_of(tmp_path)["protocol_id"]


def test_without_egl_osmesa_is_chosen_and_without_any_gl_the_fix_is_named(tmp_path, home):
    no_egl = {"__EGL_VENDOR_LIBRARY_FILENAMES": tmp_path / "none.json"}
    assert "gl     osmesa" in simwire("doctor", env=no_egl)
    options = ["--tasks", "reach-v3", "--profile", "mine"]
    output = simwire("eval", "--policy", "zero", *options, cwd=tmp_path, env={**no_egl, "MUJOCO_GL": "egl"}, status=1)
    assert "apt-get install" in output and "--renderer raster" in output and not (home / "ledger").exists()
