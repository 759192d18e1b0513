"""A git worktree whose verified work goes to one branch, and whose other work is set aside.

Its HEAD is detached and yaoki keeps an index of its own, so an agent that commits, stages or
switches branch changes neither the branch nor what is saved. Each method can be called again
after a kill, and then finishes what it began.
"""

import contextlib
import itertools
import json
import re
import shutil
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from filelock import FileLock
from pydantic import BaseModel, Field

from yaoki.process.keeper import MARKER
from yaoki.util.atomic_write import write_atomically
from yaoki.workspace.files import CACHES, copy_small_files, walk
from yaoki.workspace.git import Checkout, Git, GitError, nul_separated

_UNTRACKED = ("--others", "--exclude-standard", *(f"--exclude={name}" for name in CACHES))
_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class _State(BaseModel):
    checkout: Path
    repository: Path
    """The user's .git folder."""
    branch: str
    base: str
    """The user's commit that the branch starts from."""
    tip: str
    """The last verified commit, or else `base`."""
    tip_by: str = ""
    """The run that made `tip`."""
    used_at: float = Field(default_factory=time.time)
    is_ready: bool = False
    """Whether it has been checked out and set up. Until then it holds no work."""
    copied: list[str] = []
    """The ignored files that came from the user's checkout."""
    never_saved: list[str] = []
    not_work: dict[str, int] = {}
    """Untracked files, such as the setup's, and their times. They count once they change."""
    from_setup: list[str] = []
    """The setup's untracked files that there is a copy of."""
    stashes: list[str] = []
    """The commits in the user's stash."""


