"""Drawing the bank, and fresh instances. No policy runs here, so none is kept or dropped for being solvable."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import write_whole
from simwire_node.families.metaworld.bank import env as banked
from simwire_node.families.metaworld.bank import record
from simwire_node.families.metaworld.simulator import MetaWorld
from simwire_node.spec.adaptation import BANK_SEED, DECIMALS, GROUP, INSTANCES, draw_hidden, phase_at
from simwire_node.spec.digests import MODEL_GRID, STATE_GRID, digest, model_numbers
from simwire_node.spec.simulator import EpisodeSpec

_FORMAT_VERSION = 1
_OWNERS = {"task": ("model", "domains"), "instance": ("placement",), "episode": ("hand_start", "hidden")}
_HAND_SPREAD_M = 0.02


def rebuild(tasks: Iterable[str], on_task: Callable[[str], None], output: Path | None) -> str:
    """Build some tasks' episodes again, save them if asked to, and say that they are the shipped ones, or raise."""
    built = tuple(_task(name, on_task) for name in tasks)
    bank = record.Bank(format_version=_FORMAT_VERSION, pins_sha256=record.pins_sha256(), owners=_OWNERS, tasks=built)
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        write_whole(output, bank.to_json())
    if different := record.differing_parts(bank, record.shipped_bank()):
        raise SimwireError(f"this installation does not reproduce the bank. These differ: {'; '.join(different)}")
    saved = f". Saved {output}, with the digest {bank.sha256}" if output else ""
    count = sum(len(task.episodes) for task in built)
    return f"Rebuilt {count} episodes, and they match the bank {record.BANK_SHA256}{saved}"


def _task(name: str, on_task: Callable[[str], None]) -> record.BankTask:
    on_task(name)
    model_sha256 = digest(model_numbers(banked.new_env(name).model), MODEL_GRID)
    instances = tuple(_instance(name, number) for number in range(INSTANCES))
    return record.BankTask(name=name, model_sha256=model_sha256, domains=record.DOMAINS[name], instances=instances)


def from_seed(spec: EpisodeSpec) -> MetaWorld:
    """The simulator of a fresh episode, which is drawn as the bank's were."""
    number, position = divmod(spec.slot.episode, GROUP)
    instance = _draw_instance(spec.slot.task, number, spec.seed)
    return banked.in_condition(spec, instance.placement, instance.episodes[position])


def _instance(task: str, number: int) -> record.BankInstance:
    instance, episodes = _draw_instance(task, number, BANK_SEED), []
    for episode in instance.episodes:
        env = banked.new_env(task)
        banked.start(env, instance.placement, episode.hand_start)
        episodes.append(replace(episode, initial_state_sha256=digest(banked.state_numbers(env), STATE_GRID)))
    return replace(instance, episodes=tuple(episodes))


@lru_cache(maxsize=INSTANCES)
def _draw_instance(task: str, number: int, simulator_seed: int) -> record.BankInstance:
    """An instance whose episodes have no digests yet. Meta-World itself draws the placement."""
    draws, seed, strata = record.begin_draws(task, number, simulator_seed)
    env = banked.new_env(task)
    hand_ranges = [
        (max(usual - _HAND_SPREAD_M, low), min(usual + _HAND_SPREAD_M, high))
        for usual, low, high in zip(
            env.hand_init_pos.tolist(), env.mocap_low.tolist(), env.mocap_high.tolist(), strict=True
        )
    ]
    env.seed(seed)
    env.seeded_rand_vec, env._freeze_rand_vec = True, False
    env.reset()
    placement = _rounded(env._last_rand_vec.tolist())
    episodes = []
    for position, stratum in enumerate(strata):
        x, y, z = _rounded(low + (high - low) * draws.random() for low, high in hand_ranges)
        phase, index = phase_at(position)
        episode = record.BankEpisode(
            phase=phase,
            index=index,
            hand_start=(x, y, z),
            stratum=stratum if record.DOMAINS[task] else None,
            hidden=draw_hidden(record.DOMAINS[task], stratum, draws),
            initial_state_sha256="",
        )
        episodes.append(episode)
    return record.BankInstance(seed=seed, placement=placement, episodes=tuple(episodes))


def _rounded(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(round(value, DECIMALS) for value in values)
