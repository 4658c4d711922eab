"""A run's protocol as fields, and the protocol ID that they spell."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ProtocolSpec:
    """A track's protocol, and each departure from it. A field that is left at its default is no departure."""

    base: str
    """The track's own protocol ID."""
    rasteriser: str | None = None
    """Its name and version, if it drew the frames."""
    oracle: bool = False
    clip_actions: bool = False
    max_steps: int | None = None
    episode_seconds: float | None = None
    """0 for no wall clock, where the track has one."""
    state_only: bool = False
    seed: int | None = None
    """Only on a track where another seed is another protocol."""
    fresh_instances: bool = False
    """Whether that seed drew instances outside the track's bank."""
    excerpt: bool = False
    branch: int | None = None
    """The control at which the policy took over another run's episode."""
    conditions: str = ""
    """As `Conditions.modifiers` spells them."""
    measured_delay: bool = False
    repeats: bool = field(default=True, compare=False)
    """False for a user's env that was found not to repeat. The ID does not state it."""

    @property
    def id(self) -> str:
        modifiers = {
            f"+{self.rasteriser}": self.rasteriser is not None,
            "+oracle": self.oracle,
            "+clip": self.clip_actions,
            f"+steps{self.max_steps}": self.max_steps is not None,
            f"+wall{self.episode_seconds or 0:.15g}": self.episode_seconds is not None,
            "+state-only": self.state_only,
            "+fresh": self.fresh_instances,
            f"+seed{self.seed}": self.seed is not None,
            "+excerpt": self.excerpt,
            f"+from{self.branch}": self.branch is not None,
        }
        return self.base + "".join(name for name, applies in modifiers.items() if applies) + self.conditions
