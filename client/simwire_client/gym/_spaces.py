"""A node's contracts as Gymnasium spaces."""

from typing import Any

import numpy as np
from gymnasium import spaces

from simwire_bus.stored.contracts import ActionContract, ObservationContract
from simwire_client.flat import FlatLayout

_Groups = dict[str, dict[str, spaces.Space[Any]]]


def action_space(contract: ActionContract) -> spaces.Box:
    low, high = (np.full(contract["size"], bound, contract["dtype"]) for bound in (contract["low"], contract["high"]))
    return spaces.Box(low, high, dtype=low.dtype.type)


def nested_space(layout: FlatLayout, contract: ObservationContract) -> spaces.Dict:
    """The groups that a policy is shown, each a Dict."""
    groups = _pictures(layout)
    groups["state"] = {
        name: spaces.Box(-np.inf, np.inf, contract["state"][name], np.float64) for name in layout.lengths
    }
    return spaces.Dict({group: spaces.Dict(fields) for group, fields in groups.items() if fields})


def flat_space(layout: FlatLayout) -> spaces.Space[Any]:
    """The space of what `layout.flatten` gives."""
    state = {
        name: spaces.Box(0, 1, (length,)) if name in layout.one_hot else spaces.Box(-np.inf, np.inf, (length,))
        for name, length in layout.lengths.items()
    }
    if not layout.cameras:
        return spaces.flatten_space(spaces.Tuple(state.values()))
    groups: _Groups = {**_pictures(layout), "state": {**state}}
    return spaces.Dict({f"{group}/{name}": box for group, fields in groups.items() for name, box in fields.items()})


def _pictures(layout: FlatLayout) -> _Groups:
    sizes = {name: (camera["height"], camera["width"]) for name, camera in layout.cameras.items()}
    deep = [name for name, camera in layout.cameras.items() if camera["depth"]]
    return {
        "images": {name: spaces.Box(0, 255, (*size, 3), np.uint8) for name, size in sizes.items()},
        "depth": {name: spaces.Box(0, np.inf, sizes[name], np.float32) for name in deep},
    }