class Worktree:
    def __init__(self, folder: Path, state: _State, owner: str) -> None:
        self.folder = folder
        self.path = self.path_in(folder)
        self.state = state
        self._git_dir = state.repository / "worktrees" / self.path.name
        self._index = folder / "index"
        self._setups_files = folder / "from-setup"
        marker = {MARKER: f"{owner}/git"}
        self._repository = Git(folder, marker).with_env(GIT_DIR=state.repository)
        self._agents_git = Git(self.path, marker).with_env(
            GIT_DIR=self._git_dir, GIT_WORK_TREE=self.path
        )
        self._git = self._agents_git.with_env(GIT_INDEX_FILE=self._index)

    @staticmethod
    def path_in(folder: Path) -> Path:
        """Git names its entry after the last part, so that is unique."""
        return folder / f"yaoki-{folder.name}"

    @classmethod
    def load(cls, folder: Path, owner: str) -> Self | None:
        """`owner` is the run that uses it, by which its git processes are found after a kill."""
        try:
            state = _State.model_validate(json.loads((folder / "state.json").read_bytes()))
        except (OSError, ValueError):
            return None
        return cls(folder, state, owner)

    @classmethod
    def create(cls, folder: Path, owner: str, checkout: Checkout, branch: str) -> Self:
        """Check out the branch, or the user's HEAD if that has all of it. The folder may exist."""
        git = checkout.git
        head, tip = git("rev-parse", "HEAD"), git.commit_of(f"refs/heads/{branch}")
        if not tip or git.is_ancestor(tip, head):
            tip = head
        state = _State(
            checkout=checkout.root,
            repository=(checkout.root / git("rev-parse", "--git-common-dir")).resolve(),
            branch=branch,
            base=git.ask("merge-base", head, tip) or tip,
            tip=tip,
            stashes=git("stash", "list", "--format=%H").split(),
        )
        folder.mkdir(parents=True, exist_ok=True)
        worktree = cls(folder, state, owner)
        worktree._save()
        worktree._register()
        worktree._roll_back()
        state.copied = copy_small_files(checkout.ignored(), checkout.root, worktree.path)
        return worktree

    @property
    def branch(self) -> str | None:
        """The branch, once it has verified work."""
        return self.state.branch if self.state.tip != self.state.base else None

    @property
    def agent_env(self) -> dict[str, str]:
        """Variables for what runs in it. The address marks the agent's stashes as its own."""
        email = f"{self.path.name}@localhost"
        return {"YAOKI_CHECKOUT": str(self.state.checkout), "GIT_COMMITTER_EMAIL": email}

    def translate(self, path: Path) -> Path:
        """Return where a path of the user's checkout is in the worktree. Others are unchanged."""
        inside = path.is_relative_to(self.state.checkout) and not path.is_relative_to(self.path)
        return self.path / path.relative_to(self.state.checkout) if inside else path

    def mark_ready(self, never_saved: Iterable[Path]) -> None:
        """Note that the files here so far are the setup's, and that work begins."""
        state = self.state
        inside = (path for path in map(self.translate, never_saved) if self.path in path.parents)
        state.never_saved += [str(path.relative_to(self.path)) for path in inside]
        untracked = self._git.paths("ls-files", *_UNTRACKED)
        state.from_setup = copy_small_files(untracked, self.path, self._setups_files)
        state.is_ready = True
        self._note_untracked()

    def commit(self, message: str, run_id: str) -> str | None:
        """Add the work to the branch as one commit, and return it. None if nothing changed."""
        state = self.state
        if state.tip_by != run_id and (tree := self._changed_tree()):
            before = state.tip, state.tip_by
            state.tip, state.tip_by = self._commit_tree(tree, message, state.tip), run_id
            self._save()
            try:
                self._move_branch()
            except GitError:  # the files count as unsaved again, so that pruning saves them
                state.tip, state.tip_by = before
                self._save()
                raise
        self._roll_back()
        return self.state.tip if self.state.tip_by == run_id else None

    def set_aside(self, message: str, branch: str) -> str | None:
        """Commit the work to a branch of its own, and roll back. None if there was no work."""
        is_saved = self.save_to(branch, message)
        self._roll_back()
        self._replace_missing(self.state.from_setup, self._setups_files)
        self._note_untracked()  # what only the agent's own .gitignore had hidden
        return branch if is_saved else None

    def save_to(self, branch: str, message: str) -> bool:
        """Commit the work, with any commits that the agent made, unless the branch exists."""
        ref, tip, tree = f"refs/heads/{branch}", self.state.tip, self._changed_tree()
        if self._repository.commit_of(ref):
            return True
        head = self._agents_git.commit_of("HEAD") or tip
        agents_commits = [] if head == tip or self._repository.is_ancestor(head, tip) else [head]
        if tree or agents_commits:
            commit = self._commit_tree(tree or f"{tip}^{{tree}}", message, tip, *agents_commits)
            self._update_ref(ref, commit)
        return bool(tree or agents_commits)

    def set_aside_stashes(self, branch: str) -> list[str]:
        """Move what the agent stashed to branches, since all worktrees share the user's stash."""
        moved = []
        for line in reversed(self._git("stash", "list", "--format=%gd %H %ce").splitlines()):
            name, commit, committer = line.split(" ", 2)
            if committer == self.agent_env["GIT_COMMITTER_EMAIL"]:
                moved.append(f"{branch}-stash-{commit[:7]}")
                self._update_ref(f"refs/heads/{moved[-1]}", commit)
                self._git("stash", "drop", name)
        return moved

    def keep_dropped_stashes(self, branch: str) -> list[str]:
        """Give a branch to each of the user's stashes that is gone, as after `git stash pop`."""
        now = self._git("stash", "list", "--format=%H").split()
        gone = filter(self._git.commit_of, {*self.state.stashes} - {*now})
        kept = {f"{branch}-your-stash-{commit[:7]}": commit for commit in gone}
        for name, commit in kept.items():
            self._update_ref(f"refs/heads/{name}", commit)
        if now != self.state.stashes:
            self.state.stashes = now
            self._save()
        return list(kept)

    def bring_back(self, branch: str) -> bool:
        """Apply work that was set aside, as uncommitted changes. False if it does not apply."""
        try:
            if patch := self._git("diff-tree", "--patch", "--binary", f"{branch}^", branch):
                self._agents_git("apply", "--3way", "--whitespace=nowarn", stdin=patch + "\n")
        except GitError:
            self._changed_tree()
            self._roll_back()
            return False
        return True

    def diff(self) -> str:
        """Return the work since the last verified commit: a list of files, then the patch."""
        scratch = shutil.copy2(self._index, self.folder / "scratch-index")
        git = self._git.with_env(GIT_INDEX_FILE=scratch)
        tree = self._stage(git, [name for name in self._changed() if not name.endswith("/")])
        options = ("--stat=120", "--stat-count=60", "--patch", "--find-renames")
        return self._git("diff-tree", *options, self.state.tip, tree) if tree else ""

    def paths_changed(self, since: str) -> list[Path]:
        """Return the files in which the last verified commit differs from an older one."""
        names = self._repository.paths("diff-tree", "-r", "--name-only", since, self.state.tip)
        return [self.path / name for name in names]

    def changed_submodules(self) -> list[str]:
        """Return the submodules that hold work. Each is a repository that no branch here saves."""
        if not (self.path / ".gitmodules").exists():
            return []
        fields = self._git.paths("diff-index", "--ignore-submodules=none", self.state.base)
        entries = zip(fields[::2], fields[1::2], strict=True)
        changed = [name for modes, name in entries if modes.startswith(":160000 160000")]
        # Git does not look into one that was never checked out.
        rows = self._git.paths("ls-files", "--stage")
        names = (row.partition("\t")[2] for row in rows if row.startswith("160000"))
        bare = (name for name in names if not (self.path / name / ".git").exists())
        return changed + [name for name in bare if any(walk(self.path / name))]

    def size(self) -> dict[str, int]:
        """Return how many files the branch changes, and how many lines it adds and removes."""
        state = self.state
        line = self._repository("diff-tree", "--shortstat", "--find-renames", state.base, state.tip)
        counts = {word: int(number) for number, word in re.findall(r"(\d+) (file|ins|del)", line)}
        words = {"files": "file", "added": "ins", "removed": "del"}
        return {name: counts.get(word, 0) for name, word in words.items()}

    @property
    def holds_work(self) -> bool:
        return self.state.is_ready and self.path.is_dir()

    def remove(self) -> None:
        """Delete the worktree, and git's entry for it. Branches stay."""
        self.state.is_ready = False
        self._save()
        with self._registry_lock():
            shutil.rmtree(self._git_dir, ignore_errors=True)
        shutil.rmtree(self.path, ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _register(self) -> None:
        if self._index.exists() and self._git_dir.is_dir() and self.path.is_dir():
            return
        self._index.unlink(missing_ok=True)
        with self._registry_lock():
            for half_made in (self._git_dir, self.path):
                shutil.rmtree(half_made, ignore_errors=True)
            options = ("--detach", "--no-checkout")
            self._repository("worktree", "add", *options, self.path, self.state.tip)

    def _registry_lock(self) -> FileLock:
        """`git worktree add` fails if it reads an entry that another is half-way through."""
        return FileLock(self.folder.parent / "registry.lock")

    def _replace_missing(self, names: Iterable[str], source: Path) -> None:
        missing = [name for name in names if not (self.path / name).exists()]
        copy_small_files(missing, source, self.path)

    def _note_untracked(self) -> None:
        untracked = self._git.paths("ls-files", *_UNTRACKED)
        self.state.not_work = {name: self._time_of(name) for name in untracked}
        self._save()

    def _changed_tree(self) -> str | None:
        """Stage the work and return its tree, or None if it is the tip's."""
        self._remove_stale_locks()
        changed = self._changed()
        # Git would save only a link to a repository that the agent cloned or made, or fail on it.
        while nested := [name for name in changed if name.endswith("/")]:
            for name in nested:
                (self.path / name / ".git").rename(self.folder / f"nested-{uuid.uuid4().hex}.git")
            changed = self._changed()
        return self._stage(self._git, changed)

    def _changed(self) -> list[str]:
        names = self._git.paths("ls-files", "--modified", *_UNTRACKED)
        options = ("--cached", "--name-only", "--diff-filter=A", self.state.tip)
        with contextlib.suppress(GitError):  # ignored files that the agent added on purpose
            names += [
                name
                for name in self._agents_git.paths("diff-index", *options)
                if (self.path / name).is_file() and set(CACHES).isdisjoint(name.split("/"))
            ]
        never_saved, not_work = {*self.state.never_saved, *self.state.copied}, self.state.not_work
        return [
            name for name in {*names} - never_saved if not_work.get(name) != self._time_of(name)
        ]

    def _stage(self, git: Git, names: Iterable[str]) -> str | None:
        # Missing files go first, so that one is removed before a folder of its name is added.
        listed = nul_separated(sorted(names, key=self._time_of))
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed)
        tree = git("write-tree")
        return None if tree == git("rev-parse", f"{self.state.tip}^{{tree}}") else tree

    def _time_of(self, name: str) -> int:
        """Return when a file was written, or 0 for a folder or a missing file."""
        with contextlib.suppress(OSError):
            if (path := self.path / name).is_symlink() or not path.is_dir():
                return path.lstat().st_mtime_ns
        return 0

    def _commit_tree(self, tree: str, message: str, *parents: str) -> str:
        git = self._agents_git
        for role in ("AUTHOR", "COMMITTER"):
            if not git.ask("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT"):
                name, email = f"GIT_{role}_NAME", f"GIT_{role}_EMAIL"
                git = git.with_env(**{name: "yaoki", email: "yaoki@localhost"})
        options = [word for parent in parents for word in ("-p", parent)]
        return git("commit-tree", "--no-gpg-sign", *options, tree, stdin=message)

    def _roll_back(self) -> None:
        """Make the branch, the files, HEAD and both indexes those of the tip."""
        self._remove_stale_locks()
        if self.branch:
            self._move_branch()
        self._git("read-tree", "--reset", "-u", self.state.tip)
        shutil.copy2(self._index, self._git_dir / "index")
        if not (link := self.path / ".git").exists():
            link.write_bytes(b"gitdir: %s\n" % bytes(self._git_dir))
        for unfinished in (self._git_dir / name for name in _OPERATIONS):
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.unlink(missing_ok=True)
        self._git("update-ref", "--no-deref", "HEAD", self.state.tip)
        self._replace_missing(self.state.copied, self.state.checkout)  # as after `git clean -x`

    def _move_branch(self) -> None:
        """Point the branch at the tip. If the user is on it, or has moved it, start another."""
        state, first = self.state, self.state.branch
        for name in itertools.chain([first], (f"{first}-{n}" for n in itertools.count(2))):
            layout = "--format=%(objectname) %(worktreepath)"
            found = self._repository("for-each-ref", layout, f"refs/heads/{name}")
            commit, _, used_in = found.partition(" ")
            if not commit or commit == state.tip or Path(used_in) == self.path:
                break
            if not used_in and self._repository.is_ancestor(commit, state.tip):
                break
        if name != first:
            state.branch = name
            self._save()
        if commit != state.tip:
            self._update_ref(f"refs/heads/{name}", state.tip)

    def _update_ref(self, ref: str, commit: str) -> None:
        with contextlib.suppress(OSError):  # only this run writes the ref, so a lock is stale
            (self.state.repository / f"{ref}.lock").unlink()
        self._repository("update-ref", ref, commit)

    def _remove_stale_locks(self) -> None:
        """No agent is running when this is called, so any lock was left by a killed git."""
        for lock in (*self._git_dir.glob("*.lock"), *self.folder.glob("*index.lock")):
            lock.unlink(missing_ok=True)

    def _save(self) -> None:
        text = json.dumps(vars(self.state), default=str)  # pydantic refuses a name in Latin-1
        write_atomically(self.folder / "state.json", text, durable=True)
