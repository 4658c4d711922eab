"""A LeRobot 0.7.1 checkpoint as a simwire policy, running in LeRobot's own environment.

    simwire eval --track lerobot --policy examples.lerobot_policy:LeRobotPolicy \
        --policy-python /path/to/lerobot-env/bin/python --policy-args '{"checkpoint": "/path/to/pretrained_model"}'

docs/guides/model-servers.md says how to set that environment up.
"""

import json
import os

import lerobot
import numpy as np
import torch
from lerobot.configs import FeatureType, PreTrainedConfig
from lerobot.envs import prepare_canonical_observation, validate_checkpoint
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.processor import bind_relative_anchor, policy_output_to_transition, transition_to_policy_action
from lerobot.sim import EnvDescriptor
from lerobot.utils.feature_spec import FeatureSpec
from lerobot.utils.random_utils import set_seed

from simwire_client import Client, SimwireError

IMAGE = FeatureSpec("observation.image", (480, 480, 3), "uint8", "rgb", semantics="simwire")
STATE = FeatureSpec("observation.state", (4,), "float32", semantics="simwire")
ACTION = FeatureSpec("action", (4,), "float32", names=("dx", "dy", "dz", "gripper"), semantics="simwire")
TRACK = EnvDescriptor("metaworld", "simwire", (IMAGE, STATE), ACTION, "delta", fps=80, tasks={}, max_episode_steps=500)
WARM_UP = "Reach a goal position"


def check_inputs(config, rename_map):
    """lerobot-eval's own check of a checkpoint against what its simulator gives."""
    try:
        validate_checkpoint(TRACK, config, rename_map)
    except ValueError as error:
        wanted = {name: list(feature.shape) for name, feature in (config.input_features or {}).items()}
        images = [name for name in wanted if config.input_features[name].type is FeatureType.VISUAL]
        images = [name for name in images if ".empty_camera_" not in name]
        advice = "Use a checkpoint that was trained on those."
        if len(images) == 1 and images[0] != rename_map.get(IMAGE.name, IMAGE.name):
            advice = (
                f'If that is this camera, add "rename_map": {json.dumps({IMAGE.name: images[0]})} to --policy-args.'
            )
        raise SimwireError(
            f"LeRobot refuses the checkpoint: {error}. It reads {wanted}. The lerobot track gives {IMAGE.name} and "
            f"4 values of {STATE.name}, and takes actions of 4 values. {advice}"
        ) from None


class LeRobotPolicy:
    """`checkpoint` is a folder or a Hub name. `rename_map` is as in lerobot-eval, from the names of IMAGE and STATE."""

    def __init__(self, checkpoint, device=None, rename_map=None):
        with Client() as client:
            node = client.describe()
        if node["track"] != "lerobot":
            raise SimwireError("this policy needs LeRobot's camera and state: run it with --track lerobot")
        if not node["observation"]["cameras"]:
            raise SimwireError("this policy needs images: leave out --state-only-smoke")
        checkpoint = os.path.expanduser(checkpoint)  # noqa: PTH111 - it may be a Hub name
        config = PreTrainedConfig.from_pretrained(checkpoint)
        config.device = device or config.device
        overrides = {"device_processor": {"device": config.device}}
        if rename_map is not None:
            overrides["rename_observations_processor"] = {"rename_map": rename_map}
        self.before, self.after = make_pre_post_processors(config, checkpoint, preprocessor_overrides=overrides)
        check_inputs(config, next((step.rename_map for step in self.before.steps if hasattr(step, "rename_map")), {}))
        self.model = get_policy_class(config.type).from_pretrained(checkpoint, config=config).eval()
        bind_relative_anchor(self.model, self.before)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True  # lerobot-eval's default
        self.autocast = torch.autocast(torch.device(config.device).type, enabled=config.use_amp)
        about = {"lerobot": lerobot.__version__, "type": config.type, "checkpoint": checkpoint}
        self.provider = json.dumps({**about, "use_amp": config.use_amp})
        # What the check cannot see, such as an image of the wrong size, fails here and costs no attempt.
        self.reset(seed=0, task_spec=None)
        self.infer(np.zeros(IMAGE.shape, IMAGE.dtype), np.zeros(STATE.shape), WARM_UP)

    def reset(self, *, seed, task_spec):
        """Empty the model's queue of actions, and make its sampling depend on this episode alone."""
        self.forget()
        set_seed(seed % 2**32)

    def act(self, observation, info):
        """One action a call: the model keeps its own chunk and history, as it does under lerobot-eval."""
        return self.infer(observation["images"]["corner4"], observation["state"]["agent_pos"], info["language_prompt"])

    def set_batch_size(self, n):
        """A model's own queue and history cannot follow envs that come and go, so a batch gets whole chunks."""
        try:
            self.chunk_length = self.model.chunk_inference_spec().execution_steps
        except (ValueError, NotImplementedError) as error:
            raise SimwireError(f"this checkpoint cannot batch. {error} Use --workers in place of --batch.") from None
        self.chunks([np.zeros(IMAGE.shape, IMAGE.dtype)] * n, [np.zeros(STATE.shape)] * n, [WARM_UP] * n)

    def act_batch(self, observations, infos):
        images = [observation["images"]["corner4"] for observation in observations]
        states = [observation["state"]["agent_pos"] for observation in observations]
        return self.chunks(images, states, [info["language_prompt"] for info in infos])

    def chunks(self, images, states, instructions):
        self.forget()  # a row of this call may be another env than that row of the last
        actions = self.predict(self.model.predict_action_chunk, images, states, instructions)
        return actions[:, : self.chunk_length].tolist()

    def infer(self, image, state, instruction):
        return self.predict(self.model.select_action, [image], [state], [instruction])[0].tolist()

    def predict(self, method, images, states, instructions):
        batch = prepare_canonical_observation({IMAGE.name: np.array(images), STATE.name: np.array(states)})
        with torch.inference_mode(), self.autocast:
            output = method(self.before({**batch, "task": instructions}))
            return self.after(transition_to_policy_action(policy_output_to_transition(output)))

    def forget(self):
        for part in (self.model, self.before, self.after):
            part.reset()
