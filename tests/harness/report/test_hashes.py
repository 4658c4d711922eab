"""`verify` holds a page and its tables against their hashes, so it needs to know nothing of their templates."""

import json
import shutil

from simwire_bus.stored.layout import RunDirectory
from simwire_harness.check.verify import verify_run
from simwire_harness.report import _site
from simwire_harness.report.hashes import text_hash
from tests.commands import invoke


def problems_in(run):
    return " ".join(verify_run(RunDirectory(run), decode=False).problems)


def test_a_page_from_another_template_verifies(half_solved, copy, monkeypatch):
    monkeypatch.setattr(_site, "render", lambda template, **context: "<p>Quite another page</p>")
    invoke("report", run := copy(half_solved))
    assert "another page" in (run / "report.html").read_text() and not problems_in(run)


def test_the_report_of_another_run_or_one_with_no_hashes_fails(solved, half_solved, copy):
    run = copy(half_solved)
    shutil.copy(solved / "report.html", run)
    shutil.copytree(solved / "report", run / "report", dirs_exist_ok=True)
    assert "report.html does not show" in problems_in(run)
    invoke("report", run)
    (run / "report/hashes.json").unlink()
    assert "report.html does not show" in problems_in(run)


def test_an_edited_csv_fails_even_with_its_hash_recomputed(half_solved, copy):
    run = copy(half_solved)
    table, hashes = run / "report/tasks.csv", json.loads((run / "report/hashes.json").read_text())
    table.write_text(table.read_text().replace("hard,0,2", "hard,2,2"))
    hashes["files"]["report/tasks.csv"] = text_hash(table.read_bytes())
    (run / "report/hashes.json").write_text(json.dumps(hashes))
    assert problems_in(run).startswith("report/tasks.csv does not show")
