import json
import shutil
from dataclasses import replace
from urllib.parse import quote

import pytest

from simwire_bus.errors import SimwireError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.protocol import ProtocolSpec
from simwire_bus.stored.records import Failure
from simwire_bus.stored.summary.schema import Row
from simwire_harness.report._curves import curves_of
from simwire_harness.report._latex import as_long_table
from simwire_harness.report._tables import Table, as_csv, as_markdown
from simwire_harness.report.run_page import write_report
from simwire_harness.report.terminal import show_summary
from simwire_harness.results.summary import read_summary
from simwire_node.families.metaworld.catalog import TASKS
from tests.commands import invoke
from tests.harness.report.helpers import (
    GROUPED,
    choose,
    controls_of,
    fingerprint,
    nearest,
    read_csv,
    recorded_pictures,
    resummarise,
    shown_frames,
    shown_picture,
    texts,
)
from tests.harness.report.policies import AWKWARD
from tests.support import TOKEN, serve, simwire, summary_of, wait_until

SMOKE = ["--tasks", "reach-v3", "--max-steps", "3", "--state-only-smoke"]
# Each time that the plots move during play: by how many frames the video is apart from them.
WATCH_THE_GAP = """() => {
    window.gaps = [];
    const video = document.querySelector("video"), shown = document.querySelector("#scrubber");
    const note = () => video.paused || gaps.push(Math.abs(Math.floor(video.currentTime * 80) - shown.value));
    new MutationObserver(note).observe(document.querySelector(".cursor"), { attributes: true });
}"""


def without_breaks(latex):
    return latex.replace(r"\allowbreak{}", "")


def test_page_states_the_score_its_interval_and_protocol(half_solved, visit):
    page, summary = visit(half_solved / "report.html"), summary_of(half_solved)
    low, high = summary["interval"]
    assert texts(page, ".figure") == [f"50.0% 95% interval {low:.1%} to {high:.1%}"]
    assert texts(page, "#protocol") == [summary["protocol_id"]]
    assert texts(page, ".bars") == ["easy 100.0% 2/2 hard 0.0% 0/2"]
    assert texts(page, ".flag b") == ["ORACLE", "PARTIAL"]
    assert texts(page, "#result h2") == ["Success rate"]
    assert texts(page, "#episode-title, .outcome") == [
        "push-v3, episode 0",
        "failure the policy stopped after 8 controls. It never reached the object.",
    ]


def test_the_return_and_top_reward_show_where_nothing_was_solved(half_solved, visit, capsys):
    rewards = [[end["reward"] for end in controls_of(half_solved, f"push-v3-{n}", "native_end")] for n in range(2)]
    means = [sum(map(of, rewards)) / 2 for of in (sum, max)]
    shown = [f"{means[0]:.1f}", f"{means[1]:.2f}"]
    assert texts(visit(half_solved / "report.html"), "[data-task=push-v3] .reward") == shown
    row = read_csv(half_solved / "report/tasks.csv")[1]
    assert [float(row["return"]), float(row["top_reward"])] == pytest.approx(means)
    assert float(read_csv(half_solved / "report/episodes.csv")[2]["return"]) == pytest.approx(sum(rewards[0]))
    assert " & ".join(shown) in (half_solved / "report/tasks.tex").read_text()
    show_summary(read_summary(RunDirectory(half_solved)))
    assert next(line for line in capsys.readouterr().out.splitlines() if "push-v3" in line).split()[-2:] == shown


def test_video_and_plots_follow_the_scrubber_after_the_run_is_moved(solved, copy, origin, visit):
    page = visit(f"{origin}/{quote(copy(solved).name)}/report.html", "reach-v3-1")
    page.fill("#scrubber", "17")
    action, reward = (
        controls_of(solved, "reach-v3-1")[16]["action"],
        controls_of(solved, "reach-v3-1", "native_end")[16],
    )
    plotted = [*action, reward["reward"], reward["distances"][0]]
    assert [float(text) for text in texts(page, ".plot output")] == pytest.approx(plotted, abs=6e-4)
    assert page.get_attribute(".reward .cursor", "d").startswith("M17 ")
    page.keyboard.press("ArrowRight")
    assert texts(page, "#instruction") == [TASKS["reach-v3"].instruction]
    assert summary_of(solved)["episodes"][1]["final_state_sha256"] in page.text_content(".facts")
    assert "raster-v1" in page.text_content(".provenance")
    assert nearest(shown_picture(page), recorded_pictures(solved, "reach-v3-1")) == 18
    controls = summary_of(solved)["episodes"][1]["controls"]
    page.focus("#speed")
    page.select_option("#speed", "1")
    page.keyboard.press("ArrowLeft")
    assert (page.input_value("#scrubber"), page.input_value("#speed")) == ("17", "1")
    page.evaluate(WATCH_THE_GAP)
    page.keyboard.press("k")
    wait_until(lambda: texts(page, "#position") == [f"control {controls} of {controls}"])
    assert page.evaluate("Math.max(...gaps)") <= 1
    wait_until(lambda: shown_frames(page) == [controls])


