"""The one protocol between simwire's processes."""

import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from simwire_bus.wire.channel import Channel


def test_paths_and_large_arrays_arrive_as_they_were_and_a_message_that_is_cut_off_does_not():
    ours, theirs = socket.socketpair()
    sender, receiver = Channel(ours, None), Channel(theirs, tuple[Path, Any])
    image = np.random.default_rng(0).random((600, 600, 3), np.float32)[::-1, ::-1]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(sender.send, (Path("a b"), {"head": image}))
        path, images = receiver.receive()
    assert path == Path("a b") and images["head"].dtype == image.dtype and np.array_equal(images["head"], image)
    assert not receiver.ready(0)
    ours.sendall((100).to_bytes(8, "little") + b"\x92")
    sender.close()
    assert receiver.ready(0) and list(receiver) == []
    receiver.close()
