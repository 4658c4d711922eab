"""Fetching the assets, from a stand-in for the hub or from a folder."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from simwire_bus.errors import SimwireError
from simwire_node.families.libero import _download, assets
from simwire_pins.libero.files import Content, differences

FILES = {"scenes/a b.xml": b"<mujoco/>", "textures/wood.png": bytes(range(256)) * 1000, "copy.xml": b"<mujoco/>"}
PINNED = {path: Content.of(data) for path, data in FILES.items()}
WOOD = "textures/wood.png"


class Hub(BaseHTTPRequestHandler):
    """Like the hub, it sends each request on to where the file is. It hangs up when its `budget` of bytes is spent."""

    def do_GET(self):
        hub, (_, _, path) = self.server, self.path.partition("/datasets/lerobot/libero-assets/resolve/main/")
        hub.requests.append((self.path, self.headers["Range"], self.headers["Authorization"]))
        if path:
            return self.reply(302, b"", Location=f"/cdn/{path}")
        if (data := hub.files.get(unquote(self.path.removeprefix("/cdn/")))) is None:
            return self.reply(404, b"")
        start = int((self.headers["Range"] or "bytes=0-")[6:-1]) if hub.ranges else 0
        return self.reply(206 if start else 200, data[start:])

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(sent := body[: self.server.budget])
        self.server.budget -= len(sent)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, home):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        vars(server).update(files=dict(FILES), requests=[], ranges=True, budget=10**9)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("HF_TOKEN", "secret")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv(assets.FOLDER_VARIABLE, raising=False)
        monkeypatch.setattr(assets, "pinned", lambda _: PINNED)
        monkeypatch.setattr(_download, "_PAUSES_S", (0, 0))
        (home / "assets").mkdir()
        yield server
        server.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_that_is_cut_off_goes_on_where_it_stopped(hub, tmp_path, capsys, ranges):
    hub.budget, hub.ranges = 100_009, ranges
    with pytest.raises(SimwireError, match=r"cannot download \S*wood\.png.*simwire setup.*SIMWIRE_LIBERO_ASSETS"):
        assets.ASSETS.fetch(tmp_path)
    hub.budget, hub.requests = 10**9, []
    assets.ASSETS.fetch(tmp_path)
    assert not differences(tmp_path, PINNED) and "100%" in capsys.readouterr().err
    assert 10**9 - hub.budget == (156_000 if ranges else 256_000)
    assert [token for _, _, token in hub.requests] == ["Bearer secret", None]


def test_a_damaged_part_is_downloaded_again(hub, home, tmp_path):
    hub.budget = 1000
    with pytest.raises(SimwireError):
        assets.ASSETS.fetch(tmp_path)
    (part,) = home.glob(f"assets/*/{PINNED[WOOD].blake3}")
    part.write_bytes(b"damage")
    hub.budget = 10**9
    assets.ASSETS.fetch(tmp_path)
    assert not differences(tmp_path, PINNED) and not part.parent.exists()


@pytest.mark.parametrize(
    ("data", "said"), [(b"other", "not the file"), (bytes(10**6), "not the file"), (None, "404")], ids=range(3)
)
def test_a_wrong_or_missing_file_on_the_hub_is_named(hub, tmp_path, data, said):
    hub.files[WOOD] = data
    with pytest.raises(SimwireError, match=rf"wood\.png.*{said}"):
        assets.ASSETS.fetch(tmp_path)


@pytest.mark.parametrize("named", ["LIBERO", "LIBERO/libero/libero/assets/"])
def test_a_clone_serves_instead_of_the_hub_and_a_wrong_file_in_it_is_named(hub, tmp_path, monkeypatch, named):
    monkeypatch.setenv(assets.FOLDER_VARIABLE, f" {tmp_path / named} ")
    with pytest.raises(SimwireError, match="has no LIBERO assets"):
        assets.ASSETS.fetch(tmp_path / "first")
    clone = tmp_path / "LIBERO/libero/libero/assets"
    for path, data in FILES.items():
        (clone / path).parent.mkdir(parents=True, exist_ok=True)
        (clone / path).write_bytes(data)
    assets.ASSETS.fetch(tmp_path / "second")
    assert not differences(tmp_path / "second", PINNED) and not hub.requests
    (clone / WOOD).write_bytes(b"other")
    (clone / "copy.xml").unlink()
    with pytest.raises(SimwireError, match=r"wood\.png is changed, copy\.xml is missing"):
        assets.ASSETS.fetch(tmp_path / "third")