def test_a_value_is_rounded_once(broken, copy, visit):
    run = copy(broken)
    events = run / "episodes/reach-v3-0/events.jsonl"
    events.write_text(events.read_text().replace("[0.5,-0.25,", "[0.048494,-0.00001,"))
    page = visit(write_report(read_summary(RunDirectory(run)), run), "reach-v3-0")
    page.fill("#scrubber", "1")
    assert texts(page, ".plot output")[:2] == ["0.048", "0.000"]


def test_a_link_to_no_episode_shows_none(half_solved, visit):
    page = visit(half_solved / "report.html")
    page.evaluate("location.hash = 'reach-v3-7'")
    for _ in range(2):
        page.wait_for_selector("#absent >> text=no episode named reach-v3-7")
        page.keyboard.press("k")
        page.keyboard.press("ArrowRight")
        assert page.locator(".pane, [aria-current], .transport:visible").count() == 0
        page.reload()
    page.keyboard.press("n")
    page.wait_for_selector(".pane")
    assert texts(page, "#episode-title, #absent:visible") == ["reach-v3, episode 0"]


def test_an_open_page_shows_no_video_of_a_run_that_replaced_its_own(solved, half_solved, tmp_path, origin, visit):
    run = shutil.copytree(solved, tmp_path / "run")
    page = visit(f"{origin}/run/report.html", "push-v3-0")
    assert shown_frames(page) == [0]
    shutil.copytree(half_solved / "episodes", run / "episodes", dirs_exist_ok=True)
    choose(page, "push-v3-1")
    wait_until(lambda: "has been replaced" in page.inner_text(".problem"))
    assert page.locator("video").count() == 0
    shutil.copytree(half_solved, run, dirs_exist_ok=True)
    choose(page, "push-v3-0")
    assert "out of date" in page.inner_text(".problem")
    assert page.locator("video").count() == 0


def test_table_sorts_and_filters(half_solved, visit):
    page, names = visit(half_solved / "report.html"), "tbody tr[data-task]:visible td:first-child"
    page.click("th >> text=Solved")
    assert texts(page, names) == ["push-v3", "reach-v3"]
    page.click("th >> text=Solved")
    assert texts(page, names) == ["reach-v3", "push-v3"]
    page.fill("#search", " REACH ")
    assert texts(page, names) == ["reach-v3"]
    page.fill("#search", "")
    page.select_option("#state", label="With a failure")
    assert texts(page, names) == ["push-v3"]
    page.select_option("#bucket", "easy")
    assert texts(page, names) == []


def test_incomplete_run_shows_no_score_and_an_error_is_no_failure(broken, visit):
    page = visit(broken / "report.html")
    assert page.title().startswith("INCOMPLETE")
    assert texts(page, ".flag b") == ["INCOMPLETE", "PARTIAL"]
    assert texts(page, "#result h2, .figure") == ["No score", "≥ 0.0% a lower bound"]
    assert "%" not in page.inner_text("#buckets")
    assert texts(page, "#errors a, #episode-title") == ["reach-v3, episode 1"] * 2
    assert "Failures: 1. Errors: 1." in page.inner_text("#result")
    pooled = read_csv(broken / "report/tasks.csv")[-1]
    assert (pooled["rate"], pooled["errors"], pooled["standing"]) == ("", "1", "incomplete partial")


def test_lower_bound_is_that_of_the_headline(solved, tmp_path, visit):
    def one_hard_error(rows):
        return [*rows[:2], replace(rows[0], episode=2), replace(rows[2], success=None)]

    page = visit(write_report(resummarise(solved, one_hard_error), solved, tmp_path))
    assert texts(page, ".figure b") == ["≥ 50.0%"]
    assert "mean of the bucket rates" in page.inner_text("#result")


