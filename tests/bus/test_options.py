"""The record of options, and the one check of their values."""

from collections import UserDict, UserList
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from simwire_bus.errors import UsageError
from simwire_bus.flags import flags_of
from simwire_bus.options import Options, ServeOptions
from simwire_bus.stored.run import Settings


@pytest.mark.parametrize(
    ("name", "value", "stored"),
    [
        ("tasks", UserList(["reach-v3", "push-v3"]), "reach-v3,push-v3"),
        ("instances", range(2), "0,1"),
        ("instances", np.arange(2), "0,1"),
        ("perturb", [], "none"),
        ("cameras", (), "none"),
        ("delay", 3.0, "3"),
        ("evidence", "Actions ", "actions"),
        ("episodes", np.int64(3), 3),
        ("task_seconds", 2, 2.0),
        ("oracle", np.True_, True),
        ("oracle", "no", False),
        ("policy_args", UserDict(path=Path("a"), sizes=UserList([1])), '{"path": "a", "sizes": [1]}'),
    ],
)
def test_a_value_may_come_in_any_type_that_can_mean_it(name, value, stored):
    assert Options().updated({name: value}).stated() == {name: stored}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("workers", 1025, "from 1 to 1024"),
        ("seed", True, "whole number"),
        ("task_seconds", float("nan"), "number of seconds"),
        ("oracle", "perhaps", "true or false"),
        ("evidence", "all", "frames or video or actions"),
        ("track", ["mt50"], "one value"),
        ("instances", ["a"], "list of numbers"),
        ("policy_args", {"model": object()}, "made of numbers, text"),
        ("output_dir", __file__, "is a file"),
        ("manifest", "no-such-run", "does not exist"),
    ],
)
def test_a_bad_value_is_refused_under_the_name_that_it_was_given_by(name, value, cause):
    with pytest.raises(UsageError, match=f"{name} in the call: .*{cause}"):
        Options().updated({name: value}, "the call")
    with pytest.raises(UsageError, match=f"--{name.replace('_', '-')}: .*{cause}"):
        Options().updated({name: value})


def test_only_what_was_given_replaces_a_runs_settings_and_none_takes_it_back():
    options = Options().updated({"renderer": "native", "seed": 1, "workers": 2}).updated({"seed": None})
    assert options.over(Settings(renderer="raster", seed=7)) == Settings(seed=7)


def test_every_stored_setting_has_a_flag():
    found_out = {"envs", "branch"}
    assert {field.name for field in fields(Settings)} - flags_of(ServeOptions).keys() == found_out
