"""Mask secrets in text and events before they are stored, logged or sent."""

import base64
import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote, quote_plus, unquote

from yaoki.redaction.arguments import find_in_argv, find_in_commands
from yaoki.redaction.assignments import find_assigned, find_in_sql, is_secret_field
from yaoki.redaction.patterns import find_by_format
from yaoki.redaction.value_parsing import MASK, Span, is_path, is_placeholder

if TYPE_CHECKING:  # `recall` and the hooks start faster without pydantic
    from pydantic import BaseModel, JsonValue

AnyEvent = TypeVar("AnyEvent", bound="BaseModel")

_FINDERS = (find_by_format, find_assigned, find_in_sql, find_in_commands)
_MOST_PASSES = 4
_SHORTEST_SECRET = 4
_SHORTEST_FRAGMENT = 12  # anything shorter is masked only as a whole word
_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:KEYS?|PASS|PW|PAT|AUTH|DSN|SALT|PIN|PRIVATE)(?:_|$)|_PWD$|APIKEY|SSHPASS"
    r"|TOKEN(?!S|IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK"
)
_SETTING_VARIABLE = re.compile(
    r"_(?:FILE|PATH|DIR|HOME|SOCK|NAME|USER|USERNAME|HOST|PORT|TYPE|MODE|METHOD|MODEL|REGION"
    r"|TTL|TIMEOUT|LIMIT|SHA|COMMIT|VERSION)$|^(?:HOSTNAME|GIT_CONFIG_KEY_\d+|(?:OLD)?PWD)$"
)
_PATH = re.compile(r"~?(?:/[a-z.][\w.-]*|/Users)(?:/[\w.@ -]+)*/?")
_OPAQUE = re.compile(r"[\w+/=.:-]{20,}")
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_COMMON_WORDS = re.compile(
    r"(?i)test(?:ing)?|dummy|admin|root|user|local(?:host)?|default|example|postgres|mysql|redis"
    r"|(?:en|dis)abled|production|development|unset|empty|auto|basic|bearer|oauth|\d{1,5}"
)


class Redactor:
    """Masks the secret values of a job's environment, and anything that looks like a secret."""

    def __init__(self, env: Mapping[str, str], *, secrets: Iterable[str] = ()) -> None:
        values = [*secrets, *(value for name, value in env.items() if _is_secret(name, value))]
        for value in [*values, *env.values()]:
            values += [unquote(password) for password in _URL_PASSWORD.findall(value)]
        self._known = {spelling for value in values for spelling in _spellings(value.strip())}

    def text(self, text: str) -> str:
        """Return the text with `[secret]` in place of each secret."""
        # A mask changes what its neighbours look like, so repeat until nothing more is found.
        for _ in range(_MOST_PASSES):
            masked = _mask(text, [*self._find_known(text), *_find_unknown(text)])
            if masked == text:
                break
            text = masked
        return text

    def event(self, event: AnyEvent) -> AnyEvent:
        """Return a copy with every string redacted, however deep in the arguments."""
        fields = {name: self._value(value) for name, value in event if name != "type"}
        return event.model_copy(update=fields)

    def fields(self, fields: "Mapping[str, JsonValue]") -> "dict[str, JsonValue]":
        """Return a copy with every value redacted. The top-level names are taken as harmless."""
        return {name: self._value(value) for name, value in fields.items()}

    def _find_known(self, text: str) -> Iterator[Span]:
        for secret in self._known:
            if secret in text:
                pattern = re.escape(secret)
                if len(secret) < _SHORTEST_FRAGMENT:
                    pattern = rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"
                yield from (found.span() for found in re.finditer(pattern, text))

    def _value(self, value: "JsonValue", name: str = "") -> "JsonValue":
        if isinstance(value, str):
            return MASK if is_secret_field(name, value) else self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self._field(value, key) for key in value}
        if isinstance(value, list):
            return [self._value(item, name) for item in _mask_arguments(value)]
        return value

    def _field(self, fields: "Mapping[str, JsonValue]", key: str) -> "JsonValue":
        """Redact one field. The name of a `value`, or the program of `args`, stands beside it."""
        value = fields[key]
        if key.lower() == "value":
            key = str(fields.get("name") or fields.get("Name") or fields.get("key") or key)
        elif key == "args" and isinstance(value, list):
            value = _mask_arguments([fields.get("command"), *value])[1:]
        return self._value(value, key)


def _mask_arguments(items: "list[JsonValue]") -> "list[JsonValue]":
    """Mask each string that an option marks as a secret, as in `["redis-cli", "-a", V]`."""
    words = [item if isinstance(item, str) else "" for item in items]
    if not any(word.startswith("-") for word in words):
        return items
    spans = find_in_argv(words)
    return [
        _mask(words[index], [spans[index]]) if index in spans else item
        for index, item in enumerate(items)
    ]


def _find_unknown(text: str) -> Iterator[Span]:
    lower = _lower(text)
    for find in _FINDERS:
        yield from find(text, lower)


def _lower(text: str) -> str:
    """Return the text in lower case with every position kept. Only İ would grow."""
    return text.replace("İ", "i").lower()


def _mask(text: str, spans: list[Span]) -> str:
    """Replace each span, and each group of overlapping spans and masks, with one mask."""
    if not spans:
        return text
    masks = [mask.span() for mask in re.finditer(re.escape(MASK), text)]
    parts, position = [], 0
    for start, end in sorted([*spans, *masks]):
        if position <= start < end:
            parts += [text[position:start], MASK]
        position = max(position, end) if start < end else position
    return "".join([*parts, text[position:]])


def _is_secret(name: str, value: str) -> bool:
    """Return whether an environment variable holds a secret, by its name or its value."""
    name = name.upper()
    if _SETTING_VARIABLE.search(name):
        return False
    if _SECRET_VARIABLE.search(name):
        return not is_path(value, is_password=bool(re.search("PASS|PW", name)))
    if _PATH.fullmatch(value) or not _OPAQUE.fullmatch(value) or "//" in value:
        return False
    return any(not run.isalpha() and not run.isdigit() for run in _RANDOM_RUN.findall(value))


def _spellings(secret: str) -> Iterator[str]:
    """Yield the forms that a secret takes in output: plain, escaped, encoded, or line by line."""
    if len(secret) < _SHORTEST_SECRET or is_placeholder(secret) or _COMMON_WORDS.fullmatch(secret):
        return
    raw = secret.encode(errors="replace")
    yield from (secret, quote(raw, safe=""), quote_plus(raw), json.dumps(secret)[1:-1])
    yield shlex.quote(secret).removeprefix("'").removesuffix("'")
    yield base64.b64encode(raw).decode().rstrip("=")
    yield from (line for line in secret.splitlines() if len(line) >= _SHORTEST_FRAGMENT)
