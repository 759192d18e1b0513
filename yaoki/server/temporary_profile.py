"""A Prefect profile that leads Prefect's own commands to the server of `yaoki up`.

Without one they start a second server, on which `--watch` never sees a run end.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from yaoki.util.files import write_atomically
from yaoki.util.locks import is_locked, try_lock

_TEXT = """\
# `yaoki up` removes this file when it stops, unless you have changed it.
active = "yaoki"

[profiles.yaoki]
PREFECT_API_URL = "URL_HERE"
"""
_UNCHANGED = re.compile(re.escape(_TEXT).replace("URL_HERE", r"http://127\.0\.0\.1:\d+/api"))


@contextlib.contextmanager
def lent_profile(profiles_file: Path, api_url: str) -> Iterator[None]:
    """A user's own profiles are never touched."""
    withdraw_left_over(profiles_file)
    if profiles_file.exists() or not (lock := try_lock(_lock_file(profiles_file), wait_s=0.5)):
        yield
        return
    try:
        write_atomically(profiles_file, _TEXT.replace("URL_HERE", api_url))
        yield
    finally:
        lock.release()
        withdraw_left_over(profiles_file)


def is_lent(profiles_file: Path) -> bool:
    try:
        return bool(_UNCHANGED.fullmatch(profiles_file.read_text(encoding="utf-8")))
    except (OSError, UnicodeDecodeError):
        return False


def withdraw_left_over(profiles_file: Path) -> bool:
    """Remove the profile of a `yaoki up` that is gone. True if there was one."""
    if not is_lent(profiles_file) or is_locked(_lock_file(profiles_file)):
        return False
    profiles_file.unlink(missing_ok=True)
    return True


def _lock_file(profiles_file: Path) -> Path:
    return profiles_file.with_name("yaoki-profile.lock")
