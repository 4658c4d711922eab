"""The keywords of `evaluate` and its like, as an editor, a type checker and `help` show them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar, get_type_hints

from simwire_bus.options import Options, PathLike
from simwire_bus.stored.env import EnvDescription
from simwire_bus.stored.run import Branch

_P = ParamSpec("_P")
_Self = TypeVar("_Self")
_Result = TypeVar("_Result")


@dataclass(frozen=True, kw_only=True)
class Keywords(Options):
    """The options, with the wider types that some may be given in. Only its signature is used."""

    tasks: str | Sequence[str] = Options.tasks  # type: ignore[assignment]
    instances: str | Sequence[int] | None = None  # type: ignore[assignment]
    delay: int | str | None = None  # type: ignore[assignment]
    perturb: str | Sequence[str] | None = None  # type: ignore[assignment]
    cameras: str | Sequence[str] | None = None  # type: ignore[assignment]
    policy_args: str | Mapping[str, Any] | None = None  # type: ignore[assignment]
    policy_python: PathLike | None = None  # type: ignore[assignment]
    output_dir: PathLike | None = None  # type: ignore[assignment]
    manifest: PathLike | None = None  # type: ignore[assignment]
    env: str | Sequence[str] | None = None  # type: ignore[assignment]
    env_args: str | Mapping[str, Any] | None = None  # type: ignore[assignment]
    env_python: PathLike | None = None  # type: ignore[assignment]
    envs: tuple[EnvDescription, ...] = field(init=False)
    policy: str = field(init=False)
    branch: Branch | None = field(init=False)
    dev: bool = field(init=False)
    given: tuple[str, ...] = field(init=False)


@dataclass(frozen=True)
class EvaluateArguments(Keywords):
    model: Any


@dataclass(frozen=True)
class RobustnessArguments(EvaluateArguments):
    under: str | Sequence[str] = ()


def function_taking(record: Callable[_P, object]) -> Callable[[Callable[..., _Result]], Callable[_P, _Result]]:
    """Show a function that has `**options` as taking the arguments of a record."""
    return lambda function: _spelled_out(function)


def method_taking(
    record: Callable[_P, object],
) -> "Callable[[Callable[Concatenate[_Self, ...], _Result]], Callable[Concatenate[_Self, _P], _Result]]":
    """Show a method that has `**options` as taking the arguments of a record."""
    return lambda method: _spelled_out(method)


def _spelled_out(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Put every option into a function's signature, for `help` and a notebook's completion."""
    own, types = inspect.signature(function), get_type_hints(Keywords)
    keywords = [each.replace(annotation=types[name]) for name, each in inspect.signature(Keywords).parameters.items()]
    vars(function)["__signature__"] = own.replace(parameters=[*own.parameters.values()][:-1] + keywords)
    return function
