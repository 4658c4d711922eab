import pytest

from simwire_bus.errors import UsageError
from simwire_node.families.metaworld.catalog import CATALOG


def select_tasks(typed):
    return CATALOG.select(typed, CATALOG.tasks)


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
    with pytest.raises(UsageError, match=message):
        select_tasks(typed)
