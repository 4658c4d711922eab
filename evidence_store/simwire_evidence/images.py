"""The content-addressed image store. A PNG is named by the BLAKE3 hash of its bytes, and is stored once.

A depth map is stored without loss as an RGBA PNG whose four channels are the bytes of each little-endian float32.
"""

import io
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from blake3 import blake3
from isal import isal_zlib
from numpy.typing import NDArray
from PIL import Image

from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.manifest import Digest, inside

_MAX_PNG_BYTES = 64 * 2**20
_MAX_SIDE = 4096
_COLOUR_TYPES = {3: 2, 4: 6}
_SUB_FILTER = 1


@dataclass(frozen=True)
class ImageHashes:
    """The hashes of one stored image.

    `pixels` hashes the array's bytes in C order. `png` is None where the run keeps only video.
    """

    pixels: Digest
    png: Digest | None


def has_png(directory: RunDirectory, hashes: ImageHashes) -> bool:
    """Whether the run states that it holds this picture."""
    return hashes.png is not None and not directory.lacks_pngs


def store_image(directory: RunDirectory, array: NDArray[Any], scratch: Path) -> ImageHashes:
    """Store an RGB image or a depth map. `scratch` is a folder on the same disk that only this process writes."""
    data = encode_picture(array)
    digest = blake3(data).hexdigest()
    path = directory.image(digest)
    if not path.is_file() or path.read_bytes() != data:  # a crash may have torn it
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = scratch / "image.tmp"
        draft.write_bytes(data)
        draft.replace(path)
    return ImageHashes(pixel_hash(array), digest)


def load_image(directory: RunDirectory, hashes: ImageHashes) -> NDArray[Any]:
    """An RGB image or a depth map, checked against both of its hashes."""
    if hashes.png is None or directory.lacks_pngs:
        raise Unreadable("this run has only video: `simwire replay --restore-frames` draws its PNGs again")
    path = inside(directory, directory.image(hashes.png))
    if path.stat().st_size > _MAX_PNG_BYTES or blake3(data := path.read_bytes()).hexdigest() != hashes.png:
        raise Unreadable(f"{path} does not match its name: it was changed")
    if (array := decode_picture(data)) is None or pixel_hash(array) != hashes.pixels:
        raise Unreadable(f"{path} does not hold the pixels that were recorded")
    return array


def encode_picture(array: NDArray[Any]) -> bytes:
    """The PNG of an RGB image or a depth map."""
    return encode_png(array if array.ndim == 3 else array.view(np.uint8).reshape(*array.shape, 4))


def decode_picture(png: bytes) -> NDArray[Any] | None:
    """The reverse of `encode_picture`. None if the PNG is damaged or too large."""
    try:
        with Image.open(io.BytesIO(png), formats=["PNG"]) as image:
            if max(image.size) > _MAX_SIDE:
                return None
            array = np.array(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return array.view("<f4")[..., 0] if array.shape[2:] == (4,) else array


def encode_png(image: NDArray[np.uint8]) -> bytes:
    """The Sub filter and ISA-L's deflate: Pillow's fastest setting takes seven times as long, for the same size."""
    height, width, channels = image.shape
    rows = image.reshape(height, -1)
    filtered = np.empty((height, 1 + width * channels), np.uint8)
    filtered[:, 0] = _SUB_FILTER
    filtered[:, 1 : 1 + channels] = rows[:, :channels]
    np.subtract(rows[:, channels:], rows[:, :-channels], out=filtered[:, 1 + channels :])
    header = struct.pack(">IIBBBBB", width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0)
    chunks = [(b"IHDR", header), (b"IDAT", isal_zlib.compress(filtered.data, 1)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", isal_zlib.crc32(body, isal_zlib.crc32(kind)))
        for kind, body in chunks
    )
