"""What run.json states twice, and what it and an episode's events both state."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from simwire_bus.errors import UsageError
from simwire_bus.stored.events import Decision, Delay, EpisodeStart, Event, Frame, Geometry, NativeEnd
from simwire_bus.stored.records import Result, Slot, fields_of
from simwire_bus.stored.run import Run, Settings, differences


def run_contradictions(run: Run) -> Iterator[str]:
    """A run's settings against its protocol ID, its profile, its budgets and its schedule."""
    settings, protocol = run.settings, run.protocol
    if protocol.id != run.protocol_id:
        yield "run.json's protocol ID is not the one that its protocol spells"
    implied: dict[str, object] = {"track": run.track, "seed": run.seed, **fields_of(run.budgets)}
    implied |= {
        "oracle": protocol.oracle,
        "clip_actions": protocol.clip_actions,
        "state_only_smoke": protocol.state_only,
    }
    if not settings.state_only_smoke:
        implied["renderer"] = "raster" if protocol.rasteriser else "native"
    if protocol.max_steps not in (None, run.budgets.max_steps):
        yield "run.json's protocol ID states another horizon than its budgets"
    if protocol.seed not in (None, run.seed) or protocol.episode_seconds not in (
        None,
        run.budgets.episode_seconds or 0,
    ):
        yield "run.json's protocol ID states another seed or wall clock than the run has"
    yield from _unstated_conditions(run)
    per_task = Counter(slot.task for slot in run.schedule)
    implied["dev"] = not per_task
    branch = settings.branch
    if protocol.branch != (branch.control if branch else None):
        yield "run.json's protocol ID states another branch than its settings"
    if branch:
        if run.profile is not None or [(s.task, s.episode) for s in run.schedule] != [(branch.task, branch.episode)]:
            yield "run.json is a rerun's, which has no profile, and only the episode that it branched from"
    elif settings.shard:
        yield from ["run.json's schedule has a task that its settings lack"] * bool(
            per_task.keys() - settings.tasks.split(",")
        )
    elif protocol.excerpt:
        implied["tasks"] = ",".join(per_task)
        if run.profile is not None or not run.scoring.needs_whole:
            yield "run.json gives a score to an excerpt, which never has one"
    elif per_task:
        episodes = max(per_task.values())
        implied |= {"tasks": ",".join(per_task), "episodes": episodes, "instances": None}
        if [slot.name for slot in run.schedule] != [f"{task}-{n}" for task in per_task for n in range(episodes)]:
            yield "run.json's schedule lacks some episodes of a task"
    if wrong := _differing(settings, implied | {"profile": run.profile}):
        yield f"run.json's settings ({wrong}) contradict its protocol ID, profile, budgets or schedule"
    if run.profile is not None and (settings.oracle or settings.dev or settings.state_only_smoke):
        yield "run.json has a profile, and such a run is never scored"


def part_differences(run: Run, part: Run) -> str:
    """What keeps the episodes of another run out of this one. Their schedules may differ."""
    ours, theirs = (
        each.conditions()
        | {"schedule": None, "scoring rule": [each.scoring], "geometry for the policy": each.settings.shows_geometry}
        for each in (run, part)
    )
    return differences(theirs, ours)


def episode_contradictions(run: Run, start: EpisodeStart) -> Iterator[str]:
    claim, actions = start.claim, run.actions_of(start.claim.slot.task)
    played = (claim.run_id, start.protocol_id, claim.budgets)
    scheduled = not run.schedule or (_schedules(run, claim.slot) and claim.seed == run.seed)
    if played != (run.run_id, run.protocol_id, run.budgets_of(claim.slot.task)) or not scheduled:
        yield "the episode does not belong here: its run, protocol, budgets, seed or slot differ from run.json"
    if claim.policy and claim.policy.spec == "expert" and not run.settings.oracle:
        yield "the expert played it, which reads privileged state, and run.json does not say so"
    if start.provenance["orientation"].get("name") != run.settings.image_orientation:
        yield "its images were turned otherwise than run.json states"
    if (start.hz, start.task_spec["action"]["size"]) != (actions.hz, len(actions.columns)):
        yield "its actions have another size or rate than run.json states"
    if start.settings is None:
        yield from ["it does not state its settings, as every episode of this format does"] * (run.format_version > 1)
        return
    if start.scoring != run.scoring:
        yield "it was played under another scoring rule than run.json states"
    excused = start.overrides if start.overrides == start.settings.overrides(run.settings) else []
    if wrong := _differing(run.settings, {k: v for k, v in fields_of(start.settings).items() if k not in excused}):
        yield f"it was played with other settings ({wrong}) than run.json states"


