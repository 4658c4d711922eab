"""Building programs on the JavaScript and C++ clients, as docs/guides/clients.md tells a user to."""

import shutil
import subprocess
from pathlib import Path

CLIENTS = Path(__file__).parents[2] / "client"


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def build_js(folder, *scripts, packages=(), clients=CLIENTS):
    """Install the client into a new project, and return the command of each script."""
    (folder / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--install-links", "--no-audit", "--no-fund", clients / "js", *packages, cwd=folder)
    return [["node", str(shutil.copy(script, folder))] for script in scripts]


def build_cpp(folder, source, flags=""):
    """Build `source` in a CMake project of its own, and return its command."""
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\n"
        "project(user CXX)\n"
        f'add_subdirectory("{CLIENTS / "cpp"}" simwire)\n'
        f'add_executable(program "{source}")\n'
        "target_link_libraries(program simwire::simwire)\n"
    )
    run("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror {flags}")
    run("cmake", "--build", folder / "build")
    return [str(folder / "build" / "program")]
