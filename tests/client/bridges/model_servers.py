"""Model servers on loopback, each a process of its own, with a trivial model that logs requests and can misbehave.

`vla-eval` is the real server. `openpi` and `starvla` are stand-ins that use openpi-client's real codec, and the
`groot` kinds are stand-ins written from the source of GR00T and of StarVLA's server for GR00T's clients.
None of them uses simwire's code.
"""

import asyncio
import io
import json
import os
import subprocess
import sys
import threading
import time
import traceback
import zlib
from pathlib import Path

import msgpack
import msgpack_numpy
import numpy as np
import zmq
from openpi_client import msgpack_numpy as openpi_codec

KINDS = ("openpi", "starvla", "vla-eval", "groot-n1.5", "groot-n1.6", "groot-n1.7", "groot-starvla")
STARVLA_METADATA = {"action_chunk_size": 8, "available_unnorm_keys": ["metaworld"], "default_unnorm_key": "metaworld"}
GROOT_MODALITIES = {
    "video": {"delta_indices": [0], "modality_keys": ["front"]},
    "state": {"delta_indices": [0], "modality_keys": []},
    "action": {"delta_indices": list(range(10)), "modality_keys": ["hand", "gripper"]},
    "language": {"delta_indices": [0], "modality_keys": ["annotation.human.task_description"]},
}


def chunk(call, width=4):
    """The ten actions that answer call number `call`, counted from 0. No two calls, rows or columns are alike."""
    return (call / 100 + np.arange(10)[:, None] / 1000 - np.arange(width) / 10).astype(np.float32)


class ModelServer:
    """The test's handle on a server's process."""

    def __init__(self, kind, folder, port=0, **plan):
        self.kind, self.folder = kind, folder
        self.behave(**plan)
        command = [sys.executable, __file__, kind, str(folder), str(port)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.port = int(self.process.stdout.readline())
        self.url = f"{'groot' if kind.startswith('groot') else kind}://127.0.0.1:{self.port}"

    def behave(self, **plan):
        """Forget all requests. `faults` maps a call's number to what goes wrong in it; see Model for the rest."""
        (self.folder / "plan.json").write_text(json.dumps(plan))
        for name in ("requests", "events"):
            (self.folder / name).write_bytes(b"")

    def requests(self):
        return _read_log(self.folder / "requests")

    def events(self):
        return _read_log(self.folder / "events")

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def _read_log(path):
    return list(openpi_codec.Unpacker(io.BytesIO(path.read_bytes())))


class Model:
    def __init__(self, folder):
        self.folder = Path(folder)

    def plan(self, name, default=None):
        return json.loads((self.folder / "plan.json").read_text()).get(name, default)

    def log(self, name, value):
        with (self.folder / name).open("ab") as file:
            file.write(openpi_codec.packb(value))

    def infer(self, request, image, width=4):
        assert isinstance(image, np.ndarray), "the image came in another server's encoding"
        call = len(_read_log(self.folder / "requests"))
        self.log("requests", request)
        fault = self.fault = self.plan("faults", {}).get(str(call), {})
        actions = chunk(zlib.crc32(image.tobytes()) % 99 if self.plan("by_image") else call, self.plan("width", width))
        actions = np.array(self.plan("reply", actions), np.float32)
        time.sleep(fault.get("sleep", self.plan("seconds", 0)))
        while "wait_for" in fault and not Path(fault["wait_for"]).exists():
            time.sleep(0.01)
        if "die" in fault:
            os._exit(1)
        if "raise" in fault:
            raise RuntimeError(fault["raise"])
        return actions

    def batch(self, request, images, width=4):
        """A chunk for each image, each 0.0001 above the last."""
        actions, count = self.infer(request, images[0], width), self.plan("largest_batch", len(images))
        return np.stack([actions + np.float32(row / 10000) for row in range(count)])


async def serve_websocket(model, port, metadata, answer):
    """As openpi and StarVLA do: infer on the event loop, and report a failure as text before closing with 1011.

    They also keep the limits of `websockets`: 10 s for a handshake, and 20 s for the answer to a ping.
    """
    from websockets.asyncio.server import serve

    async def handler(connection):
        model.log("events", "connected")
        await connection.send(openpi_codec.packb(model.plan("metadata", metadata)))
        async for data in connection:
            try:
                reply = answer(model, openpi_codec.unpackb(data))
            except Exception:  # noqa: BLE001
                await connection.send(traceback.format_exc())
                await connection.close(1011)
                return
            await connection.send(bytes.fromhex(model.plan("raw", "")) or openpi_codec.packb(reply))
            if "then_exit" in model.fault:
                os._exit(0)

    async with serve(handler, "127.0.0.1", port, compression=None, max_size=None, **model.plan("limits", {})) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()


def answer_openpi(model, request):
    actions = model.infer(request, request[model.plan("image_key", "observation/image")])
    return {"actions": actions, "server_timing": {"infer_ms": np.float32(1)}}


def answer_starvla(model, request):
    try:
        images = [example["image"][0] for example in request["examples"]]
        return {"ok": True, "data": {"actions": model.batch(request, images)}}
    except RuntimeError as error:
        return {"ok": False, "error": {"message": str(error)}}


async def serve_vla_eval(model, port):
    import anyio
    from vla_eval import specs
    from vla_eval.model_servers.predict import PredictModelServer
    from vla_eval.model_servers.serve import serve_async

    class TrivialModel(PredictModelServer):
        def predict(self, obs, ctx):
            return {"actions": model.infer(obs, next(iter(obs["images"].values())))}

        def get_observation_params(self):
            return model.plan("observation_params", {})

        def get_observation_spec(self):
            return {key: getattr(specs, name) for key, name in model.plan("observation_spec", {}).items()}

        def get_action_spec(self):
            return {key: getattr(specs, name) for key, name in model.plan("action_spec", {}).items()}

        async def on_episode_start(self, config, ctx):
            model.log("events", {"start": config})
            if reason := model.plan("start_fails"):
                raise RuntimeError(reason)
            self.chunk_size = model.plan("chunk_size")
            await super().on_episode_start(config, ctx)

        async def on_observation(self, obs, ctx):
            await super().on_observation(obs, ctx)
            if model.plan("answers_twice"):
                await ctx.send_action({"actions": chunk(99)})

        async def on_episode_end(self, result, ctx):
            model.log("events", {"end": result})
            await super().on_episode_end(result, ctx)

    async with anyio.create_task_group() as group:
        print(await group.start(serve_async, TrivialModel(), "127.0.0.1", port), flush=True)


class Groot:
    def __init__(self, model, version):
        self.model, self.version = model, version

    def serve(self, port):
        socket = zmq.Context().socket(zmq.REP)
        socket.bind(f"tcp://127.0.0.1:{port or '*'}")
        print(socket.last_endpoint.decode().rpartition(":")[2], flush=True)
        while True:
            request = msgpack.unpackb(socket.recv(), object_hook=self.decode)
            try:
                reply = self.answer(request)
            except Exception as error:  # noqa: BLE001
                reply = {"error": str(error)}
            socket.send(msgpack.packb(reply, default=self.encode))

    def encode(self, array):
        if self.version == "n1.7":
            return msgpack_numpy.encode(array)
        np.save(file := io.BytesIO(), array)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}

    def decode(self, fields):
        if self.version == "n1.7":
            return msgpack_numpy.decode(fields)
        return np.load(io.BytesIO(fields["as_npy"])) if "__ndarray_class__" in fields else fields

    def answer(self, request):
        self.model.log("events", request["endpoint"])
        if self.model.plan("token") not in (None, request.get("api_token")):
            return {"error": "Unauthorized: Invalid API token"}
        if request["endpoint"] == "get_modality_config":
            modalities = GROOT_MODALITIES | self.model.plan("modalities", {})
            return {name: self.pack_modality(name, config) for name, config in modalities.items()}
        if self.version == "n1.5":
            return {"get_action": self.flat}[request["endpoint"]](request["data"])
        return {"get_action": self.get_action, "reset": lambda options: {}}[request["endpoint"]](**request["data"])

    def pack_modality(self, name, config):
        if self.version != "n1.5":
            return {
                "__ModalityConfig__" if self.version == "n1.7" else "__ModalityConfig_class__": True,
                "as_json": config,
            }
        keys = [key if name == "language" else f"{name}.{key}" for key in config["modality_keys"]]
        return {"__ModalityConfig_class__": True, "as_json": json.dumps(config | {"modality_keys": keys})}

    def get_action(self, observation, options):
        if self.model.plan("wrapper"):
            return [self.flat(observation), {}]
        actions = self.model.batch(observation, observation["video"]["front"])
        return [{"gripper": actions[..., 3:], "hand": actions[..., :3]}, {}]

    def flat(self, observation):
        if "video.front" not in observation:  # each action key is then one column
            keys = self.model.plan("modalities")["action"]["modality_keys"]
            actions = self.model.batch(observation, observation["video.image"])
            return {f"action.{key}": actions[..., [column]] for column, key in enumerate(keys)}
        actions = self.model.batch(observation, observation["video.front"])
        return {"action.gripper": actions[..., 3:], "action.hand": actions[..., :3]}