def test_an_error_in_practice_is_counted_and_shown_first(broken, tmp_path, visit):
    def crashed(rows):
        practice = [replace(row, group="g", phase="practice", phase_index=row.episode) for row in rows]
        return [*practice, Row(task="reach-v3", episode=2, bucket="easy", group="g", phase="exam")]

    page = visit(write_report(resummarise(broken, crashed, scoring=GROUPED), broken, tmp_path))
    assert "Errors: 1 (1 in practice)" in page.inner_text("#result")
    assert texts(page, "#episode-title, .verdict") == ["g, practice 1", "error"]


def test_one_episode_has_no_interval(solved, tmp_path, visit):
    page = visit(write_report(resummarise(solved, lambda rows: rows[:1]), solved, tmp_path))
    assert texts(page, ".figure") == ["100.0%"]
    assert "interval" not in page.inner_html(".overview") + page.inner_html("tbody")
    assert page.locator(".bar u").count() == 0


def test_a_policys_text_stays_text(broken, visit):
    page = visit(broken / "report.html", "reach-v3-1")
    assert page.text_content(".ending") == f"policy error: RuntimeError: {AWKWARD}"
    assert page.text_content("#errors pre") == page.text_content(".ending")
    assert AWKWARD in page.text_content(".facts")
    assert "</script><img" in page.inner_text("#run")
    assert page.locator("img").count() == 0
    assert read_csv(broken / "report/episodes.csv")[0]["provider"].startswith("'=1+1;'=2 </script>")


@pytest.mark.parametrize("text", ["=A1", "+1", "-1+2", "@SUM(A1)", " =A1", "\t=A1", "\r\n=A1"])
def test_no_csv_cell_is_a_formula(text):
    assert (
        as_csv(Table("", ["text", "number"], [[text, -1]])).splitlines()[1]
        == f"'{' ' * (len(text) - len(text.lstrip()))}{text.strip()},-1"
    )


def test_markdown_and_latex_escape_their_markup():
    table = Table("a_b 5%", ["x", "rate"], [["<b>|[a](b)\n\\input{x}&", 0.5]])
    assert as_markdown(table).splitlines()[-1] == r"| \<b\>\|\[a\](b) \\input{x}\& | 50.0% |"
    latex = without_breaks(as_long_table(table))
    assert r" a\_b 5\%}" in latex
    assert r"\textbar{}{[}a{]}(b) {\textbackslash}input\{x\}\& & 50.0\% \\" in latex


def test_tables_hold_the_summarys_numbers_and_say_what_they_are(half_solved):
    rows, summary = read_csv(half_solved / "report/tasks.csv"), summary_of(half_solved)
    assert [(row["task"], row["solved"]) for row in rows[:2]] == [("reach-v3", "2"), ("push-v3", "0")]
    mean = next(row for row in rows if row["task"] == "mean of buckets")
    assert [float(mean[name]) for name in ("rate", "low", "high")] == [summary["score"], *summary["interval"]]
    assert [row["task"] for row in rows if row["headline"] == "1"] == ["mean of buckets"]
    assert (rows[1]["mean_controls"], rows[1]["policy"].split()[0]) == ("8.0", "tests.harness.report.policies:Quitter")
    for name in ("tasks.md", "tasks.tex", "paper.tex"):
        text = without_breaks((half_solved / "report" / name).read_text())
        assert "row 'mean of buckets'" in text
        assert "ORACLE, PARTIAL" in text and summary["protocol_id"] in text


def test_a_control_with_sparse_frames_and_a_restart(searched, visit):
    page = visit(searched / "report.html")
    assert texts(page, ".flag b") == ["CONTROL", "UNSCORED", "PARTIAL"]
    assert texts(page, "#result h2") == ["Success rate"]
    assert texts(page, ".unseen figcaption") == ["front", "left", "right", "topview"]
    assert page.get_attribute(".reward .restarts", "d") == "M3 0V100"
    page.fill("#scrubber", "4")
    assert texts(page, "#position") == ["frame 2, control 4 of 5"]
    wait_until(lambda: shown_frames(page) == [1, 2, 2, 2, 2])
    assert page.locator(".unseen").count() == 0
    assert "begins after control 3" in page.inner_text(".hints") and "4 in 5 controls" in page.inner_text(".hints")
    page.click("#play")
    wait_until(lambda: shown_frames(page) == [2, 3, 3, 3, 3])


