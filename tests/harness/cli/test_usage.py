"""Options and parameter files: as users type and save them, and when they are wrong."""

import codecs
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import click
import platformdirs
import pytest
from click.testing import CliRunner

from simwire_bus.options import Options, ServeOptions
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Settings
from simwire_bus.stored.versioned import write_record
from simwire_harness.cli._options import FILE, FOLDER, NEW_FILE, RUN, takes
from simwire_harness.cli.main import cli
from simwire_harness.run._disk_space import space_warning
from simwire_node import PrivilegedEnv
from simwire_node.spec.resolve import resolve
from tests.support import REPOSITORY, simwire

EXAMPLE = (REPOSITORY / "examples/reach.json").read_text()


def options_from(*arguments, record=ServeOptions):
    found = []
    command = click.command(takes(record)(lambda options: found.append(options)))
    command(list(map(str, arguments)), standalone_mode=False)
    return found[0]


def settings_from(path, *flags):
    return resolve(options_from("--parameters", path, *flags).settings).settings


def refusal(*arguments):
    result = CliRunner().invoke(cli, ["eval", *map(str, arguments)])
    assert result.exit_code == 2, result.output
    return result.output


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + EXAMPLE.replace("\n", "\r\n").encode(),
        EXAMPLE.encode("utf-16"),
        EXAMPLE.upper().encode(),
        EXAMPLE.replace("max_steps", " Max-Steps").replace("400", "400.0").replace("4042", '"4042"').encode(),
        EXAMPLE.replace('["reach-v3"]', '" Reach-v3 ", "profile": null').encode(),
    ],
)
def test_a_parameter_file_means_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "p.json").write_bytes(saved)
    assert settings_from(tmp_path / "p.json") == resolve(Settings(tasks="reach-v3", max_policy_calls=200)).settings


def test_flags_a_file_and_python_give_one_record(tmp_path):
    values = {"policy": "zero", "perturb": ["light", "camera:3", "noise"], "delay": 3, "oracle": True, "workers": 2}
    (tmp_path / "p.json").write_text(json.dumps(values))
    flags = ["--policy=zero", "--perturb=light", "--perturb=camera:3,noise", "--delay=3", "--oracle", "--workers=2"]
    expected = values | {"perturb": "light,camera:3,noise", "delay": "3"}
    assert Options().updated(values).stated() == expected
    assert options_from(*flags, record=Options).stated() == expected
    assert options_from("--parameters", tmp_path / "p.json", record=Options).stated() == expected


def test_a_policy_must_be_named():
    assert "Missing option '--policy'" in refusal("--tasks", "reach-v3")


