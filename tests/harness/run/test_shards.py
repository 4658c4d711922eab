"""Shards, `merge`, and a profile that is played from two directories."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simwire_bus.errors import UsageError
from simwire_bus.stored.run import Settings
from simwire_harness.run.merge import _shards_with
from simwire_node.spec.resolve import resolve
from tests.commands import invoke
from tests.faults.test_continue import FRAGILE, SCHEDULE, Job, outcomes
from tests.node.families.toy.test_toy import TOYS
from tests.support import simwire, summary_of

SCORED = [*SCHEDULE, "--profile", "p"]

pytestmark = pytest.mark.usefixtures("toy_family")


def play(folder, name, *options, status=0):
    """Each as on a machine of its own, with its own ledger."""
    env = {**TOYS, "ORDERS": folder, "SIMWIRE_HOME": folder / f"home-{name}"}
    return simwire(
        "eval", "--policy", FRAGILE, *SCORED, *options, "--output-dir", folder / name, env=env, status=status
    )


def merge(*parts, into, status=0):
    return simwire("merge", *parts, "--output-dir", into, env=TOYS, status=status)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    play(folder, "whole")
    assert "A shard has no" in play(folder, "0", "--shard", "0/2")
    (folder / "raise.6").touch()
    play(folder, "1", "--shard", " 1 / 2", "--continue")
    return folder


@given(st.sampled_from(["mt50", "starvla", "adapt", "plus"]), st.integers(1, 7))
def test_the_shards_hold_each_episode_once_and_no_group_is_split(track, total):
    shards = [resolve(Settings(track=track, shard=f"{number}/{total}")).slots for number in range(total)]
    names = sorted(slot.name for shard in shards for slot in shard)
    assert names == sorted(slot.name for slot in resolve(Settings(track=track)).slots) and all(shards)
    groups = [{slot.group for slot in shard} - {None} for shard in shards]
    assert sum(map(len, groups)) == len(set().union(*groups))


@pytest.mark.parametrize("shard", ["2/2", "1", "-1/2", "0/0", "one/two", "0/51"])
def test_a_shard_that_does_not_exist_is_refused(shard):
    with pytest.raises(UsageError, match="--shard"):
        resolve(Settings(shard=shard))


def test_a_merged_run_is_the_whole_run_and_needs_none_of_its_parts(runs, tmp_path):
    parts, merged = [shutil.copytree(runs / name, tmp_path / name) for name in "01"], tmp_path / "merged"
    assert "play --shard 1/2" in merge(parts[0], into=merged, status=1)
    assert not summary_of(merged)["complete"]
    merge(*parts, into=merged)
    for part in parts:
        shutil.rmtree(part)
    moved = merged.rename(tmp_path / "moved")
    ours, theirs = summary_of(moved), summary_of(runs / "whole")
    assert outcomes(moved) == outcomes(runs / "whole") and (ours["continued"], ours["mixed"]) == (1, False)
    assert all(ours[name] == theirs[name] for name in ("score", "interval", "protocol_id", "label", "scored"))
    assert "Verified: 2 episodes" in invoke("verify", moved)
    assert "26 of 26 pictures are identical" in simwire("replay", moved, "--pixels", "--workers", 1, env=TOYS)


def test_an_episode_with_two_outcomes_is_refused(runs, tmp_path):
    assert "was played both in" in merge(runs / "0", runs / "whole", into=tmp_path / "merged", status=2)
    assert not (tmp_path / "merged").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--max-steps", 3], "under other conditions"), (["--policy-args", '{"name": "other"}'], "by another policy")],
)
def test_mixed_parts_are_refused(runs, tmp_path, options, cause):
    play(tmp_path, "other", "--shard", "1/2", *options)
    assert cause in merge(runs / "0", tmp_path / "other", into=tmp_path / "merged", status=2)


@pytest.mark.sweep
def test_a_profile_that_goes_on_in_another_directory_gives_a_folder_that_stands_alone(runs, tmp_path):
    job = Job(tmp_path, *SCORED)
    job.play(mishaps=["term.6"], status=1)
    job.play("--continue", "--output-dir", tmp_path / "second")
    shutil.rmtree(job.run)
    assert outcomes(tmp_path / "second") == outcomes(runs / "whole")
    assert "Verified: 2 episodes" in invoke("verify", tmp_path / "second")


def test_a_merged_run_exports_and_a_later_merge_names_only_the_shards_that_it_lacks(runs, tmp_path):
    merge(runs / "0", runs / "1", into=tmp_path / "merged")
    simwire("export", tmp_path / "merged", "--scored-goals", "--output-dir", tmp_path / "dataset", env=TOYS)
    assert json.loads((tmp_path / "dataset/meta/info.json").read_text())["total_episodes"] == 2
    whole = resolve(Settings(track="starvla", tasks="reach-v3", episodes=3)).new_run()
    assert list(_shards_with({whole.schedule[2].name}, whole, 3)) == ["2/3"]


def test_robustness_refuses_the_manifest_of_a_shard(runs):
    assert "is a shard's" in invoke("robustness", "--policy", "zero", "--manifest", runs / "0", status=2)
