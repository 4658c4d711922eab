"""Scoring a robot policy from Python. The names in `__all__` are public, and importing them loads no simulator.

result = simwire.evaluate(model, track="starvla", tasks="easy", episodes=5, renderer="raster")
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simwire._comparison import ComparisonResult
    from simwire._evaluator import Evaluator, compare, evaluate, merge, robustness
    from simwire._evidence import Geometry
    from simwire._frames import Frames
    from simwire._result import EpisodeResult, Figures, IncompleteRun, RunResult, load
    from simwire._training import make_env, make_vec
    from simwire_bus.errors import SimwireError, UsageError
    from simwire_bus.stored.comparison import ComparisonRow
    from simwire_client.agent import as_policy

__all__ = [
    "ComparisonResult",
    "ComparisonRow",
    "EpisodeResult",
    "Evaluator",
    "Figures",
    "Frames",
    "Geometry",
    "IncompleteRun",
    "RunResult",
    "SimwireError",
    "UsageError",
    "as_policy",
    "compare",
    "evaluate",
    "load",
    "make_env",
    "make_vec",
    "merge",
    "robustness",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        """The `simwire` command passes through this package, and should not wait for NumPy and ZeroMQ to load."""
        if name in __all__:
            homes = ("simwire_bus.errors", "simwire._result", "simwire._comparison", "simwire._evaluator")
            for module in map(importlib.import_module, (*homes, "simwire._training", "simwire_client.agent")):
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module 'simwire' has no attribute {name!r}")

    def __dir__():
        return __all__
