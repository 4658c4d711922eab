"""Conveyor sorting: take objects from a looping belt, and put each in the bin that holds an example of its kind."""

import math
from collections.abc import Mapping
from typing import Any

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.physics.handles import Body
from simwire_node.families.piper.robot.arm import START
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene import conveyor
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.conveyor import BELT_TOP, BELT_X, BIN_FLOOR, BIN_INSIDE, BIN_X, bin_places
from simwire_node.families.piper.scene.everyday import COLOURS, add_everyday
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import DUAL, Gains
from simwire_node.families.piper.task import PiperTask
from simwire_node.spec.adaptation import Domain

KINDS = ("ball", "book", "bottle", "brick", "car", "gift")
SIZES = Domain(low=0.8, high=1.15, unit="times the usual size")
EXAMPLE_SIZE = 1.8
"""Times an object's, so that the head camera shows an example about as large as it does an object on the belt."""
AT_FIRST, APART = 6, 0.25
ENTRY, EXIT = 0.875, -0.875
"""The y at which an object is put on the belt, and taken off it. Both are under a hood."""
AT_REST = 0.04, 0.3  # m/s and rad/s


class ConveyorGrasp(PiperTask):
    INSTRUCTION = (
        "Sort the objects on the belt into the bins. Each bin holds an example of the kind of object that belongs in "
        "it, whatever the colour. Leave the examples where they are. Nothing counts in a bin that holds another kind. "
        "An object that leaves the belt's end comes round again, unless you have touched it."
    )
    SET_UP, SECONDS, TASK_SECONDS = DUAL, 300, 7200
    GAINS = Gains(move=0.1, turn=0.5, stiffness=300, damping_ratio=1)
    HIDDEN = {"belt_speed": Domain(low=0.08, high=0.2, unit="m/s"), "object_sizes": SIZES}  # noqa: RUF012
    ROOM = Room(lit=(0.5, 0, 0.6), outside_from=(1.75, -1.05, 1.85), outside_at=(0.4, -0.05, 0.6))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        count, bins = draw.integer(10, 30), draw.integer(2, 4)
        kinds = draw.shuffled(KINDS)[:bins]
        inventory = draw.shuffled([*kinds, *(draw.choice(kinds) for _ in range(count - bins))])

        def one(kind: str) -> Drawn:
            pose = {"aside": draw.uniform(-0.05, 0.05), "yaw": draw.uniform(-math.pi, math.pi)}
            return {"kind": kind, "colour": draw.choice(list(COLOURS)), **pose, "size_shift": draw.uniform(0, 1)}

        return {
            "belt_friction": draw.uniform(0.3, 0.8),
            "mass_factor": draw.uniform(0.7, 1.3),
            "objects": [one(kind) for kind in inventory],
            "examples": [one(kind) for kind in kinds],
        }

    def build(self, scene: SceneBuilder) -> None:
        scene.spec.option.timestep = 0.005  # 2 ms would make 30 loose objects too dear
        examples = self.drawn["examples"]
        conveyor.add_conveyor(scene, self.drawn["belt_friction"])
        conveyor.add_bins(scene, len(examples))
        for index, one in enumerate(self.drawn["objects"]):
            self._add(scene, f"object{index}", one, (BELT_X + one["aside"], ENTRY, BELT_TOP))
        for index, (one, y) in enumerate(zip(examples, bin_places(len(examples)), strict=True)):
            seen = BIN_X + 0.13, 1.08 * y, BIN_FLOOR  # further out, or an outer bin's wall would hide it from the head
            self._add(scene, f"example{index}", one, seen, EXAMPLE_SIZE)

    def _add(self, scene: SceneBuilder, name: str, one: Drawn, on: Point, enlarged: float = 1.0) -> None:
        """Its size lies its own share of the range beyond `object_sizes`, wrapping round, so each has every stratum."""
        share = (self.drawn["object_sizes"] - SIZES.low) / (SIZES.high - SIZES.low) + one["size_shift"]
        size = enlarged * SIZES.at(share % 1)
        body = add_everyday(scene, name, one["kind"], one["colour"], on, yaw=one["yaw"], size=size)
        body.geoms[0].mass *= self.drawn["mass_factor"]
        body.geoms[0].friction[0] = 0.3  # a contact has the greater of its two, and so the belt's

    def arrange(self) -> None:
        for arm, outwards in ((self.right, -0.7), (self.left, 0.7)):  # or they would hide the outer bins
            arm.place((outwards, *START[1:]))
        objects, examples, speed = self.drawn["objects"], self.drawn["examples"], self.drawn["belt_speed"]
        self.objects = [self.body(f"object{index}") for index in range(len(objects))]
        self.examples = [self.body(f"example{index}") for index in range(len(examples))]
        self.homes = [[one["kind"] for one in examples].index(one["kind"]) for one in objects + examples]
        """The bin in which each object belongs, and then each example."""
        self.belt, self.next_feed = self.joint("belt"), 0.0
        self.belt.place(0, speed)
        self.data.joint("belt").qfrc_applied = conveyor.BELT_DAMPING * speed
        for index, thing in enumerate(self.objects[:AT_FIRST]):
            self._put_on_belt(thing, APART * (index - (AT_FIRST - 1) / 2))
        self.waiting = self.objects[AT_FIRST:]
        for thing in self.waiting:
            self._store(thing)

    def start(self) -> None:
        self.touched: set[str] = set()
        self.resting, self.finished = [DwellTimer(self, 0.5) for _ in self.objects], DwellTimer(self, 1.0)

    def drive(self) -> None:
        """Loop the belt, take off what has reached its end, and put on the next object when there is room."""
        if self.belt.value > conveyor.STRIPES_APART:
            self.belt.place(self.belt.value - conveyor.STRIPES_APART, self.belt.rate)
        for thing in self.objects:
            if thing.pos[1] < EXIT and _under_hood(thing):
                self._store(thing)
                if thing.name not in self.touched:
                    self.waiting.append(thing)
        if self.waiting and self.seconds >= self.next_feed and self._entry_is_clear():
            self._put_on_belt(self.waiting.pop(0), ENTRY)
            self.next_feed = self.seconds + APART / self.drawn["belt_speed"]

    def grade(self) -> None:
        touching, count = self.touchers("robot"), len(self.objects)
        self.touched.update(touching)
        bins = self._bins()
        mixed = {found for found, home in zip(bins, self.homes, strict=True) if found != home}
        counted = sum(
            rest.update(
                found is not None and found not in mixed and thing.name not in touching and thing.slower_than(*AT_REST)
            )
            for thing, found, rest in zip(self.objects, bins, self.resting, strict=False)
        )
        self.points = 100 * counted / count
        if self.finished.update(counted == count and bins == self.homes):
            self.win("every object is in its bin")

    def task_state(self) -> dict[str, Any]:
        things, drawn = self.objects + self.examples, self.drawn["objects"] + self.drawn["examples"]
        return {
            "objects": {
                thing.name: {"category": one["kind"], "bin": home, "in_bin": found}
                for thing, one, home, found in zip(things, drawn, self.homes, self._bins(), strict=True)
            },
            "counted": [thing.name for thing, rest in zip(self.objects, self.resting, strict=True) if rest.met],
        }

    def landmarks(self) -> Mapping[str, Point]:
        places = zip(self.drawn["examples"], bin_places(len(self.examples)), strict=True)
        return {f"bin_for_{one['kind']}": (BIN_X, y, BIN_FLOOR + BIN_INSIDE[2]) for one, y in places}

    def _bins(self) -> list[int | None]:
        """The bin that the middle of each object is in, and then of each example."""
        places, (length, width, depth) = bin_places(len(self.examples)), BIN_INSIDE

        def holding(x: float, y: float, z: float) -> int | None:
            if abs(x - BIN_X) < length / 2 and 0 < z - BIN_FLOOR < depth:
                for index, middle in enumerate(places):
                    if abs(y - middle) < width / 2:
                        return index
            return None

        return [holding(*thing.pos.tolist()) for thing in self.objects + self.examples]

    def _entry_is_clear(self) -> bool:
        entry = BELT_X, ENTRY, BELT_TOP
        return all(math.dist(near.pos, entry) > 0.15 for near in (*self.objects, *self.examples, *self.arms))

    def _put_on_belt(self, thing: Body, y: float) -> None:
        body = self.model.body(thing.name)
        self.model.body_contype[body.id] = self.model.body_conaffinity[body.id] = 1
        self.data.joint(thing.name).qfrc_applied[2] = 0
        thing.place((body.pos[0], y, body.pos[2]), body.quat, (0, -self.drawn["belt_speed"], 0))

    def _store(self, thing: Body) -> None:
        """Out of sight, where it touches nothing and has no weight."""
        body = self.model.body(thing.name)
        self.model.body_contype[body.id] = self.model.body_conaffinity[body.id] = 0
        self.data.joint(thing.name).qfrc_applied[2] = -body.mass[0] * self.model.opt.gravity[2]
        thing.place(conveyor.STORE)


def _under_hood(thing: Body) -> bool:
    x, y, z = thing.pos.tolist()
    return bool(abs(x - BELT_X) < conveyor.BELT_HALF_WIDTH and abs(y) < conveyor.HOOD_END and 0 < z - BELT_TOP < 0.14)


TASK = ConveyorGrasp
