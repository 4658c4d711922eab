"""Optional parts of the distribution."""

from importlib.util import find_spec

from simwire_bus._errors import SimwireError


def require_extra(extra: str, *modules: str) -> None:
    """Raise, naming the install command, unless the extra's modules are there. Nothing is imported."""
    for module in modules:
        if find_spec(module) is None:
            raise SimwireError(f"this needs {module}. In simwire's checkout, run: pip install '.[{extra}]'")
