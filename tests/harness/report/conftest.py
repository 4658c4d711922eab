"""Runs that the report, comparison and export tests share, and a browser. No test may change them."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

from tests.harness.report.policies import AWKWARD
from tests.support import REPOSITORY, simwire

_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
_MATRIX = "--track starvla --tasks reach-v3,push-v3 --episodes 2 --oracle"


def _run(folders, name, options, arguments=None, status=0):
    root = folders.mktemp("runs") / name
    policy = ["--policy", f"tests.harness.report.policies:{name}", "--policy-args", json.dumps(arguments or {})]
    simwire(
        "eval", *policy, *options.split(), "--renderer", "raster", "--output-dir", root, cwd=REPOSITORY, status=status
    )
    return root


@pytest.fixture(scope="session")
def solved(tmp_path_factory):
    """The expert's four successes, with PNGs."""
    return _run(tmp_path_factory, "Expert", _MATRIX)


@pytest.fixture(scope="session")
def half_solved(tmp_path_factory):
    """The same schedule with only video. Both episodes of push-v3 stop early."""
    return _run(tmp_path_factory, "Quitter", f"{_MATRIX} --evidence video")


@pytest.fixture(scope="session")
def broken(tmp_path_factory):
    """A scored run with state: a failure, and then an error. Its policy says awkward things."""
    options = "--track lerobot --tasks reach-v3 --episodes 2 --max-steps 6 --profile awkward"
    return _run(tmp_path_factory, "Awkward", options, {"text": AWKWARD}, status=1)


@pytest.fixture(scope="session")
def searched(tmp_path_factory):
    """A control with four cameras, a restart, and frames only where the policy looked."""
    return _run(tmp_path_factory, "Searcher", "--track plus-privileged --tasks reach-v3")


@pytest.fixture
def copy(tmp_path):
    return lambda run: shutil.copytree(run, tmp_path / f"copy #1 of {run.name}é%20")


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*_QUIET.split(), "--disable-sync"])


@pytest.fixture(params=["file", "http"])
def origin(request, tmp_path):
    """The URL of tmp_path: as a folder, and from Python's own server, which has no range requests."""
    if request.param == "file":
        yield tmp_path.as_uri()
        return
    command = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://[\d.:]+", server.stdout.readline())[0]
        finally:
            server.kill()


@pytest.fixture
def visit(browser, request):
    """Opens a path or a URL in a fresh profile. The page must raise nothing, and ask only for files or its origin."""
    allowed = (request.getfixturevalue("origin"),) if "origin" in request.fixturenames else ()
    context = browser.new_context(offline=not allowed, viewport={"width": 1400, "height": 900})
    context.set_default_timeout(120_000)
    errors, requests = [], []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: requests.append(request.url))

    def open_page(place, episode=""):
        page = context.new_page()
        page.goto(f"{place if isinstance(place, str) else place.as_uri()}#{episode}")
        page.wait_for_selector(".pane")
        page.requests = requests
        return page

    yield open_page
    context.close()
    assert not errors
    assert all(url.startswith(("file:///", "data:", "blob:", *allowed)) for url in requests)
