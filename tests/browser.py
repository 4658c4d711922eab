"""A real browser, for the tests of pages."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
_WRONG_HASH = "hashes in the integrity attribute"
"""Firefox logs this when a page refuses a changed video, though the page handles it."""


@pytest.fixture(scope="session")
def browser():
    """Chromium, unless FIREFOX has the path of a Firefox."""
    if firefox := os.environ.get("FIREFOX"):
        with sync_playwright() as playwright:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
        return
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
    assert not [error for error in errors if _WRONG_HASH not in error.message]
    assert all(url.startswith(("file:///", "data:", "blob:", *allowed)) for url in requests)
