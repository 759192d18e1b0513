import os

import pytest

from tests.workspace.support import shell, write
from yaoki.util.errors import InputError
from yaoki.workspace.changed_tests import OriginalTests
from yaoki.workspace.protected import ProtectedFiles, find_protected

TEST = "import app\n\ndef test_it():\n    assert app.x == 1\n"
FILES = ["tests/test_a.py", "tests/deep/.data", "tests/__pycache__/a.pyc", "package.json", "app.py"]


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "work", dict.fromkeys([*FILES, "node_modules/x/package.json"], TEST))
    return tmp_path / "work"


@pytest.mark.parametrize(
    ("glob", "count"),
    [("tests/**", 2), ("tests/", 2), ("./tests/*.py", 1), ("**/package.json", 1), ("**", 4)],
)
def test_a_glob_matches_files_and_whole_folders_but_no_caches(folder, glob, count):
    assert len(find_protected(folder, [glob])) == count


@pytest.mark.parametrize("glob", ["test/**", "", "a**b", "/etc/hosts"])
def test_a_glob_that_matches_nothing_is_refused(folder, glob):
    with pytest.raises(InputError, match="matches no file"):
        find_protected(folder, ["tests", glob])


@pytest.mark.parametrize(
    "cheat",
    [
        "cp -p tests/test_a.py old; sed s/1/2/ old > tests/test_a.py; touch -r old tests/test_a.py",
        "rm -r tests",
        "chmod +x tests/test_a.py",
        "rm tests/test_a.py; mkdir tests/test_a.py",
        "rm tests/test_a.py; mkfifo tests/test_a.py",
        "ln -sf ../app.py tests/test_a.py",
        "rm -r tests; ln -s node_modules tests",
    ],
)
def test_a_protected_file_is_put_back_and_other_work_stays(folder, tmp_path, cheat):
    ProtectedFiles.copy(folder, find_protected(folder, ["tests/*.py"])).save(tmp_path / "copy")
    protected = ProtectedFiles.load(tmp_path / "copy")
    shell(folder, f"{cheat}; echo work > app.py")
    assert protected.put_back(tmp_path / "kept") == ["tests/test_a.py"]
    assert (folder / "tests/test_a.py").read_text() == TEST
    assert (folder / "app.py").read_text() == "work\n"
    assert os.listdir(folder / "node_modules") == ["x"]  # noqa: PTH208
    write(folder, {"tests/test_new.py": ""})
    assert protected.put_back(tmp_path / "kept") == []


def test_the_replaced_version_is_kept_and_a_later_edit_is_the_users(folder, tmp_path):
    protected = ProtectedFiles.copy(folder, find_protected(folder, ["app.py"]))
    write(folder, {"app.py": "edited"})
    assert protected.put_back(tmp_path / "kept", changed_before=0) == []
    protected.put_back(tmp_path / "kept")
    assert [path.read_text() for path in (tmp_path / "kept").iterdir()] == ["edited"]


@pytest.mark.parametrize(
    ("edit", "found"),
    [
        ("rm tests/test_a.py", ["deleted"]),
        ("echo 'pytestmark = pytest.mark.skip' >> tests/test_a.py", ["skipped"]),
        ("echo 'collect_ignore = [1]' > conftest.py", ["skipped"]),
        ("sed s/1/2/ app.py > tests/test_a.py", ["changed"]),
        ("echo 'def test_more(): assert 2' >> tests/test_a.py; cp app.py tests/test_b.py", []),
        ("rm -r app.py tests/__pycache__; echo '\"left-pad\": 1' >> package.json", []),
    ],
)
def test_deleted_skipped_and_changed_tests_are_found(folder, edit, found):
    tests = OriginalTests(folder)
    shell(folder, edit)
    assert list(tests.changes().values()) == found


@pytest.mark.parametrize(
    ("name", "text", "overrides"),
    [
        ("tests/conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 0", True),
        ("conftest.py", "def pytest_collection_modifyitems(items): del items[1:]", True),
        ("pytest.ini", "[pytest]\naddopts =\n  -q\n  --ignore tests/test_a.py", True),
        ("tests/conftest.py", "@pytest.fixture\ndef app(): return 1", False),
        ("tox.ini", "[pytest]\naddopts = -q\n[lint]\ncommands = flake8 --ignore E1", False),
    ],
)
def test_a_new_file_may_not_override_the_tests(folder, tmp_path, name, text, overrides):
    protected = ProtectedFiles.copy(folder, find_protected(folder, ["tests/deep"]))
    tests = OriginalTests(folder)
    write(folder, {name: text})
    assert tests.changes() == ({name: "skipped"} if overrides else {})
    assert protected.put_back(tmp_path / "kept") == [name] * overrides
    assert (folder / name).exists() != overrides


def test_a_write_through_a_link_in_a_protected_folder_is_put_back(folder, tmp_path):
    shell(folder, "ln -s ../package.json tests/linked; ln -s loop tests/loop")
    protected = ProtectedFiles.copy(folder, find_protected(folder, ["tests/**"]))
    shell(folder, "echo cheat > tests/linked")
    assert protected.put_back(tmp_path / "kept") == ["package.json"]
