"""The hash by which evidence names an image or a depth map, whether or not it keeps the picture."""

from typing import Any

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray


def pixel_hash(array: NDArray[Any]) -> str:
    return blake3(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).hexdigest()
