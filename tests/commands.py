"""Running a command in this process, which saves its start-up. The processes that it starts are as real as ever."""

from click.testing import CliRunner

from simwire_harness.cli.main import cli


def invoke(*arguments, status=0):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output
