import pickle
import tracemalloc

import msgpack
import msgpack_numpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_st

from simwire_bus.errors import Refusal
from simwire_bus.wire.actions import check_range, read_chunk
from simwire_bus.wire.codec import decode, decode_request, encode

ARRAYS = numpy_st.arrays(
    st.sampled_from(["u1", "i2", "i8", "f4", "f8", "?"]), numpy_st.array_shapes(min_dims=0, min_side=0, max_side=4)
)
SCALARS = st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(allow_nan=False) | st.text()
NAMES = st.text("abc", min_size=1)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(NAMES, inner, max_size=4))


def refusal_of(parts):
    with pytest.raises(Refusal) as refused:
        decode_request(parts)
    return refused.value


@given(st.dictionaries(NAMES, VALUES, max_size=5))
def test_plain_values_survive(message):
    assert decode(encode(message)) == message


@given(ARRAYS, st.booleans(), st.booleans())
def test_arrays_survive_in_both_forms_and_any_layout(array, inline, transposed):
    array = array.T if transposed else array
    found = decode([bytes(part) for part in encode({"a": [array]}, inline=inline)])["a"][0]
    assert (found.dtype, found.shape, found.tobytes()) == (array.dtype, array.shape, array.tobytes())


def test_a_frame_is_not_copied_either_way():
    image = np.zeros((480, 480, 3), np.uint8)
    assert np.shares_memory(decode(encode({"image": image}))["image"], image)


def test_the_inline_form_is_msgpack_numpys():
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert np.array_equal(msgpack_numpy.unpackb(encode({"a": array}, inline=True)[0])["a"], array)
    theirs = decode_request([msgpack_numpy.packb({"a": array, "b": np.float32(0.5)})])
    assert np.array_equal(theirs["a"], array) and theirs["b"] == 0.5


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("kind", [b"O", b""])
def test_nothing_is_unpickled(tmp_path, kind):
    array = {b"nd": True, b"type": "|O", b"kind": kind, b"shape": [1], b"data": pickle.dumps(Touch(tmp_path / "ran"))}
    assert refusal_of([msgpack.packb({"a": array})]).code == "bad_message"
    assert not (tmp_path / "ran").exists()


@settings(max_examples=500)
@given(st.lists(st.binary(max_size=40), max_size=3))
def test_any_bytes_are_a_message_or_a_refusal(parts):
    try:
        assert isinstance(decode_request(parts), dict)
    except Refusal as refusal:
        assert refusal.code == "bad_message"


FIELDS = SCALARS | st.sampled_from(
    [1, "uint8", "<f4", [4], [2**31 - 1] * 8, [0, 2**31 - 1, 2**31 - 1], b"abcd", [[]], {}]
)


@settings(max_examples=500)
@given(
    st.dictionaries(st.sampled_from(["$part", "dtype", "shape", b"nd", b"type", b"kind", b"shape", b"data"]), FIELDS)
)
def test_any_array_header_is_a_message_or_a_refusal(header):
    try:
        assert "a" in decode_request([msgpack.packb({"a": header}), b"abcd"])
    except Refusal as refusal:
        assert refusal.code == "bad_message"


@pytest.mark.parametrize("header", [b"\x91", b"\xdc\x08\x00", b"\xdc\xff\xff", b"\xdd\x7f\xff\xff\xff", b"\x81\xa1a"])
def test_nested_headers_are_refused_in_little_memory(header):
    tracemalloc.start()
    refusal = refusal_of([header * (64 * 1024 // len(header))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert refusal.code == "bad_message" and peak < 20 * 2**20


def test_too_many_bytes_or_parts_are_refused():
    assert refusal_of([b"\x80", bytes(256 * 1024)]).code == refusal_of([b"\x80"] + [b""] * 8).code == "too_large"


@pytest.mark.parametrize(
    "good", [[0, 1, -1, 0.5], [[0, 1, -1, 0.5]], np.array([0, 1, -1, 0.5], "f4"), [np.array([0, 1, -1, 0.5])]]
)
def test_integers_floats_and_arrays_are_actions(good):
    assert read_chunk(good, 4).tolist() == [[0, 1, -1, 0.5]]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([True, 0, 0, 0], "not a bool"),
        ([np.True_, 0, 0, 0], "not a bool"),
        (np.zeros(4, bool), "not a bool"),
        ([0, 0, 0], "has 3 values"),
        ([[0] * 4, [0] * 5], "action 1 has 5 values"),
        ([0, 0, float("nan"), 0], "value 2 of action 0 is not a finite"),
        ([0, 0, 0, float("-inf")], "not a finite"),
        ([0, 0, 0, 10**400], "not a finite"),
        ([0, 0, 0, "1"], "not a str"),
        ([0, 0, 0, None], "not nothing"),
        (np.zeros(4, complex), "not a complex"),
        (np.zeros((1, 2, 4)), r"not \(1, 2, 4\)"),
        ([], "not 0"),
        ([[0] * 4] * 1001, "not 1001"),
        ({"action": [0] * 4}, "not a dict"),
        ("left", "not a str"),
    ],
)
def test_junk_is_no_action(bad, message):
    with pytest.raises(Refusal, match=message):
        read_chunk(bad, 4)


def test_the_range_is_checked_before_the_cast_to_float32():
    with pytest.raises(Refusal, match=r"1\.000000001, outside"):
        check_range(read_chunk([0, 1.000000001, 0, 0], 4), -1.0, 1.0, "")
