"""Kernels are compiled once, and run wherever their machine code can or cannot be kept."""

import os
import subprocess
import sys

import pytest

SOURCE = """
from simwire_node.kernels import inline, kernel

@inline
def scaled(x):
    return x * FACTOR

@kernel("i8")
def first(x):
    return scaled(x)
"""
PROGRAM = """
from simwire_node.kernels import load_kernels
from toy.code import first
load_kernels("toy", lambda: print("compiled"))
print(first(7))
"""


@pytest.fixture
def run(tmp_path):
    """Run a toy package's kernel in a new process. No folder can be made beneath `file`, not even by root."""
    (tmp_path / "file").touch()
    (tmp_path / "toy").mkdir()

    def run(factor=2, cache="cache", home="file/home"):
        (tmp_path / "toy" / "code.py").write_text(f"FACTOR = {factor}\n{SOURCE}")
        folders = {"NUMBA_CACHE_DIR": str(tmp_path / cache), "SIMWIRE_HOME": str(tmp_path / home)}
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | folders, text=True).split()

    return run


def test_code_is_compiled_again_only_if_it_changed_or_is_damaged(run, tmp_path):
    assert run() == ["compiled", "14"]
    (stored,) = tmp_path.glob("cache/*/code.first")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert run() == ["compiled", "14"]
    assert run(factor=3) == ["compiled", "21"]


def test_with_no_cache_folder_code_is_kept_in_simwires_home_or_not_at_all(run):
    assert run(cache="file/cache") == ["compiled", "14"]
    assert run(cache="file/cache", home="home") == ["compiled", "14"]
    assert run(cache="file/cache", home="home") == ["14"]
