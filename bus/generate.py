"""Writes schema.json and vectors.json from the declarations in simwire_bus. Run `python bus/generate.py`."""

import json
from pathlib import Path
from typing import Any

import msgpack
import msgspec
import numpy as np

from simwire_bus.errors import Code, Refusal
from simwire_bus.stored.events import EVENT_KINDS
from simwire_bus.wire import limits
from simwire_bus.wire.codec import _DTYPE_NAMES, PART_KEY, encode
from simwire_bus.wire.limits import MAX_ARRAY_DIMENSIONS, MAX_CHUNK, WIRE_VERSION
from simwire_bus.wire.messages import VERB_OF, VERBS, Abort, Describe, ErrorBody, Observe, Reset, Restart, Step, Stop

Json = dict[str, Any]
_INTEGER, _STRING, _NUMBER = ({"type": name} for name in ("integer", "string", "number"))
_VERSION = {"v": {"const": WIRE_VERSION}}


def _ref(name: str) -> Json:
    return {"$ref": f"#/$defs/{name}"}


def _record(required: Json, **optional: Json) -> Json:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def schema() -> Json:
    types = [*dict.fromkeys(kind for pair in VERBS.values() for kind in pair), ErrorBody, *EVENT_KINDS.values()]
    refs, definitions = msgspec.json.schema_components(types, schema_hook=lambda _: _ref("Array"))
    ref = dict(zip(types, refs, strict=True))
    shape = {"type": "array", "items": {**_INTEGER, "minimum": 0}, "maxItems": MAX_ARRAY_DIMENSIONS}
    definitions["Array"] = _record(
        {PART_KEY: {**_INTEGER, "minimum": 1}, "dtype": {"enum": _DTYPE_NAMES}, "shape": shape}
    )
    action = {"type": "array", "items": _NUMBER, "minItems": 1}
    chunk = {"type": "array", "items": action, "minItems": 1, "maxItems": MAX_CHUNK}
    definitions["Step"]["properties"]["actions"] = {"anyOf": [action, chunk, _ref("Array")]}
    definitions["Step"]["required"].append("actions")
    for verb, (request, reply) in VERBS.items():
        envelope = _record({**_VERSION, "verb": {"const": verb}, "key": _STRING}, arrays={"enum": ["parts", "inline"]})
        definitions[f"request.{verb}"] = envelope | ref[request]
        definitions[f"reply.{verb}"] = _record({**_VERSION, "ok": {"const": True}}) | ref[reply]
    definitions["refusal"] = _record({**_VERSION, "ok": {"const": False}, "error": ref[ErrorBody]})
    for kind, event in EVENT_KINDS.items():
        envelope = {**_VERSION, "kind": {"const": kind}, "episode": _STRING, "number": _INTEGER, "time": _NUMBER}
        definitions[f"event.{kind}"] = _record(envelope) | ref[event]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"simwire's wire, version {WIRE_VERSION}",
        "description": "The first part of each message, read as JSON. See docs/reference/protocol.md.",
        "anyOf": [_ref(name) for name in definitions if name.islower()],
        "x-errors": {code.value: {"moved": Refusal(code, "").moved, "ended": Refusal(code, "").ended} for code in Code},
        "x-limits": {name.lower(): value for name, value in vars(limits).items() if name.startswith("MAX_")},
        "$defs": definitions,
    }


def vectors() -> Json:
    return {
        "format_version": 1,
        "about": [
            "`parts` are the parts of one ZeroMQ message in hex, and `value` is what they mean.",
            "In a value, an array has its `dtype` and `shape`, its bytes as `hex`, and its flat `values`.",
            "A client must read each of `replies` as its value, and refuse each of `malformed`.",
            "`session` is a conversation under the key `k`. Key order and integer widths are free in a request.",
        ],
        "replies": _replies(),
        "malformed": [{"name": name, "parts": [part.hex() for part in parts]} for name, parts in _malformed().items()],
        "session": [{"request": _vector(request), "reply": _vector(reply)} for request, reply in _session()],
    }


def _vector(message: Json, parts: list[Any] | None = None) -> Json:
    def spell(array: Any) -> Json:
        values = array.ravel().tolist()
        return {"dtype": array.dtype.name, "shape": array.shape, "hex": array.tobytes().hex(), "values": values}

    value = json.loads(json.dumps(message, default=spell))
    return {"parts": [part.hex() for part in parts or encode(message)], "value": value}


def _ok(**fields: Any) -> Json:
    return {"v": WIRE_VERSION, "ok": True, **fields}


def _array(part: int, dtype: str, shape: list[int]) -> Json:
    return {PART_KEY: part, "dtype": dtype, "shape": shape}


