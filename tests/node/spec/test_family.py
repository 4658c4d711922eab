import pytest

from simwire_bus.errors import UsageError
from simwire_node.spec.family import all_tracks


def test_no_two_tracks_share_a_name_or_a_protocol_id():
    families = {family.name: family for family, _ in all_tracks().values()}
    tracks = [track for family in families.values() for track in family.tracks]
    protocol_ids = [protocol_id for track in tracks for protocol_id in track.protocol_ids.values()]
    assert (len(all_tracks()), len(set(protocol_ids))) == (len(tracks), len(protocol_ids))


def test_a_track_cannot_take_the_name_of_another(toy_family, tmp_path, monkeypatch):
    (tmp_path / "usurper.py").write_text(
        "from dataclasses import replace\nfrom tests.node.families import toy\n"
        "FAMILY = replace(toy.FAMILY, tracks=(replace(toy.TOY, name='MT50'),))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SIMWIRE_FAMILIES", "usurper")
    with pytest.raises(UsageError, match="a track named MT50, and so has the family metaworld"):
        all_tracks()
