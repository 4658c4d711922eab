"""Blur and sensor noise, in integers, so that they are the same on every machine."""

import zlib
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from simwire_node.spec.looks import Sensor


def with_noise(image: NDArray[np.uint8], sensor: Sensor, camera: str, control: int) -> NDArray[np.uint8]:
    """A blurred and noisy copy of an image. Its noise depends on the control, and on no other frame."""
    edge = sensor.blurs
    values = np.pad(image, ((edge, edge), (edge, edge), (0, 0)), "edge").astype(np.int16)
    for _ in range(sensor.blurs):
        for _ in range(2):
            values = values[1:] + values[:-1]
            values = values[:, 1:] + values[:, :-1]
        values += 8
        values >>= 4
    stream = np.random.PCG64([sensor.seed, zlib.crc32(camera.encode()), control])
    chances = stream.random_raw(-(-image.size // 8)).view(np.uint8)[: image.size]
    values += _deviates(sensor.sigma).take(chances).reshape(image.shape)
    return values.clip(0, 255).astype(np.uint8)


@cache
def _deviates(sigma: int) -> NDArray[np.int16]:
    """The normal distribution's, for each value of a random byte."""
    return np.array([round(NormalDist(0, sigma).inv_cdf((byte + 0.5) / 256)) for byte in range(256)], np.int16)
