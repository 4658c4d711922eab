"""Several images, and a delay, through each kind of model server."""

import json

import numpy as np
import pytest

from simwire_bus.errors import UsageError
from tests.client.bridges.model_servers import chunk
from tests.client.bridges.test_bridges import (  # noqa: F401 - the last three are fixtures
    FRAME,
    MT50,
    STARVLA,
    assert_same,
    connect,
    modality,
    running,
    serve,
)

# ruff: noqa: F811

WRIST = FRAME[:32, :48]
_CAMERAS = MT50["observation"]["cameras"] | {"wrist": {"width": 48, "height": 32}}
TWO_VIEWS = MT50 | {"observation": MT50["observation"] | {"cameras": _CAMERAS}}


def act(bridge, frame=FRAME, **info):
    return bridge.act({"images": {"corner2": frame, "wrist": WRIST}}, {"language_prompt": "", "step": 0, **info})


@pytest.mark.parametrize(
    ("kind", "key", "images_in"),
    [
        ("openpi", "hand", lambda sent: (sent["observation/image"], sent["hand"])),
        ("starvla", "hand", lambda sent: sent["examples"][0]["image"]),
        ("vla-eval", "hand", lambda sent: (sent["images"]["corner2"], sent["images"]["hand"])),
        ("groot-n1.7", "video.hand", lambda sent: (sent["video"]["front"][0, 0], sent["video"]["hand"][0, 0])),
    ],
)
def test_each_server_gets_several_images_each_prepared_in_its_own_way(serve, connect, kind, key, images_in):
    server = serve(kind, modalities={"video": modality("hand", "front")})
    wrist = {"camera": "wrist", "flip": "vertical", "size": None}
    bridge = connect(server, TWO_VIEWS, crop=[0, 64, 0, 64], size=64, more_images={key: wrist})
    act(bridge)
    first, second = images_in(server.requests()[-1])
    assert_same(first, FRAME[:64, :64])
    assert_same(second, WRIST[::-1])
    assert wrist.items() <= json.loads(bridge.provider)["settings"]["more_images"][key].items()


def test_a_further_image_has_the_firsts_size_and_a_wrong_one_is_refused(serve, connect):
    server = serve("openpi")
    act(connect(server, TWO_VIEWS, more_images={"hand": "wrist"}))
    assert server.requests()[-1]["hand"].shape == (224, 224, 3)
    assert "more_images" not in connect(server).provider
    for more, message in (({"hand": "top"}, "--cameras chooses"), ({"prompt": "wrist"}, "two inputs"), ({}, "several")):
        with pytest.raises(UsageError, match=message):
            connect(server, TWO_VIEWS, more_images=more)


def test_under_a_delay_the_whole_chunk_is_sent_if_the_node_replans_in_time(serve, connect, capsys):
    server = serve("openpi")
    assert_same(act(connect(server, MT50, warm_up=False), delay=3), chunk(0))
    assert not capsys.readouterr().err
    bridge = connect(server, STARVLA)
    assert len(act(bridge, delay=3)) == len(act(bridge, delay=3)) == 5
    [warning] = json.loads(bridge.provider)["warnings"]
    assert "--replan-interval of 5 or less" in warning and capsys.readouterr().err.count(warning) == 1


def test_under_a_delay_groots_history_has_the_latest_steps_that_were_shown(serve, connect):
    server = serve("groot-n1.7", modalities={"video": modality("front", offsets=(-10, 0))})
    bridge = connect(server, MT50, warm_up=False, size=4)
    for step in (0, 8, 16, 24, 32):
        act(bridge, np.full_like(FRAME, step), step=step, delay=3)
    seen = [request["video"]["front"][0, :, 0, 0, 0].tolist() for request in server.requests()]
    assert seen == [[0, 0], [0, 8], [0, 16], [8, 24], [16, 32]]
