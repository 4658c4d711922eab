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


def test_meta_worlds_benchmarks_are_sets_in_the_packages_order():
    from metaworld import env_dict

    native = {"MT10": env_dict.MT10_V3, "MT50": env_dict.MT50_V3}
    native |= {f"ML{n}-{part}": getattr(env_dict, f"ML{n}_V3")[part] for n in (10, 45) for part in ("train", "test")}
    assert {name: select_tasks(name) for name in CATALOG.sets} == {name: tuple(each) for name, each in native.items()}
    assert select_tasks("ml10 test") == select_tasks(" Ml10_TEST,") == select_tasks("ML10-test")
    assert len(select_tasks("ML45-train,ML45-test")) == 50


def test_a_set_is_refused_whole_by_a_track_that_lacks_part_of_it():
    with pytest.raises(UsageError, match="no task push-v3, which is in MT10"):
        CATALOG.select("mt10", ["reach-v3"])
    with pytest.raises(UsageError, match="Did you mean ML10-test"):
        select_tasks("ml10-tst")
