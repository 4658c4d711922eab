import hashlib
from collections import Counter

import pytest
from metaworld.env_dict import MT50_V3

from simwire_pins._catalog import TASKS, select_tasks


def test_the_catalog_is_the_published_one_in_native_order():
    lines = "\n".join("\t".join(task) for task in TASKS.values())
    assert (
        hashlib.sha256(lines.encode()).hexdigest() == "210873da013aba4cdb97810e7619a70545c22b4a14828199bb56dffc2cf49e4f"
    )
    assert list(TASKS) == list(MT50_V3)
    assert Counter(task.bucket for task in TASKS.values()) == {"easy": 28, "medium": 11, "hard": 6, "very_hard": 5}


def test_aliases_become_canonical_names_in_the_order_given():
    aliases = "sweep-into-goal-v3,nut-assembly-v3,nut-disassemble-v3,door-v3,peg-insertion-side-v3"
    assert select_tasks(aliases) == (
        "sweep-into-v3",
        "assembly-v3",
        "disassemble-v3",
        "door-open-v3",
        "peg-insert-side-v3",
    )


@pytest.mark.parametrize("typed", [" Push-V3 , REACH-v3,", "push-v3 reach-v3", "push-v3\r\nreach-v3"])
def test_case_and_spaces_do_not_matter(typed):
    assert select_tasks(typed) == ("push-v3", "reach-v3")


@pytest.mark.parametrize("typed", ["very_hard", "Very Hard", "very-hard"])
def test_a_bucket_selects_its_tasks(typed):
    assert select_tasks(typed) == (
        "disassemble-v3",
        "pick-place-wall-v3",
        "stick-push-v3",
        "stick-pull-v3",
        "shelf-place-v3",
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("reach-v3,reach-v3", "selected twice"),
        ("door-v3,door-open-v3", "door-open-v3 is selected twice"),
        ("easy,reach-v3", "selected twice"),
        ("reech-v3", "Did you mean reach-v3"),
        ("pick-place-v2", "Did you mean pick-place-v3"),
        (" , ", "no task is selected"),
    ],
)
def test_a_bad_selection_is_refused_by_name(typed, message):
    with pytest.raises(ValueError, match=message):
        select_tasks(typed)
