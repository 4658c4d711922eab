import hashlib
from collections import Counter

from metaworld.env_dict import MT50_V3

from simwire_node.families.metaworld.catalog import TASKS
from simwire_pins.metaworld.catalog import ROWS


def test_the_catalog_is_the_published_one_in_native_order():
    lines = "\n".join("\t".join(row) for row in ROWS)
    assert (
        hashlib.sha256(lines.encode()).hexdigest() == "210873da013aba4cdb97810e7619a70545c22b4a14828199bb56dffc2cf49e4f"
    )
    assert list(TASKS) == list(MT50_V3)
    assert Counter(task.bucket for task in TASKS.values()) == {"easy": 28, "medium": 11, "hard": 6, "very_hard": 5}
