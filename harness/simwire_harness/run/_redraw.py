"""The replay that gives back the frames which a kill took from both the node and the recorder."""

import os
from collections.abc import Generator
from pathlib import Path

from simwire_bus.stored.events import EpisodeStart, Frame
from simwire_bus.stored.run import Run
from simwire_harness.console import note
from simwire_harness.process.children import Children
from simwire_harness.process.family_python import start_replay_process
from simwire_harness.process.own_env import find_envs
from simwire_node.replay.jobs import ConfirmEpisode, DrawnFrame, ReplaySetup
from simwire_node.spec.env_family import LOCATION_VARIABLE
from simwire_node.spec.resolve import plan_of


def replay_frames(run: Run, start: EpisodeStart, folder: Path) -> Generator[tuple[Frame, Frame], None, None]:
    """Each frame of the event log in `folder`, with the one that a replay draws, for as long as the replay agrees."""
    if LOCATION_VARIABLE not in os.environ:  # which a command that has played the run has set
        find_envs(run.settings)
    note(f"Drawing again the frames of {start.claim.folder} that were not stored in time.")
    setup = ReplaySetup(plan_of(run, construction="cached", geometry=False, evidence="frames").settings, "recorded")
    with Children() as children:
        for reply in start_replay_process(run.track, children).do(ConfirmEpisode(setup, folder, start, None)):
            if isinstance(reply, DrawnFrame) and reply.recorded:
                yield reply.recorded, reply.frame
