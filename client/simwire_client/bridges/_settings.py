"""The settings that every bridge takes from --policy-args. docs/guides/model-servers.md explains each."""

from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Description
from simwire_client.bridges._address import GROOT_TOKEN_VARIABLE, Address

Seconds = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(gt=0)]
Index = Annotated[int, msgspec.Meta(ge=0)]
Length = Annotated[int, msgspec.Meta(gt=0, le=2048)]
Name = Annotated[str, msgspec.Meta(min_length=1)]
# msgspec 0.23 crashes on a union of a constrained int and a tuple of fixed length, so these constrain the length.
Size = Length | Annotated[tuple[Length, ...], msgspec.Meta(min_length=2, max_length=2)]
"""The side of a square, or height and width."""
Shape = Length | Annotated[tuple[Length, ...], msgspec.Meta(min_length=3, max_length=3)]
"""The length of a state vector, or the shape of an image."""
Resize = Literal["opencv-linear", "opencv-area", "pillow-bilinear-pad"]
Flip = Literal["none", "vertical", "horizontal", "both"]

UNRECORDED_SETTINGS = frozenset({"timeout", "connect_timeout", "in_flight", "stateless", "save_inputs", "save_calls"})
"""The settings that change nothing of what the model is sent, or of what is done with its answer."""


class ImageSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A further image. Its `size` and `resize` are the first image's, unless they are given."""

    camera: Name
    flip: Flip = "none"
    crop: tuple[Index, Index, Index, Index] | None = None
    size: Size | msgspec.UnsetType | None = msgspec.UNSET
    resize: Resize | None = None


class BridgeSettings(msgspec.Struct, kw_only=True):
    """The settings of every bridge. A None is replaced with what the track or the server implies, for the record."""

    camera: Name | None = None
    flip: Flip = "none"
    crop: tuple[Index, Index, Index, Index] | None = None
    """Top, bottom, left and right, as in `frame[top:bottom, left:right]`."""
    size: Size | None = None
    resize: Resize = "opencv-linear"
    more_images: dict[Name, Name | ImageSettings] = msgspec.field(default_factory=dict)
    """By the key that each is sent under. A name alone is that of a camera."""
    actions_per_call: Count | None = None
    action_columns: tuple[Index, ...] | None = None
    gripper: tuple[float, float] | None = None
    """The model's values for an open and a closed gripper, if they are not the track's."""
    binary_gripper: bool = False
    state_dtype: Literal["float32", "float64"] = "float32"
    warm_up: bool = True
    timeout: Seconds = 300.0
    connect_timeout: Seconds | None = None
    in_flight: Count | None = None
    stateless: bool = True
    save_inputs: Name | None = None
    save_calls: Count | None = 1


class SettingsWithZeros(BridgeSettings, kw_only=True):
    """The settings for a server whose inputs have keys. `zeros` fills those that the track has nothing for."""

    zeros: dict[Name, Shape] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if any(not isinstance(shape, int) and shape[-1] != 3 for shape in self.zeros.values()):
            raise ValueError("each shape in zeros is a vector's length, or an image's [height, width, 3]")


S = TypeVar("S", bound=BridgeSettings)


def preset(node: Description, name: str) -> dict[str, Any]:
    """The family's defaults for a URL scheme, or for a kind of server such as `groot-n1.5`."""
    return node["bridge_presets"]["settings"].get(name, {})


def read_settings(kind: type[S], given: dict[str, Any], address: Address, node: Description) -> S:
    """The user's settings, over the family's preset."""
    given = preset(node, address.scheme) | given
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    if unknown := sorted(given.keys() - fields.keys()):
        advice = f" GR00T's token is read from {GROOT_TOKEN_VARIABLE}." if "api_token" in unknown else ""
        raise UsageError(
            f"{address.scheme}:// has no setting {', '.join(unknown)}. "
            f"Its settings are {', '.join(sorted(fields))}.{advice}"
        )
    for name, value in given.items():
        if get_origin(fields[name]) is Literal and value not in (choices := get_args(fields[name])):
            raise UsageError(f"the setting {name} must be one of {', '.join(choices)}, not {value!r}")
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise UsageError(
            f"a setting of {address.scheme}:// is wrong: {error}. See docs/guides/model-servers.md."
        ) from None
