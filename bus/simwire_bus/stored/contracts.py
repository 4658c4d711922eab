"""What an episode states before it begins: the contracts that its policy is given, and what it ran on."""

from typing import Any, Literal, TypedDict


class CameraContract(TypedDict):
    width: int
    height: int
    depth: bool
    orientation: Literal["native", "rot180", "vflip", "hflip"]


class _ObservationContract(TypedDict):
    cameras: dict[str, CameraContract]
    images: Literal["always", "on_request"]
    state: dict[str, list[int]]


class ObservationContract(_ObservationContract, total=False):
    """What a policy is shown. `state` gives each field's shape, with -1 for a length that varies.

    `aliases` gives the camera that each other name stands for, and `feedback` lists the keys of each observation's.
    `structured_prompt` has a policy's host give the instruction in its parts, also outside a round.
    """

    aliases: dict[str, str]
    feedback: list[str]
    structured_prompt: bool


class GripperContract(TypedDict):
    """The column that drives a gripper, with the values that open and close it fully."""

    column: str
    open: float
    closed: float


class _ActionContract(TypedDict):
    size: int
    dtype: Literal["float32", "float64"]
    low: float | list[float]
    high: float | list[float]
    clip: Literal["none", "host", "node", "never"]
    max_chunk: int
    control_hz: int | float


class ActionContract(_ActionContract, total=False):
    """The form of a task's actions. `low` and `high` are each a list only if the columns differ in it.

    `clip` says who brings values into range: nobody, so that they are refused, the policy's host, or the node.
    With `never` they run as they are. `discrete` is there, and true, if each number must be whole and in range.
    The optional fields are those of ActionSpace. A node always sends them, and stored episodes may lack them.
    """

    columns: list[str]
    hold: list[float]
    absolute: list[str]
    grippers: list[GripperContract]
    description: str
    discrete: bool


class BridgePresets(TypedDict, total=False):
    """What a family tells the bridges to model servers.

    `settings` are defaults by URL scheme. `warm_up_instruction` is a real one, since a model may look it up.
    `track_with_state` is advised for a model that needs the robot's state, on a track that has none.
    """

    settings: dict[str, dict[str, Any]]
    warm_up_instruction: str
    track_with_state: str


class Limits(TypedDict):
    max_steps: int | None
    max_policy_calls: int | None
    replan_interval: int | None
    episode_seconds: float | None


class ActionScale(TypedDict):
    """How far a value of 1 asks the hand to move along an axis, in metres, and to turn about one, in radians."""

    move_m: float
    turn_rad: float


class _TaskSpec(TypedDict):
    instruction: str
    observation: ObservationContract
    action: ActionContract
    varying: list[str]


class TaskSpec(_TaskSpec, total=False):
    """What a policy is told of its task when an episode begins.

    `varying` names the physical properties that change between episodes, never their values.
    `limits` is there if the task has its own, and so not those that `describe` gave before the episode.
    """

    limits: Limits
    full_action: ActionScale


class RoundParts(TypedDict):
    """An instruction in its parts: the task's, and that of the present round. `index` counts the rounds from 0."""

    task: str
    text: str
    index: int


class PinReceipt(TypedDict):
    """What was checked of the simulator, and found to match."""

    versions: dict[str, str]
    inventory_sha256: str
    files: int


class _RuntimeReceipt(TypedDict):
    simwire: str
    node_source_sha256: str
    python: str
    platform: str


class RuntimeReceipt(_RuntimeReceipt, total=False):
    """The node's software. `simwire` is the version, and `commit` is as `own_commit` gives it."""

    commit: str | None


class RendererReceipt(TypedDict, total=False):
    name: str
    gl: dict[str, str | int | bool | None]


class _Provenance(TypedDict):
    source: PinReceipt
    runtime: RuntimeReceipt
    renderer: RendererReceipt | None
    construction: str
    orientation: dict[str, str]


class Provenance(_Provenance, total=False):
    """What an episode ran on.

    `machine` names the processors under a measured delay. `perturbations` has what each kind drew, by its name.
    """

    machine: str
    perturbations: dict[str, dict[str, Any]]
