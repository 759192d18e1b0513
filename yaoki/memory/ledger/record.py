"""One failure record, and how a line of the ledger becomes one."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any

import msgspec

from yaoki.config.project import Project
from yaoki.memory.ledger.timestamps import iso_spelling
from yaoki.memory.matching.signatures import signature
from yaoki.util.sizes import KIB, LEDGER_LINE_BYTES

_OPTIONAL = {
    "evidence": dict,
    "mode": str,
    "tier": int,
    "withheld": str,
    "withheld_fix": str,
    "count": int,
    "pinned": bool,
    "corrected": str,
    "forgotten": bool,
}
_TAG_SEPARATOR = re.compile(r"[,;、，]")
_MOST_REPEATS = 10**9


@dataclass(frozen=True, kw_only=True)
class Record:
    ts: str
    task: str = ""
    tool: str = ""
    error: str
    fix: str = ""
    """Empty where none was proven."""
    tags: list[str] = field(default_factory=list)
    evidence: dict[str, Any] | None = None
    """The `trace`, and the `calls` in it, that show the failure and its fix."""
    mode: str | None = None
    tier: int | None = None
    withheld: str | None = None
    """Why the step that ended the error is not taught. `fix` is then empty."""
    withheld_fix: str | None = None
    """That step. It is kept out of `fix`, which users' scripts and older releases would teach."""
    count: int = 1
    """How many failures it stands for since a collapse. The others are in the archive."""
    pinned: bool = False
    corrected: str | None = None
    """When the user replaced the fix."""
    forgotten: bool = False
    extra: dict[str, Any] = field(default_factory=dict, compare=False)
    """Fields that yaoki does not know."""

    @cached_property
    def id(self) -> str:
        """Names the failure, so it outlasts a correction, a collapse and a change of machine."""
        return digest(self.ts, self.task, self.tool, self.error)[:10]

    @cached_property
    def signature(self) -> str:
        """A note with no error is told from the others by its fix."""
        return signature(self.error) or self.fix

    @property
    def lesson_key(self) -> str:
        """Equal for records that teach the same thing: this fix for this error."""
        return digest(self.signature, self.fix)

    @property
    def carries_id(self) -> bool:
        """yaoki writes an id once, so two lines that carry it are one failure, merged in twice."""
        return "id" in self.extra and self.extra["id"] == self.id

    @property
    def tag_set(self) -> str:
        return "\n".join(sorted({tag.casefold() for tag in self.tags}))

    @property
    def day(self) -> date:
        """In UTC, or as typed if it has no zone."""
        moment = datetime.fromisoformat(self.ts)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()

    def time(self, project: Project) -> datetime:
        moment = datetime.fromisoformat(self.ts)
        return moment if moment.tzinfo else moment.replace(tzinfo=project.zone)

    def as_json(self) -> dict[str, Any]:
        six = {name: getattr(self, name) for name in ("ts", "task", "tool", "error", "fix", "tags")}
        optional = {
            name: value
            for name in _OPTIONAL
            if (value := getattr(self, name)) != getattr(Record, name)
        }
        return six | {"id": self.id} | self.extra | optional

    def as_line(self) -> bytes:
        text = json.dumps(self.as_json(), ensure_ascii=False, separators=(",", ":"))
        # Scripts that use str.splitlines would break the line at these.
        for separator in "\x85\u2028\u2029":
            text = text.replace(separator, f"\\u{ord(separator):04x}")
        return text.encode(errors="replace")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def parse_record(line: bytes) -> Record:
    """The record on a line, typed by hand or not. ValueError says why there is none."""
    fields = _json_object(line)
    keys = {key.strip().lower(): key for key in fields}
    typed = {
        name: fields.pop(name if name in fields else keys[name])
        for name in ("ts", "task", "tool", "error", "fix", "tags")
        if name in keys
    }
    for name in ("ts", "error"):
        if typed.get(name) is None:
            raise ValueError(f'it has no "{name}"')
    tags = _tags(typed.pop("tags", None))
    texts: dict[str, Any] = {name: _text(name, value) for name, value in typed.items()}
    texts["ts"] = iso_spelling(texts["ts"])
    # A user's own field of the same name and another type is just an unknown field.
    optional = {
        name: fields.pop(name) for name, kind in _OPTIONAL.items() if type(fields.get(name)) is kind
    }
    optional["count"] = min(max(optional.get("count", 1), 1), _MOST_REPEATS)
    return Record(**texts, **optional, tags=tags, extra=fields)


def with_fields(line: bytes, **changes: object) -> bytes:
    """A record's line with these fields set, or dropped if None, and the others as typed."""
    fields: dict[str, object] = dict(msgspec.json.decode(line, type=dict[str, msgspec.Raw]))
    keys = {key.strip().lower(): key for key in fields}
    for name, value in changes.items():
        key = keys.get(name, name) if name in ("fix", "tags") and name not in fields else name
        if value is None:
            fields.pop(key, None)
        else:
            fields[key] = value
    return msgspec.json.encode(fields)


def split_tags(text: str) -> list[str]:
    return [tag for part in _TAG_SEPARATOR.split(text) if (tag := part.strip())]


def _json_object(line: bytes) -> dict[str, Any]:
    if len(line) > LEDGER_LINE_BYTES:
        raise ValueError(f"it is over the limit of {LEDGER_LINE_BYTES // KIB} KiB")
    try:
        value = msgspec.json.decode(line.decode())
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; save the file as UTF-8") from None
    except (msgspec.DecodeError, RecursionError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        if reason.startswith("object keys must be strings"):
            reason = 'put keys and text in straight double quotes (")'
        raise ValueError(f"it is not one JSON object on one line: {reason}") from None
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def _text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None or value is False:
        return ""
    if type(value) in (int, float):
        return str(value)
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "; ".join(value)
    raise ValueError(f'"{name}" is not text')


def _tags(value: object) -> list[str]:
    if isinstance(value, list):
        return [tag for part in value if (tag := _text("tags", part))]
    return split_tags(_text("tags", value))
