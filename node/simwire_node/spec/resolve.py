"""From what the user asked for, or from a stored run, to a plan."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.records import Budgets
from simwire_bus.stored.run import Run, Settings, differences
from simwire_node.spec.conditions import apply_conditions
from simwire_node.spec.env_family import env_family, refuse_env_options
from simwire_node.spec.excerpt import excerpt_of, groups_of
from simwire_node.spec.family import Family, find_track
from simwire_node.spec.plan import Plan
from simwire_node.spec.shard import Shard
from simwire_node.spec.track import Track

MAX_SEED = 2**32 - 1


def family_and_track(settings: Settings) -> tuple[Family, Track]:
    """Those that the settings name, or those of the user's envs."""
    if settings.envs:
        return env_family(settings)
    refuse_env_options(settings)
    return find_track(settings.track)


def resolve(settings: Settings) -> Plan:
    """Fill in the track's values, and refuse what the track does not allow."""
    family, track = family_and_track(settings)
    version = settings.track.strip().partition("@")[2]
    if own_track := track.schedule.tracks_of_sets.get(",".join(family.catalog.words(settings.tasks))):
        family, track = find_track(own_track)
    schedule, excerpt = track.schedule, excerpt_of(settings, track)
    episodes = _episodes(replace(settings, episodes=None) if groups_of(track) else settings, track)
    tasks = family.catalog.select(settings.tasks, schedule.tasks)
    orientation = settings.image_orientation or next(iter(track.protocol_ids))
    if orientation not in track.protocol_ids:
        raise UsageError(f"the {track.name} track has only --image-orientation {' or '.join(track.protocol_ids)}")
    if settings.clip_actions and not track.actions.may_clip:
        raise UsageError(f"the {track.name} track never clips an action: leave out --clip-actions")
    seed, budgets = _seed(settings, track, episodes), _budgets(settings, track, tasks)
    conditions, track = apply_conditions(settings, family, track, tasks)
    if not settings.state_only_smoke and any(track.observation_of(name).cameras for name in schedule.tasks):
        family.require_renderer(settings.renderer)
    if settings.geometry and not family.has_geometry:
        raise UsageError(f"the {family.name} family has no geometry truth: leave out --geometry")
    shard = None if settings.shard is None else Shard.read(settings.shard)
    if shard and settings.dev:
        raise UsageError("a development node has no schedule to share: leave out --shard")
    stated: dict[str, Any] = vars(budgets) | conditions.as_options()
    resolved = replace(
        settings,
        track=f"{track.name}@{version}" if version else track.name,
        tasks=",".join(tasks),
        schedule=None,
        seed=seed,
        episodes=(excerpt and excerpt.episodes) or episodes,
        instances=",".join(map(str, excerpt.instances)) if excerpt and excerpt.instances else None,
        image_orientation=orientation,
        renderer=settings.renderer if any(track.observation_of(name).cameras for name in schedule.tasks) else "native",
        clip_actions=settings.clip_actions and track.actions.clip == "none",
        shard=str(shard) if shard and shard.total > 1 else None,
        profile=_profile(settings),
        **stated,
    )
    slots = () if settings.dev else tuple(schedule.slots(tasks, episodes, seed))
    if excerpt:
        slots = tuple(excerpt.cut(slots))
    if branch := settings.branch:
        slots = tuple(slot for slot in slots if (slot.task, slot.episode) == (branch.task, branch.episode))
    if shard:
        slots = shard.cut(slots, by_task=any(track.clock_of(name).task_seconds for name in tasks))
    return Plan(resolved, family, track, tasks, seed, orientation, budgets, slots, excerpt is not None)


def plan_of(run: Run, **changes: Any) -> Plan:
    """The conditions of a stored run, set up again. Refused if this installation would make them differently."""
    versions = with_earlier_versions(resolve(run.settings))
    plan = next((each for each in versions if each.protocol_id == run.protocol_id), versions[0])
    if different := differences(run.conditions(), plan.new_run().conditions()):
        raise SimwireError(f"this simwire cannot set up the run's conditions again: it states {different}")
    noted = zip(plan.slots, run.schedule, strict=False)  # only formats 1 and 2 have the notes
    if plan.slots != run.schedule or any(stored.notes not in ({}, slot.notes) for slot, stored in noted):
        raise SimwireError("this simwire cannot set up the run's conditions again: the episodes' conditions differ")
    return resolve(replace(plan.settings, **changes)) if changes else plan