def unkept_settings(settings: Settings, start: EpisodeStart, events: Iterable[Event]) -> str:
    """The names of the settings that the events of an outcome belie."""
    kinds = {type(event) for event in events}
    evidence = start.evidence if start.keep_images == (start.evidence == "frames") else None
    shown = {"construction": start.provenance["construction"], "evidence": evidence, "geometry": Geometry in kinds}
    return _differing(settings, shown)


def unkept_conditions(settings: Settings, start: EpisodeStart, events: Iterable[Event]) -> Iterator[str]:
    """Of an outcome, in which each decision but a restart has to be as late as the settings say."""
    try:
        conditions = settings.imposed
    except UsageError:  # which `run_contradictions` reports
        return
    due, found = list[int](), list[int]()
    for event in events:
        if isinstance(event, Decision) and conditions.delay and event.verb != "restart":
            spared = settings.envs and not due  # an env of the user's waits for its first action
            due.append(0 if spared else conditions.delay.controls(start.hz, event.latency_s))
        elif isinstance(event, Delay):
            found.append(event.controls)
    if due != found:
        yield "its decisions were not as late as run.json's delay makes them"
    drawn = start.provenance.get("perturbations", {})
    if {kind: draw.get("level", 0) for kind, draw in drawn.items()} != conditions.levels:
        yield "it was played under other perturbations than run.json states"


def result_contradictions(start: EpisodeStart, result: Result, events: Iterable[Event]) -> Iterator[str]:
    """What a result adds up from its events, apart from the counters."""
    goal, usage, seconds, rewards = None, Counter[str](), [], list[float]()
    for event in events:
        if isinstance(event, Decision):
            usage.update(event.usage or {})
            seconds.append(event.latency_s)
        elif isinstance(event, NativeEnd) and event.call == "reset":
            goal, rewards = (event.details or {}).get("goal"), []
        elif isinstance(event, NativeEnd) and event.call == "control":
            rewards.append(event.reward or 0.0)
        elif isinstance(event, Frame) and event.task != start.claim.slot.task:
            yield f"frame {event.index} is of another task"
            return
    latency = result.latency
    agrees = {
        "goal": result.goal == goal,
        "return": result.total_reward in (None, sum(rewards)),
        "highest reward": result.max_reward in (None, max(rewards, default=None)),
        "usage": (result.usage or {}) == dict(usage),
        "latency": latency is None or (latency.calls, latency.max_s) == (len(seconds), max(seconds, default=None)),
    }
    yield from (f"the result's {name} differs from its events" for name, holds in agrees.items() if not holds)


def _schedules(run: Run, slot: Slot) -> bool:
    """Whether the run's schedule has this slot. Only a run.json of format 1 or 2 has the slots' notes."""
    return (stated := run.slots.get(slot.name)) == slot and stated is not None and stated.notes in ({}, slot.notes)


def _unstated_conditions(run: Run) -> Iterator[str]:
    try:
        conditions = run.settings.imposed
    except UsageError as error:
        yield f"run.json's conditions cannot be read: {error}"
        return
    measured = conditions.delay is not None and conditions.delay.unit == "measured"
    if (conditions.modifiers, measured) != (run.protocol.conditions, run.protocol.measured_delay):
        yield "run.json's protocol ID states other conditions than its settings"


def _differing(stated: Settings, found: Mapping[str, object]) -> str:
    """A profile is the same in any letter case. A track's version is left to the protocol ID, which states it."""
    same = {
        "profile": str(stated.profile).casefold() == str(found.get("profile")).casefold(),
        "track": stated.track.partition("@")[0] == str(found.get("track")).partition("@")[0],
    }
    return ", ".join(name for name, value in found.items() if not same.get(name, getattr(stated, name) == value))
