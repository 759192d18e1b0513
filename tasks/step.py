"""How every task of a run is declared and called."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.transactions import CommitMode, transaction

P = ParamSpec("P")
R = TypeVar("R")


def step(name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task that takes live objects, so it is neither cached nor persisted."""
    return task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)


def for_good() -> AbstractContextManager[object]:
    """Around a task inside another, which Prefect would show rolled back if its parent fails."""
    return transaction(commit_mode=CommitMode.EAGER)