def with_earlier_versions(plan: Plan) -> list[Plan]:
    """The plan, and then the same settings on each earlier version of its track."""
    versions = reversed(list(enumerate(plan.track.earlier, 1)))
    names = (f"{plan.track.name}@{n}" for n, old in versions if old.schedule.any_seed or old.schedule.seed == plan.seed)
    return [plan, *(resolve(replace(plan.settings, track=name)) for name in names)]


def _episodes(settings: Settings, track: Track) -> int:
    own, most, longer = track.schedule.episodes, track.schedule.max_episodes, track.schedule.longer_track
    episodes = settings.episodes or own
    advice = f" For several episodes a task, use --track {longer}." if longer else ""
    if own == 1 and (settings.schedule == "full" or settings.tasks.strip().lower() == "full"):
        option = "--schedule" if settings.schedule == "full" else "--tasks"
        raise UsageError(
            f"the {track.name} track has no full schedule, and plays one episode a task: leave out {option}.{advice}"
        )
    if most is None and episodes != own:
        raise UsageError(
            f"the {track.name} track plays exactly {own} a task, not {episodes}: leave out --episodes.{advice}"
        )
    if most is not None and episodes > most:
        raise UsageError(f"--episodes is {episodes}, and the limit is {most}")
    return episodes


def _seed(settings: Settings, track: Track, episodes: int) -> int:
    seed = track.schedule.seed if settings.seed is None else settings.seed
    if not track.schedule.any_seed and seed != track.schedule.seed:
        raise UsageError(f"the {track.name} track fixes its own seeds: leave out --seed")
    if not 0 <= seed <= MAX_SEED:
        raise UsageError(f"the seed must be from 0 to {MAX_SEED}")
    if settings.profile is not None and track.schedule.fresh_under(seed):
        raise UsageError(f"only the bank of the {track.name} track is scored: leave out --profile, or --seed")
    if overlap := track.schedule.overlap(seed, range(episodes)):
        raise UsageError(overlap)
    return seed


def _budgets(settings: Settings, track: Track, tasks: Sequence[str]) -> Budgets:
    """A limit in which the track's tasks differ stays None, unless it is given."""
    clock, clocks = track.shared_clock, [track.clock_of(task) for task in tasks]
    longest = max(each.horizon or math.inf for each in clocks)
    if settings.max_steps and settings.max_steps > longest:
        whose = f"the {track.name} track's" if clock.horizon else "the selected tasks' longest"
        raise UsageError(
            f"--max-steps is {settings.max_steps}, and {whose} horizon of {longest} "
            "controls can be lowered but not raised"
        )
    for name in ("episode_seconds", "task_seconds"):
        if getattr(settings, name) and not any(getattr(each, name) for each in clocks):
            raise UsageError(f"the {track.name} track has no such limit: leave out --{name.replace('_', '-')}")
    return Budgets(
        max_steps=settings.max_steps or clock.horizon,
        max_policy_calls=settings.max_policy_calls,
        replan_interval=settings.replan_interval or track.actions.replan_interval,
        episode_seconds=settings.episode_seconds or clock.episode_seconds,
        task_seconds=settings.task_seconds or clock.task_seconds,
    )


def _profile(settings: Settings) -> str | None:
    if settings.profile is None:
        return None
    if settings.branch:
        raise UsageError("a rerun is never scored: leave out --profile")
    for name in ("oracle", "dev", "state_only_smoke"):
        if getattr(settings, name):
            raise UsageError(f"a run with --{name.replace('_', '-')} is never scored: leave out --profile")
    profile = settings.profile.strip()
    if not re.fullmatch(r"\w[\w.+ -]{0,59}", profile):
        raise UsageError(
            f"the profile {profile[:80]!r} names a folder: use up to 60 letters, digits, spaces and . _ + -, "
            "starting with a letter or a digit"
        )
    return profile
