"""Calling a policy's methods with the arguments that they take, and refusing those that cannot be called."""

import inspect
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from simwire_bus.errors import UsageError

_BY_POSITION = ("act", "act_batch", "set_action_dim", "set_batch_size")
_VARIADIC = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}
_PASS_THROUGH = ("torch", "contextlib")
"""The decorators of these packages, such as torch.no_grad(), hand their arguments on unchanged."""
_ANYTHING = inspect.signature(lambda *args, **kwargs: None)


@dataclass
class _Fit:
    """Which of the offered arguments a method gets, and which of its required parameters get none."""

    positional: list[str] = field(default_factory=list)
    keywords: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def call(self, method: Any, offered: dict[str, Any]) -> Any:
        return method(*[offered[name] for name in self.positional], **{name: offered[name] for name in self.keywords})


class Hooks:
    """Methods are looked up at each call, since a policy may replace its own."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._known: dict[tuple[str, ...], tuple[Any, list[_Fit]]] = {}

    def check(self, name: str, offered: Sequence[str]) -> None:
        method = getattr(self._policy, name, None)
        if method and (problem := _problem(name, method, offered)):
            raise UsageError(
                f"the policy's {name} {problem}. Write `def {name}({', '.join(['self', *offered])})`"
                + ", and leave out any of those arguments that it does not need" * bool(offered)
                + ". Feedback depends on the track, so give its parameters defaults" * (name == "end_episode")
            )

    def call(self, name: str, /, **offered: Any) -> Any:
        method = getattr(self._policy, name, None)
        if name not in ("act", "act_batch") and not method:
            return None
        key = (name, *offered)
        if key not in self._known or self._known[key][0] != method:
            self._known[key] = (method, [_fit(name, signature, list(offered)) for signature in _signatures(method)])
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
    missing = _fit(name, _signatures(method)[0], offered).missing
    return f"requires {', '.join(missing)}, which it is not given" if missing else None


def _signatures(method: Any) -> list[inspect.Signature]:
    """The signatures to try. An unknown decorator may use or supply arguments itself, so its own comes first."""
    try:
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


def _fit(name: str, signature: inspect.Signature, offered: Sequence[str]) -> _Fit:
    fit, left = _Fit(), list(offered)
    for parameter in signature.parameters.values():
        kind, required = parameter.kind, parameter.default is Parameter.empty
        if kind is Parameter.VAR_KEYWORD:
            fit.keywords += left
        elif name in _BY_POSITION and left and kind is not Parameter.KEYWORD_ONLY:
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


def _was_entered(method: Any, error: TypeError) -> bool:
    """Whether the error came from the decorated function's body, and not from handing it its arguments."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    return code is None or any(frame.f_code is code for frame, _ in traceback.walk_tb(error.__traceback__))
