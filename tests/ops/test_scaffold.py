import subprocess
from datetime import UTC, datetime

from tests.ops.support import command, initialised
from yaoki.config.project import Project
from yaoki.ops.deployments import read_deployments

NOON = datetime(2026, 3, 7, 12, tzinfo=UTC)


def test_init_names_deployments_after_the_folder_and_its_jobs(tmp_path):
    root = tmp_path / '夜: "R&D"'
    root.mkdir()
    (root / "yaoki.toml").write_text('timezone = "Asia/Tokyo"\n[jobs.a]\n[jobs."b c"]\n')
    deployments = read_deployments(initialised(Project.at(root)))
    assert [each.title for each in deployments] == [
        'agent-run/夜: "R-D"-a',
        'agent-run/夜: "R-D"-b c',
        "agent-run/adhoc",
        'monthly/夜: "R-D"',
    ]
    assert next(deployments[1].times_after(NOON)).isoformat() == "2026-03-08T02:00:00+09:00"


def test_init_overwrites_nothing_and_twice_is_the_same_as_once(project):
    mine = {"yaoki.toml": "# mine", "prefect.yaml": "# mine", "failures.jsonl": "mine"}
    for name, text in (mine | {".gitattributes": "*.png binary"}).items():
        (project.root / name).write_text(text)
    for _ in range(2):
        assert command(project, "init").returncode == 0
    assert {name: (project.root / name).read_text() for name in mine} == mine
    assert (project.root / ".gitattributes").read_text().splitlines() == [
        "*.png binary",
        "failures.jsonl merge=union",
        "archived.jsonl merge=union",
    ]


def test_two_branches_that_each_add_a_record_merge_cleanly(project):
    def git(*words):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *author, *words], cwd=project.root, check=True, capture_output=True)

    initialised(project)
    git("init", "--initial-branch=main")
    git("add", ".")
    git("commit", "-m", "Start")
    for branch in ("one", "two"):
        git("switch", "-c", branch, "main")
        project.ledger_file.write_text(f"{branch}\n")
        git("commit", "-am", branch)
    git("merge", "one", "-m", "Merge")
    assert sorted(project.ledger_file.read_text().split()) == ["one", "two"]
