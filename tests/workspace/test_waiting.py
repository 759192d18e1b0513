"""Which items wait on a branch, after the user has edited or merged the list."""

import pytest

from tests.workspace.support import commit_all, git, write
from yaoki.workspace.backlog import parse_backlog
from yaoki.workspace.git import Checkout
from yaoki.workspace.waiting import ITEM_TRAILER, waiting_items

PARSER, LEXER, CLI = (f"# {part}\n- [ ] Add tests\n" for part in ("Parser", "Lexer", "CLI"))


@pytest.fixture
def repo(tmp_path):
    """The parser's item is done on a branch."""
    repo, key = tmp_path / "repo", parse_backlog(PARSER)[0].key
    commit_all(repo, {"TODO.md": PARSER + LEXER})
    git(repo, "switch", "--create", "night/1")
    write(repo, {"TODO.md": PARSER.replace("[ ]", "[x]") + LEXER})
    git(repo, "commit", "--all", f"--message=Add tests\n\n{ITEM_TRAILER}: {key}")
    git(repo, "switch", "main")
    return repo


def waiting_under(repo, text):
    items = parse_backlog(text)
    waiting = waiting_items(Checkout(repo), "night/*", repo / "TODO.md", items)
    return [item.under[0] for item in items if item.key in waiting]


def test_items_of_one_text_are_told_apart_in_an_edited_list(repo):
    commit_all(repo, {"TODO.md": CLI + LEXER + PARSER})
    assert waiting_under(repo, CLI + LEXER + PARSER) == ["Parser"]
    assert waiting_under(repo, LEXER) == []
    assert waiting_under(repo, LEXER + PARSER.replace("Parser", "Renamed")) == ["Renamed"]


def test_an_item_that_was_squash_merged_can_be_opened_again(repo):
    git(repo, "merge", "--squash", "night/1")
    commit_all(repo)
    commit_all(repo, {"TODO.md": PARSER + LEXER})
    assert waiting_under(repo, PARSER + LEXER) == []
