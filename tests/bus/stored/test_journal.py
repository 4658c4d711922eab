import pytest
from hypothesis import given
from hypothesis import strategies as st

from simwire_bus.stored.journal import JournalDamaged, JournalWriter, Picture, Record, read_segment, ready_segments

RECORDS = st.lists(st.lists(st.binary(max_size=30), min_size=1, max_size=3), min_size=1, max_size=5)


def written(folder, records):
    writer = JournalWriter(folder / "episode", "id")
    for record in records:
        writer.add(Record(record))
    writer.write()
    return writer.close().path


def read_until_damage(path):
    records = []
    try:
        records.extend([bytes(part) for part in record.parts] for record in read_segment(path))
    except JournalDamaged:
        return records, True
    return records, False


@given(RECORDS)
def test_records_come_back(tmp_path_factory, records):
    assert read_until_damage(written(tmp_path_factory.mktemp("j"), records)) == (records, False)


@given(RECORDS, st.data())
def test_a_torn_segment_gives_only_whole_records(tmp_path_factory, records, data):
    path = written(tmp_path_factory.mktemp("j"), records)
    path.write_bytes(path.read_bytes()[: data.draw(st.integers(0, path.stat().st_size - 1))])
    found, _ = read_until_damage(path)
    assert found == records[: len(found)] and len(found) < len(records)


@given(RECORDS, st.data())
def test_a_changed_byte_is_always_noticed(tmp_path_factory, records, data):
    path = written(tmp_path_factory.mktemp("j"), records)
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    found, damaged = read_until_damage(path)
    assert damaged and found == records[: len(found)]


def test_an_oversized_segment_is_refused_unread(tmp_path):
    with (tmp_path / "huge.seg").open("wb") as file:
        file.truncate(2**36)
    with pytest.raises(JournalDamaged, match="larger than the limit"):
        next(read_segment(tmp_path / "huge.seg"))


def test_a_segment_is_ready_only_when_nobody_writes_it_and_names_its_events(tmp_path):
    writer = JournalWriter(tmp_path / "episode", "id")
    writer.add(Record([b"first"]))
    writer.add(Record([b"second"]))
    writer.write()
    assert ready_segments(tmp_path / "episode") == ([], False)
    first = writer.finish_segment()
    writer.add(Record([b"third"]))
    writer.write()
    assert ready_segments(tmp_path / "episode") == ([first], False)
    second = writer.close()
    assert ready_segments(tmp_path / "episode") == ([first, second], True)
    assert [segment[1:] for segment in (first, second)] == [("id", 0, 2), ("id", 2, 3)]


@pytest.mark.parametrize("key", [None, bytes(32)])
def test_a_frame_keeps_its_pictures_hashes_and_its_other_parts(tmp_path, key):
    frame = Record([b"map", b"state"], [Picture("ab" * 32, 691200), Picture("cd" * 32, 7)])
    writer = JournalWriter(tmp_path / "episode", "id", key)
    for _ in range(2):
        writer.add(frame)
        writer.write()
    path = writer.close().path
    assert list(read_segment(path, key)) == [frame, frame] and (b"state" in path.read_bytes()) == (key is None)
    assert frame.whole([b"image", b"depth"]) == [b"map", b"image", b"depth", b"state"]
