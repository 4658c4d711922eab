"""`simwire teleop --dev`: the keyboard on a development node, where keys also choose the episode."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from simwire_bus.stored.records import PolicyIdentity
from simwire_bus.wire.messages import Progress, Started
from simwire_client.client import Client
from simwire_harness.process.harness_client import HarnessClient
from simwire_harness.process.node_process import NodeProcess
from simwire_harness.windows.teleop import CHOOSING, Keyboard
from simwire_harness.windows.window import QUIET, Colour
from simwire_node.spec.excerpt import groups_of
from simwire_node.spec.plan import Plan


class _Quit(Exception):
    pass


@dataclass
class _Place:
    """An episode among those of the selected tasks. On a track without groups, `group_size` is 0."""

    tasks: tuple[str, ...]
    instances: int
    group_size: int
    task: int = 0
    instance: int = 0
    episode: int = 0

    @property
    def index(self) -> int:
        return self.instance * self.group_size + self.episode

    def move(self, key: str | None) -> None:
        """Go where a key says, and round from the last to the first. With no key, go to the next episode."""
        episode = self.episode + {"p": -1, "n": 1, "return": 1, "enter": 1, None: 1}.get(key, 0)
        self.episode = episode % self.group_size if self.group_size else max(episode, 0)
        self.instance = (self.instance + (key == "o") - (key == "i")) % max(self.instances, 1)
        self.task = (self.task + (key == "page down") - (key == "page up")) % len(self.tasks)

    def __str__(self) -> str:
        instance = f", instance {self.instance}" if self.instances else ""
        return f"{self.tasks[self.task]}{instance}, episode {self.episode}"


class _FreeKeyboard(Keyboard):
    """The keyboard in the harness's own process. `watch` raises when the node cannot go on."""

    def __init__(self, plan: Plan, watch: Callable[[], None]) -> None:
        super().__init__(plan.family.facing)
        groups = groups_of(plan.track)
        self._place, self._watch = _Place(plan.tasks, len(groups), len(groups[0]) if groups else 0), watch
        useless = {"i", "o"} if not groups else set()
        self._ending_keys |= CHOOSING - useless - ({"page up", "page down"} if len(plan.tasks) == 1 else set())

    def play_episode(self, actor: Client) -> None:
        """Play the chosen episode, and choose the next by the key that ended it."""
        place = self._place
        reply: Started | Progress
        reply = started = actor.reset(task=place.tasks[place.task], index=place.index)
        self.reset(seed=started["seed"], task_spec=started["task_spec"])
        self._name = str(place)
        while True:
            seen: dict[str, Any] = dict(reply["observation"])
            info = {"language_prompt": seen["instruction"], "step": reply.get("step", 0)}
            answer = self.act(seen, {**info, "feedback": seen.get("feedback", {})})
            if answer is None:
                reply = actor.stop()
            else:
                reply = actor.observe() if isinstance(answer, str) else actor.step(answer)
            if reply["done"]:
                self.end_episode(**reply["feedback"])
                place.move(self.last_key if answer is None else None)
                return

    def close(self) -> None:
        self._window.close()

    def _quit(self) -> None:
        raise _Quit

    def _show(self, images: dict[str, Any], info: dict[str, Any]) -> None:
        self._watch()
        super()._show(images, info)

    def _episode_keys(self) -> tuple[str, Colour]:
        keys = {"p": "P, N: episode", "i": "I, O: instance", "page up": "Page Up, Page Down: task"}
        offered = [legend for key, legend in keys.items() if key in self._ending_keys]
        return "      ".join([*offered, "Backspace: reset", "Esc: quit"]), QUIET


def play_freely(plan: Plan, identity: PolicyIdentity, node: NodeProcess, token: str) -> None:
    """Play until the user quits. The keyboard has the actor key, so it is shown only what a policy would be."""
    with HarnessClient(node.announcement.endpoint, token, node.watch) as harness:
        harness.status(untimed=True)
        actor = HarnessClient(harness.endpoint, harness.open(identity), node.watch)
        with actor, closing(_FreeKeyboard(plan, node.watch)) as keyboard:
            try:
                while True:
                    keyboard.play_episode(actor)
            except _Quit:
                actor.stop()
        harness.close_node()
