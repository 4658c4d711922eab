"""The simulator node: families, the episode state machine, renderers and the server. Only `PrivilegedEnv` is public."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simwire_node.families.metaworld.privileged_env import PrivilegedEnv

__all__ = ["PrivilegedEnv"]


def __getattr__(name: str) -> Any:
    """Imported on first use, since the rest of the package must load without the simulator."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.families.metaworld.privileged_env:{name}")
