"""Sorting any provider's error into a kind, with the wait that it asks for."""

import re
from datetime import datetime

from yaoki.traces.events import ApiError, ApiErrorKind
from yaoki.traces.waits import wait_named_in

_MESSAGE_CHARS = 4000

# First match wins. Words outrank the status: Gemini answers a bad key with 400, Anthropic empty
# credit with 400, and OpenAI with 429. Gemini's per-minute limit also mentions "billing details".
_WORDS: dict[ApiErrorKind, str] = {
    "context": r"(prompt|input|conversation) (is )?too (long|large)|context.length|context.window"
    r"|maximum context|token count.{0,40}exceeds|request.too.large(?! for)|rapid.refill"
    r"|exceeds? (the )?(maximum number of tokens|context limit)|payload size exceeds",
    "billing": r"credit balance|insufficient.(quota|credit|funds|balance)|billing.error"
    r"|out of credits|credits? (are|is) (depleted|exhausted)|payment required"
    r"|billing.{0,30}(disabled|not enabled|not active|hard.limit)|(enable|requires) billing"
    r"|billing details.{0,120}openai|usage.not.included|^quota exceeded\. check",
    "auth": r"api.?key.{0,20}(invalid|not valid|expired|missing|revoked|leaked|not found)"
    r"|(invalid|incorrect|missing|expired|no).{0,12}api.?key|authentication.(error|failed)"
    r"|failed to authenticate|unauthenticated|unauthorized|not logged in|/login|invalid.grant"
    r"|(log|sign) ?in again|(token|login|credentials?) (has |have |was )?(expired|revoked)",
    "no_model": r"\bmodels?[/ ]\S{1,100} (is |was )?(not found|does not exist)|model not found"
    r"|(no such|unknown) model|not found error.{0,40}model:|issue with the selected model",
    "quota": r"(?<!not your )usage.?limit|hit your.{0,20} limit|(hour|daily|weekly) limit|per.?day"
    r"|daily quota|quota will reset|exhausted your capacity|quota.?exhausted|out of extra usage",
    "rate_limit": r"rate.?limit|too many requests|resource.{0,10}exhausted|per.?min",
}
_WEAK_WORDS: dict[ApiErrorKind, str] = {
    "quota": r"quota",
    "auth": r"permission.(denied|error)",
    "overloaded": r"overloaded|high demand|at capacity|no capacity|bad gateway"
    r"|(service|temporarily|currently|status)\W{1,4}unavailable"
    r"|server.error|internal error|connection.?(error|refused|reset|failed|closed)"
    r"|error sending request|\beconn|enotfound|eai.again|no such host|name resolution|fetch failed"
    r"|unable to connect|network (is |error)|stream disconnected|waiting for network"
    r"|unexpected (eof|end of (json|stream))|: eof\b|broken pipe|socket hang up|premature close"
    r"|incomplete ?read|stream (error|closed|ended|was reset)|i/o timeout|handshake timeout",
}
_STATUSES: dict[int, ApiErrorKind] = {
    401: "auth",
    402: "billing",
    403: "auth",
    413: "context",
    429: "rate_limit",
    **dict.fromkeys(range(500, 600), "overloaded"),
}
_STATUS_IN_TEXT = r"(?:^|\b(?:status|code|error|http)\W{0,4})([45]\d\d)\b"


def api_error(message: str, status: int | None = None, *, now: datetime | None = None) -> ApiError:
    """The event for a failed model call. An outage of the service or network is `overloaded`."""
    message = message[:_MESSAGE_CHARS]
    words = " ".join(message.lower().replace("_", " ").split())
    if not status and (found := re.search(_STATUS_IN_TEXT, words)):
        status = int(found[1])
    kind = _kind_by(_WORDS, words) or _STATUSES.get(status or 0) or _kind_by(_WEAK_WORDS, words)
    wait_s = wait_named_in(message, now)
    return ApiError(kind=kind or "other", message=message, retry_in_s=wait_s)


def _kind_by(patterns: dict[ApiErrorKind, str], words: str) -> ApiErrorKind | None:
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, words)), None)
