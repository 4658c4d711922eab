"""What a paper and its reviewer get: a bundle that can be checked, and the table of methods."""

import json
import shlex
import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import simwire
from simwire_bus.stored.versioned import write_record
from simwire_harness.report.hashes import COMPARISON_HASHES, comparison_hashes
from simwire_harness.report.run_tables import published_tables
from simwire_harness.results.compared_runs import ComparedRun
from tests.commands import invoke
from tests.harness.report.helpers import read_csv, recorded_pictures, resummarise, texts, variant
from tests.support import REPOSITORY
from tests.support import simwire as command


@pytest.fixture(scope="module")
def bundle(solved, tmp_path_factory):
    invoke("report", solved, "--bundle", file := tmp_path_factory.mktemp("sent") / "for review.zip")
    return file


def test_a_bundle_says_how_to_check_it_and_passes_those_checks(bundle, solved, tmp_path, visit):
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(tmp_path)
    folder = tmp_path / "for review"
    _, *lines = (folder / "README.txt").read_text().strip().replace("\n\n", "\n").splitlines()
    commit = subprocess.run(["git", "rev-parse", "HEAD"], cwd=REPOSITORY, capture_output=True, text=True).stdout[:12]
    assert len(lines) == 3 and f"simwire 0.1.0, commit {commit}" in lines[0]
    assert texts(visit(folder / "report.html"), "#checks code") == [line.partition("  #")[0] for line in lines]
    verify, replay = (shlex.split(line, comments=True)[1:] for line in lines[1:])
    assert "Verified: 4 episodes" in command(*verify, cwd=bundle.parent)
    said = command(*replay, "--tasks", "reach-v3", "--episode", 0, cwd=bundle.parent)
    count = len(pictures := recorded_pictures(solved, "reach-v3-0"))
    assert f"{count} of {count} pictures are identical" in said
    np.testing.assert_array_equal(simwire.load(folder).episodes[0].frames()[7], pictures[7])
    (folder / "bundle.json").unlink()
    assert ".png is missing" in invoke("verify", folder, status=1)


def test_a_bundle_that_was_edited_or_cut_short_or_holds_no_run_fails_by_name(bundle, tmp_path):
    with zipfile.ZipFile(tmp_path / "page.zip", "w") as page_alone:
        page_alone.writestr("page/report.html", "")
    assert "holds no run" in invoke("verify", tmp_path / "page.zip", status=2)
    with zipfile.ZipFile(bundle) as whole, zipfile.ZipFile(tmp_path / "edited.zip", "w") as edited:
        for name in whole.namelist():
            edited.writestr(name, whole.read(name).replace(b'"success":false', b'"success":true', 1))
        edited.writestr("__MACOSX/._report.html", "")
    assert "does not match its hash" in invoke("verify", tmp_path / "edited.zip", status=1)
    (tmp_path / "cut.zip").write_bytes(bundle.read_bytes()[:5000])
    assert "damaged or cut short" in invoke("replay", tmp_path / "cut.zip", status=1)


def test_a_comparisons_bundle_has_each_run_once_and_all_are_verified(solved, half_solved, tmp_path, visit):
    invoke("compare", solved, half_solved, "--baseline", half_solved, "--bundle", tmp_path / "both.zip")
    assert invoke("verify", tmp_path / "both.zip").count("Verified: 4 episodes") == 2
    with zipfile.ZipFile(tmp_path / "both.zip") as archive:
        assert sum(name.endswith(".mp4") for name in archive.namelist()) == 8
        archive.extractall(tmp_path)
    page = visit(tmp_path / "both/compare.html")
    assert "+50.0" in page.inner_text("#result") and not texts(page, ".problem:visible")

    stored = tmp_path / "both/compare/runs.json"
    (tmp_path / "both/compare/methods.md").write_text("| ours | 99.0 |")
    assert "compare/methods.md does not show what the runs hold" in invoke("verify", tmp_path / "both", status=1)
    stored.write_text(stored.read_text().replace('"difference": 0.5', '"difference": 0.9'))
    runs = [ComparedRun.read(file.parent) for file in (tmp_path / "both/runs").rglob("run.json")]
    write_record(tmp_path / "both" / COMPARISON_HASHES, comparison_hashes(tmp_path / "both", [r.summary for r in runs]))
    assert "compare/runs.json does not show" in invoke("verify", tmp_path / "both", status=1)
    assert "--restore-frames" in invoke("merge", runs[0].root, "--output-dir", tmp_path / "merged", status=2)
    shutil.rmtree(runs[0].root)
    assert "run.json is missing" in invoke("verify", tmp_path / "both", status=1)


