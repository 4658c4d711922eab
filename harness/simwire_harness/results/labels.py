"""What tells the rows of a comparison apart, in words and along an axis. A row is one run, or several that pool."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_bus.stored.comparison import Varied
from simwire_bus.stored.conditions import Conditions, read_conditions
from simwire_bus.stored.policy_names import arguments_of
from simwire_bus.stored.summary.schema import Summary
from simwire_harness.results.compared_runs import ComparedRun

MAX_LABEL = 80
_LONGEST_OF_SEVERAL = 34
"""A label names all the arguments that differ if they fit in this, and otherwise one that is enough."""
Runs = Sequence[ComparedRun]
_NUMBER = r"(\d+(?:\.\d+)?(?:e-?\d+)?)"


def labels_of(rows: Sequence[Runs], varies: Varied, along: str | None = None) -> list[str]:
    """A label for each row: the first kind of name that tells them all apart. Of arguments, the axis is first."""
    axis = axis_of(rows, along)
    candidates = list(_candidates(rows, varies, axis[0] if axis else None))
    numbered = [f"{name} ({index})" for index, name in enumerate(shortened_apart(candidates[0], MAX_LABEL), 1)]
    return next((shortened_apart(names, MAX_LABEL) for names in candidates if len(set(names)) == len(rows)), numbered)


def labels_of_reruns(runs: Runs) -> list[str]:
    """A label for each run, where some are reruns: who played, and from which control."""
    sources = {run.summary.branch.run_id for run in runs if run.summary.branch}

    def label(summary: Summary) -> str:
        if summary.branch:
            return f"{_without_middle(summary.title, MAX_LABEL // 2)} from {summary.branch.control}"
        return "original" if summary.run_id in sources else _without_middle(summary.title, MAX_LABEL // 2)

    names = [label(run.summary) for run in runs]
    return [name if names.count(name) == 1 else f"{name} ({index})" for index, name in enumerate(names, 1)]


def shortened_apart(names: Sequence[str], most: int) -> list[str]:
    """The names in at most that many characters. Those that differed still do, and what they all share goes first."""
    short = [_without_middle(name, most) for name in names]
    if len(set(short)) == len(set(names)):
        return short
    start, end = (max(_shared_start(each) - most // 4, 0) for each in (names, [name[::-1] for name in names]))
    parts = [f"{'…' if start else ''}{name[start : len(name) - end]}{'…' if end else ''}" for name in names]
    if len(set(short := [_without_middle(part, most) for part in parts])) == len(set(names)):
        return short
    return [f"{_without_middle(part, most - 6)} ({number})" for number, part in enumerate(parts, 1)]


def folders_of(runs: Runs) -> dict[Path, str]:
    """Each run's folder, without those in which they all lie."""
    return dict(zip((run.root for run in runs), _differing_parts([str(run.root) for run in runs]), strict=True))


def has_argument(run: ComparedRun, stated: str) -> bool:
    """Whether the run's policy was given `name=value`. A number may be written in any way."""
    name, _, text = map(str.strip, stated.partition("="))
    values = [value for key, value in _arguments(run).items() if key.casefold() == name.casefold()]
    with suppress(ValueError, RecursionError):
        return text in values or json.loads(text) in values
    return False


def checked_labels(labels: Sequence[str], runs: int) -> list[str]:
    names = [" ".join(label.split()) for label in labels]
    if len(names) != runs:
        raise UsageError(f"there are {runs} runs, and labels for {len(names)}: give one --label for each, in order")
    if not all(0 < len(name) <= MAX_LABEL for name in names):
        raise UsageError(f"a label must have from 1 to {MAX_LABEL} characters")
    return names


def label_of(conditions: Conditions) -> str:
    """The conditions as `robustness --under` takes them."""
    options = conditions.as_options().items()
    return ",".join(text if name == "perturb" else f"{name}:{text}" for name, text in options if text) or "clean"


def conditions_in(label: str) -> Conditions:
    """The reverse of `label_of`, for a label as it was typed. All that follows `cameras:` is cameras."""
    text, *cameras = re.split(r"(?i)\bcameras\s*[:=]", label, maxsplit=1)
    words = [word for word in map(str.strip, text.split(",")) if word and word.lower() != "clean"]
    delays = {word: found[1] for word in words if (found := re.fullmatch(r"(?is)delay\s*[:=]?(.*)", word))}
    if len(delays) > 1 or not label.strip():
        raise UsageError(f"--under {label[:80]!r} must be one run's conditions, such as light:3 or delay:100ms,noise")
    perturb = ",".join(word for word in words if word not in delays)
    return read_conditions(next(iter(delays.values()), None), perturb or None, *cameras)


