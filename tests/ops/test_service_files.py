import plistlib
import shlex
import sys

import pytest

from tests.ops.support import command
from yaoki.config.project import Project
from yaoki.ops.doctor import (
    launchd_findings,
)


def test_units_start_this_project_and_hold_no_key(tmp_path, monkeypatch):
    root = tmp_path / "100% $HOME & co"
    root.mkdir()
    monkeypatch.setenv("GEMINI_API_KEY", "dummy-key")
    systemd, launchd = (
        command(Project.at(root), "service", kind).stdout for kind in ("systemd", "launchd")
    )
    argv = plistlib.loads(launchd.encode())["ProgramArguments"]
    assert argv[-5:] == ["up", "--project", str(root), "--port", "4200"]
    exec_start = systemd.partition("ExecStart=")[2].splitlines()[0]
    assert shlex.split(exec_start) == [word.replace("%", "%%").replace("$", "$$") for word in argv]
    assert "dummy-key" not in systemd + launchd


@pytest.mark.parametrize(
    ("folder", "workspace", "warns"),
    [
        ("Documents/site", ".", True),
        ("code/site", "~/desktop/work", True),
        ("Documents-old/site", ".", False),
    ],
)
def test_folders_that_launchd_may_not_read_are_named(
    scratch_home, monkeypatch, folder, workspace, warns
):
    (scratch_home / folder).mkdir(parents=True)
    (scratch_home / folder / "yaoki.toml").write_text(f'[jobs.a]\nworkspace = "{workspace}"')
    project = Project.at(scratch_home / folder)
    assert ("Full Disk Access" in command(project, "service", "launchd").stderr) is warns
    assert "Full Disk Access" not in command(project, "service", "systemd").stderr
    monkeypatch.setattr(sys, "platform", "darwin")
    assert bool(launchd_findings(project)) is warns