class StarVlaAsGroot(Groot):
    """It lists state keys whether or not it reads them, which it does unless it was started with --no_state."""

    def answer(self, request):
        if request["endpoint"] != "get_modality_config":
            return super().answer(request)
        return {
            "state_keys": ["state.hand", "state.gripper"],
            "state_key_dims": {"state.hand": 3},
            "action_keys": ["action.hand", "action.gripper"],
            "action_key_dims": {"action.hand": 3},
            "unnorm_key": "metaworld",
        }

    def get_action(self, observation, options=None):
        for key in ("hand", "gripper") if self.model.plan("reads_state") else ():
            if key not in observation["state"]:
                raise KeyError(f"observation state is missing {key!r}")
        [frames] = observation["video"].values()
        actions = self.model.batch(observation, frames)
        return [{"gripper": actions[..., 3:], "hand": actions[..., :3]}, {"unnorm_key": "metaworld"}]


def exit_with_parent():
    sys.stdin.read()
    os._exit(0)


def main(kind, folder, port):
    threading.Thread(target=exit_with_parent, daemon=True).start()
    model, port = Model(folder), int(port)
    if kind == "openpi":
        asyncio.run(serve_websocket(model, port, {"checkpoint": "trivial", "home": np.zeros(2)}, answer_openpi))
    elif kind == "starvla":
        asyncio.run(serve_websocket(model, port, STARVLA_METADATA, answer_starvla))
    elif kind == "vla-eval":
        asyncio.run(serve_vla_eval(model, port))
    elif kind == "groot-starvla":
        StarVlaAsGroot(model, "n1.6").serve(port)
    else:
        Groot(model, kind.removeprefix("groot-")).serve(port)


if __name__ == "__main__":
    main(*sys.argv[1:])
