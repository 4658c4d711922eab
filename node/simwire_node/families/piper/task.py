"""What every task is built on. A task is a subclass in a module of its own: see tasks/pitch_pot.py."""

import copy
import hashlib
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.physics.engine import Engine
from simwire_node.families.piper.physics.handles import Body, Handle, Joint, PiperArm, Vector
from simwire_node.families.piper.robot.arm import FINGER_FORCE, JOINT_SPEED, START, STROKE
from simwire_node.families.piper.robot.mounts import add_robot
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.room import Room, add_room
from simwire_node.families.piper.set_ups import SINGLE, Gains, SetUp
from simwire_node.mujoco.simulator import MujocoSimulator
from simwire_node.spec import adaptation
from simwire_node.spec.digests import MODEL_GRID, STATE_GRID, digest, model_numbers
from simwire_node.spec.geometry import body_kinds, geometry_record
from simwire_node.spec.simulator import EpisodeSpec, Round, Transition

OUT_OF_TIME = "time ran out"
_LOOKS = ("geom_rgba", "mat_rgba", "mat_texrepeat", "light_dir", "light_diffuse")
_MORE_PHYSICS = ("qpos_spring", "exclude_signature", "pair_signature", "pair_friction", "pair_solref")


class SavedState(NamedTuple):
    """The physics and the grader of a task, to go back to."""

    physics: list[NDArray[Any]]
    grader: dict[str, Any]


