"""Seeding the global random generators, for a policy that samples from them."""

import os
import random
import sys

import numpy as np

from simwire_bus.wire.limits import SEED_VARIABLE

LOADING_SEED = 0


def seed_if_asked(seed: int) -> None:
    """With SEED_VARIABLE set to 1, seed `random`, NumPy and, if the policy has imported it, torch on every device."""
    if os.environ.get(SEED_VARIABLE) != "1":
        return
    random.seed(seed)
    np.random.seed(seed)
    if seed_torch := getattr(sys.modules.get("torch"), "manual_seed", None):
        seed_torch(seed)
