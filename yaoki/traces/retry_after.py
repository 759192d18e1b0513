"""Work out when a rate limit or quota ends."""

import re
from datetime import datetime, timedelta

from dateutil import parser, tz

_UNIT_S = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|mil|s|m|h|d)[a-z]{0,9}"
_LEAD = r"(?:retry(?:ing)?|try again|resets?)"
_DELAY = rf"{_LEAD}[ _-]?(?:in|after|delay)\W{{1,9}}((?:{_AMOUNT},? ?(?:and )?){{1,4}})"
_BARE_SECONDS = r"retry[ _-]after\W{1,4}(\d{1,9})\b(?![:-])"
_EPOCH = r"limit reached\|(\d{10})\b"
_DAY = r"[a-z]{3,9} \d{1,2}(?:st|nd|rd|th)?,?(?: \d{4},?)?(?: at)? "
_CLOCK = r"\d{1,2}(?::\d\d)? ?[ap]m|\d{1,2}:\d\d"
_ISO = r"\d{4}-\d\d-\d\d(?:t| at | )\d\d:\d\d(?::\d\d)?(?:z| utc|[+-]\d\d:\d\d)?"
_ZONE = r" \((\w{1,20}(?:/[\w+-]{1,30}){0,2})\)"
_MOMENT = (
    rf"(?:{_LEAD}|regain access)(?: at| on| after)? ({_ISO}|({_DAY})?(?:{_CLOCK}))(?:{_ZONE})?"
)


def parse_retry_after(message: str, now: datetime) -> float | None:
    """Parse "retry in 2m 30s", "resets 3pm (Asia/Tokyo)" and the like into seconds from `now`."""
    if found := re.search(_DELAY, message, re.IGNORECASE):
        parts = re.findall(_AMOUNT, found[1].lower())
        return sum(float(amount) * _UNIT_S.get(unit, 1) for amount, unit in parts)
    if found := re.search(_BARE_SECONDS, message, re.IGNORECASE):
        return float(found[1])
    now = now.astimezone(tz.tzlocal())
    if found := re.search(_EPOCH, message):
        return max(0.0, int(found[1]) - now.timestamp())
    if found := re.search(_MOMENT, message, re.IGNORECASE):
        return _seconds_until(found[1], now.astimezone(tz.gettz(found[3])) if found[3] else now)
    return None


def seconds_to_pacific_midnight(now: datetime) -> float:
    """Return the time until Google's daily quotas reset."""
    local = now.astimezone(tz.gettz("America/Los_Angeles"))
    midnight = (local + timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0)
    return midnight.timestamp() - now.timestamp()


def _seconds_until(moment: str, now: datetime) -> float | None:
    try:
        then = parser.parse(moment.upper(), default=now.replace(minute=0, second=0, microsecond=0))
        # The message leaves out the seconds, so a time that has only just passed is still today's.
        if re.fullmatch(_CLOCK, moment, re.IGNORECASE) and then < now - timedelta(minutes=5):
            then += timedelta(days=1)
        return max(0.0, then.timestamp() - now.timestamp())
    except (ValueError, OverflowError):
        return None
