"""Writes the git commit into a wheel or a source archive, so that a run can say which simwire made it."""

import runpy
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CommitHook(BuildHookInterface):
    def initialize(self, version, build_data):
        package, self._scratch = Path(self.root, "bus/simwire_bus"), tempfile.TemporaryDirectory()
        module = runpy.run_path(str(package / "commit.py"))
        name = module["COMMIT_FILE"]
        if version != "editable" and not (package / name).exists() and (commit := module["own_commit"]()):
            Path(self._scratch.name, name).write_text(commit)
            folder = "simwire_bus" if self.target_name == "wheel" else "bus/simwire_bus"
            build_data["force_include"][str(Path(self._scratch.name, name))] = f"{folder}/{name}"

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()
