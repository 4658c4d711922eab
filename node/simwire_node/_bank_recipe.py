"""Building the bank from its seeds. No policy runs here, so no draw is kept or dropped for being solvable."""

import random
from collections.abc import Callable, Iterable, Mapping

from simwire_node._bank import Bank, BankEpisode, BankInstance, BankTask, Domain, Property, pins_sha256
from simwire_node._bank_env import MODEL_GRID, STATE_GRID, digest, model_numbers, new_env, start, state_numbers
from simwire_node._tracks.adapt import DOMAINS, EXAMS, INSTANCES, PRACTICES, STRATA

_FORMAT_VERSION = 1
_OWNERS = {"task": ("model", "domains"), "instance": ("placement",), "episode": ("hand_start", "hidden")}
_HAND_SPREAD_M = 0.02
_DECIMALS = 4


def build_bank(tasks: Iterable[str], on_task: Callable[[str], None]) -> Bank:
    built = []
    for name in tasks:
        on_task(name)
        built.append(_task(name))
    return Bank(format_version=_FORMAT_VERSION, pins_sha256=pins_sha256(), owners=_OWNERS, tasks=tuple(built))


def _task(name: str) -> BankTask:
    model_sha256 = digest(model_numbers(new_env(name).model), MODEL_GRID)
    instances = tuple(_instance(name, number) for number in range(INSTANCES))
    return BankTask(name=name, model_sha256=model_sha256, domains=DOMAINS[name], instances=instances)


def _instance(task: str, number: int) -> BankInstance:
    """Meta-World itself draws the placement. Only `random()` is used here: Python keeps its sequence for ever."""
    draws = random.Random(f"simwire adapt {task} {number}")
    seed = int(draws.random() * 2**32)
    env = new_env(task)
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
    for position, stratum in enumerate(_strata(draws)):
        x, y, z = _rounded(low + (high - low) * draws.random() for low, high in hand_ranges)
        env = new_env(task)
        start(env, placement, (x, y, z))
        episode = BankEpisode(
            phase="practice" if position < PRACTICES else "exam",
            index=position % PRACTICES,
            hand_start=(x, y, z),
            stratum=stratum if DOMAINS[task] else None,
            hidden=_hidden(DOMAINS[task], stratum, draws),
            initial_state_sha256=digest(state_numbers(env), STATE_GRID),
        )
        episodes.append(episode)
    return BankInstance(seed=seed, placement=placement, episodes=tuple(episodes))


def _strata(draws: random.Random) -> list[int]:
    """Every block of five episodes has each stratum once, in an order of its own."""
    blocks = (PRACTICES + EXAMS) // STRATA
    return [stratum for _ in range(blocks) for stratum in sorted(range(STRATA), key=lambda _: draws.random())]


def _hidden(domains: Mapping[Property, Domain], stratum: int, draws: random.Random) -> dict[Property, float]:
    return {name: round(domain.at((stratum + draws.random()) / STRATA), _DECIMALS) for name, domain in domains.items()}


def _rounded(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(round(value, _DECIMALS) for value in values)
