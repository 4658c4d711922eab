"""From the rows of a model's reply to the track's actions: which columns are meant, and the gripper's convention."""

import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.stored.contracts import ActionContract, GripperContract
from simwire_bus.wire.messages import Array
from simwire_client.bridges._address import Address
from simwire_client.bridges._settings import BridgeSettings


class ActionMapper:
    """Applies the settings for the columns and the gripper. Building one checks them against the track.

    Columns are never guessed: the first few of another robot's action are not this one's.
    """

    def __init__(self, settings: BridgeSettings, contract: ActionContract, address: Address) -> None:
        self._columns, self._gripper = settings.action_columns, settings.gripper
        self._contract, self._address, self._binary = contract, address, settings.binary_gripper
        if self._columns is not None and not len(self._columns) == len(set(self._columns)) == contract["size"]:
            raise UsageError(f"action_columns must name {contract['size']} columns, each once: it is {self._given}")
        if (self._gripper or self._binary) and not contract["grippers"]:
            raise UsageError("this track's actions have no gripper: leave out the setting gripper or binary_gripper")
        if self._gripper and not 0 < abs(self._gripper[1] - self._gripper[0]) < np.inf:
            raise UsageError("the setting gripper is two different numbers: the model's for open, and for closed")

    def __call__(self, rows: Array) -> Array:
        width, names = rows.shape[1], self._contract["columns"]
        if max(self._columns) >= width if self._columns else width != len(names):
            raise UsageError(
                f"the model server at {self._address} sends actions of {width} values, and the track takes "
                f"{len(names)}: set action_columns (it is {self._given}) to the columns that hold {', '.join(names)}, "
                f"counted from 0{self._example(width)}"
            )
        actions = rows[:, list(self._columns)] if self._columns else rows
        if self._gripper or self._binary:
            actions = actions.astype(np.float64)
            for gripper in self._contract["grippers"]:
                column = names.index(gripper["column"])
                actions[:, column] = self._converted(actions[:, column], gripper)
        return actions

    def _converted(self, values: Array, gripper: GripperContract) -> Array:
        opened, closed = self._gripper or (gripper["open"], gripper["closed"])
        closure: Array = (values - opened) / (closed - opened)
        if self._binary:  # what is not a number stays so, for the node to refuse
            closes = (values - (opened + closed) / 2) * (closed - opened) >= 0
            closure = np.where(np.isfinite(values), closes, np.nan)
        return gripper["open"] + closure * (gripper["closed"] - gripper["open"])

    @property
    def _given(self) -> object:
        return "null" if self._columns is None else list(self._columns)

    def _example(self, width: int) -> str:
        *others, last = self._contract["columns"]
        if width <= self._contract["size"]:
            return ""
        return f', as in "action_columns": {[*range(len(others)), width - 1]} if the last of them is {last}'
