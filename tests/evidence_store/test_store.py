"""The recorder's output, and what `verify` makes of it when it is changed."""

import json
import re
import shutil
from contextlib import closing

import av
import numpy as np
import pytest
from blake3 import blake3
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from simwire_bus.errors import SimwireError
from simwire_bus.stored.layout import RunDirectory
from simwire_evidence.images import load_image, store_image
from simwire_evidence.record.ingest import ingest
from simwire_evidence.video import VideoWriter
from simwire_harness.check.verify import verify_run
from tests.commands import invoke
from tests.open_files import no_open_file_is_removed
from tests.support import QUICK, TOKEN, events_of, simwire, summary_of

EPISODE = "episodes/reach-v3-0"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """60 controls, which fill more than one journal segment."""
    folder = tmp_path_factory.mktemp("run")
    options = ["--tasks", "reach-v3", "--renderer", "raster", "--max-steps", "60", "--output-dir", folder]
    with no_open_file_is_removed(tmp_path_factory.mktemp("watch"), folder) as watching:
        simwire("eval", "--policy", "random", *options, env={"RSI_SIM_SERVER_TOKEN": TOKEN, **watching})
    return folder


@pytest.fixture
def run(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "moved café run")


def problems_in(run, decode=True):
    return "\n".join(verify_run(RunDirectory(run), decode=decode).problems)


def png_of(run, frame):
    digest = frame["images"]["corner2"]["png"]
    return run / "frames" / digest[:2] / f"{digest}.png"


def rewrite(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_a_moved_run_verifies(run):
    assert "Verified: 1 episode, 60 controls, 61 PNGs, 1 video" in simwire("verify", run)
    assert not (run / "journal").exists()


def test_each_png_is_named_by_its_hash_and_has_its_pixels_hash(recorded):
    for frame in events_of(recorded, kind="frame"):
        path = png_of(recorded, frame)
        assert blake3(path.read_bytes()).hexdigest() == path.stem
        assert blake3(Image.open(path).tobytes()).hexdigest() == frame["images"]["corner2"]["pixels"]


def test_the_video_has_exactly_the_frames_at_80_fps(recorded):
    path = recorded / summary_of(recorded)["episodes"][0]["video"]
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.format.name, stream.average_rate) == ("h264", "yuv420p", 80)
        decoded = [frame.to_ndarray(format="rgb24")[::2, ::2].astype(np.int16) for frame in container.decode(stream)]
    stored = np.array(
        [np.asarray(Image.open(png_of(recorded, e)))[::2, ::2] for e in events_of(recorded, kind="frame")]
    )
    assert len(decoded) == len(stored) == 61
    for index in (10, 47, 48, 49, 50, 60):
        errors = np.square(stored - decoded[index], dtype=np.float32).mean(axis=(1, 2, 3))
        assert errors.argmin() == index and errors[index] < 40
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_the_log_has_the_receipts_and_every_native_call(recorded):
    events = events_of(recorded)
    start, starts, ends = (
        events[0],
        *([e for e in events if e["kind"] == kind] for kind in ("native_start", "native_end")),
    )
    assert [event["number"] for event in events] == list(range(len(events)))
    assert start["provenance"]["source"]["files"] == 440 and start["provenance"]["runtime"]["python"]
    assert start["provenance"]["orientation"]["transform"] == "image[::-1, ::-1]"
    assert start["task_spec"]["action"]["dtype"] == "float32" and start["task_spec"]["observation"]["cameras"]
    assert [(e["call"], e["control"]) for e in starts] == [(e["call"], e["control"]) for e in ends]
    assert [e["call"] for e in starts] == ["build", "reset", "setup", "render", *["control", "render"] * 60, "close"]
    assert len(ends[1]["details"]["goal"]) == 6 and ends[1]["details"]["goal_iteration_method"] is None
    assert starts[2]["action"] == [0, 0, 0, 0] and all(e["reward"] > 0 for e in ends if e["call"] == "control")
    assert events[-1]["result"]["end_reason"] == "horizon"


def test_the_token_is_nowhere_in_the_evidence(recorded):
    assert not any(TOKEN.encode() in path.read_bytes() for path in recorded.rglob("*") if path.is_file())


def test_an_image_is_stored_once_and_depth_without_loss(tmp_path):
    directory, depth = RunDirectory(tmp_path), np.random.default_rng(0).random((24, 32), np.float32)
    hashes = store_image(directory, depth, tmp_path)
    assert store_image(directory, depth.copy(), tmp_path) == hashes and len(list(tmp_path.rglob("*.png"))) == 1
    assert np.array_equal(load_image(directory, hashes), depth)


@pytest.mark.parametrize("tear", [lambda data: data[:100], lambda data: bytes(len(data))])
def test_a_png_that_a_crash_tore_is_stored_again(tmp_path, tear):
    directory, image = RunDirectory(tmp_path), np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8)
    path = directory.image(store_image(directory, image, tmp_path).png)
    path.write_bytes(tear(path.read_bytes()))
    assert np.array_equal(load_image(directory, store_image(directory, image, tmp_path)), image)


