"""`--seed` on the tracks with a bank: other instances, which are never scored and are fit to train on."""

import json

import pytest

from simwire_bus.errors import UsageError
from simwire_bus.stored.run import Settings
from simwire_node.families.piper.bank.recipe import draw_conditions
from simwire_node.spec.adaptation import BANK_SEED, GROUP
from simwire_node.spec.resolve import plan_of, resolve
from tests.commands import invoke
from tests.faults.test_continue import Job, outcomes
from tests.support import serve, simwire, summary_of

TASKS = {"adapt": ("push-v3", "reach-v3"), "piper": ("box_insertion", "pitch_pot")}


def plan_for(track, **options):
    return resolve(Settings(track=track, tasks=TASKS[track][0], state_only_smoke=True, **options))


def start_of(plan, number):
    """What placed an episode, its hidden values, and its state."""
    simulator = plan.build(plan.slots[number], plan.seed)
    details = simulator.reset()
    values = details.get("hidden") or details["drawn"]
    hidden = [values[name] for name in plan.task_spec(simulator.task)["varying"]]
    return details["goal"], hidden, simulator.state_sha256()


@pytest.mark.parametrize("track", TASKS)
def test_another_seed_is_another_protocol_and_is_never_scored(track):
    bank, fresh = plan_for(track, seed=0), plan_for(track, seed=7)
    assert bank == plan_for(track) and fresh.protocol_id == f"{bank.protocol_id}+fresh+seed7"
    assert plan_of(fresh.new_run()) == fresh and bank.training_seed == 2000
    with pytest.raises(UsageError, match="only the bank"):
        resolve(Settings(track=track, seed=7, profile="mine"))


@pytest.mark.parametrize("track", TASKS)
def test_a_seed_gives_its_own_episodes_every_time(track):
    bank, seven, again, eight = (start_of(plan_for(track, seed=seed), 10) for seed in (0, 7, 7, 8))
    assert seven == again
    assert all(len(set(map(str, values))) == 3 for values in zip(bank, seven, eight, strict=True))


@pytest.mark.parametrize("track", TASKS)
def test_the_banks_own_seed_draws_the_bank(track):
    schedule = plan_for(track).track.schedule
    tasks = list(schedule.tasks.values())
    assert schedule.fresh.layout(tasks, BANK_SEED) == schedule.layout(tasks, schedule.episodes)


def test_a_fresh_slot_notes_the_stratum_that_its_episode_has():
    slots = plan_for("piper", seed=7).slots
    assert [slot.notes["stratum"] for slot in slots] == [draw_conditions(s.task, s.episode, 7).stratum for s in slots]


def test_an_earlier_bank_has_no_fresh_instances_and_is_not_rebuilt():
    with pytest.raises(UsageError, match="fixes its own seeds"):
        resolve(Settings(track="piper@1", seed=7))
    for track in ("piper@1", "mt50"):
        assert "choose adapt or piper" in simwire("bank", "--track", track, status=2)


@pytest.mark.parametrize("track", ["piper", pytest.param("adapt", marks=pytest.mark.sweep)])
def test_the_witness_plays_fresh_instances_and_they_verify_replay_and_export(track, tmp_path):
    run, small = tmp_path / "run", "head:64x48" if track == "piper" else "corner4:64x64"
    schedule = ["--track", track, "--seed", 7, "--tasks", TASKS[track][1], "--instances", 1, "--episodes", 1]
    options = ["--policy", "expert", "--renderer", "raster", "--cameras", small, "--output-dir", run]
    assert "drawn afresh outside the bank" in simwire("eval", *schedule, *options)
    summary = summary_of(run)
    assert not summary["scored"] and [(row["episode"], row["success"]) for row in summary["episodes"]] == [
        (GROUP, True)
    ]
    assert "<b>FRESH</b>" in (run / "report.html").read_text()
    assert "Verified: 1 episode" in invoke("verify", run) and "Confirmed: 1 outcome" in simwire("replay", run)
    invoke("export", run, "--output-dir", tmp_path / "data")
    assert json.loads((tmp_path / "data/meta/simwire.json").read_text())["seed"] == 7


@pytest.mark.sweep
@pytest.mark.parametrize("track", TASKS)
def test_fresh_instances_are_the_same_in_shards_and_after_a_break(track, tmp_path):
    schedule = ["--track", track, "--seed", 7, "--tasks", ",".join(TASKS[track]), "--instances", 2, "--episodes", 2]
    schedule += ["--max-steps", 4, "--renderer", "raster", "--evidence", "video"]
    for name in ("whole", "first", "second"):
        (tmp_path / name).mkdir()
    whole = Job(tmp_path / "whole", *schedule)
    first, second = (Job(tmp_path / name, *schedule, "--shard", f"{n}/2") for n, name in enumerate(("first", "second")))
    whole.play(), second.play()
    first.follow(first.play(mishaps=["node.2"], status=1))
    simwire("merge", first.run, second.run, "--output-dir", tmp_path / "merged")
    assert outcomes(tmp_path / "merged") == outcomes(whole.run) and summary_of(first.run)["continued"] == 1
    assert "Verified: 4 episodes" in simwire("verify", tmp_path / "merged")
    assert "Confirmed: 4 outcomes" in simwire("replay", tmp_path / "merged", "--pixels")


@pytest.mark.sweep
@pytest.mark.parametrize("track", TASKS)
def test_a_development_node_resets_to_the_episodes_of_any_seed(track):
    with serve("--dev", "--track", track, "--state-only-smoke", "--oracle") as node, node.actor() as actor:
        for seed in (7, 0):
            oracle = actor.reset(task=TASKS[track][0], seed=seed, index=20)["observation"]["oracle"]
            simulator = (plan := plan_for(track, seed=seed)).build(plan.slots[20], seed)
            simulator.reset()
            assert oracle["seed"] == seed and (oracle["native"] == simulator.observation).all()


@pytest.mark.sweep
def test_the_command_rebuilds_a_task_of_pipers_bank(tmp_path):
    said = simwire("bank", "--track", "Piper", "--tasks", "pitch_pot", "--output", tmp_path / "bank.json")
    assert "Rebuilt 45 episodes, and they match" in said
    assert len(json.loads((tmp_path / "bank.json").read_text())["pitch_pot"]["episodes"]) == 45
