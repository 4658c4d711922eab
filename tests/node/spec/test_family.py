from simwire_node.spec.family import all_tracks


def test_no_two_tracks_share_a_name_or_a_protocol_id():
    families = {family.name: family for family, _ in all_tracks().values()}
    tracks = [track for family in families.values() for track in family.tracks]
    protocol_ids = [protocol_id for track in tracks for protocol_id in track.protocol_ids.values()]
    assert (len(all_tracks()), len(set(protocol_ids))) == (len(tracks), len(protocol_ids))
