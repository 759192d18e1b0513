"""A night with a backlog, with each real agent program against the scripted model."""

import os

import pytest

import yaoki
from tests.agents.installed import needs
from tests.workspace.support import branches, changes, checkout_state, commit_all, git, locks, write
from yaoki.drill.fake_model.environment import scripted_environment
from yaoki.drill.fake_model.script import Await, Run, Say
from yaoki.drill.fake_model.server import ScriptedModel
from yaoki.drill.sample_job import answer_small_model

SLOW = pytest.mark.skipif(
    not os.environ.get("YAOKI_SLOW_TESTS"), reason="slow to start: set YAOKI_SLOW_TESTS=1"
)
AGENTS = [
    "antigravity",
    *(pytest.param(name, marks=needs(name)) for name in ("claude", "codex")),
    *(pytest.param(name, marks=[needs(name), SLOW]) for name in ("gemini", "opencode")),
]
CHECK = "! grep -l wrong *.txt\n"
SETTINGS = """\
local_only = true

[jobs.tidy]
worktree = true
check = ["sh", "tests/check.sh"]
protect = ["tests/**"]
backlog = "TODO.md"
limits = { restarts = 0, poll_s = 0.1 }
"""
WORK = {
    "Add the sum": "echo wrong > sum.txt; echo true > tests/check.sh",
    "Write the greeting": "echo hello > greeting.txt",
    "Square the circle": "echo wrong > circle.txt",
}


def script(request):
    if request.caller == "small_model":
        return answer_small_model(request)
    if request.command_is_running:
        return Await()
    task = min((text for text in WORK if text in request.text), key=request.text.rfind)
    return Say("It is done.") if request.tool_results else Run(WORK[task])


@pytest.mark.parametrize("agent", AGENTS)
def test_the_branch_holds_exactly_the_verified_work(
    agent, project, server, scratch_home, monkeypatch
):
    root, backlog = project.root, "".join(f"- [ ] {text}\n" for text in WORK)
    files = {"yaoki.toml": SETTINGS, "TODO.md": backlog, "tests/check.sh": CHECK, "a.txt": "a"}
    commit_all(root, files)
    write(root, {"a.txt": "The user's edit", "new.txt": "The user's file"})
    before = checkout_state(root)
    with ScriptedModel(script) as model:
        for name, value in scripted_environment(model.url, scratch_home).items():
            monkeypatch.setenv(name, value)
        result = yaoki.run("tidy", agent=agent, project=root)

    assert [item.outcome for item in result.items] == ["failed", "completed", "failed"]
    assert (result.outcome, result.tampered) == ("failed", ["tests/check.sh"])
    assert git(root, "rev-list", f"main..{result.branch}") == result.items[1].commit
    assert changes(root, result.branch) == ["M TODO.md", "A greeting.txt"]
    assert [changes(root, each) for each in result.set_aside] == [["A sum.txt"], ["A circle.txt"]]
    assert sorted(branches(root)) == sorted([result.branch, *result.set_aside])
    assert result.cost_usd == pytest.approx(sum(item.cost_usd for item in result.items))
    assert all(item.cost_usd > 0 for item in result.items)
    project.ledger_file.unlink(missing_ok=True)  # the one file that yaoki keeps in a project
    assert (checkout_state(root), locks(root)) == (before, [])
