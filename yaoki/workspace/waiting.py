"""Find the open backlog items that are done already, on a branch that is not merged yet."""

import functools
from collections.abc import Sequence
from pathlib import Path

from yaoki.workspace.backlog import BacklogItem, counterparts, parse_backlog
from yaoki.workspace.git import Checkout

ITEM_TRAILER = "Backlog-item"


def waiting_items(
    checkout: Checkout, branches: str, backlog: Path, items: Sequence[BacklogItem]
) -> dict[str, str]:
    """Map the key of each such item to its branch. `branches` is a glob."""
    if not backlog.is_relative_to(checkout.root):  # it is ticked in place
        return {}
    git, name = checkout.git, backlog.relative_to(checkout.root).as_posix()

    @functools.cache
    def items_at(commit: str) -> list[BacklogItem]:
        text = git.ask("cat-file", "--filters", f"{commit}:{name}") or ""
        return parse_backlog(text.encode(errors="replace").decode())

    waiting = {}
    for branch, commits in checkout.unmerged_trailers(branches, ITEM_TRAILER).items():
        for commit, key in commits:
            item = counterparts(items_at(commit), items).get(key)
            if not (item and item.is_open):
                continue
            # A squash or a rebase merges the tick without the commit. The user then opened it anew.
            versions = git("rev-list", f"{commit}..HEAD", "--", f":(literal){name}").split()
            since = (counterparts(items_at(commit), items_at(each)).get(key) for each in versions)
            if all(each.is_open for each in since if each):
                waiting[item.key] = branch
    return waiting
