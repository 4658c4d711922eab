"""A LeRobot 0.7.1 checkpoint as a simwire policy, running in LeRobot's own environment.

    simwire eval --track lerobot --policy examples.lerobot_policy:LeRobotPolicy \
        --policy-python /path/to/lerobot-env/bin/python --policy-args '{"checkpoint": "/path/to/pretrained_model"}'

docs/model-servers.md says how to set that environment up.
"""

import json

import lerobot
import numpy as np
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.envs import prepare_canonical_observation
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.processor import bind_relative_anchor, policy_output_to_transition, transition_to_policy_action
from lerobot.utils.random_utils import set_seed

from simwire_client import Client, SimwireError


class LeRobotPolicy:
    """`checkpoint` is a folder or a Hub name. `rename_map` is as in lerobot-eval, from the two keys in `act`."""

    def __init__(self, checkpoint, device=None, rename_map=None):
        with Client() as client:
            if client.describe()["track"] != "lerobot":
                raise SimwireError("this policy needs LeRobot's camera and state: run it with --track lerobot")
        config = PreTrainedConfig.from_pretrained(checkpoint)
        config.device = device or config.device
        self.model = get_policy_class(config.type).from_pretrained(checkpoint, config=config)
        overrides = {"device_processor": {"device": config.device}}
        if rename_map:
            overrides["rename_observations_processor"] = {"rename_map": rename_map}
        self.before, self.after = make_pre_post_processors(config, checkpoint, preprocessor_overrides=overrides)
        bind_relative_anchor(self.model, self.before)
        self.provider = json.dumps({"lerobot": lerobot.__version__, "type": config.type, "checkpoint": checkpoint})

    def reset(self, *, seed, task_spec):
        """Empty the model's queue of actions, and make its sampling depend on this episode alone."""
        for part in (self.model, self.before, self.after):
            part.reset()
        set_seed(seed % 2**32)

    @torch.inference_mode()
    def act(self, observation, info):
        """One action a call: the model keeps its own chunk and history, as it does under lerobot-eval."""
        batch = prepare_canonical_observation(
            {
                "observation.image": np.array([observation["images"]["corner4"]]),
                "observation.state": np.array([observation["state"]["agent_pos"]]),
            }
        )
        output = self.model.select_action(self.before({**batch, "task": [info["language_prompt"]]}))
        action = transition_to_policy_action(policy_output_to_transition(output))
        return self.after(action)[0].tolist()
