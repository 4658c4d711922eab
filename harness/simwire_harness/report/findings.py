"""What a comparison shows, in the words that its page, its tables and the terminal share."""

from collections.abc import Iterator
from typing import NamedTuple

from simwire_harness.console import counted, some_of
from simwire_harness.report import standing
from simwire_harness.results.comparison import headline_of
from simwire_harness.results.lineup import Entrant, Lineup
from simwire_harness.results.sides import is_taken_on_trust

_MOST_NAMED = 8


class RowInWords(NamedTuple):
    """What is unknown is a dash. Differences are in points, or in percentage points."""

    mean: str
    interval: str
    difference: str
    difference_interval: str
    p_value: str


def in_words(lineup: Lineup, row: Entrant) -> RowInWords:
    summary, difference = row.runs[0].summary, row.difference
    mean = "-" if row.mean is None else summary.shown(row.mean)
    interval = " to ".join(map(summary.shown, row.interval or ()))
    if difference is None:
        return RowInWords(mean, interval, "baseline" * bool(lineup.others) if row is lineup.baseline else "-", "", "")
    change, low, high = (f"{value:+.1f}" for value in row.in_hundredths)
    return RowInWords(mean, interval, change, f"{low} to {high}" * (difference.pairs > 1), f"{difference.p_value:.2g}")


def names(lineup: Lineup) -> list[str]:
    """What each row is called in a sentence."""
    return ["A", "B"] if lineup.pair else [row.label for row in lineup.rows]


def figure_name(lineup: Lineup) -> str:
    """What the rows' own figure is. It is a score only if that of every run is."""
    summaries = [side.summary for side in lineup.runs]
    if any(summary.complete and summary.score is None for summary in summaries):
        return "mean points" if summaries[0].by_points else "share solved"
    return max((summary.figure_name for summary in summaries), key=lambda name: name != "score")


def subject(lineup: Lineup) -> str:
    """Empty where two runs are told apart by their titles alone."""
    sides, (first, *_, last) = lineup.runs, lineup.rows * 2
    which = f"A is {first.label}, and B is {last.label}."
    if lineup.varies == "policy":
        is_plain = all(row.label == row.runs[0].summary.title for row in lineup.rows)
        return which if lineup.pair and not is_plain else ""
    what = "conditions" if lineup.varies == "conditions" else "renderers"
    parts = [f"This compares {what}: the policy, {sides[0].summary.title}, and the episodes are the same."]
    parts += ["A live model played, and is taken to have kept its weights."] * is_taken_on_trust(sides)
    return " ".join(parts + [which] * bool(lineup.pair))


def protocol(lineup: Lineup) -> str:
    return lineup.baseline.runs[0].summary.protocol_id


def schedule(lineup: Lineup) -> str:
    seeds = lineup.baseline.seeds
    return f"{lineup.runs[0].summary.label}, seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"


def method(lineup: Lineup) -> str:
    summaries, count = [side.summary for side in lineup.runs], len(lineup.others)
    unit = "points" if summaries[0].by_points else "percentage points"
    parts = [f"The {figure_name(lineup)} is the {summaries[0].headline}, with its 95% interval."]
    if count:
        measure = "" if lineup.complete else f", in the {headline_of(summaries)}"
        parts.append(f"A change is the paired difference from {lineup.baseline.label} in {unit}{measure}.")
        corrected = f"Its 95% interval and p are corrected for {count} comparisons."
        parts.append(f"A loss is negative. {corrected if count > 1 else 'Its interval is of 95%.'}")
    if any(len(row.runs) > 1 for row in lineup.rows):
        parts.append("Where runs pool, intervals and p allow for the spread between them.")
    return " ".join(parts)


def conclusion(lineup: Lineup) -> str:
    """What the tests allow one to say."""
    clear = [row for row in lineup.others if row.verdict != "unclear"]
    found = {
        word: [row.label for row in clear if row.verdict == kind]
        for word, kind in (("Better", "gain"), ("Worse", "loss"))
    }
    base = lineup.baseline.label
    parts = [f"{word} than {base}, at the 5% level: {some_of(of, _MOST_NAMED)}." for word, of in found.items() if of]
    if len(clear) < len(lineup.others):
        parts.append(f"These episodes do not show that {'any other' if clear else 'any row'} differs from {base}.")
    return " ".join(parts)


def flags(lineup: Lineup) -> list[standing.Flag]:
    """One that only some rows have says which."""
    holders: dict[standing.Flag, dict[str, None]] = {}
    for name, row in zip(names(lineup), lineup.rows, strict=True):
        for flag in (flag for side in row.runs for flag in standing.flags(side.summary)):
            holders.setdefault(flag, {})[name] = None
    return [
        flag if len(rows) == len(lineup.rows) else flag._replace(meaning=f"{', '.join(rows)}: {flag.meaning}")
        for flag, rows in holders.items()
    ]


def machines(lineup: Lineup) -> Iterator[str]:
    for name, row in zip(names(lineup), lineup.rows, strict=True):
        yield from dict.fromkeys(f"{name}: {line}" for side in row.runs for line in standing.measured_on(side))


def remarks(lineup: Lineup) -> Iterator[str]:
    for name, row in zip(names(lineup), lineup.rows, strict=True):
        yield from (f"{name}: {remark}" for side in row.runs for remark in standing.remarks(side.summary))
    yield from machines(lineup)


def pooling(row: Entrant) -> str:
    return counted(len(row.runs), "seed" if len(row.seeds) == len(row.runs) else "run") * (len(row.runs) > 1)


def as_text(lineup: Lineup) -> list[list[str]]:
    """The table of the rows, under its headings."""
    headings = ["Run", figure_name(lineup).capitalize(), "95% interval", "Change", "95% interval", "p"]
    rows = [[row.label + f" ({pooling(row)})" * (len(row.runs) > 1), *in_words(lineup, row)] for row in lineup.rows]
    return [cells[: 6 if lineup.others else 3] for cells in (headings, *rows)]
