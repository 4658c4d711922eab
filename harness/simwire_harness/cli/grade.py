"""The command `simwire grade`."""

from pathlib import Path

import click

from simwire_harness.cli._options import FILE, NEW_FILE


@click.command("grade", epilog="Example: simwire grade solution.npz --task push-v3 --video push.mp4")
@click.argument("file", type=FILE)
@click.option("--task", required=True, metavar="NAME", help="The task whose frozen instance the trajectory is for.")
@click.option("--video", type=NEW_FILE, metavar="NEW.MP4", help="Film the replay.")
@click.option("--json", "as_json", is_flag=True, help="Print the grade as JSON.")
def grade_command(file: Path, task: str, video: Path | None, as_json: bool) -> None:
    """Grade a plus-privileged trajectory: a .npz with up to 500 `actions`.

    Two fresh processes replay it and must agree. Only the last state counts. Exits with 0 if there is a grade, success
    or not; with 2 if the file is refused; otherwise with 1.
    """
    import msgspec

    from simwire_harness.check.grade import grade_file
    from simwire_harness.console import say

    grade = grade_file(file, task, video)
    if as_json:
        click.echo(msgspec.json.encode(grade).decode())
        return
    verdict = "success" if grade.success else "not solved"
    say(f"{grade.task}: {verdict} after {grade.actions} actions. Two fresh replays agree.", "bold")
    say(f"Protocol: {grade.protocol_id}; a control, not a score")
    say(f"Instance: {grade.instance_sha256}")
    say(f"Final state: {grade.final_state_sha256}")
    if video:
        say(f"Video: {video}")