@pytest.mark.sweep
def test_a_bundles_pngs_are_restored(bundle, solved, tmp_path):
    command("replay", bundle, "--restore-frames", "--output-dir", tmp_path / "whole")
    assert "A bundle has no PNGs" not in invoke("verify", tmp_path / "whole")
    assert {path.name for path in (tmp_path / "whole").rglob("*.png")} == {path.name for path in solved.rglob("*.png")}


@pytest.mark.sweep
def test_each_run_of_a_comparisons_bundle_is_filmed_into_a_folder_of_its_own(solved, half_solved, tmp_path):
    invoke("compare", solved, half_solved, "--bundle", file := tmp_path / "both.zip")
    chosen = ("--tasks", "reach-v3", "--episode", 0)
    command("replay", file, *chosen, "--camera", "topview", "--output-dir", tmp_path / "films")
    assert len({film.parents[1] for film in (tmp_path / "films").rglob("*.mp4")}) == 2


@pytest.mark.parametrize("name", ["frames", "parts", "broken", "hand-in", "branched-from"])
def test_a_run_never_takes_a_users_folder_as_its_own_to_bundle_or_overwrite(name, tmp_path):
    (tmp_path / name).mkdir()
    (tmp_path / name / "mine.txt").touch()
    said = invoke("eval", "--policy", "zero", "--state-only-smoke", "--overwrite", "--output-dir", tmp_path, status=2)
    assert f"{name} is not from a run" in said and (tmp_path / name / "mine.txt").exists()


def test_records_in_which_an_earlier_release_kept_a_credential_are_not_bundled(half_solved, tmp_path):
    run = variant(half_solved, tmp_path / "run", played_by("mine:Policy", api_key="hunter2hunter2"))
    assert "--output-dir writes the page alone" in invoke("report", run, "--bundle", tmp_path / "a.zip", status=2)
    assert not (tmp_path / "a.zip").exists()


def played_by(spec, **arguments):
    return lambda rows: [
        replace(row, policy=replace(row.policy, spec=spec, args=json.dumps(arguments))) for row in rows
    ]


def test_methods_are_rows_with_their_mean_and_deviation_over_training_seeds(solved, half_solved, tmp_path):
    methods = {"ours_2": [solved, solved, half_solved], "theirs": [half_solved] * 3}
    runs = [
        (label, variant(run, tmp_path / f"{label}-{seed}", played_by(f"{label}:Policy", seed=seed)))
        for label, of_seeds in methods.items()
        for seed, run in enumerate(of_seeds)
    ]
    labels, folders = zip(*runs, strict=True)
    tables = simwire.compare(folders, labels=labels, output_dir=tmp_path / "page").path / "compare"
    caption, table, note = (tables / "methods.md").read_text().split("\n\n")
    assert caption.endswith("Success rate of 2 methods on the starvla track, by bucket and in percent.")
    assert table.splitlines()[::2] == [
        "| Method | Easy | Hard | Mean |",
        r"| ours\_2 | **100.0 ± 0.0** | **66.7 ± 57.7** | **83.3 ± 28.9** |",
    ]
    assert table.endswith("| theirs | **100.0 ± 0.0** | 0.0 ± 0.0 | 50.0 ± 0.0 |")
    assert "Protocol metaworld" in note and "training seeds (3 for each)" in note
    assert r"\textbf{66.7}{\scriptsize$\pm$57.7}" in (tables / "methods-by-task.tex").read_text()
    push = next(row for row in read_csv(tables / "methods.csv") if row["name"] == "push-v3")
    assert [float(push[name]) for name in ("mean", "deviation")] == pytest.approx([2 / 3, 3**-0.5])


def test_a_caption_is_one_sentence_that_tells_two_checkpoints_apart(solved):
    for step in (1000, 2000):
        summary = resummarise(solved, played_by("mine:Policy", checkpoint=f"step{step}"))
        caption, _, note = published_tables(summary)["tasks.md"].replace("\\", "").split("\n\n")
        assert (
            caption == f"ORACLE, PARTIAL: Success rate of mine:Policy with checkpoint=step{step} on the starvla track."
        )
        assert summary.protocol_id in note
        assert f"step{step}" in published_tables(summary)["paper.tex"].splitlines()[2]