class PiperTask(MujocoSimulator):
    """One episode. The constants in capitals declare the task, and `drawn` holds the episode's values.

    Every attribute that a subclass sets is part of the state, which is hashed, saved and restored. So it must be plain
    data, a handle, or an object whose attributes are.
    """

    INSTRUCTION: ClassVar[str]
    RULES: ClassVar[int] = 1
    """The version of its grader. No digest sees code, so raise this with any change to what an episode earns."""
    SET_UP: ClassVar[SetUp] = SINGLE
    HZ: ClassVar[int] = 20
    SECONDS: ClassVar[float]
    """The length of an episode, in simulated time."""
    TASK_SECONDS: ClassVar[float] = adaptation.TASK_SECONDS
    """The wall clock for all of its episodes."""
    GAINS: ClassVar[Gains] = Gains()
    FINGER_FORCE: ClassVar[float] = FINGER_FORCE
    JOINT_SPEED: ClassVar[float] = JOINT_SPEED
    """These two, in N and rad/s, are as published. A task changes one only if it cannot be done otherwise."""
    PER_INSTANCE: ClassVar[Mapping[str, Sequence[float]]] = {}
    """Values that are not drawn: the first instance has the first of each, and so on."""
    HIDDEN: ClassVar[Mapping[str, adaptation.Domain]] = {}
    """Conditions that change between episodes, each in strata of its own order. A policy is told their names."""
    ROOM: ClassVar[Room] = Room()
    SETTLING_SECONDS: ClassVar[float] = 0.0
    """How long things are left to settle, with the robot still, before the episode starts."""

    points: float

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        """The values that hold for all the episodes of an instance."""
        return {}

    @staticmethod
    def draw_episode(draw: Draws, drawn: Drawn) -> Drawn:
        """Those of one episode, given its instance's and its hidden conditions."""
        return {}

    def room(self) -> Room:
        """Where the drawn values decide the room, this takes the place of `ROOM`."""
        return self.ROOM

    @abstractmethod
    def build(self, scene: SceneBuilder) -> None:
        """Add the task's own things to a scene that has the room and the robot."""

    def arrange(self) -> None:
        """Write whatever of the initial state the model does not give, such as another pose of an arm."""

    @abstractmethod
    def start(self) -> None:
        """Set up the grader, once everything is in its initial state."""

    def drive(self) -> None:
        """Before each control, move what the task defines as driven."""

    @abstractmethod
    def grade(self) -> None:
        """After each control, bring `points` and `success` up to date, or call `win`, `lose` or `end`."""

    def landmarks(self) -> Mapping[str, Point]:
        """Places that geometry truth should name, such as a `goal`."""
        return {}

    def task_state(self) -> dict[str, Any]:
        """What the grader and the draws know, as JSON can hold it. It is for geometry truth, and never for a policy."""
        return {}

    @property
    def raw_score(self) -> float:
        """The running sum of what has been earned and lost. A task whose points are that sum, clamped, overrides it."""
        return self.points

    @property
    def feedback(self) -> dict[str, float]:
        """What a policy may be told now, and so nothing hidden. `score` is the points if the episode ended here."""
        return {"score": self.points, "raw_score": float(self.raw_score)}

    def __init__(self, spec: EpisodeSpec, drawn: Drawn) -> None:
        super().__init__(spec)
        self.drawn = copy.deepcopy(drawn)
        self._constant = {
            *vars(self),
            "_constant",
            "engine",
            "model",
            "data",
            "touch",
            "touchers",
            "initial_state_sha256",
        }
        self._constant.remove("_instruction")
        self.points, self.controls = 0.0, 0
        scene = SceneBuilder(Draws(f"looks {drawn['looks']}"))
        add_room(scene, self.room())
        add_robot(scene, self.SET_UP, self.FINGER_FORCE)
        self.build(scene)
        self.engine = Engine(scene.compile(), self.SET_UP.arms, self.GAINS, self.HZ, self.JOINT_SPEED, scene.follows)
        self.model, self.data = self.engine.model, self.engine.data
        self.touch, self.touchers = self.engine.touch, self.engine.touchers
        self.arms, self.mount = tuple(PiperArm(self.engine, name) for name in self.SET_UP.arms), self.body("mount")
        self.right, self.left = self.arms[0], self.arms[-1]
        for arm in self.arms:
            arm.place(START)
        self.arrange()
        self.engine.refresh()
        # Before any physics has run, which could make a difference in the last bit as large as the grid.
        self.initial_state_sha256 = digest([self.data.qpos, self.data.qvel, self.data.mocap_pos], STATE_GRID)

    def body(self, name: str) -> Body:
        return Body(self.engine, name)

    def joint(self, joint: str) -> Joint:
        return Joint(self.engine, joint)

    @property
    def seconds(self) -> float:
        """Since the start."""
        return self.controls / self.HZ

    def ask(self, text: str, index: int) -> None:
        """Begin a round. The instruction is then the task's own, followed by this text."""
        self.round = Round(self._instruction, text, index)

    def win(self, reason: str, points: float = 100.0) -> None:
        self.points, self.success, self.reason = float(points), True, reason

    def lose(self, reason: str) -> None:
        self.points, self.success, self.reason = 0.0, False, reason

    def end(self, reason: str) -> None:
        """End with `points` and `success` as they stand. A policy is told the reason, so it names nothing hidden."""
        self.reason = reason

    def reset(self) -> dict[str, Any]:
        still = np.array([0.0] * 6 * len(self.arms) + [1 - arm.wanted_opening / STROKE for arm in self.arms])
        for _ in range(round(self.SETTLING_SECONDS * self.HZ)):
            self.engine.run(still)
        self.start()
        return {"goal": [value for value in self.drawn.values() if isinstance(value, float)], "drawn": self.drawn}

    def step(self, action: ArrayLike) -> Transition:
        before = self.raw_score
        self.drive()
        self.engine.run(np.array(action, np.float64))
        self.controls += 1
        self.grade()
        ended = self.reason is not None
        if not ended and self.controls >= round(self.SECONDS * self.HZ):
            self.end(OUT_OF_TIME)
        self.points, self.success = float(self.points), bool(self.success)
        return Transition((self.raw_score - before) / 100, self.success, self.engine.ticks, terminated=ended)

    def measure(self, name: str) -> Vector:
        """One of `MEASUREMENTS`, for all the arms. Poses are in the mount's frame, which hides where a vehicle is."""
        return np.concatenate([self._measured(arm, name) for arm in self.arms])

    @property
    def observation(self) -> Vector:  # type: ignore[override]
        """The joint angles of the arms, MuJoCo's `qpos` and `qvel`, and last the episode's number in its task."""
        return np.concatenate([self.measure("joint_pos"), self.data.qpos, self.data.qvel, [self.spec.slot.episode]])

    def geometry(self) -> dict[str, Any]:
        robot = np.isin(np.arange(self.model.nbody), self.engine.bodies("robot"))
        grips = {"tcp" if arm is self.right else f"tcp_{arm.name}": arm.pos for arm in self.arms}
        hidden = {name: self.drawn[name] for name in self.HIDDEN}
        return geometry_record(
            self.model,
            self.data,
            kinds=body_kinds(self.model, robot),
            points={name: [float(part) for part in point] for name, point in {**grips, **self.landmarks()}.items()},
            pads=[arm.fingers for arm in self.arms],
            task_state={"task": self.task, "success": self.success, **self.feedback, **hidden, **self.task_state()},
        )

    def save(self) -> SavedState:
        return SavedState(self.engine.state(), copy.deepcopy(self._grader()))

    def restore(self, moment: SavedState) -> None:
        for name in self._grader():
            delattr(self, name)
        vars(self).update(copy.deepcopy(moment.grader))
        self.engine.restore(moment.physics)

    def state_sha256(self) -> str:
        physics = (array.tobytes() for array in self.engine.state())
        return hashlib.sha256(b"".join([*physics, " ".join(_state_tokens(self._grader())).encode()])).hexdigest()

    def model_sha256(self) -> str:
        """Of the model's physics and looks, and of the controller's settings."""
        model, settings = self.model, [*(gain or 0 for gain in self.GAINS), self.JOINT_SPEED, self.SETTLING_SECONDS]
        more = [getattr(model, name) for name in (*_LOOKS, *_MORE_PHYSICS)]
        return digest(
            [*model_numbers(model), *more, zlib.crc32(model.tex_data), settings, self.engine.follows], MODEL_GRID
        )

    def _grader(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._constant}

    def _measured(self, arm: PiperArm, name: str) -> ArrayLike:
        if name == "hand_pos":
            return self.mount.to_local(arm.pos)
        if name == "hand_quat":
            return self.mount.quat_to_local(arm.quat)
        if name == "gripper_opening":
            return [arm.opening]
        return {"joint_pos": arm.joint_pos, "joint_vel": arm.joint_vel}[name]


def _state_tokens(value: Any) -> Iterator[str]:
    """A grader's state as text that is the same in every process."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        yield repr(value)
    elif isinstance(value, Handle | Enum):
        yield value.name
    elif isinstance(value, set | frozenset):
        yield from _state_tokens(sorted(value))
    elif isinstance(value, Mapping):
        yield from _state_tokens(sorted(value.items(), key=lambda item: repr(item[0])))
    elif isinstance(value, Sequence):
        yield f"[{len(value)}]"
        for item in value:
            yield from _state_tokens(item)
    elif hasattr(value, "__dict__") and not callable(value):
        yield from _state_tokens(vars(value))
    else:
        raise TypeError(f"a task's attributes must be plain data or handles, and not {type(value).__name__}")
