"""What the harness has done in the Python of a user's env. Importing this loads no Gymnasium."""

from collections.abc import Callable

import msgspec

from simwire_bus.stored.env import EnvDescription
from simwire_bus.wire.channel import answer_jobs
from simwire_node.gym._sources import Stamp, files_of, stamps_of
from simwire_node.gym.loading import check_envs, enter_location


class ProbeEnv(msgspec.Struct, tag=True, frozen=True):
    """Describe an env. A process does so only once."""

    id: str
    arguments: str
    max_steps: int | None
    success_key: str | None


class CheckEnvs(msgspec.Struct, tag=True):
    """Fail unless this Python has these envs as they are described. It has no reply."""

    envs: tuple[EnvDescription, ...]


class EnvProbed(msgspec.Struct, tag=True):
    """An env's description, and the files that it rests on."""

    env: EnvDescription
    stamps: list[Stamp]

    def still_holds(self) -> bool:
        return stamps_of(stamp[0] for stamp in self.stamps) == self.stamps


Job = ProbeEnv | CheckEnvs


def main() -> int:
    return answer_jobs(Job, _work)


def _work(job: Job, reply: Callable[[EnvProbed], None]) -> None:
    enter_location()
    if isinstance(job, CheckEnvs):
        check_envs(job.envs)
        return
    from simwire_node.gym._probe import probe

    env = probe(job.id, job.arguments, job.max_steps, job.success_key)
    reply(EnvProbed(env, stamps_of(files_of(env.sources.packages, env.sources.files).values())))