@pytest.mark.parametrize("name", ["png", "corner2.mp4", "events.jsonl", "manifest.json"])
@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_a_harmed_file_is_named(run, name, harm):
    path = png_of(run, events_of(run, kind="frame")[3]) if name == "png" else run / EPISODE / name
    content = path.read_bytes()
    path.write_bytes(content[:-40] if harm == "cut" else bytes([content[0] ^ 1]) + content[1:])
    if harm == "delete":
        path.unlink()
    assert path.name in problems_in(run)


def test_a_dropped_control_is_noticed_even_with_the_hash_recomputed(run):
    log = run / EPISODE / "events.jsonl"
    kept = [e for e in events_of(run) if not (e.get("call") == "control" and e["control"] == 60)]
    log.write_text("".join(json.dumps({**event, "number": number}) + "\n" for number, event in enumerate(kept)))
    rewrite(
        run / EPISODE / "manifest.json", lambda m: m["files"].update({log.name: blake3(log.read_bytes()).hexdigest()})
    )
    assert "states 60 controls, and the events hold 59" in problems_in(run)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("summary.json", lambda s: s.update(score=1.0), "score do not follow"),
        ("summary.json", lambda s: s.update(scored=True), "scored do not follow"),
        ("summary.json", lambda s: s["episodes"][0].update(success=True), "differs from the evidence"),
        ("summary.json", lambda s: s["episodes"][0].update(evidence="../other"), "not in this directory"),
        ("summary.json", lambda s: s.update(episodes=[]), "does not list the episodes"),
        ("summary.json", lambda s: s["episodes"][0].update(video="../best.mp4"), "another video"),
        ("summary.json", lambda s: s["episodes"][0].update(attempts=0), "number of attempts"),
        ("run.json", lambda r: r.update(schedule=[]), "does not list the episodes"),
        ("run.json", lambda r: r.update(protocol_id="another"), "does not belong here"),
        ("run.json", lambda r: r["settings"].update(tasks="reach-v3,push-v3"), "settings (tasks) contradict"),
        ("run.json", lambda r: r["settings"].update(episodes=2, seed=1), "settings (seed, episodes) contradict"),
        ("run.json", lambda r: r["settings"].update(renderer="native"), "settings (renderer) contradict"),
        ("run.json", lambda r: r["settings"].update(construction="literal", geometry=True), "(construction, geometry)"),
        ("run.json", lambda r: r["settings"].update(image_orientation="native"), "turned otherwise"),
        ("run.json", lambda r: r.update(profile="p") or r["settings"].update(profile="p"), "other settings (profile)"),
        ("run.json", lambda r: r["scoring"].update(whole=[1, 1]), "another scoring rule"),
        ("run.json", lambda r: r["actions"].update(hz=40), "another size or rate"),
        ("summary.json", lambda s: s.update(format_version=1), "older format"),
        ("attempts/reach-v3-0.1.json", lambda a: a["claim"].update(policy=None), "claim in the attempts folder"),
        ("attempts/reach-v3-0.1.json", lambda a: a["result"].update(success=True), "result in the attempts folder"),
        ("attempts/reach-v3-0.1.json", lambda a: a["claim"]["slot"].update(task="push-v3"), "does not schedule"),
        (f"{EPISODE}/manifest.json", lambda m: m["videos"].update({"corner2.mp4": 3}), "corner2.mp4 has"),
        (f"{EPISODE}/manifest.json", lambda m: m["result"].update(success=True), "result differs from the event log"),
        (f"{EPISODE}/manifest.json", lambda m: m["files"].update({"../../run.json": "0" * 64}), "is damaged"),
        (f"{EPISODE}/manifest.json", lambda m: m.update(format_version=99), "upgrade"),
    ],
)
def test_an_edited_record_is_noticed(run, name, change, message):
    rewrite(run / name, change)
    assert message in problems_in(run, decode=".mp4" in message)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("report.html", "<b>0.0%", "<b>100.0%"),
        ("report.html", 'class="flag unscored"', ""),
        ("report.html", ">0/1</td>", ">1/1</td>"),
        ("report.html", "</span> random</h1>", "</span> mine</h1>"),
        ("report.html", "&#34;failure&#34;", "&#34;success&#34;"),
        ("report/tasks.csv", "easy,0,1", "easy,1,1"),
        ("report/episodes.csv", "failure", "success"),
        ("report/tasks.md", "0.0%", "100.0%"),
        ("report/tasks.md", "UNSCORED, ", ""),
        ("report/tasks.md", "'pooled'", "'bucket'"),
        ("report/tasks.tex", "pooled & 0/1", "pooled & 1/1"),
        ("report/paper.tex", "pooled & 0/1", "pooled & 1/1"),
        ("report.html", 'number reward">', 'number reward">1'),
    ],
)
def test_an_edited_page_or_table_is_noticed_and_the_advice_mends_it(run, name, old, new):
    (run / name).write_text((run / name).read_text().replace(old, new))
    assert problems_in(run, decode=False).startswith(f"{name} does not show")
    invoke("report", run)
    assert problems_in(run, decode=False) == ""


