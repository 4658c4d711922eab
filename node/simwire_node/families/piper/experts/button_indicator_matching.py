"""Read the wiring, and press each round's button with the shut fingers of the nearer hand."""

import numpy as np

from simwire_node.families.piper.experts.skills.hand import HandController, Script
from simwire_node.families.piper.experts.skills.script import Witness, together
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.set_ups import SHUT
from simwire_node.families.piper.tasks.button_indicator_matching import (
    BUTTON_TOP,
    HOLD_SECONDS,
    TRAVEL,
    ButtonIndicatorMatching,
)

_PITCH, _ABOVE = 1.25, 0.025


class ButtonWitness(Witness[ButtonIndicatorMatching]):
    def __init__(self, task: ButtonIndicatorMatching) -> None:
        super().__init__(task)
        self._homes = [hand.pos for hand in self.hands]
        for hand in self.hands:
            hand.gripper, hand.integrating = SHUT, False

    def script(self) -> Script:
        for lamp in self.task.drawn["asked"]:
            button = self.task.drawn["wiring"].index(lamp)
            yield from self.press(button)
            yield from self.wait(HOLD_SECONDS)
            yield from self.hand_for(button).move_by((0, 0, _ABOVE + TRAVEL))

    def hand_for(self, button: int) -> HandController:
        return self.left if self.task.body(f"button{button}").pos[1] > 0 else self.right

    def press(self, button: int) -> Script:
        """The other hand goes back to where it began."""
        hand, (x, y, _) = self.hand_for(button), self.task.body(f"button{button}").pos
        facing = pointing(_PITCH, np.arctan2(y - hand.arm.base[1], x))
        away = [
            other.move_to(home, speed=0.5)
            for other, home in zip(self.hands, self._homes, strict=True)
            if other is not hand
        ]
        yield from together(hand.move_to((x, y, BUTTON_TOP + _ABOVE), facing, speed=0.5), *away)
        yield from hand.move_to((x, y, BUTTON_TOP - TRAVEL), speed=0.2)


WITNESS = ButtonWitness