def _replies() -> list[Json]:
    messages = {
        "integers of every width": _ok(x=[0, 127, 255, 65535, 2**32 - 1, 2**53 - 1, -1, -128, -(2**31), 1 - 2**53]),
        "floats, booleans and nil": _ok(x=[0.1, -1.0, 1e-300, True, False, None]),
        "text": _ok(x=["", 'a "b"\n', "grüße, 世界 🦾", "x" * 300]),
        "unknown nested fields": _ok(later={"list": [{"array": np.arange(2, dtype=np.int16)}], "map": {}}),
        "an image of 2 rows and 3 columns": _ok(x=np.arange(18, dtype=np.uint8).reshape(2, 3, 3)),
        "an empty array": _ok(x=np.zeros((0, 9))),
        "every dtype": _ok(**{name: np.array([0, 1, 100]).astype(name) for name in _DTYPE_NAMES}),
    }
    first, second = np.array([1], np.uint8), np.array([0.5, -2.0])
    swapped = msgpack.packb(_ok(a=_array(2, "float64", [2]), b=_array(1, "uint8", [1])))
    return [
        *({"name": name, **_vector(message)} for name, message in messages.items()),
        {"name": "parts out of order", **_vector(_ok(a=second, b=first), [swapped, first.tobytes(), second.tobytes()])},
        {"name": "a float 32", **_vector(_ok(x=0.25), [msgpack.packb(_ok(x=0.25), use_single_float=True)])},
    ]


def _malformed() -> dict[str, list[bytes]]:
    def holding(part: int, dtype: str, shape: list[int]) -> list[bytes]:
        return [msgpack.packb(_ok(x=_array(part, dtype, shape))), bytes(4)]

    whole = msgpack.packb(_ok())
    return {
        "an empty part": [b""],
        "cut short": [whole[:-1]],
        "bytes after the map": [whole + b"\x00"],
        "a list for a map": [msgpack.packb([1, True])],
        "a missing part": holding(2, "uint8", [4]),
        "the map as an array": holding(0, "uint8", [4]),
        "too few bytes": holding(1, "float32", [2]),
        "too many bytes": holding(1, "uint8", [3]),
        "negative lengths": holding(1, "uint8", [-2, -2]),
        "an unknown dtype": holding(1, "object", [4]),
    }


def _session() -> list[tuple[Json, Json]]:
    """The replies hold only the fields that a client needs in order to go on."""

    def progress(next_seq: int, done: bool = False) -> Json:
        return _ok(episode="e1", next_seq=next_seq, done=done)

    def request(declared: object) -> Json:
        fields = {name: value for name, value in vars(declared).items() if value not in (None, "policy")}
        return {"v": WIRE_VERSION, "verb": VERB_OF[type(declared)], "key": "k", **fields}

    step = request(Step(episode="e1", seq=1, usage={"tokens": 3}, provider="model", actions=0))
    step["actions"] = np.array([[0.1, -0.0, 1, -1], [0, 0, 0, 0.5]])
    over = ErrorBody(code=Code.EPISODE_OVER.value, message="it has ended", moved=False, ended=False)
    return [
        (request(Describe()), _ok(episode="e0")),
        (request(Reset("e0", "reach-v3", 2**32 - 1, 0)), _ok(episode="e1", next_seq=1)),
        (step, progress(2)),
        (request(Observe(episode="e1", seq=2)), progress(3)),
        (request(Restart(episode="e1", seq=3)), progress(4)),
        (request(Stop(episode="e1", seq=4)), progress(5, done=True)),
        (request(Abort(episode="e1", seq=5, reason="why")), {"v": WIRE_VERSION, "ok": False, "error": over}),
    ]


def texts() -> dict[str, str]:
    """Return each generated file's name and content. Under its top two levels, an entry takes one line."""

    def layout(value: Any, depth: int) -> str:
        if depth == 2 or not isinstance(value, dict | list):
            return json.dumps(value)
        pad, pairs = " " * (depth + 1), isinstance(value, dict)
        items = [(f"{json.dumps(key)}: ", item) for key, item in value.items()] if pairs else [("", v) for v in value]
        body = ",\n".join(f"{pad}{label}{layout(item, depth + 1)}" for label, item in items)
        opening, closing = "{}" if pairs else "[]"
        return f"{opening}\n{body}\n{pad[1:]}{closing}"

    return {"schema.json": layout(schema(), 0) + "\n", "vectors.json": layout(vectors(), 0) + "\n"}


if __name__ == "__main__":
    for name, text in texts().items():
        Path(__file__).with_name(name).write_text(text)