def test_a_video_from_outside_the_evidence_plays_on_its_own(solved, tmp_path, visit):
    summary = resummarise(solved, lambda rows: [replace(rows[0], video=rows[1].video)])
    page = visit(write_report(summary, solved, tmp_path))
    assert texts(page, ".videos figcaption") == ["demo", "corner2"]
    assert page.locator("video").evaluate_all("all => all.map(video => video.controls)") == [True, False]
    assert "demo does not match the controls" in page.inner_text(".hints")


def test_a_scored_run_of_500_episodes_has_no_flag_and_loads_one_episode(solved, tmp_path, visit):
    def multiplied(rows):
        return [
            replace(rows[0], task=name, bucket=task.bucket, episode=i, goal=[i % 8], success=i > 2)
            for name, task in TASKS.items()
            for i in range(10)
        ]

    summary = resummarise(solved, multiplied, profile="mine", protocol=ProtocolSpec(base="a-protocol"))
    page = visit(write_report(summary, solved, tmp_path))
    assert (texts(page, ".flag"), texts(page, "#result h2, .figure b")) == ([], ["Score", "70.0%"])
    assert "a task has 8 distinct goals" in page.inner_text("#result")
    assert page.locator("a.chip").count() == 500
    assert shown_frames(page) == [0]
    if page.context.browser.browser_type.name == "chromium":  # Firefox tells of no request for a file
        assert len({url for url in page.requests if url.startswith("file:")}) == 3


def test_a_page_of_a_large_run_shows_its_errors_first_and_counts_the_rest(solved, tmp_path, visit):
    def multiplied(rows):
        played = replace(rows[0], evidence=None, video=None)
        broken = replace(played, episode=2999, success=None, error=Failure("policy", "aborted", "why"))
        return [*(replace(played, episode=i) for i in range(2999)), broken, rows[2]]

    page = visit(write_report(resummarise(solved, multiplied), solved, tmp_path))
    assert (page.locator("a.chip").count(), texts(page, ".more")) == (2500, ["and 501 more"])
    assert texts(page, "#episode-title") == ["reach-v3, episode 2999"]
    assert page.locator("[data-task=push-v3] a.chip").count() == 1
    assert len(read_csv(tmp_path / "report/episodes.csv")) == 3001


def test_groups_get_curves_by_place_and_stratum(solved, tmp_path, visit):
    def grouped(rows):
        phases = ["practice", "practice", "exam"]
        return [
            replace(rows[0], episode=3 * g + i, group=f"g{g}", phase=phase, notes={"stratum": g}, success=i > g)
            for g in range(2)
            for i, phase in enumerate(phases)
        ]

    summary = resummarise(solved, grouped, scoring=GROUPED)
    page = visit(write_report(summary, solved, tmp_path))
    assert texts(page, ".curve figcaption:visible") == [
        "all tasks exams 2/2",
        "stratum 0 exams 1/1",
        "stratum 1 exams 1/1",
    ]
    marks = page.locator("#curves > .curve title").all_text_contents()
    assert marks == ["episode 0: 0/2", "episode 1: 1/2", "episode 2: 2/2"]
    assert page.locator("a.chip.practice").count() == 4
    with_error = curves_of([replace(summary.episodes[0], success=None), *summary.episodes[1:]], summary.scoring)
    assert with_error.overall.points[0] == (0, 0, 1)
    assert [row["rate"] for row in read_csv(tmp_path / "report/curves.csv")[:3]] == ["0.0", "0.5", "1.0"]


