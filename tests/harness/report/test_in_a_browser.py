"""What a reader meets in a page: its scales, its counts, its errors, its links, and narrow or slow screens."""

from dataclasses import replace

import pytest

from simwire_bus.errors import shortened
from simwire_bus.stored.protocol import ProtocolSpec
from simwire_bus.stored.records import Failure
from simwire_harness.report.run_page import write_report
from simwire_harness.report.terminal import score_lines
from tests.commands import invoke
from tests.harness.report.helpers import GROUPED, checkpoints, resummarise, shown_frames, texts, variant
from tests.support import wait_until

TRACEBACK = "\n".join(["RuntimeError: the first line", *(f"  frame {n}" for n in range(900)), "out of memory"])


def crashed(rows):
    failure = Failure("policy", "aborted", TRACEBACK)
    return [replace(rows[0], success=None, end_reason="policy_error", error=failure), *rows[1:]]


def test_a_long_error_keeps_its_ends_and_buries_nothing(solved, tmp_path, visit):
    page = visit(write_report(resummarise(solved, crashed), solved, tmp_path))
    for shown in texts(page, "#errors pre:visible, .ending"):
        assert "the first line" in shown and "896 lines left out" in shown and shown.endswith("out of memory")
    assert page.locator("#errors").bounding_box()["height"] < 300
    assert page.text_content("#errors details pre").endswith(TRACEBACK)
    cut = shortened(TRACEBACK, 200)
    assert len(cut) <= 200 and "characters left out" in cut and cut.endswith("out of memory")


def test_an_excerpt_counts_its_exams_and_only_those_that_were_played(solved, tmp_path, visit):
    def excerpt(played):
        def rows(real):
            phases = ["practice"] * 10 + ["exam"] * 5
            group = [replace(real[0], episode=n, group="g", phase=phase) for n, phase in enumerate(phases)]
            unplayed = {"success": None, "end_reason": "not_attempted", "evidence": None}
            return [*group[:played], *(replace(row, **unplayed) for row in group[played:])]

        scoring = replace(GROUPED, needs_whole=True, whole=(2, 45))
        return resummarise(solved, rows, scoring=scoring, protocol=ProtocolSpec(base="b", excerpt=True))

    assert score_lines(excerpt(12))[0].endswith("2/2 exams succeeded, and 3 more had no outcome.")
    page = visit(write_report(excerpt(15), solved, tmp_path))
    assert texts(page, "#result h2, .figure") == ["No headline", "5/5 exams succeeded"]
    assert page.locator("#curves > .curve circle").first.text_content().startswith("episode 0:")
    page = visit(write_report(excerpt(10), solved, tmp_path))
    assert "No exam has an outcome." in page.inner_text("#result") and "0/5" not in page.inner_text("#result")


def test_a_reward_plot_spans_its_values_and_every_plot_shows_its_scale(half_solved, visit):
    page = visit(half_solved / "report.html", "reach-v3-0")
    scales = page.locator(".plot .frame").evaluate_all("all => all.map(({dataset}) => [dataset.low, dataset.high])")
    assert scales == [["-1", "1"]] * 4 + [["0", "10"], ["0", "0.5"]]
    assert page.evaluate("[[0, 0.2, -0.2], [0, 1], [0], [-37]].map(rangeOf).flat().map(end => end + 0)") == [
        *(-0.2, 0.2, 0, 1),
        *(0, 1, -50, 0),
    ]


def test_filters_hold_after_back_and_each_table_downloads(half_solved, visit):
    page = visit(half_solved / "report.html")
    for link in page.locator(".downloads a").all():
        with page.expect_download() as download:
            link.click()
        assert (
            download.value.path().read_bytes()
            == (half_solved / "report" / download.value.suggested_filename).read_bytes()
        )
    page.fill("#search", "push")
    page.goto((half_solved / "report/hashes.json").as_uri())
    page.go_back()
    wait_until(lambda: page.input_value("#search") == "push" and page.inner_text("#shown") == "1 of 2")


def test_a_phone_keeps_the_tables_place_and_has_squares_for_a_finger(solved, tmp_path, visit):
    summary = resummarise(
        solved, lambda rows: [replace(rows[0], task=f"task-{n // 9}", episode=n % 9) for n in range(270)]
    )
    page = visit(write_report(summary, solved, tmp_path))
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_selector(".stacked")
    end = page.evaluate("fit(), $('.scroll').scrollTop = 1e6, $('.scroll').scrollTop")
    assert page.evaluate("onresize(), $('.scroll').scrollTop") == pytest.approx(end, abs=1) and end > 1000
    assert page.locator("a.chip").first.bounding_box()["width"] >= 24


@pytest.mark.parametrize("origin", ["http"], indirect=True)
def test_the_plots_wait_for_a_video_that_is_on_its_way(solved, tmp_path, origin, visit):
    invoke("report", solved, "--output-dir", tmp_path)
    page, held = visit(f"{origin}/report.html", "reach-v3-0"), []
    shown_frames(page)
    page.route("**/*.mp4*", lambda route: held.append(route))
    page.click("#next")
    wait_until(lambda: page.locator("figure[aria-busy]").count() and held)
    page.click("#play")
    page.evaluate("async () => { for (let n = 0; n < 10; n++) await new Promise(requestAnimationFrame); }")
    assert page.input_value("#scrubber") == "0"
    held[0].continue_()
    wait_until(lambda: page.input_value("#scrubber") != "0" and not page.locator("figure[aria-busy]").count())


def test_a_comparison_names_each_run_in_its_errors_panes_and_links(solved, half_solved, tmp_path, visit):
    last, middle, _ = checkpoints(tmp_path, solved, half_solved)
    first = variant(solved, tmp_path / "first", crashed)

    def page_of(*named):
        labels = [word for name, _ in named for word in ("--label", name)]
        invoke("compare", *(run for _, run in named), *labels, "--output-dir", tmp_path / "page", status=1)
        return tmp_path / "page/compare.html"

    page = visit(page_of(("old", first), ("late", last), ("early", middle)))
    assert texts(page, "#errors a") == ["old: reach-v3, episode 0"]
    assert texts(page, "#rows td:first-child") == ["old first", "late step-10000", "early step-2000"]
    link = page.get_attribute("a[data-title='early: push-v3, episode 1']", "href")
    page = visit(page_of(("old", first), ("early", middle), ("late", last)), link[1:])
    assert texts(page, "#episode-title, .side") == ["early: push-v3, episode 1", "A: old", "B: early"]
