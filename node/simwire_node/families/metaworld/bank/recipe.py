"""Building the bank from its seeds. No policy runs here, so no draw is kept or dropped for being solvable."""

import random
from collections.abc import Callable, Iterable
from pathlib import Path

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import write_whole
from simwire_node.families.metaworld.bank import env as banked
from simwire_node.families.metaworld.bank import record
from simwire_node.spec.adaptation import DECIMALS, INSTANCES, draw_hidden, draw_strata, phase_at
from simwire_node.spec.digests import MODEL_GRID, STATE_GRID, digest, model_numbers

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
    saved = f". Saved {output}, with the digest {bank.sha256}" * bool(output)
    count = sum(len(task.episodes) for task in built)
    return f"Rebuilt {count} episodes, and they match the bank {record.BANK_SHA256}{saved}"


def _task(name: str, on_task: Callable[[str], None]) -> record.BankTask:
    on_task(name)
    model_sha256 = digest(model_numbers(banked.new_env(name).model), MODEL_GRID)
    instances = tuple(_instance(name, number) for number in range(INSTANCES))
    return record.BankTask(name=name, model_sha256=model_sha256, domains=record.DOMAINS[name], instances=instances)


def _instance(task: str, number: int) -> record.BankInstance:
    """Meta-World itself draws the placement. Only `random()` is used here: Python keeps its sequence for ever."""
    draws = random.Random(f"simwire adapt {task} {number}")
    seed = int(draws.random() * 2**32)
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
    for position, stratum in enumerate(draw_strata(draws)):
        x, y, z = _rounded(low + (high - low) * draws.random() for low, high in hand_ranges)
        env = banked.new_env(task)
        banked.start(env, placement, (x, y, z))
        phase, index = phase_at(position)
        episode = record.BankEpisode(
            phase=phase,
            index=index,
            hand_start=(x, y, z),
            stratum=stratum if record.DOMAINS[task] else None,
            hidden=draw_hidden(record.DOMAINS[task], stratum, draws),
            initial_state_sha256=digest(banked.state_numbers(env), STATE_GRID),
        )
        episodes.append(episode)
    return record.BankInstance(seed=seed, placement=placement, episodes=tuple(episodes))


def _rounded(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(round(value, DECIMALS) for value in values)
