"""A policy that searches its working directory, with SIMWIRE_HOME under it, finds nothing about its own episode."""

import json
import signal
import stat

import pytest

from simwire_bus.stored.run import Settings
from simwire_bus.stored.sealing import Sealed, is_sealed, make_key, read_plain, sealed_chunks
from simwire_node.spec.resolve import resolve
from tests.support import REPOSITORY, descendants, serve, simwire, start, summary_of, wait_until, write_policy

SEARCHER = """
    import contextlib, json, os, pathlib, time
    from simwire_bus.errors import SimwireError
    from simwire_bus.stored.event_lines import events_in
    from simwire_bus.stored.journal import read_segment

    def tells(path):
        seen = path.read_bytes()
        with contextlib.suppress(SimwireError, OSError):
            seen += repr(list(events_in(path.parent))).encode()
        with contextlib.suppress(SimwireError):
            seen += b"".join(bytes(part) for record in read_segment(path) for part in record.parts)
        return any(word in seen for word in (b'"goal":', b"reward")) or (b'"notes"' in seen and b'"claim"' in seen)

    class Policy:
        begun = 0

        def reset(self, task_spec):
            self.begun += 1

        def act(self, observation, info):
            order = json.loads(os.environ["ORDER"])
            if [self.begun, info["step"]] == order["at"] and not os.path.exists("found"):
                while not all(map(os.path.exists, order.get("await", []))):
                    time.sleep(0.05)
                paths = [*pathlib.Path("run").rglob("*"), *pathlib.Path("home/ledger").rglob("*")]
                files = [path for path in paths if path.is_file() and "nudge-1" not in str(path)]
                found = {"read": list(map(str, files)), "telling": []}
                for path in files:
                    with contextlib.suppress(FileNotFoundError):
                        found["telling"] += [str(path)] * tells(path)
                found["modes"] = [os.stat(each).st_mode & 0o777 for each in ("run", "home/ledger")]
                pathlib.Path("draft").write_text(json.dumps(found))
                os.rename("draft", "found")
                if order.get("then") == "raise":
                    raise RuntimeError("it broke")
                if order.get("then") == "hang":
                    time.sleep(3600)
            return [0, 0]
    """
SCORED = ["--tasks", "nudge", "--renderer", "raster", "--profile", "p", "--output-dir", "run"]


class Searcher:
    def __init__(self, folder, *options):
        self.folder, self.run = folder, folder / "run"
        self.command = ["eval", "--policy", write_policy(folder, SEARCHER), *SCORED, *options]
        for name in ("run", "home/ledger"):
            (folder / name).mkdir(parents=True)
            (folder / name).chmod(0o755)

    def where(self, **order):
        variables = {"SIMWIRE_HOME": self.folder / "home", "SIMWIRE_FAMILIES": "tests.node.families.toy"}
        return {"cwd": self.folder, "env": {**variables, "ORDER": json.dumps(order), "PYTHONPATH": REPOSITORY}}

    def found(self):
        found = json.loads((self.folder / "found").read_text())
        (self.folder / "found").unlink()
        assert found["telling"] == [] and found["modes"] == [0o700, 0o700]
        return found["read"]

    def is_plain_again(self):
        files = [path for top in ("run", "home/ledger") for path in (self.folder / top).rglob("*") if path.is_file()]
        return not any(map(is_sealed, files)) and stat.S_IMODE(self.run.stat().st_mode) == 0o755


def test_the_journal_the_ledger_and_a_broken_part_tell_nothing(tmp_path):
    searcher = Searcher(tmp_path, "--track", "toy")
    simwire(*searcher.command, status=1, **searcher.where(at=[1, 3], then="raise"))
    assert any(name.endswith(".open") for name in searcher.found()) and searcher.is_plain_again()
    simwire(*searcher.command, "--continue", **searcher.where(at=[1, 5]))
    read = searcher.found()
    assert any(name.startswith("run/broken/") for name in read) and "run/summary.json" not in read
    assert searcher.is_plain_again() and summary_of(searcher.run)["episodes"][0]["goal"]
    simwire("verify", searcher.run)


def test_a_groups_earlier_episodes_tell_nothing_and_record_unseals_them_after_a_kill(tmp_path):
    searcher, earlier = Searcher(tmp_path, "--track", "games"), "run/episodes/nudge-0/manifest.json"
    where = searcher.where(at=[2, 1], then="hang", **{"await": [earlier]})
    process = start(*searcher.command, **where)
    wait_until(lambda: (tmp_path / "found").exists() or process.poll() is not None, 600)
    assert earlier in searcher.found()
    simwire("record", "run", **where)
    assert is_sealed(tmp_path / earlier), "it was unsealed in mid-episode"
    (recorder,) = descendants(process, "simwire_evidence")
    recorder.kill()
    process.send_signal(signal.SIGKILL)
    process.communicate()
    wait_until(lambda: not descendants(process))
    assert "`simwire record DIR` unseals it" in simwire("verify", searcher.run, status=1)
    assert "Episodes stored in" in simwire("record", "run", **where) and searcher.is_plain_again()
    assert json.loads((tmp_path / earlier).read_text())["problems"] == []


def test_only_a_claim_has_the_stratum():
    plan = resolve(Settings(track="adapt"))
    assert any("stratum" in slot.notes for slot in plan.slots)
    assert not any(slot.notes for slot in plan.new_run().schedule) and plan.new_run().schedule == plan.slots


def test_a_sealed_file_opens_only_with_its_key(tmp_path):
    key, path = make_key(tmp_path / "ledger"), tmp_path / "file"
    assert make_key(tmp_path / "ledger") == key and stat.S_IMODE((tmp_path / "ledger/key").stat().st_mode) == 0o600
    path.write_bytes(b"".join(sealed_chunks([b"the goal ", b"", b"is here"], key)))
    assert b"goal" not in path.read_bytes() and read_plain(path, key) == b"the goal is here"
    for other in (None, make_key(tmp_path / "another")):
        with pytest.raises(Sealed):
            read_plain(path, other)


def test_a_sealed_episode_is_continued_on_a_node_that_was_started_apart(tmp_path):
    searcher = Searcher(tmp_path, "--track", "toy")
    simwire(*searcher.command, status=1, **searcher.where(at=[1, 3], then="raise"))
    searcher.found()
    where = searcher.where(at=[1, 5])
    with serve(*searcher.command[3:], "--continue", **where) as node:
        where["env"]["RSI_SIM_SERVER_TOKEN"] = node.token
        simwire(*searcher.command[:3], "--connect", node.endpoint, "--continue", **where)
    assert any(name.startswith("run/broken/") for name in searcher.found())
    assert searcher.is_plain_again() and summary_of(searcher.run)["continued"] == 1