def test_a_video_of_other_frames_is_noticed_even_with_the_hash_recomputed(run):
    video = run / EPISODE / "corner2.mp4"
    with closing(VideoWriter(video, 480, 480, 80)) as writer:
        for frame in reversed(events_of(run, kind="frame")):
            writer.add(np.asarray(Image.open(png_of(run, frame))))
    digest = blake3(video.read_bytes()).hexdigest()
    rewrite(run / EPISODE / "manifest.json", lambda m: m["files"].update({video.name: digest}))
    assert "corner2.mp4 does not show frame 0" in problems_in(run)


def test_an_experts_run_cannot_pass_for_a_scored_one_however_thoroughly_it_is_relabelled(tmp_path):
    simwire("eval", "--policy", "expert", *QUICK, "--evidence", "video", "--output-dir", tmp_path)
    shutil.rmtree(tmp_path / "attempts")
    for path in (tmp_path / "run.json", tmp_path / "summary.json", *(tmp_path / EPISODE).glob("*.json*")):
        text = re.sub(r'"oracle": ?true', '"oracle": false', path.read_text().replace("+oracle", ""))
        path.write_text(
            re.sub(r'"profile": ?null', '"profile": "p"', text).replace('"scored": false', '"scored": true')
        )
    digest = blake3((tmp_path / EPISODE / "events.jsonl").read_bytes()).hexdigest()
    rewrite(tmp_path / EPISODE / "manifest.json", lambda m: m["files"].update({"events.jsonl": digest}))
    assert problems_in(tmp_path).startswith("reach-v3-0: the expert played it")


def test_what_editors_and_file_browsers_leave_changes_nothing(run):
    (run / "episodes/.ipynb_checkpoints").mkdir()
    (run / "journal/reach-v3-0").mkdir(parents=True)
    for folder in ("journal/reach-v3-0", "attempts", EPISODE):
        (run / folder / ".nfs00000000012a4b5c00000001").touch()
    (run / "journal/.DS_Store").touch()
    (run / "summary.json").write_text(
        json.dumps(summary_of(run), indent=1, sort_keys=True), "utf-8-sig", newline="\r\n"
    )
    assert problems_in(run) == ""


def test_pieces_that_a_loss_of_power_tore_are_stored_as_damage(recorded, tmp_path):
    journal, log = tmp_path / "journal/reach-v3-0", (recorded / EPISODE / "events.jsonl").read_bytes()
    journal.mkdir(parents=True)
    (journal / "000000.events.jsonl.piece").write_bytes(log[:-40])
    (journal / "000000.corner2.mp4.piece").write_bytes(bytes(100))
    ingest(RunDirectory(tmp_path), nodes_stopped=True)
    problems = json.loads((tmp_path / EPISODE / "manifest.json").read_text())["problems"]
    assert {"events.jsonl is torn", "corner2.mp4 has 0 frames, not 61"} <= set(problems)


def test_a_link_cannot_lead_outside_the_run(run, tmp_path):
    video = run / EPISODE / "corner2.mp4"
    video.rename(tmp_path / "elsewhere.mp4")
    video.symlink_to(tmp_path / "elsewhere.mp4")
    assert "leads outside the run" in problems_in(run)


def test_a_folder_that_is_no_run_or_is_cut_short_gets_a_message(run, tmp_path):
    assert "is not a simwire run" in simwire("verify", tmp_path, status=2)
    assert "name its folder" in simwire("verify", run / "summary.json", status=2)
    (run / "summary.json").unlink()
    assert "cut short" in simwire("verify", run, status=1)


JUNK = st.sampled_from([None, True, -1, 2**70, 0.5, "", "../x", [], [[]], {}, {"a": 1}])


def paths_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, child in children for found in [(*path, key), *paths_in(child, (*path, key))]]


@pytest.mark.sweep
def test_no_junk_in_a_record_crashes_the_check(tmp_path):
    simwire(
        "eval",
        "--policy",
        "zero",
        "--tasks",
        "reach-v3",
        "--state-only-smoke",
        "--max-steps",
        1,
        "--output-dir",
        tmp_path,
    )

    @settings(max_examples=400)
    @given(st.sampled_from(["run.json", "summary.json", f"{EPISODE}/manifest.json"]), st.data())
    def check(name, data):
        sound = (tmp_path / name).read_text()
        parent = record = json.loads(sound)
        *path, last = data.draw(st.sampled_from(paths_in(record)))
        for key in path:
            parent = parent[key]
        parent[last] = data.draw(JUNK)
        (tmp_path / name).write_text(json.dumps(record))
        try:
            findings = verify_run(RunDirectory(tmp_path))
            assert findings.problems or findings.summary.overall.failures == 1
        except SimwireError as error:
            assert str(error)
        finally:
            (tmp_path / name).write_text(sound)

    check()
