"""Telling a look at a long job from a call that is merely repeated."""

import re

from yaoki.traces.events import describe_call
from yaoki.watch.results import Result

_SLEEP = re.compile(r"\bsleep[ (]{1,3}(?:-s\w{0,6} )?(\d{1,6}(?:\.\d{1,6})?)([mh]?)", re.I)
_UNIT_S = {"": 1, "m": 60, "h": 3600}
_PAUSE_ARGUMENTS = ("duration", "seconds", "WaitDurationSeconds", "DurationSeconds")
_TYPED_ARGUMENTS = ("keystrokes", "chars")
_POLLING_TOOL = re.compile(
    r"(?:bash|task|shell|agent|process)_?output|(?:command|job|task|run|build)_?status"
    r"|read_?terminal|sleep|wait|poll|^(?:schedule|manage_task)$",
    re.I,
)
_POLLING_COMMAND = re.compile(
    r"(?:^|[;&|] {0,3})(?:watch|sleep|squeue|sacct|qstat|pgrep|ps|jobs|nvidia-smi)\b"
    r"|(?:^|[;&|] {0,3}|\./)(?:wait|poll)(?![a-z])"
    r"|\b(?:kubectl (?:get|wait|rollout|logs)|gh (?:run|pr checks)|docker (?:ps|logs))\b"
    r"|(?:^|[;&] {0,3})tail [^|;&]{0,200}(?:log|\.out)\b"
)
_NOT_YET = re.compile(
    r"\b(?:pending|queued|in[ _-]progress|not (?:ready|done|finished)|still running)\b", re.I
)
_UNDER_WAY = re.compile(
    r"\b(?:not yet|provisioning|still \w{2,20}ing|waiting for)\b|(?<![\d.])\d\d?(?:\.\d\d?)? ?%"
    r"|\b(?:running|building|processing|deploying|starting|waiting)(?:[.…\"',)]|\s{0,9}$| \()",
    re.I,
)
_LONGEST_STATUS = 1000
_LONGEST_FAILING_STATUS = 200


def pause_of(result: Result) -> float | None:
    """How long a waiting call says that it pauses: 0 for a bare look, None if it is no wait."""
    start = result.call.start
    args = start.args if isinstance(start.args, dict) else {}
    command = describe_call(start)[:2000]
    if sleep := _SLEEP.search(command):
        return float(sleep[1]) * _UNIT_S[sleep[2].lower()]
    types_nothing = any(not str(args[name]).strip() for name in _TYPED_ARGUMENTS if name in args)
    if types_nothing or (result.failure is None and _POLLING_TOOL.search(start.tool)):
        pauses = (args.get(name) for name in _PAUSE_ARGUMENTS)
        return next((min(pause, 1e9) for pause in pauses if isinstance(pause, int | float)), 0)
    status = result.end.output if len(result.end.output) <= _LONGEST_STATUS else ""
    if result.failure is not None:
        return 0 if len(status) <= _LONGEST_FAILING_STATUS and _NOT_YET.search(status) else None
    is_look = (
        _NOT_YET.search(status) or _UNDER_WAY.search(status) or _POLLING_COMMAND.search(command)
    )
    return 0 if is_look else None
