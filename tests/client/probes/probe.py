"""Does what its arguments say with the Python client, and prints each result as a line of JSON."""

import json
import sys

import numpy as np

from simwire_client import Client, NoReply, Refusal, SimwireError


def spell(array):
    return {"dtype": array.dtype.name, "shape": array.shape, "hex": array.tobytes().hex()}


def show(request, *arguments, **options):
    try:
        result = request(*arguments, **options)
    except NoReply:
        result = "NoReply"
    except SimwireError as error:
        result = error.code if isinstance(error, Refusal) and error.code != "bad_message" else "SimwireError"
    print(json.dumps(result, default=spell))


mode = sys.argv[1]
with Client(timeout=0.3, resend_after=0.1) if mode == "silence" else Client() as client:
    if mode == "session":
        show(client.reset, task="reach-v3", seed=2**32 - 1, index=0)
        show(client.step, np.array([[0.1, -0.0, 1, -1], [0, 0, 0, 0.5]]), usage={"tokens": 3}, provider="model")
        for request in (client.observe, client.restart, client.stop):
            show(request)
        show(client.abort, "why")
    elif mode == "log":
        show(client.step, [0, 0, 0, 0], log={"a": 0.5, "b": "é", "c": [[1, 2.5]], "d": [[[0, 9, 255]]]})
    else:
        for _ in range(int(sys.argv[2])):
            show(client.describe)
