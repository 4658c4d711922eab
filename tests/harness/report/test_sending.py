"""Pages, tables and clips that leave the machine on which they were made."""

import shutil
import subprocess
import zipfile
from dataclasses import replace
from urllib.parse import quote

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

import simwire
from simwire_harness.report._latex import as_float, as_long_table
from simwire_harness.report._tables import Table
from simwire_harness.report.run_tables import published_tables
from simwire_node.families.metaworld.catalog import TASKS
from tests.commands import invoke
from tests.harness.report.helpers import (
    checkpoints,
    choose,
    nearest,
    read_csv,
    recorded_pictures,
    resummarise,
    shown_frames,
    texts,
    variant,
)
from tests.harness.report.policies import AWKWARD
from tests.support import wait_until


def test_many_runs_make_one_page_that_plays_after_a_move_with_the_runs_gone(
    solved, half_solved, tmp_path, origin, visit
):
    runs = checkpoints(tmp_path / "runs", solved, half_solved)
    output = invoke("compare", *runs, "--baseline", "step=2000", "--output-dir", tmp_path / "pages")
    assert "corrected for 2 comparisons" in output and output.index("step=500") < output.index("step=10000")
    video = next((tmp_path / "pages/compare/episodes").glob("*.mp4"))
    assert any(video.samefile(each) for each in (tmp_path / "runs").rglob("*.mp4"))
    moved = shutil.copytree(tmp_path / "pages", tmp_path / "sent #1 é")
    for folder in ("runs", "pages"):
        shutil.rmtree(tmp_path / folder)
    page = visit(f"{origin}/{quote(moved.name)}/compare.html")
    assert texts(page, "#rows tbody td:first-child") == [f"step={n} step-{n}" for n in (500, 2000, 10000)]
    assert texts(page, "#rows tbody td:nth-child(3) span") == ["+0.0", "baseline", "+50.0"]
    assert page.locator("#chart .trace").count() == 2 and "along step" in page.text_content("#chart")
    assert texts(page, "#episode-title, .verdict") == ["step=10000: push-v3, episode 0", "failure", "success"]
    page.fill("#scrubber", "30")
    wait_until(lambda: shown_frames(page) == [8, 30])
    choose(page, page.get_attribute("a[data-title='step=500: push-v3, episode 1']", "href")[1:])
    assert texts(page, "#episode-title, .verdict") == ["step=500: push-v3, episode 1", "failure", "failure"]
    rows = read_csv(moved / "compare/runs.csv")
    assert [(row["along"], row["score"], row["difference"]) for row in rows[1:]] == [
        ("2000.0", "0.5", ""),
        ("10000.0", "1.0", "0.5"),
    ]
    assert (rows[2]["p_value"], rows[2]["uncorrected_p"], rows[2]["bucket_hard"]) == ("1.0", "0.5", "1.0")
    assert all(
        (moved / "compare" / link.get_attribute("download")).is_file() for link in page.locator("[download]").all()
    )