def test_a_full_run_of_groups_is_legible_at_every_width(solved, tmp_path, visit):
    def groups(rows):
        error = {"success": None, "end_reason": "policy_error", "error": Failure("policy", "aborted", "line\n" * 40)}
        return [
            replace(rows[0], task=task, episode=i, group=f"{task}/{i // 15}", phase=["practice", "exam"][i % 15 > 9])
            for task in ("button-press-topdown-wall-v3", "reach-v3")
            for i in range(45)
        ] + [replace(rows[0], episode=45, **error)]

    page = visit(write_report(resummarise(solved, groups, scoring=GROUPED), solved, tmp_path))
    for width in (390, 1024, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        cut_short = "e.matches('pre, .ending') && e.scrollHeight > e.clientHeight"
        hidden = f"all => all.filter(e => e.scrollWidth > e.clientWidth || ({cut_short}))"
        assert (
            page.locator("html, .scroll, pre, .ending").evaluate_all(f"all => ({hidden})(all).map(e => e.className)")
            == []
        )
        assert page.locator("#curves text").first.bounding_box()["height"] >= 10
        assert page.locator("#scrubber").bounding_box()["width"] >= 120
    page.set_viewport_size({"width": 390, "height": 800})
    for link in ("#errors a", "#errors a", "a.chip"):
        page.locator(link).first.click()
        wait_until(lambda: 0 <= page.locator("#player").bounding_box()["y"] < 400)


def test_missing_or_replaced_evidence_is_named(solved, copy, visit):
    run = copy(solved)
    shutil.rmtree(run / "episodes/reach-v3-0")
    (run / "episodes/push-v3-0").rename(run / "episodes/reach-v3-0")
    (run / "episodes/reach-v3-1/corner2.mp4").unlink()
    shutil.copy(run / "episodes/reach-v3-0/corner2.mp4", run / "episodes/push-v3-1")
    page = visit(write_report(read_summary(RunDirectory(run)), run))
    assert "holds another episode" in page.inner_text(".problem")
    assert page.locator("video").count() == 0
    choose(page, "push-v3-0")
    assert "manifest.json is missing" in page.inner_text(".problem")
    choose(page, "reach-v3-1")
    wait_until(lambda: "corner2.mp4 is missing" in page.inner_text(".problem"))
    choose(page, "push-v3-1")
    assert "not the video that was recorded" in page.inner_text(".problem")
    shutil.rmtree(run / "report")
    choose(page, "reach-v3-0")
    assert "is not beside this page" in page.inner_text(".problem")


def test_command_writes_the_same_report_and_changes_no_evidence(solved, copy):
    run = copy(solved)
    before = fingerprint(run)
    (run / "report.html").unlink()
    assert f"Report: {run / 'report.html'}" in invoke("report", run)
    assert fingerprint(run) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run, summary: [path.unlink() for path in run.glob("*.json")], "is not a simwire run"),
        (lambda run, summary: summary.unlink(), "cut short"),
        (lambda run, summary: summary.write_bytes(summary.read_bytes()[:900]), "damaged or cut short"),
        (lambda run, summary: summary.write_text('{"format_version": 99}'), "upgrade it"),
        (lambda run, summary: summary.write_text(json.dumps(summary_of(run) | {"episodes": []})), "is damaged"),
    ],
)
def test_what_is_not_a_whole_run_is_refused(broken, copy, damage, message):
    run = copy(broken)
    damage(run, run / "summary.json")
    with pytest.raises(SimwireError, match=message):
        read_summary(RunDirectory(run))


def test_a_run_that_is_named_report_is_not_written_over(broken, tmp_path):
    shutil.copytree(broken, tmp_path / "report")
    assert "is a run" in invoke("report", tmp_path / "report", "--output-dir", tmp_path, status=1)
    assert len(list((tmp_path / "report/episodes").iterdir())) == 2


def test_a_link_cannot_lead_the_report_outside_the_run(broken, copy, tmp_path):
    run, kept = copy(broken), tmp_path / "elsewhere/episodes/kept"
    kept.mkdir(parents=True)
    shutil.rmtree(run / "report")
    (run / "report").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(SimwireError, match="is a link"):
        write_report(read_summary(RunDirectory(run)), run)
    assert kept.exists()


@pytest.mark.sweep
def test_report_beside_a_summary_finds_evidence_elsewhere_and_never_costs_the_summary(tmp_path, visit):
    node, apart = tmp_path / "node", tmp_path / "apart"
    apart.mkdir()
    (apart / "report").touch()
    with serve(*SMOKE, "--track", "lerobot", "--episodes", "1", "--output-dir", node) as served:
        connect = ["--connect", served.endpoint, "--output-dir", apart]
        output = simwire("eval", "--policy", "zero", *connect, env={"RSI_SIM_SERVER_TOKEN": TOKEN})
    assert "the summary is written, but the report is not" in output
    assert summary_of(apart)["complete"]
    assert (node / "report.html").exists()
    (apart / "report").unlink()
    page = visit(write_report(read_summary(RunDirectory(apart)), apart))
    assert texts(page, "#result h2, #position, .problem:visible") == [
        "No headline",
        "control 0 of 3",
        "There is no video, since --state-only-smoke draws no images.",
    ]
    assert (page.locator("video").count(), page.locator(".plot").count()) == (0, 6)
