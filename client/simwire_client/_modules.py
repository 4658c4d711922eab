"""The torch modules that a policy uses: finding them, and putting them in evaluation mode. It never imports torch."""

import inspect
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_MAX_DEPTH, _MAX_ITEMS, _MAX_OBJECTS = 6, 256, 50_000
"""The search's bounds: steps from the policy, items of one list or dict, and objects in all."""
_ENTRY_POINTS = ("act", "act_batch", "__call__", "forward")

_lock = threading.Lock()
_users: Counter[int] = Counter()
_modes: dict[int, bool | None] = {}
"""By a module's id: how many evaluations are using it, and its `training` flag before the first of them."""


def is_module(value: object) -> bool:
    """Whether it is like a torch.nn.Module. Only its class is asked, since a proxy may answer to any name."""
    return all(callable(getattr(type(value), name, None)) for name in ("state_dict", "modules", "children", "train"))


def unwrapped(model: Any) -> Any:
    """The module inside DataParallel or DistributedDataParallel, which hide its methods and wait for other ranks."""
    inner = getattr(model, "_orig_mod", model) if is_module(model) else None  # torch.compile's wrapper
    if any(kind.__name__ in ("DataParallel", "DistributedDataParallel") for kind in type(inner).__mro__):
        return model.module
    return model


def find_modules(policy: object) -> list[Any]:
    """The outermost modules that can be reached from a policy, nearest first."""
    found, seen, waiting = [], {id(policy): policy}, deque([(policy, 0)])
    while waiting:
        value: Any
        value, depth = waiting.popleft()
        if is_module(value):
            found.append(value)
            seen |= {id(module): module for module in value.modules()}
        if depth < _MAX_DEPTH and len(seen) < _MAX_OBJECTS:
            for part in _parts(value):
                if id(part) not in seen:
                    seen[id(part)] = part
                    waiting.append((part, depth + 1))
    return found


def _parts(value: Any) -> list[object]:
    """What an object refers to. None of its own code runs."""
    kind = type(value)
    if kind is MethodType:
        return [value.__self__, value.__func__]
    if kind is FunctionType:
        return [*_variables(value), *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    if issubclass(kind, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if issubclass(kind, (type, ModuleType, str, bytes, int, float)):
        return []
    parts = [getattr(kind, name, None) for name in _ENTRY_POINTS]
    if issubclass(kind, dict):
        parts += islice(dict.values(value), _MAX_ITEMS)
    elif issubclass(kind, (list, tuple)):
        parts += islice(value, _MAX_ITEMS)
    with suppress(AttributeError):
        parts += object.__getattribute__(value, "__dict__").values()
    for name in getattr(kind, "__slots__", ()):
        with suppress(AttributeError):
            parts.append(object.__getattribute__(value, name))
    return parts


def _variables(function: FunctionType) -> Iterator[object]:
    """The values in a function's closure, and the globals that it names."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is not assigned yet
            yield cell.cell_contents
    yield from map(function.__globals__.get, _names(function.__code__))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@contextmanager
def evaluation_mode(policy: object) -> Iterator[None]:
    """Put a policy's modules in evaluation mode. Each gets its own mode back when no thread is evaluating it."""
    outermost = find_modules(policy)
    modules = {id(module): module for outer in outermost for module in outer.modules()}
    with _lock:
        _modes.update({key: _mode(module) for key, module in modules.items() if key not in _users})
        _users.update(modules.keys())
    try:
        for module in outermost:
            if any(map(_mode, module.modules())):
                _set_mode(module, False)
        yield
    finally:
        with _lock:
            _users.subtract(modules.keys())
            free = [key for key in modules if not _users[key]]
            for key in free:
                del _users[key]
            _restore([(modules[key], _modes.pop(key)) for key in free])


def _restore(modes: Iterable[tuple[Any, bool | None]]) -> None:
    """Put each module back in its earlier mode.

    `train` may do more than set flags, so it is called. It also sets the children's, so the flags come last.
    """
    known = [(module, mode) for module, mode in modes if mode is not None]
    for module, mode in known:
        if module.training != mode:
            _set_mode(module, mode)
    for module, mode in known:
        module.training = mode


def _mode(module: Any) -> bool | None:
    return getattr(module, "training", None)  # frozen TorchScript has none


def _set_mode(module: Any, training: bool) -> None:
    """Call `train`, unless the module has given that name to its training loop."""
    first = next(iter(inspect.signature(module.train).parameters.values()), None)
    if first and (first.name in ("mode", "training") or first.default is True):
        with suppress(NotImplementedError):  # torch.export has fixed the mode
            module.train(training)
    else:
        module.training = training
        for child in module.children():
            _set_mode(child, training)
