"""Labels are part of the bank's digests, so their bytes must not vary."""

import string
import zlib

import pytest

from simwire_node.families.piper.scene.labels import label_image

CHARACTERS = string.digits + string.ascii_uppercase + "-. "


def test_every_character_has_its_own_picture_and_the_bytes_are_the_pinned_ones():
    assert len({label_image(character).tobytes() for character in CHARACTERS}) == len(CHARACTERS)
    assert zlib.crc32(label_image(CHARACTERS)) == 375130630


def test_a_character_that_has_no_strokes_is_named():
    with pytest.raises(ValueError, match="cannot show 'a'"):
        label_image("Ba")