def axis_of(rows: Sequence[Runs], asked: str | None) -> tuple[str, list[float]] | None:
    """A policy argument and each row's value of it. Unless one is asked for, it is one that numbers all the rows."""
    arguments = _delays(rows) or [_arguments(runs[0]) for runs in rows]
    shared = [name for name in arguments[0] if all(name in each for each in arguments)]
    axes = {name: numbers for name in shared if (numbers := _numbers([each[name] for each in arguments]))}
    if asked is None:
        telling = [(name, numbers) for name, numbers in axes.items() if len(set(numbers)) == len(rows)]
        agree = len({tuple(numbers) for _, numbers in telling}) == 1
        return min(telling, key=lambda axis: len(str(arguments[0][axis[0]]))) if agree else None
    for name in axes:
        if asked.strip().casefold() in (name.casefold(), name.partition(" in ")[0]):
            return name, axes[name]
    choice = f"Choose from {', '.join(axes)}." if axes else "None does: leave it out, and the runs keep their order."
    raise UsageError(f"--along {asked[:80]} names no policy argument that gives each run a number. {choice}")


def _delays(rows: Sequence[Runs]) -> list[dict[str, object]] | None:
    """Each row's delay as its one argument, where the rows differ only in a delay of one unit."""
    imposed = [runs[0].conditions for runs in rows]
    units = {each.delay.unit for each in imposed if each.delay}
    if len({replace(each, delay=None) for each in imposed}) > 1 or units not in ({"controls"}, {"ms"}):
        return None
    return [{f"delay in {min(units)}": each.delay.amount if each.delay else 0} for each in imposed]


def _candidates(rows: Sequence[Runs], varies: Varied, along: str | None) -> Iterator[list[str]]:
    if varies == "policy":
        yield from _names_of_policies(rows, along)
    else:
        conditions = [runs[0].conditions for runs in rows]
        if len({each.cameras for each in conditions}) == 1:
            conditions = [replace(each, cameras=()) for each in conditions]
        names = list(map(label_of, conditions)) if varies == "conditions" else [runs[0].renderer for runs in rows]
        yield names
        yield [f"{name} in {runs[0].root.name}" for name, runs in zip(names, rows, strict=True)]


def _names_of_policies(rows: Sequence[Runs], along: str | None) -> Iterator[list[str]]:
    titles, arguments = list(map(_title, rows)), [_arguments(runs[0]) for runs in rows]
    yield titles
    stated = {name: _stated(name, arguments) for each in arguments for name in each}
    if len(set(titles)) == 1 and along in stated:
        yield stated[along]

    def telling(index: int) -> list[str]:
        alike = [other for other, title in enumerate(titles) if title == titles[index]]
        return [texts[index] for texts in stated.values() if texts[index] and len({texts[i] for i in alike}) > 1]

    whole = [" ".join([title] * (len(set(titles)) > 1) + telling(index)) or title for index, title in enumerate(titles)]
    if len(set(titles)) == 1 and max(map(len, whole)) > _LONGEST_OF_SEVERAL:
        yield from sorted(filter(all, stated.values()), key=lambda texts: len("".join(texts)))
    yield whole
    yield _differing_parts([str(runs[0].root) for runs in rows])


def _title(runs: Runs) -> str:
    """The title of a row, whose runs may each have a profile of their own."""
    titles = {run.summary.title for run in runs}
    return titles.pop() if len(titles) == 1 or not runs[0].identities else runs[0].identities[0].spec


def _arguments(run: ComparedRun) -> dict[str, object]:
    return arguments_of(run.identities[0]) if run.identities else {}


def _stated(name: str, arguments: Sequence[dict[str, object]]) -> list[str]:
    """`name=value` for each row that has the argument."""
    values = [each[name] for each in arguments if name in each]
    texts = iter(_differing_parts([v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values]))
    return [f"{name}={next(texts)}" if name in each else "" for each in arguments]


def _differing_parts(paths: Sequence[str]) -> list[str]:
    """The paths without the folders in which they all begin."""
    shared = _shared_start(path.split("/")[:-1] for path in paths)
    return [path.split("/", shared)[-1] or path for path in paths]


def _shared_start(sequences: Iterable[Sequence[str]]) -> int:
    """The number of items with which they all begin."""
    return len(list(itertools.takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))


def _without_middle(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"


def _numbers(values: Sequence[object]) -> list[float] | None:
    """The values, or the one number in which texts such as ckpt_500.pt and ckpt_1000.pt differ."""
    if any(isinstance(value, bool) for value in values):
        return None
    if not all(isinstance(value, (int, float)) for value in values):
        pieces = [re.split(_NUMBER, str(value)) for value in values]
        if len(set(map(len, pieces))) > 1:
            return None
        differing = {index: column for index, column in enumerate(zip(*pieces, strict=True)) if len(set(column)) > 1}
        if len(differing) != 1 or min(differing) % 2 == 0:
            return None
        (values,) = differing.values()
    numbers = [float(str(value)) for value in values]
    return numbers if all(map(math.isfinite, numbers)) and len(set(numbers)) > 1 else None
