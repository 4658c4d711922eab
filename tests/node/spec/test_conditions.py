"""What the options of conditions mean, what is refused, and what an episode draws."""

import re
from dataclasses import replace

import pytest

from simwire_bus.errors import UsageError
from simwire_bus.stored.conditions import LEVELS, LOOKS, read_conditions
from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Settings
from simwire_node.spec.family import all_tracks
from simwire_node.spec.looks import EpisodeLooks
from simwire_node.spec.resolve import resolve
from simwire_node.spec.simulator import Round
from simwire_node.spec.wording import EpisodeWording, read_paraphrases

CLEAN = resolve(Settings())
SLOT = Slot("reach-v3", 0, "easy")


@pytest.mark.parametrize(
    ("options", "modifiers"),
    [
        ({"delay": " 3 "}, "+delay3"),
        ({"delay": "0.1 S"}, "+delay100ms"),
        ({"delay": "12.50ms"}, "+delay12.5ms"),
        ({"delay": "Measured"}, "+delay-measured"),
        ({"perturb": "Noise: 3, camera NO_INSTRUCTION:1"}, "+camera2-v1+noise3-v1+no-instruction"),
        ({"cameras": "GRIPPERpov:64X32:Depth,corner2"}, "+cameras-gripperPOV.64x32.depth-corner2.480x480.rgb"),
        ({"delay": "0ms", "perturb": "none", "cameras": "corner2:480"}, ""),
    ],
)
def test_a_condition_has_one_name_however_it_was_typed(options, modifiers):
    plan = resolve(Settings(**options))
    assert (plan.protocol_id, plan.slots) == (CLEAN.protocol_id + modifiers, CLEAN.slots)
    assert resolve(plan.settings) == plan and (plan == CLEAN) == (not modifiers)
    assert resolve(replace(plan.settings, renderer="raster")).protocol.base == CLEAN.protocol_id


def test_the_longest_protocol_id_can_name_a_folder():
    cameras = ",".join(f"{camera.name}:2048:depth" for camera in CLEAN.family.views)
    everything = {"delay": "59999.999999ms", "perturb": ",".join([*LOOKS, "no-instruction"]), "cameras": cameras}
    plan = resolve(Settings(**everything, renderer="raster", clip_actions=True, max_steps=399))
    assert len(plan.protocol_id.rpartition("/")[2]) < 200 and len(plan.cameras) == len(CLEAN.family.views)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"delay": text}, "whole controls") for text in ("0.1", "-1", "", "nan", "3 steps", "٣")),
        ({"delay": "1001"}, "limit is 1000 controls"),
        ({"delay": "61s"}, "limit is 60000 ms"),
        ({"delay": "0.1ms"}, "least time is 1ms"),
        ({"perturb": "lights"}, "choose from camera, light"),
        ({"perturb": "light:0"}, "1, 2 or 3"),
        ({"perturb": "light:1,light:3"}, "light twice"),
        ({"perturb": " ,"}, "is empty"),
        ({"perturb": "wording,no-instruction"}, "leave out one"),
        ({"perturb": "noise,wording", "state_only_smoke": True}, "leave out --perturb noise$"),
        ({"perturb": "light", "track": "metaworld"}, "no camera on the metaworld track"),
        ({"cameras": "wrist"}, "it offers .*gripperPOV"),
        ({"cameras": "corner2:225"}, "even number from 16 to 2048"),
        ({"cameras": "corner2:big"}, "write a name, then"),
        ({"cameras": "corner2,Corner2:64"}, "corner2 twice"),
    ],
)
def test_a_condition_that_cannot_be_had_is_refused_with_its_cause(options, message):
    with pytest.raises(UsageError, match=message):
        resolve(Settings(**options))


def test_a_time_is_rounded_up_to_the_tasks_controls_and_no_further():
    rates = (80, 20, 50)
    assert [read_conditions("100ms").delay.controls(hz) for hz in rates] == [8, 2, 5]
    assert [read_conditions("140ms").delay.controls(hz) for hz in rates] == [12, 3, 7]
    assert [read_conditions("measured").delay.controls(50, took) for took in (0.0, 1e-6, 0.14, 0.1401)] == [0, 1, 7, 8]


def drawn(levels, seed=1, slot=SLOT):
    return EpisodeLooks(levels, seed, slot, ["table"]).stated(["corner2"])


@pytest.mark.parametrize("kind", LOOKS)
def test_a_draw_depends_on_the_seed_the_task_and_the_episode_alone(kind):
    alone = drawn({kind: 2})[kind]
    assert alone == drawn(dict.fromkeys(LOOKS, 3) | {kind: 2}, slot=replace(SLOT, bucket="", group="g"))[kind]
    others = [{"seed": 2}, {"slot": replace(SLOT, episode=1)}, {"slot": replace(SLOT, task="push-v3")}]
    assert all(drawn({kind: 2}, **other)[kind] != alone for other in others)


def test_wording_keeps_what_a_round_asks_and_no_instruction_leaves_no_word():
    def told(levels):
        words = EpisodeWording(levels, 1, SLOT, "Reach.", CLEAN.family.paraphrases)
        return words.instruction, words.told("Reach. Now red.", Round("Reach.", "Now red.", 1))

    text, reworded = told({"wording": 3})
    assert text != "Reach." and reworded == (f"{text} Now red.", Round(text, "Now red.", 1))
    assert told({"no-instruction": 0}) == ("", ("", Round("", "", 1)))


COLOURS_AND_NUMBERS = r"\b(?:red|green|blue|yellow|orange|purple|white|black|gr[ae]y|\d+(?:\.\d+)?)\b"


@pytest.mark.parametrize("name", ["mt50", "lerobot", "piper", "libero"])
def test_every_task_has_paraphrases_at_every_level_that_keep_its_colours_and_numbers(name):
    family, track = all_tracks()[name]
    known, tasks = read_paraphrases(family.paraphrases), track.schedule.tasks.values()
    assert known.keys() == {(task.name, level) for task in tasks for level in LEVELS}
    texts = [text for each in known.values() for text in each]
    assert not set(texts) & {task.instruction for task in tasks}
    for task in tasks:
        facts = set(re.findall(COLOURS_AND_NUMBERS, task.instruction.lower())) - {"90", "180"}  # or a part of a turn
        for text in (text for level in LEVELS for text in known[task.name, level]):
            assert set(re.findall(COLOURS_AND_NUMBERS, text.lower())) - {"90", "180"} == facts, text
