"""The policy that plays a LeRobot checkpoint. It runs in a Python that has LeRobot and simwire's base install."""

import json
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import lerobot
import msgspec
import torch
from lerobot.envs import prepare_canonical_observation
from lerobot.processor import bind_relative_anchor, policy_output_to_transition, transition_to_policy_action
from lerobot.utils.random_utils import set_seed

from simwire_bus.errors import UsageError, explain
from simwire_client.client import Client
from simwire_client.lerobot import _loading
from simwire_client.lerobot.inputs import CheckpointInputs

_Seen = Mapping[str, Any]


class LeRobotPolicy:
    """`checkpoint` is a folder or a Hub name. Other keywords than `rename_map` and `revision` override its config.

    Making one tries an inference on a blank observation, so what does not fit fails before an attempt is claimed.
    """

    def __init__(self, checkpoint: str, rename_map: Any = None, revision: str | None = None, **overrides: Any) -> None:
        with Client() as client:
            node = client.describe()
        try:
            renames = msgspec.convert(rename_map, dict[str, str | None] | None)
        except msgspec.ValidationError:
            raise UsageError(
                'rename_map is an object such as {"observation.image": "observation.images.top"}'
            ) from None
        commit = _loading.pinned_revision(checkpoint, revision)
        config = _loading.load_config(checkpoint, commit, overrides)
        if config.type in node["bridge_presets"]["settings"].get("lerobot", {}).get("refused_types", ()):
            raise UsageError(
                f"LeRobot gives {config.type} checkpoints other observations and actions than this track "
                "has: evaluate this one with lerobot-eval"
            )
        self._before, self._after = _loading.load_processors(config, renames)
        wanted = _loading.wanted_inputs(config, self._before)
        self._inputs = CheckpointInputs(
            node, wanted, _loading.saved_renames(self._before) if renames is None else renames
        )
        if unknown := [key for key, name in (renames or {}).items() if name and key not in self._inputs.keys]:
            raise UsageError(f"rename_map names {unknown}, and the {node['track']} track gives {self._inputs.keys}")
        self._instruction = node["bridge_presets"]["warm_up_instruction"]
        if not self._instruction and any(hasattr(step, "tokenizer_name") for step in self._before.steps):
            raise UsageError("this checkpoint reads an instruction: give the one of its training data as --instruction")
        self._model = _loading.load_model(config)
        bind_relative_anchor(self._model, self._before)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True  # lerobot-eval's default
        self._autocast = torch.autocast(torch.device(config.device).type, enabled=config.use_amp)
        self._chunk_length: int | None = None
        self._warm_up(node["track"], node["action"]["size"])
        about = {"lerobot": lerobot.__version__, "type": config.type, "checkpoint": checkpoint, "commit": commit}
        about |= {"use_amp": config.use_amp, "n_action_steps": getattr(config, "n_action_steps", None)}
        about |= {"inputs": self._inputs.sources, "absent_cameras": self._inputs.absent_cameras}
        self.provider = json.dumps(about)

    def reset(self, seed: int, env: int = 0) -> None:
        """Empty the model's queue of actions, and make its sampling depend on this episode alone."""
        self._forget()
        set_seed(seed)

    def act(self, observation: _Seen, info: _Seen) -> Any:
        """One action a call: the model keeps its own chunk and history, as it does under `lerobot-eval`."""
        return self._predict(self._model.select_action, [observation], [info["language_prompt"]])[0].tolist()

    def set_batch_size(self, n: int) -> None:
        """A model's own queue and history cannot follow envs that come and go, so a batch gets whole chunks."""
        try:
            self._chunk_length = self._model.chunk_inference_spec().execution_steps
        except (ValueError, NotImplementedError) as error:
            raise UsageError(f"this checkpoint cannot batch. {error} Use --workers in place of --batch.") from None
        self.act_batch([self._inputs.blank_observation()] * n, [{"language_prompt": self._instruction}] * n)

    def act_batch(self, observations: Sequence[_Seen], infos: Sequence[_Seen]) -> Any:
        self._forget()  # a row of this call may be another env than that row of the last
        prompts = [info["language_prompt"] for info in infos]
        return self._predict(self._model.predict_action_chunk, observations, prompts)[:, : self._chunk_length].tolist()

    def _warm_up(self, track: str, size: int) -> None:
        absent = self._inputs.absent_cameras
        self.reset(seed=0)
        try:
            action = self.act(self._inputs.blank_observation(), {"language_prompt": self._instruction})
        except Exception as error:
            if not absent:
                raise
            traceback.print_exception(error)
            raise UsageError(
                f"the checkpoint failed without its cameras {absent} ({explain(error)}). Show more with --cameras, "
                'or an env\'s with --env-args, and name them with "rename_map" in --policy-args.'
            ) from None
        if len(action) != size:
            raise UsageError(
                f"the checkpoint's actions have {len(action)} values, and those of the {track} track have {size}: "
                "use the track or the env that it was trained for"
            )
        if absent:
            print(f"The checkpoint runs without {', '.join(absent)}, which the track lacks.", file=sys.stderr)

    def _predict(self, method: Callable[[Any], Any], observations: Sequence[_Seen], prompts: list[str]) -> Any:
        batch = prepare_canonical_observation(self._inputs.batch(observations))
        with torch.inference_mode(), self._autocast:
            output = method(self._before({**batch, "task": prompts}))
            return self._after(transition_to_policy_action(policy_output_to_transition(output)))

    def _forget(self) -> None:
        for part in (self._model, self._before, self._after):
            part.reset()