def test_python_gets_the_commands_table(solved, half_solved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = checkpoints(tmp_path, solved, half_solved)
    result = simwire.compare(
        [simwire.load(runs[0]), runs[1].name], runs[2], labels=["-<b>", "b", "c"], baseline=runs[1]
    )
    assert ([row.label for row in result.rows], result.along, result.baseline) == (
        ["c", "b", "-<b>"],
        "step",
        result["b"],
    )
    best, stored = result["-<b>"], read_csv(result.path / "compare/runs.csv")[2]
    assert (best.runs, best.score, best.difference, best.p_value) == ([runs[0]], 1, 0.5, 1)
    assert best.difference_interval == (float(stored["difference_low"]), float(stored["difference_high"]))
    assert result.path.parent == tmp_path / "simwire-runs" and "+50.0" in str(result)
    assert "<svg" in result._repr_html_() and "<b>" not in result._repr_html_()
    with pytest.raises(simwire.UsageError, match="a run is a folder"):
        simwire.compare(1, 2)


def test_the_tables_of_two_runs_hold_their_scores_and_the_test(solved, half_solved, tmp_path):
    output = invoke("compare", solved, half_solved, "--label", "before", "--label", "π", "--output-dir", tmp_path)
    assert "A is before, and B is π." in output and "A: before" in (tmp_path / "compare.html").read_text()
    row = read_csv(tmp_path / "compare/tasks.csv")[0]
    figures = [float(row[name]) for name in ("score_of_A", "score_of_B", "difference", "p_value", "difference_low")]
    assert figures == pytest.approx([1, 0.5, -0.5, 0.5, -0.85], abs=1e-3)
    for name in ("tasks.md", "tasks.tex", "runs.md", "runs.tex", "paper.tex"):
        text = (tmp_path / "compare" / name).read_text()
        assert all(figure in text for figure in ("before", "100.0", "50.0", "85.0", "+23.5", "0.5", "ORACLE"))


def test_a_bundle_has_the_page_and_its_videos_and_no_png(solved, tmp_path, origin, visit):
    assert "Bundle:" in invoke("report", solved, "--bundle", tmp_path / "for you.ZIP")
    assert [path.name for path in tmp_path.iterdir()] == ["for you.ZIP"]
    with zipfile.ZipFile(tmp_path / "for you.ZIP") as archive:
        kinds = [name.rpartition(".")[2] for name in archive.namelist()]
        archive.extractall(tmp_path / "inbox")
    assert kinds.count("mp4") == 4 and "png" not in kinds
    page = visit(f"{origin}/inbox/for%20you/report.html", "push-v3-1")
    page.fill("#scrubber", "20")
    wait_until(lambda: shown_frames(page) == [20])


def test_a_clip_is_slowed_and_has_every_frame(solved, tmp_path):
    pictures = recorded_pictures(solved, "reach-v3-0")
    assert "at 0.25 times" in invoke("clip", solved, " Reach-v3 episode 0", tmp_path / "a.GIF")
    with Image.open(tmp_path / "a.GIF") as gif:
        frames = [(np.asarray(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(gif)]
    assert [ms for _, ms in frames] == [50] * (len(pictures) - 1) + [1050]
    assert nearest(frames[20][0], pictures) == 20
    invoke("clip", solved, "report.html#reach-v3-0", tmp_path / "a.mp4", "--speed", 0.5)
    with av.open(str(tmp_path / "a.mp4")) as video:
        assert (video.streams.video[0].average_rate, video.streams.video[0].frames) == (40, len(pictures) + 40)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clip RUN reach-v3 a.gif", "choose from reach-v3-0, reach-v3-1"),
        ("clip RUN reach-v3-0 a.webm", "a.mp4 or a.gif"),
        ("clip RUN reach-v3-0 a.gif --camera top", "choose from corner2"),
        ("clip RUN reach-v3-0 a.gif --speed nan", "must be a number"),
        ("report RUN --bundle a.tar", "name it a.zip"),
        ("report RUN --bundle a.zip --output-dir b", "leave out --output-dir"),
        ("compare RUN", "at least two runs"),
        ("compare RUN RUN RUN --bundle a.zip", "name each run once"),
    ],
)
def test_bad_usage_is_refused_and_leaves_no_file(half_solved, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in invoke(*(half_solved if word == "RUN" else word for word in arguments.split()), status=2)
    assert not list(tmp_path.iterdir())


def test_latex_spells_what_its_fonts_lack():
    text = as_float(Table("π₀ Ångström 模Ж", ["x"], [["<b>|[a](b)\n\\input{x}&"]]))
    assert r"\ensuremath{\pi}\ensuremath{_0} \r{A}ngstr\"om {[}U+6A21{]}{[}U+0416{]}" in text and text.isascii()


@pytest.mark.sweep
@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_every_latex_table_compiles_and_fits(solved, half_solved, tmp_path, options):
    assert shutil.which("pdflatex"), "this test needs pdfLaTeX: on Debian, install texlive-latex-recommended"

    def all_tasks(rows, error=False):
        return [
            replace(rows[0], task=name, bucket=task.bucket, episode=i, goal=[i], total_reward=4321.0, controls=1000)
            if not (error and name == "push-v3")
            else replace(rows[0], task=name, bucket=task.bucket, episode=i, success=None)
            for name, task in TASKS.items()
            for i in range(2)
        ]

    every_letter = "π₀ " + " ".join(map(chr, [*range(0x21, 0x250), *range(0x370, 0x460), 0x6A21, 0x1F600]))
    whole = resummarise(solved, all_tasks, profile="π0.5 großes Modell")
    summaries = [
        whole,
        resummarise(solved, lambda rows: all_tasks(rows, error=True), profile=every_letter),
        resummarise(solved, all_tasks, profile=AWKWARD, scoring=replace(whole.scoring, measure="points")),
    ]
    tables = [text for each in summaries for name, text in published_tables(each).items() if name.endswith(".tex")]
    runs = [variant(solved, tmp_path / name, all_tasks) for name in "abc"]
    for count in (2, 3):
        names = [f"--label={name}" for name in ("π₀", AWKWARD[:80], "a_" * 40)[:count]]
        invoke("compare", *runs[:count], *names, "--output-dir", tmp_path / "pages")
        tables += [path.read_text() for path in (tmp_path / "pages/compare").glob("*.tex")]
    assert len(tables) == 16
    letters = [[every_letter[at : at + 40], 1] for at in range(0, len(every_letter), 40)]
    tables.append(as_long_table(Table("W" * 16_384, ["Letters", "n"], letters)))
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,longtable,graphicx}}\begin{{document}}"
    (tmp_path / "paper.tex").write_text(preamble + "\n\\clearpage\n".join(["Text.", *tables, r"\end{document}"]))
    for _ in range(2):  # a longtable finds its widths in the first pass
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
        assert done.returncode == 0, done.stdout[-2000:]
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert r"Overfull \hbox" not in log and "Missing character" not in log
