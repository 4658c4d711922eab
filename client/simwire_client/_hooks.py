"""Calling a policy's methods with the arguments that they take, and refusing those that cannot be called."""

import inspect
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from simwire_bus.errors import UsageError
from simwire_client._modules import is_module

_BY_POSITION = ("act", "act_batch", "set_action_dim", "set_batch_size")
_VARIADIC = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}
_PASS_THROUGH = ("torch", "contextlib")
"""The decorators of these packages, such as torch.no_grad(), hand their arguments on unchanged."""
_ACTIVATIONS = (
    "torch",
    "torch._C._nn",
    "torch.nn.functional",
    "torch.nn.modules.activation",
    "transformers.activations",
)
"""Where the layers and functions come from that a network often keeps under the name `act`."""
_ANYTHING = inspect.signature(lambda *args, **kwargs: None)


@dataclass
class _ArgumentMatch:
    """Which of the offered arguments a method gets, and which of its required parameters get none."""

    positional: list[str] = field(default_factory=list)
    keywords: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    passed_over: bool = False
    """Whether a parameter stands in an argument's position, and is not meant for it."""

    @property
    def given(self) -> list[str]:
        return self.positional + self.keywords

    def call(self, method: Any, offered: dict[str, Any]) -> Any:
        return method(*[offered[name] for name in self.positional], **{name: offered[name] for name in self.keywords})


class Hooks:
    """Calls a policy's optional methods, each with the arguments that it takes.

    Methods are looked up at each call, since a policy may replace its own.
    """

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._known: dict[tuple[str, ...], tuple[Any, list[_ArgumentMatch]]] = {}

    def check(self, name: str, offered: Sequence[str]) -> None:
        method = getattr(self._policy, name, None)
        if name == "act" and getattr(method, "__module__", None) in _ACTIVATIONS:
            raise UsageError(
                f"the policy's `act` is the activation {getattr(method, '__name__', type(method).__name__)}, and "
                "simwire calls whatever has that name. Rename it, or pass an object or a function that holds the "
                "network and takes (observation, info)."
            )
        if (callable(method) or method) and (problem := _problem(name, method, offered)):
            advice = f"Write `def {name}({', '.join(['self', *offered])})`"
            if offered:
                advice += ", and leave out any of those arguments that it does not need"
            if name == "end_episode":
                advice += ". Feedback depends on the track, so give its parameters defaults"
            raise UsageError(f"the policy's {name} {problem}. {advice}")

    def check_takes_env(self, name: str) -> None:
        """Refuse a hook that has no `env` parameter.

        In a batch, a hook that is not told its env would act on those that are in mid-episode.
        """
        method = getattr(self._policy, name, None)
        if method and not _fit(name, _signatures(method)[-1], ["env"]).given:
            raise UsageError(
                f"the policy's {name} takes no `env`. In a batch it is called for one env while the others are in "
                f"mid-episode, so it would disturb them. Give {name} a parameter `env=0`, and keep each env's memory "
                "under that number, or use --workers in place of --batch."
            )

    def call(self, name: str, /, **offered: Any) -> Any:
        method = getattr(self._policy, name, None)
        if name not in ("act", "act_batch") and not method:
            return None
        key = (name, *offered)
        if key not in self._known or self._known[key][0] != method:
            self._known[key] = (method, _fits(name, method, list(offered)))
        fits = self._known[key][1]
        try:
            return fits[0].call(method, offered)
        except TypeError as error:
            if fits[0] == fits[-1] or _was_entered(method, error):
                raise
        del fits[0]
        return fits[0].call(method, offered)


def _problem(name: str, method: Any, offered: Sequence[str]) -> str | None:
    if not callable(method):
        return f"is a {type(method).__name__}, and simwire calls whatever has that name"
    function = _undecorated(method)
    if inspect.iscoroutinefunction(function):
        return "is `async def`, and nothing would await it"
    bound = inspect.ismethod(method) and inspect.isfunction(function)
    if bound and not inspect.signature(function, follow_wrapped=False).parameters:
        return "lacks `self`"
    missing = _fits(name, method, offered)[0].missing
    return f"requires {', '.join(missing)}, which it is not given" if missing else None


def _fits(name: str, method: Any, offered: Sequence[str]) -> list[_ArgumentMatch]:
    """The ways to try. A decorator is not handed an argument that it would pass on to the wrong parameter."""
    fits = [_fit(name, signature, offered) for signature in _signatures(method)]
    return fits[-1:] if fits[-1].passed_over and not fits[-1].missing else fits


def _signatures(method: Any) -> list[inspect.Signature]:
    """The signatures to try. An unknown decorator may use or supply arguments itself, so its own comes first."""
    try:
        if is_module(method) and type(method).__call__.__module__.startswith("torch."):
            method = getattr(method, "_orig_mod", method).forward
        if not hasattr(_undecorated(method), "__wrapped__"):
            return [inspect.signature(method)]
        outer = inspect.signature(method, follow_wrapped=False)
        forwards = any(parameter.kind in _VARIADIC for parameter in outer.parameters.values())
        return [outer, inspect.signature(method)] if forwards else [outer]
    except (TypeError, ValueError):  # compiled code may have none
        return [_ANYTHING]


def _undecorated(method: Any) -> Any:
    """The function behind a method, and behind any decorators that are known to change no argument."""

    def unknown(wrapper: Any) -> bool:
        return getattr(wrapper, "__globals__", {}).get("__name__", "").partition(".")[0] not in _PASS_THROUGH

    return inspect.unwrap(method.__func__ if inspect.ismethod(method) else method, stop=unknown)


def _fit(name: str, signature: inspect.Signature, offered: Sequence[str]) -> _ArgumentMatch:
    fit, left = _ArgumentMatch(), list(offered)
    for parameter in signature.parameters.values():
        kind, required = parameter.kind, parameter.default is Parameter.empty
        by_position = name in _BY_POSITION and left and kind is not Parameter.KEYWORD_ONLY and not fit.passed_over
        if by_position and fit.positional and kind not in _VARIADIC and not _is_meant(parameter, left[0], signature):
            fit.passed_over, by_position = True, False
        if kind is Parameter.VAR_KEYWORD:
            fit.keywords += left
        elif by_position:
            count = len(left) if kind is Parameter.VAR_POSITIONAL else 1
            fit.positional += left[:count]
            del left[:count]
        elif kind is Parameter.VAR_POSITIONAL:
            continue
        elif parameter.name in left and (required or kind is not Parameter.POSITIONAL_ONLY):
            left.remove(parameter.name)
            (fit.positional if kind is Parameter.POSITIONAL_ONLY else fit.keywords).append(parameter.name)
        elif required:
            fit.missing.append(parameter.name)
    return fit


def _is_meant(parameter: Parameter, argument: str, signature: inspect.Signature) -> bool:
    """Whether the parameter in the place of a later argument, such as `info`, is named for it or must have it."""
    if argument.removesuffix("s") in parameter.name.lower():
        return True
    return parameter.default is Parameter.empty and argument not in list(signature.parameters)[1:]


def _was_entered(method: Any, error: TypeError) -> bool:
    """Whether the error came from the decorated function's body, and not from handing it its arguments."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    return code is None or any(frame.f_code is code for frame, _ in traceback.walk_tb(error.__traceback__))