def test_a_flag_wins_over_the_file():
    assert settings_from(REPOSITORY / "examples/reach.json", "--seed", "7").seed == 7


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"seed": 1,}', "line 1 column 12"),
        ("[]", "one JSON object"),
        ('{"sede": 1}', "Did you mean seed"),
        ('{"seed": 1, "seed": 2}', "twice"),
        ('{"seed": 1, "Seed": 2}', "twice"),
        ('{"seed": true}', "seed in"),
        ('{"max_steps": 2.5}', "max_steps in"),
        ('{"output_dir": "a\\u0000"}', "NUL"),
        ('{"tasks": [1]}', "list of names"),
        ('{"schedule": "full"}', "--track starvla"),
        ("[" * 100_000, "not valid JSON"),
        (json.dumps({"tasks": "x" * 2**20}), "larger than the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_parameter_file_names_the_cause(tmp_path, content, message):
    (tmp_path / "p.json").write_text(content)
    assert message in refusal("--policy", "zero", "--parameters", tmp_path / "p.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["zero", "--tasks", "reech-v3"], "Did you mean reach-v3"),
        (["zero", "--tasks", "door-v3,door-open-v3"], "selected twice"),
        (["zero", "--episodes", "10"], "--track starvla"),
        (["zero", "--policy-timeout", "nan"], "number of seconds"),
        (["zero", "--policy-args", "[1]"], "JSON object"),
        (["zero", "--policy-args", "{a: 1}"], "not valid JSON"),
        (["exprt"], "Did you mean expert"),
        (["policies/mine.py:Policy"], "write policies.mine:Policy"),
        (["./"], "write my_policy:Policy"),
        (["a:b", "--policy-python", "~no-such-user/python"], "--policy-python must name"),
        (["exec:no-such-program x"], "'no-such-program' is none"),
        (["a:b", "--policy-python", "/no/python"], "--policy-python must name"),
        (["a:b", "--policy-python", "false"], "pip install ."),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_fix(arguments, message):
    assert message in refusal("--policy", *arguments)


@pytest.mark.parametrize("name", ["run.json", "summary.json", "report.html"])
def test_a_users_own_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert "would overwrite" in simwire("eval", "--policy", "zero", "--output-dir", tmp_path, status=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_no_output_goes_among_a_runs_files(tmp_path):
    (tmp_path / "run.json").touch()
    assert "among the files of the run" in refusal("--policy", "zero", "--output-dir", tmp_path / "episodes/new")


def test_a_manifest_must_be_a_run_with_a_schedule(tmp_path):
    write_record(tmp_path / "run.json", resolve(Settings(dev=True)).new_run())
    assert "no schedule" in refusal("--policy", "zero", "--manifest", tmp_path)
    (tmp_path / "summary.json").touch()
    assert "not its summary.json" in refusal("--policy", "zero", "--manifest", tmp_path / "summary.json")


def test_a_policys_python_is_tried_without_the_token_and_cannot_command_the_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("RSI_SIM_SERVER_TOKEN", "secret")
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\necho "token:$RSI_SIM_SERVER_TOKEN:\033[2J" >&2; exit 1')
    python.chmod(0o755)
    assert "(token:: [2J)" in refusal("--policy", "a:b", "--policy-python", python)


def test_tasks_lists_the_catalog():
    *lines, sets = simwire("tasks").splitlines()
    assert sets.startswith("Sets for --tasks: MT10")
    assert len(lines) == 50 and "hard" in lines[0] and "nut-assembly-v3" in lines[0]


def test_help_loads_nothing_heavy():
    script = "import sys; from simwire_harness.cli.main import cli; cli(['--help'], standalone_mode=False)"
    script += "; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "Examples:" in printed and not {"numpy", "zmq", "mujoco", "rich"} & set(printed.split())


def test_a_run_that_may_not_fit_is_warned_of_in_units_that_suit(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=20e6))
    plan, directory = resolve(Settings(max_steps=99)), RunDirectory(tmp_path)
    warning = space_warning(plan, directory, 1)
    assert "about 20.9 MB" in warning and "20.0 MB free" in warning and "no PNGs and needs about 1.3 MB" in warning
    assert "about 20.9 GB" in space_warning(plan, directory, 1000)
    assert space_warning(resolve(Settings(max_steps=99, evidence="video")), directory, 1) is None
    assert "--evidence" not in space_warning(resolve(Settings(state_only_smoke=True)), directory, 1000)


def test_a_repeated_option_is_warned_of_with_the_value_that_counts():
    output = refusal("--policy", "exprt", "--tasks", "reach-v3", "--TASKS=push-v3", "--oracle", "--oracle")
    assert "--tasks is given 2 times, and only the last counts: push-v3" in output and "with commas" in output
    assert "--oracle is given 2 times" in output and "--policy is given" not in output
    assert "last counts: b" in CliRunner().invoke(cli, ["grade", "--task", "a", "--task", "b"]).output
    assert "Warning" not in refusal("--policy", "exprt", "--profile", "--tasks", "--tasks", "reach-v3")


def test_every_path_is_taken_as_output_dir_takes_one(tmp_path, monkeypatch):
    context = click.Context(cli)
    types = {option.type for name in cli.list_commands(context) for option in cli.get_command(context, name).params}
    assert types >= {FILE, FOLDER, NEW_FILE, RUN} and not any(isinstance(t, (click.Path, click.File)) for t in types)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "p.json").write_text('{"key_file": " ~/key", "ipc": "~/sockets"}')
    given = options_from("--parameters=~/p.json ")
    assert (given.key_file, given.ipc) == (tmp_path / "key", tmp_path / "sockets")


def test_the_parameter_file_may_be_a_pipe():
    reader, writer = os.pipe()
    with os.fdopen(reader):
        with os.fdopen(writer, "w") as pipe:
            pipe.write('{"seed": 7}')
        assert settings_from(f"/dev/fd/{reader}").seed == 7


def test_a_trajectory_is_saved_and_graded_under_a_new_folder_of_the_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(platformdirs.user_cache_path()))
    monkeypatch.setenv("HOME", str(tmp_path))
    with PrivilegedEnv("reach-v3") as env:
        env.reset()
        env.step([0, 0, 0, 0])
        env.save("~/new/a.npz")
    simwire("grade", "~/new/a.npz", "--task", "reach-v3", "--video=~/films/a.mp4", cwd=tmp_path)
    assert (tmp_path / "new/a.npz").exists() and (tmp_path / "films/a.mp4").exists()
